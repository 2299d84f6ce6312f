"""The exact cheapest split of a chromosome into K regions, for a range of K at once."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ships_cli.kernels.ld.regions import advance_splits
from ships_cli.runtime.parallel import spans

# Cells of the programme in one kernel call: bounds its time and its scratch space.
_CELLS_PER_CALL = 1 << 21


@dataclass(frozen=True)
class Splits:
    """For each K in `counts`, the least summed r² between K regions."""

    counts: range
    costs: np.ndarray
    crossing: np.ndarray  # the r² that crosses position j, between SNPs j - 1 and j
    total: float
    _last_links: np.ndarray
    _links: np.ndarray

    def starts(self, k: int) -> np.ndarray:
        """The first SNP of each region in the best split into k."""
        starts = np.empty(k, dtype=np.int64)
        link = self._last_links[self.counts.index(k)]
        for region in reversed(range(k)):
            starts[region], link = self._links[link]
        return starts

    def sum_at_boundaries(self, by_position: np.ndarray) -> np.ndarray:
        """For each K, the sum of a quantity over the boundaries of its best split."""
        sums, links = np.zeros(len(self.counts)), self._last_links.copy()
        for depth in range(1, self.counts[-1]):
            longer = slice(max(0, depth + 1 - self.counts[0]), None)
            starts, links[longer] = self._links[links[longer]].T
            sums[longer] += by_position[starts]
        return sums


def cheapest_splits(
    tiles: Iterable[np.ndarray], n_snps: int, width: int, floor: float, sizes: range, counts: range
) -> Splits:
    """`tiles` are consecutive rows of the float32 r² band, `width` lags wide; each is read once.

    Values under `floor` cost nothing. Every K in `counts` must be possible with these `sizes`.
    """
    min_size, max_size = sizes[0], min(sizes[-1], n_snps)
    n_layers = counts[-1] + 1
    useful_counts = _useful_counts(n_snps, min_size, max_size, counts)
    spanning, paid = np.zeros((width + 1, width + 1)), np.zeros(width + 1)
    crossing, linkage = np.zeros(n_snps + 1), np.zeros(n_snps)
    recent_cost = np.zeros((min_size, n_layers))
    recent_link = np.zeros((min_size, n_layers), dtype=np.int32)
    queues = [np.zeros((n_layers, 1), kind) for kind in (np.int32, np.float64, np.int32)]
    layers = np.tile(np.array([0, 0, -1, -1]), (n_layers, 1))
    rows_per_call = min(n_snps, max(1, _CELLS_PER_CALL // n_layers))
    scratch = np.empty((rows_per_call * n_layers, 2), dtype=np.int32)

    links: list[np.ndarray] = []
    done = n_links = 0
    floor = float(np.float32(floor))  # so that a value equal to the floor counts
    for tile in tiles:
        for span in spans(len(tile), rows_per_call):
            rows = tile[span]
            longest = (layers[:, 1] - layers[:, 0]).max() + len(rows)
            while queues[0].shape[1] <= min(longest, max_size - min_size + 1):
                queues = [np.tile(ring, 2) for ring in queues]  # entries stay valid in both halves
            written = advance_splits(
                rows, done, floor, min_size, max_size, useful_counts, spanning, paid, crossing,
                linkage, recent_cost, recent_link, queues[0], queues[1], queues[2], layers,
                scratch, n_links,
            )  # fmt: skip
            links.append(scratch[:written].copy())
            done += len(rows)
            n_links += written
    last = n_snps % min_size, slice(counts[0], None)
    costs = np.maximum(recent_cost[last], 0)
    return Splits(counts, costs, crossing, linkage.sum(), recent_link[last], np.concatenate(links))


def _useful_counts(n_snps: int, min_size: int, max_size: int, counts: range) -> np.ndarray:
    """At each position, the fewest and most regions on its left that can end in `counts`."""
    left = np.arange(n_snps + 1)
    right = n_snps - left
    fewest = np.maximum(-(-left // max_size), counts[0] - right // min_size)
    most = np.minimum(left // min_size, counts[-1] + (-right // max_size))
    return np.column_stack([fewest, most])
