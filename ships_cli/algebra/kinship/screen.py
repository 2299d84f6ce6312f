"""Go through all pairs of a large cohort, and keep those that may be related.

Each sample ranks every tile of 512 others by how many of its rarest alleles they have, which costs
about a nanosecond a pair. Estimates only go down that ranking until a few partners prove unrelated.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ships_cli.algebra.kinship.estimator import Estimator
from ships_cli.algebra.kinship.planes import bit_planes, room_for, sample_planes
from ships_cli.algebra.store import PackedStore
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
from ships_cli.runtime.parallel import SERIAL, Threads, Workers, spans

Tracker = Callable[[int, int, int], object]  # is told of tasks done, tasks in all, and pairs found
Span = tuple[int, int]  # the first of some samples, and the one after the last

EVERY_PAIR = BITS  # a patience that never runs out, so that nothing is ranked
_HALF_WORDS = HALF_WINDOWS * SLOTS // 64
BYTES_PER_SAMPLE = HALVES * (8 * _HALF_WORDS + 2 * HALF_WINDOWS) + 2 * 8 * _HALF_WORDS

_FEWEST_CARRIERS = 0.02  # of an allele to pick; rarer calls are too often wrong
_LEAST_CALL_RATE = 0.8  # of the median variant's
_STRATUM = 1.25  # the ratio between the call rates that one tile holds
_TILES_IN_TASK = (4, 64)  # on Dask, where each task first reads its samples


class Rule(NamedTuple):
    """A pair passes if its kinship exceeds both LEAST - doubt x error and chance x error."""

    doubt: float
    chance: float


@dataclass(frozen=True)
class Screen:
    genotypes: Genotypes
    variants: np.ndarray  # those to estimate kinship on
    weights: np.ndarray  # theirs, as in `Chunk`
    estimator: Estimator
    rule: Rule
    patience: int  # unrelated partners after which a sample leaves a tile

    def run(
        self,
        tally: np.ndarray,
        seen: np.ndarray,
        threads: Threads,
        workers: Workers,
        track: Tracker,
    ) -> np.ndarray:
        """int32 (pairs, 2), sorted. `seen` is in proportion to each sample's known alleles."""
        # A sample with few calls shares few alleles with anyone, so it is ranked among its like.
        strata = (np.log(np.clip(seen / np.median(seen), 0.1, 1)) / -np.log(_STRATUM)).astype(int)
        order, edges = np.argsort(strata, kind="stable"), edges_of(np.bincount(strata)).tolist()
        tiles = [(at, min(at + BITS, b)) for a, b in pairwise(edges) for at in range(a, b, BITS)]
        ordered, slots = self.take(order), Slots.of(tally)
        if workers is threads:
            tasks = _tasks(tiles, 1, _TILES_IN_TASK[1])
            parts = threads.map(_Loaded(ordered, slots, threads).compare, tasks)
        else:
            side = int(np.clip(len(tiles) / math.sqrt(4 * workers.count), *_TILES_IN_TASK))
            tasks = _tasks(tiles, side, side)
            parts = workers.map(
                partial(_compare_remotely, slots), _with_own_samples(ordered, tasks)
            )
        found, size = [], 0
        for pairs in parts:
            found.append(np.sort(order[pairs].astype(np.int32), axis=1))
            track(len(found), len(tasks), size := size + len(pairs))
        pairs = np.concatenate(found)
        return pairs[np.lexsort(pairs.T[::-1])]

    def take(self, samples: np.ndarray) -> "Screen":
        estimator = replace(self.estimator, terms=self.estimator.terms[samples])
        return replace(self, genotypes=self.genotypes.take(samples=samples), estimator=estimator)


