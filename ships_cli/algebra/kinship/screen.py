"""Go through all pairs, and keep those that may be related.

Up to a few thousand samples, every pair gets a first estimate. Beyond, each sample ranks every 512
others by how many of its rarest alleles they have, which costs about a nanosecond a pair, and
estimates only go down that ranking until a few partners have proved unrelated.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ships_cli.algebra.kinship.estimator import Estimator
from ships_cli.algebra.kinship.planes import Chunk, bit_planes, room_for, sample_planes
from ships_cli.genotypes.runs import edges_of, evenly, ranks
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.bits import BITS, transpose
from ships_cli.kernels.kinship.screen import (
    BATCH,
    HALF_WINDOWS,
    HALVES,
    SLOTS,
    WINDOWS,
    pick_alleles,
    screen_tile,
)
from ships_cli.kernels.sharing.counting import IN_ORDER, LEVELS
from ships_cli.kernels.simd import LANES, aligned_zeros
from ships_cli.runtime.parallel import Threads, Workers, spans

Tracker = Callable[[int, int, int], object]  # is told of tasks done, tasks in all, and pairs found

EVERY_PAIR = BITS  # a patience that never runs out
_HALF_WORDS = HALF_WINDOWS * SLOTS // 64
BYTES_PER_SAMPLE = HALVES * (8 * _HALF_WORDS + 2 * HALF_WINDOWS)

_LEAST_FREQUENCY = 0.01  # of an allele to pick; rarer calls are too often wrong
_LEAST_CALL_RATE = 0.8  # of the median variant's
_STRATUM = 1.25  # the ratio between the call rates that one tile holds
_SAMPLES_IN_TASK = 1 << 15
_TILES_IN_REMOTE_TASK = 64


class Rule(NamedTuple):
    """A pair passes if its kinship exceeds both least - doubt x error and chance x error."""

    least: float
    doubt: float
    chance: float


@dataclass(frozen=True)
class _Task:
    """Partners in `tiles`, which are runs of rows, against the later ones among `samples`."""

    carried: np.ndarray  # int64 (HALVES, rows, _HALF_WORDS)
    picks: np.ndarray  # uint16 (HALVES, rows, HALF_WINDOWS)
    planes: np.ndarray
    weights: np.ndarray
    terms: np.ndarray
    rule: tuple[float, float, float, float]
    patience: int
    names: np.ndarray  # each row's sample
    tiles: list[tuple[int, int]]
    samples: tuple[int, int]

    def compact(self) -> "_Task":
        """Only the rows that it reads, to send to another machine."""
        rows = np.union1d(np.arange(self.tiles[0][0], self.tiles[-1][1]), np.arange(*self.samples))
        *tiles, samples = map(tuple, np.searchsorted(rows, [*self.tiles, self.samples]).tolist())
        ranked = rows if self.patience < EVERY_PAIR else rows[:0]
        return replace(
            self,
            **{name: getattr(self, name).take(ranked, 1) for name in ("carried", "picks")},
            **{name: getattr(self, name)[rows] for name in ("planes", "terms", "names")},
            tiles=tiles,
            samples=samples,
        )


def screen(
    genotypes: Genotypes,
    counts: np.ndarray,
    chunk: Chunk,
    estimator: Estimator,
    rule: Rule,
    patience: int,
    informative: np.ndarray,
    workers: Workers,
    tracker: Tracker,
) -> np.ndarray:
    """int32 (pairs, 2), sorted. `counts` is the tally of `genotypes`, and `informative` each
    sample's share of alleles that were seen. `patience` is that of `screen_tile`."""
    # A sample with few calls shares few alleles with anyone, so it is ranked among its like.
    strata = np.log(np.clip(informative / np.median(informative), 0.1, 1)) / -np.log(_STRATUM)
    order = np.argsort(strata.astype(int), kind="stable")
    edges = edges_of(np.bincount(strata.astype(int))).tolist()
    tiles = [(at, min(at + BITS, b)) for a, b in pairwise(edges) for at in range(a, b, BITS)]
    ranked = genotypes.take(samples=order if patience < EVERY_PAIR else order[:0])
    whole = _Task(
        *_rare_alleles(ranked, counts, chunk.threads),
        chunk.planes if len(edges) == 2 else chunk.planes[order],
        chunk.weights,
        estimator.terms[order],
        (estimator.centring, *rule),
        patience,
        order.astype(np.int32),
        tiles,
        (0, len(order)),
    )
    local = isinstance(workers, Threads)
    tasks = [
        replace(whole, tiles=tiles[some], samples=(at, min(at + _SAMPLES_IN_TASK, len(order))))
        for some in spans(len(tiles), 1 if local else _TILES_IN_REMOTE_TASK)
        for at in range(tiles[some.start][0], len(order), _SAMPLES_IN_TASK)
    ]
    found, size = [], 0
    for pairs in workers.map(_screen, tasks if local else map(_Task.compact, tasks)):
        found.append(pairs)
        tracker(len(found), len(tasks), size := size + len(pairs))
    pairs = np.sort(np.concatenate(found), axis=1)
    return pairs[np.lexsort(pairs.T[::-1])]


