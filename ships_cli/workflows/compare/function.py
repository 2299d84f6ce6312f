"""`ships compare`: the agreement of two labelings."""

from collections.abc import Iterator

from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike
from ships_cli.io.tables.side_tables import read_table_samples
from ships_cli.io.tables.writing import format_table
from ships_cli.population.compare import Comparison, compare_labels
from ships_cli.workflows.run import start_run
from ships_cli.workflows.steps.labels import read_labels


def compare(
    first: PathLike,
    second: PathLike,
    *,
    first_column: str | None = None,
    second_column: str | None = None,
) -> Comparison:
    """Match two tables by sample ID, and compare a column of each: by default, the first."""
    with start_run("compare", None, {}):
        samples = read_table_samples(first)
        comparison = compare_labels(
            read_labels(first, samples, first_column), read_labels(second, samples, second_column)
        )
    if not comparison.n_samples:
        raise InputError(f"No sample has a label in both {first} and {second}. Check the columns.")
    return comparison


def format_comparison(comparison: Comparison) -> Iterator[str]:
    """The index, then the contingency table."""
    yield f"ARI\t{comparison.ari:.4f}\n"
    table = comparison.table
    yield from format_table(table.reset_index(names="LABEL", allow_duplicates=True))