@dataclass(frozen=True)
class Slots:
    """The variants to pick alleles from, as in kernels/kinship/screen.py: (HALVES, slots)."""

    variants: np.ndarray  # -1 in an empty slot
    flipped: np.ndarray
    odds: np.ndarray

    @classmethod
    def of(cls, tally: np.ndarray) -> "Slots":
        called = np.maximum(tally[:, :3].sum(axis=1), 1)
        carriers = (tally[:, 1] + np.minimum(tally[:, 0], tally[:, 2])) / called
        usable = (carriers >= _FEWEST_CARRIERS) & (called >= _LEAST_CALL_RATE * np.median(called))
        variants = np.flatnonzero(usable)[evenly(int(usable.sum()), WINDOWS * (SLOTS - 1))]
        windows = np.arange(len(variants)) * WINDOWS // max(len(variants), 1)
        slots = np.full((WINDOWS, SLOTS), -1)
        by_rarity = variants[np.lexsort((carriers[variants], windows))]
        slots[windows, ranks(np.bincount(windows))] = by_rarity
        slots = slots.reshape(HALVES, -1)
        odds = np.where(slots < 0, 0, 1 / np.maximum(carriers[slots], _FEWEST_CARRIERS) - 1)
        return cls(slots, tally[slots, 2] > tally[slots, 0], odds)

    def pick(
        self, genotypes: Genotypes, threads: Threads, room: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`carried` and `picks` of `pick_alleles`, each (HALVES, samples, ...)."""
        n = genotypes.n_samples
        carried = aligned_zeros((HALVES, n, _HALF_WORDS), np.int64)
        picks = np.empty((HALVES, n, HALF_WINDOWS), np.uint16)
        for half, variants in enumerate(self.variants):
            planes = sample_planes(genotypes, variants, threads, room)
            known = bit_planes(self.flipped[half].astype(int), 1).ravel(), self.odds[half]
            parts = [(planes[s], *known, carried[half, s], picks[half, s]) for s in spans(n, 4096)]
            threads.run(lambda arguments: pick_alleles(*arguments), parts)
        return carried, picks


class _Task(NamedTuple):
    """Each of `samples` against the partners before it in `tiles`."""

    tiles: list[Span]
    samples: Span


def _tasks(tiles: list[Span], height: int, width: int) -> list[_Task]:
    """Rectangles of that many tiles, on and above the diagonal."""
    return [
        _Task(tiles[rows], (tiles[column][0], tiles[column : column + width][-1][1]))
        for rows in spans(len(tiles), height)
        for column in range(rows.start, len(tiles), width)
    ]


class _Loaded:
    """A screen's genotypes, in the forms that its kernel reads."""

    def __init__(self, screen: Screen, slots: Slots, threads: Threads) -> None:
        self.screen, self.ranking, genotypes = (
            screen,
            screen.patience < EVERY_PAIR,
            screen.genotypes,
        )
        room = room_for(genotypes.n_samples, max(slots.variants.shape[1], len(screen.variants)))
        ranked = genotypes if self.ranking else genotypes.take(samples=slice(1))
        self.carried, self.picks = slots.pick(ranked, threads, room)
        self.planes = sample_planes(genotypes, screen.variants, threads, room)

    def compare(self, task: _Task) -> np.ndarray:
        screen, estimator = self.screen, self.screen.estimator
        carriers = aligned_zeros((HALVES, HALF_WINDOWS * SLOTS, LANES), np.int64)
        targets = np.arange(0, carriers[0].size, LANES)
        counters = aligned_zeros((LEVELS, BATCH, 4, LANES), np.int64)
        carries, square = (aligned_zeros((size, LANES), np.int64) for size in (len(IN_ORDER), BITS))
        lengths, lanes = np.full(BATCH, HALF_WINDOWS), np.zeros(LANES, np.int64)
        scratch = counters, carries, lengths, IN_ORDER, lanes
        data = (
            carriers,
            self.picks.reshape(HALVES, -1),
            self.planes,
            screen.weights,
            estimator.terms,
        )
        rule = (screen.rule.doubt, screen.rule.chance), screen.patience
        room, found = np.empty((2 * BATCH * BITS, 2), np.int32), [np.empty((0, 2), np.int32)]
        for tile in task.tiles:
            if self.ranking:
                rows = np.minimum(tile[0] + np.arange(BITS), tile[1] - 1)
                for carried, out in zip(self.carried, carriers, strict=True):
                    transpose(carried, rows, 0, targets, 0, square, out.ravel())
            start, stop = max(task.samples[0], tile[0]), task.samples[1]
            while start < stop:
                start, size = screen_tile(*data, *rule, tile, (start, stop), scratch, room)
                found.append(room[:size].copy())
        return np.concatenate(found)


def _with_own_samples(
    screen: Screen, tasks: list[_Task]
) -> Iterator[tuple[Screen, np.ndarray, _Task]]:
    for task in tasks:
        rows = np.union1d(np.arange(task.tiles[0][0], task.tiles[-1][1]), np.arange(*task.samples))
        *tiles, samples = map(tuple, np.searchsorted(rows, [*task.tiles, task.samples]).tolist())
        yield screen.take(rows), rows, _Task(tiles, samples)


def _compare_remotely(slots: Slots, work: tuple[Screen, np.ndarray, _Task]) -> np.ndarray:
    screen, rows, task = work
    needed = np.union1d(screen.variants, slots.variants[slots.variants >= 0])
    genotypes = Genotypes.of(PackedStore.fill(screen.genotypes.take(needed)))
    screen = replace(screen, genotypes=genotypes, variants=np.searchsorted(needed, screen.variants))
    places = np.where(slots.variants < 0, -1, np.searchsorted(needed, slots.variants))
    return rows[_Loaded(screen, replace(slots, variants=places), SERIAL).compare(task)]