def _rare_alleles(
    genotypes: Genotypes, counts: np.ndarray, threads: Threads
) -> tuple[np.ndarray, np.ndarray]:
    """`carried` and `picks`, as `pick_alleles` fills them."""
    n = genotypes.n_samples
    carried = aligned_zeros((HALVES, n, _HALF_WORDS), np.int64)
    picks = np.empty((HALVES, n, HALF_WINDOWS), np.uint16)
    if not n:
        return carried, picks
    called = np.maximum(counts[:, :3].sum(axis=1), 1)
    flipped = counts[:, 2] > counts[:, 0]
    carriers = (counts[:, 1] + np.minimum(counts[:, 0], counts[:, 2])) / called
    usable = (carriers >= 2 * _LEAST_FREQUENCY) & (called >= _LEAST_CALL_RATE * np.median(called))
    variants = np.flatnonzero(usable)
    variants = variants[evenly(len(variants), WINDOWS * (SLOTS - 1))]
    windows = np.arange(len(variants)) * WINDOWS // max(len(variants), 1)
    slots = np.full((WINDOWS, SLOTS), -1)
    by_rarity = variants[np.lexsort((carriers[variants], windows))]
    slots[windows, ranks(np.bincount(windows))] = by_rarity
    odds = np.where(slots < 0, 0, 1 / np.maximum(carriers[slots], _LEAST_FREQUENCY) - 1)
    room = room_for(n, HALF_WINDOWS * SLOTS)
    for half, chosen in enumerate(slots.reshape(HALVES, -1)):
        planes = sample_planes(genotypes, chosen, threads, room)
        known = bit_planes(flipped[chosen].astype(int), 1).ravel(), odds.reshape(HALVES, -1)[half]
        parts = [(planes[s], *known, carried[half, s], picks[half, s]) for s in spans(n, 4096)]
        threads.run(lambda arguments: pick_alleles(*arguments), parts)
    return carried, picks


def _screen(task: _Task) -> np.ndarray:
    carriers = aligned_zeros((HALVES, HALF_WINDOWS * SLOTS, LANES), np.int64)
    targets = np.arange(0, carriers[0].size, LANES)
    counters = aligned_zeros((LEVELS, BATCH, 4, LANES), np.int64)
    carries, square = (aligned_zeros((size, LANES), np.int64) for size in (len(IN_ORDER), BITS))
    scratch = counters, carries, np.full(BATCH, HALF_WINDOWS), IN_ORDER, np.zeros(LANES, np.int64)
    data = carriers, task.picks.reshape(HALVES, -1), task.planes, task.weights, task.terms
    room, found = np.empty((2 * BATCH * BITS, 2), np.int32), [np.empty((0, 2), np.int32)]
    for tile in task.tiles:
        if task.patience < EVERY_PAIR:
            rows = np.minimum(tile[0] + np.arange(BITS), tile[1] - 1)
            for carried, out in zip(task.carried, carriers, strict=True):
                transpose(carried, rows, 0, targets, 0, square, out.ravel())
        start, stop = max(task.samples[0], tile[0]), task.samples[1]
        while start < stop:
            start, size = screen_tile(
                *data, task.rule, task.patience, tile, (start, stop), scratch, room
            )
            found.append(task.names[room[:size]])
    return np.concatenate(found)
