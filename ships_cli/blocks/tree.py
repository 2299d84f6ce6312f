"""Hierarchies of adjacent items: one tree for each of some chromosomes laid end to end."""

from dataclasses import dataclass

import numpy as np

from ships_cli.genotypes.runs import parts


@dataclass(frozen=True)
class MergeTree:
    """The merges in order, chromosome by chromosome; `edges` part the items into chromosomes.

    Each merge joins items start..boundary to items boundary..stop (half-open). `mean` is the mean
    similarity in the new cluster and `across` that between its two parts, over pairs inside the
    band; NaN where there is none. A tree read back from its table has no `across`.
    """

    edges: np.ndarray
    start: np.ndarray
    boundary: np.ndarray
    stop: np.ndarray
    height: np.ndarray
    mean: np.ndarray
    across: np.ndarray | None = None

    @property
    def n_items(self) -> int:
        return int(self.edges[-1])

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.edges)

    def for_each_merge(self, by_chromosome: np.ndarray) -> np.ndarray:
        return np.repeat(by_chromosome, self.sizes - 1)

    def block_counts(self, starts: np.ndarray) -> np.ndarray:
        return np.diff(starts.searchsorted(self.edges))

    def dispersion(self) -> np.ndarray:
        return dispersion(self.height, self.edges)


def merge_parts(edges: np.ndarray) -> list[slice]:
    """Each chromosome's merges: one fewer than its items."""
    return parts(edges - np.arange(len(edges)))


def dispersion(heights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """W_k for k = 1 to the number of items of each chromosome in turn, along the last axis."""
    within = np.zeros((*heights.shape[:-1], edges[-1]))
    for items, merges in zip(parts(edges), merge_parts(edges), strict=True):
        heights[..., merges].cumsum(axis=-1, out=within[..., items][..., -2::-1])
    return within
