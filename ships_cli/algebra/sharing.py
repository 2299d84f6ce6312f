"""Allele sharing: PLINK's IBS, with each pair scaled by its jointly called variants.

With a and b the bit planes of two samples and m and w their missing calls, the alleles that differ
number |a| + |b| - 2|a & b| - |m & b| - |w & a|. All counts are integers, so tiling never shows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ships_cli.genotypes.tallies import tally_calls
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.sharing.counting import (
    IN_ORDER,
    LEVELS,
    add_listed_rows,
    counts_to_sharing,
    drain_counters,
    finish_counts,
)
from ships_cli.kernels.sharing.planes import (
    BLOCK,
    BLOCK_ROWS,
    GROUP,
    MISSING_ROW,
    TILE,
    ZERO_ROW,
    list_hidden_bits,
    list_set_bits,
    pack_planes,
)
from ships_cli.kernels.simd import LANES, aligned_zeros
from ships_cli.runtime.parallel import SERIAL, Threads, Workers, spans

Progress = Callable[[int, int], object]

_BLOCKS_PER_PASS = 30  # two bits for each of their variants fit the 16-bit counters
_TILES_PER_TASK = 10
_TASK_BYTES = 24 << 20


def sharing_bytes(n_samples: int, threads: int = 1) -> int:
    """The peak memory of `allele_sharing`."""
    planes = _BLOCKS_PER_PASS * -(-n_samples // TILE) * BLOCK_ROWS * 8 * LANES
    return 6 * n_samples**2 + planes + min(threads, 1 + n_samples // 64) * _TASK_BYTES


def allele_sharing(
    genotypes: Genotypes, threads: Threads = SERIAL, progress: Progress | None = None
) -> np.ndarray:
    """Samples by samples, float32; NaN for a pair with no variant called in both."""
    return sharing_from_counts(sharing_counts(genotypes, threads, progress), threads)


def sharing_counts(
    genotypes: Genotypes,
    threads: Threads = SERIAL,
    progress: Progress | None = None,
    divide: int = 0,
) -> np.ndarray:
    """Above the diagonal, each pair's differing alleles; on and below, its jointly called variants.

    With `divide`, a multiple of TILE, only pairs on opposite sides of that sample are counted.
    """
    counter = _Counter(genotypes.n_samples, divide // TILE, threads)
    passes = spans(genotypes.n_variants, _BLOCKS_PER_PASS * BLOCK)
    for done, span in enumerate(passes, 1):
        counter.add(genotypes.take(span))
        if progress:
            progress(done, len(passes))
    return counter.finish(genotypes.n_variants)


def sharing_from_counts(
    counts: np.ndarray, threads: Threads = SERIAL, divide: int = 0
) -> np.ndarray:
    """Allele sharing, written over the int32 `counts`."""
    sharing = counts.view(np.float32)
    threads.run(
        lambda pair: counts_to_sharing(counts, sharing, pair[0] * TILE, pair[1] * TILE),
        _tile_pairs(-(-len(counts) // TILE), divide // TILE),
    )
    return sharing


def sharing_panels(
    genotypes: Genotypes, side: int, workers: Workers, threads: Threads = SERIAL
) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """The matrix in squares of `side`, a multiple of TILE, on and above the diagonal."""
    runs = spans(genotypes.n_samples, side)
    pairs = [(rows, columns) for i, rows in enumerate(runs) for columns in runs[i:]]
    tasks = (
        (genotypes.take(samples=np.union1d(np.r_[rows], np.r_[columns])), side * (rows != columns))
        for rows, columns in pairs
    )
    panels = workers.map(partial(_panel, threads=threads), tasks)
    for (rows, columns), panel in zip(pairs, panels, strict=True):
        yield rows, columns, panel


def _panel(task: tuple[Genotypes, int], threads: Threads) -> np.ndarray:
    genotypes, divide = task
    sharing = sharing_from_counts(sharing_counts(genotypes, threads, None, divide), threads, divide)
    return sharing[:divide, divide:].copy() if divide else sharing


def _tile_pairs(n_tiles: int, divide: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(divide or n_tiles) for j in range(max(i, divide), n_tiles)]


def aligned_vectors(*shape: int) -> np.ndarray:
    return aligned_zeros((*shape, LANES), np.int64)


@dataclass(frozen=True)
class _Task:
    """Some samples of one tile against a few tiles."""

    tile: int
    samples: slice  # within the tile
    partners: range
    counts_own_bits: bool


class _Counter:
    def __init__(self, n_samples: int, divide: int, threads: Threads) -> None:
        self.n_tiles = -(-n_samples // TILE)
        self.divide, self.threads = divide, threads
        self.counts = np.zeros((n_samples, n_samples), np.int32)
        self.per_sample = np.zeros((2, n_samples), np.int64)
        self.pairs = _tile_pairs(self.n_tiles, divide)
        self.both_missing: dict[tuple[int, int], np.ndarray] = {}
        self.planes = aligned_vectors(0)

    def add(self, genotypes: Genotypes) -> None:
        n_blocks = -(-genotypes.n_variants // BLOCK)
        if genotypes.n_variants % BLOCK or len(self.planes) != n_blocks:
            self.planes = aligned_vectors(n_blocks, self.n_tiles, BLOCK_ROWS)
        incomplete = np.zeros(n_blocks, bool)

        def pack(span: slice) -> None:
            calls = genotypes.read(span)
            tally = tally_calls(calls)
            incomplete[(span.start + np.flatnonzero(tally[:, 3])) // BLOCK] = True
            # The kernel reads 63 bytes past a row, so the last rows get a padded copy.
            safe = max(len(calls) + (-63 // calls.shape[1]), 0)
            tail = np.append(calls[safe:], np.zeros(64, np.int8))[:-64].reshape(-1, calls.shape[1])
            pack_planes(calls[:safe], tally, span.start, self.planes)
            pack_planes(tail, tally[safe:], span.start + safe, self.planes)

        self.threads.run(pack, genotypes.spans())
        if incomplete.any() and not self.both_missing:
            self.both_missing = {pair: np.zeros((TILE, TILE), np.int32) for pair in self.pairs}
        tasks = self._tasks(bool(incomplete.any()))
        self.threads.run(lambda task: self._count(task, incomplete), tasks)

    def finish(self, n_variants: int) -> np.ndarray:
        self.planes = aligned_vectors(0)
        none = np.zeros((0, 0), np.int32)

        def finish_tile(pair: tuple[int, int]) -> None:
            both = self.both_missing.pop(pair, none)
            first_row, first_column = pair[0] * TILE, pair[1] * TILE
            finish_counts(self.counts, both, self.per_sample, n_variants, first_row, first_column)

        self.threads.run(finish_tile, self.pairs)
        return self.counts

    def _tasks(self, incomplete: bool) -> list[_Task]:
        height = TILE
        while height > 64 and self.n_tiles * TILE // height < 4 * (self.threads.count - 1):
            height //= 2
        tasks = []
        for tile in reversed(range(self.n_tiles)):
            # Missing calls are counted from both sides. Shared bits are counted from the later
            # tile, because the last one is short, and only rows get cheaper for that.
            if self.divide:
                above = range(self.divide, self.n_tiles if incomplete else 0)
                partners = above if tile < self.divide else range(self.divide)
            else:
                partners = range(self.n_tiles if incomplete else tile + 1)
            for samples in spans(min(TILE, len(self.counts) - tile * TILE), height):
                for some in spans(max(len(partners), 1), _TILES_PER_TASK):
                    tasks.append(_Task(tile, samples, partners[some], some.start == 0))
        return tasks

    def _count(self, task: _Task, incomplete: np.ndarray) -> None:
        height = task.samples.stop - task.samples.start
        first_row = task.tile * TILE + task.samples.start
        # The odd strides keep successive rows out of the same cache set.
        scratch = aligned_vectors(MISSING_ROW // 8, 9).reshape(-1, 9 * LANES)
        scratch_bytes = scratch.view(np.uint8)
        carries = aligned_vectors(len(IN_ORDER))
        # Three kinds of overlap: bits with bits, missing with missing, and missing with bits.
        lists = np.empty((3, height, MISSING_ROW + 2 * GROUP), np.uint16)
        lengths = np.zeros((3, height), np.int64)
        counters = aligned_vectors(3, len(task.partners), LEVELS, height, 4)
        shared, both, hidden = counters

        def make_lists(kind: int, own: np.ndarray, first: int, last: int) -> None:
            start = task.samples.start
            list_set_bits(
                own, first, last, start, scratch, scratch_bytes, lists[kind], lengths[kind]
            )
            if task.counts_own_bits:
                self.per_sample[kind, first_row : first_row + height] += lengths[kind]

        earlier = [(i, partner) for i, partner in enumerate(task.partners) if partner <= task.tile]
        for block, has_missing in zip(self.planes, incomplete, strict=True):
            if earlier or task.counts_own_bits:
                make_lists(0, block[task.tile], 0, MISSING_ROW)
            if has_missing:
                make_lists(1, block[task.tile], MISSING_ROW, ZERO_ROW)
                list_hidden_bits(lists[1], lengths[1], lists[2], lengths[2])
            for i, partner in enumerate(task.partners):
                one_sided = partner <= task.tile
                upcoming = block[partner + 1 : partner + 2, : None if has_missing else MISSING_ROW]
                upcoming = upcoming.reshape(-1, LANES)
                # In this order the partner's bits are still in cache for their second use.
                for kind, due in (0, one_sided), (2, has_missing), (1, has_missing and one_sided):
                    if due:
                        listed = lists[kind].ravel(), lengths[kind], IN_ORDER
                        sums = counters[kind, i], carries
                        add_listed_rows(block[partner], *listed, *sums, upcoming)
                        upcoming = upcoming[:0]

        def drain(counters: np.ndarray, weight: int, into: np.ndarray, row: int, col: int) -> None:
            drain_counters(counters, weight, scratch, scratch_bytes, into, row, col)

        for i, partner in earlier:
            # A tile on the diagonal meets each of its pairs twice.
            weight = -1 if partner == task.tile else -2
            drain(shared[i], weight, self.counts, first_row, partner * TILE)
            if incomplete.any():
                drain(both[i], 1, self.both_missing[partner, task.tile], task.samples.start, 0)
        for i, partner in enumerate(task.partners if incomplete.any() else ()):
            drain(hidden[i], -1, self.counts, first_row, partner * TILE)
