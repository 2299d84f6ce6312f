"""`ships compare`: the agreement of two labelings."""

from collections.abc import Iterator

import numpy as np

from ships_cli.errors import InputError
from ships_cli.io.paths import TableInput, is_path, name_of
from ships_cli.io.tables.in_memory import as_frame, has_ids
from ships_cli.io.tables.side_tables import read_table_samples
from ships_cli.io.tables.writing import format_line
from ships_cli.population.compare import Comparison, compare_labels
from ships_cli.workflows.run import start_run
from ships_cli.workflows.steps.labels import read_labels


def compare(
    first: TableInput,
    second: TableInput,
    *,
    first_column: str | None = None,
    second_column: str | None = None,
) -> Comparison:
    """Match two tables by sample ID, and compare a column of each: by default, the first.

    Labels in memory that have no IDs are matched by their order.
    """
    with start_run("compare", None, {}):
        names_samples = is_path(first) or has_ids(as_frame(first, "first"))
        samples = read_table_samples(*((first, "first") if names_samples else (second, "second")))
        comparison = compare_labels(
            read_labels(first, samples, first_column), read_labels(second, samples, second_column)
        )
    if not comparison.n_samples:
        raise InputError(
            f"No sample has a label in both {name_of(first, 'first')} and "
            f"{name_of(second, 'second')}. Check the columns."
        )
    return comparison


def format_comparison(comparison: Comparison) -> Iterator[bytes]:
    """The index, then the contingency table a row at a time: whole, it may not fit in memory."""
    yield format_line(["ARI", f"{comparison.ari:.4f}"])
    yield format_line(["LABEL", *comparison.second_labels])
    for row, label in enumerate(comparison.first_labels):
        counts = comparison.dense_rows(slice(row, row + 1))[0]
        cells = ["0"] * len(counts)
        for column in np.flatnonzero(counts).tolist():
            cells[column] = str(counts[column])
        yield format_line([label, *cells])
