"""How well two labelings of the same samples agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Comparison:
    ari: float
    table: pd.DataFrame  # the first labeling in rows, the second in columns

    @property
    def n_samples(self) -> int:
        return int(self.table.to_numpy().sum())


def compare_labels(first: np.ndarray, second: np.ndarray) -> Comparison:
    """Samples that lack either label are left out."""
    both = pd.notna(first) & pd.notna(second)
    rows, row_names = pd.factorize(first[both])
    columns, column_names = pd.factorize(second[both])
    counts = np.zeros((len(row_names), len(column_names)), np.int64)
    np.add.at(counts, (rows, columns), 1)
    # Large groups first, and each column under the row that holds most of it: a diagonal to read.
    row_order = np.argsort(-counts.sum(axis=1), kind="stable")
    counts = counts[row_order]
    order = np.lexsort((-counts.max(axis=0), counts.argmax(axis=0))) if both.any() else columns
    table = pd.DataFrame(
        counts[:, order],
        pd.Index(row_names[row_order], dtype=object),
        pd.Index(column_names[order], dtype=object),
    )
    return Comparison(adjusted_rand_index(counts), table)


def adjusted_rand_index(counts: np.ndarray) -> float:
    """Hubert and Arabie's index of a contingency table."""

    def pairs(sizes: np.ndarray) -> float:
        return float((sizes * (sizes - 1) / 2).sum())

    in_rows, in_columns = pairs(counts.sum(axis=1)), pairs(counts.sum(axis=0))
    expected = in_rows * in_columns / max(pairs(counts.sum()), 1)
    largest = (in_rows + in_columns) / 2
    return 1.0 if largest == expected else (pairs(counts) - expected) / (largest - expected)
