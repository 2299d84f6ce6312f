"""How well two labelings of the same samples agree."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Comparison:
    """A contingency table, kept as the cells that are not zero."""

    first_labels: np.ndarray  # of the rows
    second_labels: np.ndarray  # of the columns
    rows: np.ndarray  # of each cell, rising
    columns: np.ndarray
    counts: np.ndarray

    @property
    def n_samples(self) -> int:
        return int(self.counts.sum())

    @property
    def ari(self) -> float:
        """Hubert and Arabie's adjusted Rand index."""

        def pairs(sizes: np.ndarray) -> float:
            return float((sizes * (sizes - 1) / 2).sum())

        in_rows = pairs(np.bincount(self.rows, self.counts))
        in_columns = pairs(np.bincount(self.columns, self.counts))
        expected = in_rows * in_columns / max(pairs(self.counts.sum()), 1)
        largest = (in_rows + in_columns) / 2
        return (
            1.0 if largest == expected else (pairs(self.counts) - expected) / (largest - expected)
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """The first labeling in rows, and the second in columns."""
        return pd.DataFrame(
            self.dense_rows(slice(0, len(self.first_labels))),
            pd.Index(self.first_labels, dtype=object),
            pd.Index(self.second_labels, dtype=object),
            copy=False,
        )

    def dense_rows(self, rows: slice) -> np.ndarray:
        cells = slice(*np.searchsorted(self.rows, (rows.start, rows.stop)))
        dense = np.zeros((rows.stop - rows.start, len(self.second_labels)), np.int64)
        dense[self.rows[cells] - rows.start, self.columns[cells]] = self.counts[cells]
        return dense


def compare_labels(first: np.ndarray, second: np.ndarray) -> Comparison:
    """Samples that lack either label are left out."""
    both = pd.notna(first) & pd.notna(second)
    rows, row_names = pd.factorize(first[both])
    columns, column_names = pd.factorize(second[both])
    # Large groups first, and each column under the row that holds most of it: a diagonal to read.
    row_order = np.argsort(-np.bincount(rows), kind="stable")
    width = max(len(column_names), 1)
    cells, counts = np.unique(np.argsort(row_order)[rows] * width + columns, return_counts=True)
    rows, columns = np.divmod(cells, width)
    by_size = np.lexsort((-counts, columns))
    largest = by_size[np.unique(columns[by_size], return_index=True)[1]]
    order = np.lexsort((-counts[largest], rows[largest]))
    return Comparison(
        row_names[row_order], column_names[order], rows, np.argsort(order)[columns], counts
    )
