"""A hierarchy of adjacent items."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Tree:
    """The merges in order. Each joins items start..boundary to items boundary..stop (half-open).

    `mean` is the mean similarity in the new cluster and `across` that between its two parts, over
    pairs inside the band; NaN where there is none. A tree read back from its table has no `across`.
    """

    start: np.ndarray
    boundary: np.ndarray
    stop: np.ndarray
    height: np.ndarray
    mean: np.ndarray
    across: np.ndarray | None = None

    @property
    def n_items(self) -> int:
        return len(self.boundary) + 1

    def dispersion(self) -> np.ndarray:
        """W_k for k = 1 to the number of items."""
        within = np.zeros(self.n_items)
        self.height.cumsum(out=within[1:])
        return within[::-1]
