"""Known groups of samples, from a user's table."""

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.paths import TableInput
from ships_cli.io.tables.phenotypes import spelled_twice
from ships_cli.io.tables.side_tables import read_sample_table
from ships_cli.workflows.run import log


def read_labels(source: TableInput, samples: pd.DataFrame, column: str | None) -> np.ndarray:
    """Each sample's label, or None."""
    table = read_sample_table(source, samples, "labels")
    name = table.column(column)
    labels = np.array(table.text(name), object)
    count = int(pd.notna(labels).sum())
    where = f"{table.path}, column {name}"
    if not count:
        raise InputError(f"{where} is empty for every sample. Choose another.")
    log.info("%s: %d of %d samples matched a label.", where, count, len(samples))
    if pair := spelled_twice(filter(None, dict.fromkeys(labels))):
        log.warning(
            "%s: %r and %r count as two groups. If they are one, spell them alike.", where, *pair
        )
    return labels
