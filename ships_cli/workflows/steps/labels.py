"""Known groups of samples, from a user's table."""

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike
from ships_cli.io.tables.side_tables import read_sample_table
from ships_cli.workflows.run import log


def read_labels(path: PathLike, samples: pd.DataFrame, column: str | None) -> np.ndarray:
    """Each sample's label, or None."""
    table = read_sample_table(path, samples)
    name = table.column(column)
    labels = table.values[name].to_numpy()
    count = int(pd.notna(labels).sum())
    if not count:
        raise InputError(f"{path}: column {name} is empty for every sample. Choose another.")
    log.info("%s, column %s: %d of %d samples matched a label.", path, name, count, len(samples))
    return labels
