"""The Gap(k) table and its rule, for samples and SNPs alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class GapCurve:
    """Within-cluster dispersion for k = 1, 2, ..., beside its null mean and standard error."""

    within: np.ndarray
    null: np.ndarray
    error: np.ndarray

    @classmethod
    def from_null_sets(cls, within: np.ndarray, null_sets: np.ndarray) -> "GapCurve":
        """`null_sets` has a row of dispersions for each of at least two null data sets."""
        error = null_sets.std(axis=0, ddof=1) * np.sqrt(1 + 1 / len(null_sets))
        return cls(within, null_sets.mean(axis=0), error)

    @property
    def gap(self) -> np.ndarray:
        return self.null - self.within

    def take(self, rows: slice | np.ndarray) -> "GapCurve":
        return GapCurve(self.within[rows], self.null[rows], self.error[rows])

    def best_k(self) -> int:
        """The smallest k whose gap is within one standard error of the largest gap."""
        gap = self.gap
        peak = gap.argmax()
        return int(np.argmax(gap >= gap[peak] - self.error[peak])) + 1

    def table(self, selected: int) -> pd.DataFrame:
        k = np.arange(1, len(self.within) + 1)
        return pd.DataFrame(
            {
                "K": k,
                "W": self.within,
                "W_NULL": self.null,
                "GAP": self.gap,
                "SE": self.error,
                "SELECTED": (k == selected).astype(np.int8),
            }
        )
