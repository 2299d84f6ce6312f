"""Allele sharing: PLINK's IBS, with each pair scaled by its jointly called variants.

With a and b the bit planes of two samples and m and w their missing calls, the alleles that differ
number |a| + |b| - 2|a & b| - |m & b| - |w & a|. All counts are integers, so tiling never shows.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest

import numpy as np

from ships_cli.algebra.store import PackedStore
from ships_cli.genotypes.tallies import tally_calls
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.sharing.counting import (
    IN_ORDER,
    LEVELS,
    count_overlaps,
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
    pack_planes,
)
from ships_cli.kernels.simd import LANES, aligned_vectors
from ships_cli.runtime.parallel import SERIAL, Threads, Workers, spans

Progress = Callable[[int, int], object]
Job = Callable[[], None]

_BLOCKS_PER_PASS = 20  # two bits for each of their variants fit the 16-bit counters
_TILES_PER_TASK = 10
_TASK_BYTES = 24 << 20


def sharing_bytes(n_samples: int, threads: int = 1) -> int:
    """The peak memory of `allele_sharing`."""
    planes = 2 * _BLOCKS_PER_PASS * -(-n_samples // TILE) * BLOCK_ROWS * 8 * LANES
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
    # One pass is decoded while the one before is counted. A store is too quick to need that.
    overlapped = threads.count > 1 and not isinstance(genotypes.source, PackedStore)
    counter = _Counter(genotypes.n_samples, divide // TILE, threads)
    passes = spans(genotypes.n_variants, _BLOCKS_PER_PASS * BLOCK)
    counting: list[Job] = []
    for done, span in enumerate(passes, 1):
        planes = counter.planes_for(genotypes.take(span), done % 2 * overlapped)
        jobs = zip_longest(planes.packing(threads.count), counting)
        threads.run(operator.call, [job for pair in jobs for job in pair if job])
        counting = counter.counting(planes)
        if not overlapped or done == len(passes):
            threads.run(operator.call, counting)
            counting = []
        if progress:
            progress(done, len(passes))
        del planes  # so that `finish` can free them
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
    if not divide:
        return sharing
    panel = np.empty((divide, len(sharing) - divide), np.float32)
    threads.run(lambda rows: np.copyto(panel[rows], sharing[rows, divide:]), spans(divide, 128))
    return panel


def _tile_pairs(n_tiles: int, divide: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(divide or n_tiles) for j in range(max(i, divide), n_tiles)]


class _Planes:
    """The bit planes of one pass: rows[block, tile, row, lane]."""

    def __init__(self, genotypes: Genotypes, rows: np.ndarray) -> None:
        self.genotypes, self.rows = genotypes, rows
        self.incomplete = np.zeros(len(rows), bool)  # the blocks with a missing call

    def packing(self, n_threads: int) -> list[Job]:
        return [partial(self._pack, span) for span in self.genotypes.spans(n_threads)]

    def _pack(self, span: slice) -> None:
        calls = self.genotypes.read(span)
        tally = tally_calls(calls)
        self.incomplete[(span.start + np.flatnonzero(tally[:, 3])) // BLOCK] = True
        # The kernel reads 63 bytes past a row, so the last rows get a padded copy.
        safe = max(len(calls) + (-63 // calls.shape[1]), 0)
        tail = np.append(calls[safe:], np.zeros(64, np.int8))[:-64].reshape(-1, calls.shape[1])
        pack_planes(calls[:safe], tally, span.start, self.rows)
        pack_planes(tail, tally[safe:], span.start + safe, self.rows)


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
        self._buffers: dict[int, np.ndarray] = {}

    def planes_for(self, genotypes: Genotypes, buffer: int) -> _Planes:
        n_blocks = -(-genotypes.n_variants // BLOCK)
        if buffer not in self._buffers:
            self._buffers[buffer] = aligned_vectors(n_blocks, self.n_tiles, BLOCK_ROWS)
        elif genotypes.n_variants % BLOCK:
            self._buffers[buffer][n_blocks - 1] = 0
        return _Planes(genotypes, self._buffers[buffer][:n_blocks])

    def counting(self, planes: _Planes) -> list[Job]:
        incomplete = bool(planes.incomplete.any())
        if incomplete and not self.both_missing:
            tiles = np.zeros((len(self.pairs), TILE, TILE), np.int32)
            self.both_missing = dict(zip(self.pairs, tiles, strict=True))
        return [partial(self._count, planes, task) for task in self._tasks(incomplete)]

    def finish(self, n_variants: int) -> np.ndarray:
        self._buffers.clear()
        none = np.zeros((0, 0), np.int32)

        def finish_tile(pair: tuple[int, int]) -> None:
            both = self.both_missing.get(pair, none)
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

    def _count(self, planes: _Planes, task: _Task) -> None:
        height, incomplete = task.samples.stop - task.samples.start, planes.incomplete.any()
        first_row = task.tile * TILE + task.samples.start
        # The odd strides keep successive rows out of the same cache set.
        bits = aligned_vectors(MISSING_ROW // 8, 9).reshape(-1, 9 * LANES)
        lists = np.empty((3, height, MISSING_ROW + 2 * GROUP), np.uint16)
        lengths, own = np.zeros((3, height), np.int64), np.zeros((2, height), np.int64)
        listing = bits, bits.view(np.uint8), lists, lists.reshape(3, -1), lengths
        scratch = (*listing, IN_ORDER, aligned_vectors(len(IN_ORDER)))
        counters = aligned_vectors(3 if incomplete else 1, len(task.partners), LEVELS, height, 4)
        place = task.tile, task.samples.start, task.partners.start
        count_overlaps(planes.rows, planes.incomplete, *place, scratch, counters, own)
        if task.counts_own_bits:
            self.per_sample[:, first_row : first_row + height] += own

        def drain(counters: np.ndarray, weight: int, into: np.ndarray, row: int, col: int) -> None:
            drain_counters(counters, weight, *listing[:2], into, row, col)

        for i, partner in enumerate(task.partners):
            if partner <= task.tile:
                # A tile on the diagonal meets each of its pairs twice.
                weight = -1 if partner == task.tile else -2
                drain(counters[0, i], weight, self.counts, first_row, partner * TILE)
            if incomplete and partner <= task.tile:
                both = self.both_missing[partner, task.tile]
                drain(counters[1, i], 1, both, task.samples.start, 0)
            if incomplete:
                drain(counters[2, i], -1, self.counts, first_row, partner * TILE)
