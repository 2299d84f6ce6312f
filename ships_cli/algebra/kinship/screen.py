"""Go through all pairs of a large cohort, and keep those that may be related.

Each sample ranks every tile of 512 others by how many of its rarest alleles they have, which costs
under a nanosecond a pair. Estimates only go down that ranking until some partners prove unrelated.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ships_cli.algebra.kinship.estimator import Estimator
from ships_cli.algebra.kinship.planes import Stripes, bit_planes, room_for, sample_planes
from ships_cli.algebra.store import PackedStore
from ships_cli.genotypes.runs import edges_of, evenly, ranks
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.bits import BITS, transpose
from ships_cli.kernels.kinship.screen import (
    BATCH,
    SLOTS,
    WINDOWS,
    pick_alleles,
    screen_tile,
)
from ships_cli.kernels.sharing.counting import IN_ORDER, LEVELS
from ships_cli.kernels.simd import LANES, aligned_vectors, aligned_zeros
from ships_cli.runtime.parallel import SERIAL, Threads, Workers, spans, touch

Tracker = Callable[[int, int, int], object]  # is told of tasks done, tasks in all, and pairs found
Span = tuple[int, int]  # the first of some samples, and the one after the last

_SET_WORDS = WINDOWS * SLOTS // 64
BYTES_PER_SET = 8 * _SET_WORDS + 2 * WINDOWS  # for each sample

_FEWEST_CARRIERS = 0.02  # of an allele to pick; rarer calls are too often wrong
_CHOICE = 2  # variants to choose each slot's from, if there are as many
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
    slots: "Slots"
    variants: np.ndarray  # those to estimate kinship on
    weights: np.ndarray  # theirs, as in `Chunk`
    estimator: Estimator
    rule: Rule
    patience: int  # unrelated partners after which a sample leaves a tile, if `slots` rank any

    def run(
        self,
        planes: np.ndarray,
        seen: np.ndarray,
        threads: Threads,
        workers: Workers,
        track: Tracker,
    ) -> np.ndarray:
        """int32 (pairs, 2), sorted. `planes` are those of `variants`, and `seen` is in proportion
        to each sample's known alleles."""
        # A sample with few calls shares few alleles with anyone, so it is ranked among its like.
        strata = (np.log(np.clip(seen / np.median(seen), 0.1, 1)) / -np.log(_STRATUM)).astype(int)
        order, edges = np.argsort(strata, kind="stable"), edges_of(np.bincount(strata)).tolist()
        tiles = [(at, min(at + BITS, b)) for a, b in pairwise(edges) for at in range(a, b, BITS)]
        if workers is threads:
            tasks = _tasks(tiles, 1, _TILES_IN_TASK[1])
            parts = threads.map(_Loaded(self, order, planes, threads).compare, tasks)
        else:
            side = int(np.clip(len(tiles) / math.sqrt(4 * workers.count), *_TILES_IN_TASK))
            tasks = _tasks(tiles, side, side)
            parts = workers.map(_compare_remotely, _with_own_samples(self, order, tasks))
        found, size = [], 0
        for pairs in parts:
            found.append(np.sort(pairs.astype(np.int32), axis=1))
            track(len(found), len(tasks), size := size + len(pairs))
        pairs = np.concatenate(found)
        return pairs[np.lexsort(pairs.T[::-1])]

    def take(self, samples: np.ndarray) -> "Screen":
        estimator = replace(self.estimator, terms=self.estimator.terms[samples])
        return replace(self, genotypes=self.genotypes.take(samples=samples), estimator=estimator)


@dataclass(frozen=True)
class Slots:
    """The variants to pick alleles from, as in kernels/kinship/screen.py: (sets, slots)."""

    variants: np.ndarray  # -1 in an empty slot
    flipped: np.ndarray
    preferred: np.ndarray

    @classmethod
    def of(cls, tally: np.ndarray, n_sets: int) -> "Slots":
        called, n_windows = np.maximum(tally[:, :3].sum(axis=1), 1), max(n_sets, 1) * WINDOWS
        carriers = (tally[:, 1] + np.minimum(tally[:, 0], tally[:, 2])) / called
        usable = (carriers >= _FEWEST_CARRIERS) & (called >= _LEAST_CALL_RATE * np.median(called))
        most = _CHOICE * n_windows * (SLOTS - 1)
        variants = np.flatnonzero(usable)[evenly(int(usable.sum()), most)]
        windows = np.arange(len(variants)) * n_windows // max(len(variants), 1)
        slots = np.full((n_windows, _CHOICE * SLOTS), -1)
        by_rarity = variants[np.lexsort((carriers[variants], windows))]
        slots[windows, ranks(np.bincount(windows))] = by_rarity
        slots = np.where(np.arange(SLOTS) < SLOTS - 1, slots[:, :SLOTS], -1)
        odds = np.where(slots < 0, 0, 1 / np.maximum(carriers[slots], _FEWEST_CARRIERS) - 1)
        # A relative is twice as likely to have an allele that the sample has twice.
        better = np.packbits(4 * odds[:, None] > odds[..., None], axis=2, bitorder="little")
        parts = slots, tally[slots, 2] > tally[slots, 0], better.view("<u4").astype(np.int64)
        return cls(*(part.reshape(-1, WINDOWS * SLOTS)[:n_sets] for part in parts))

    def pick(self, genotypes: Genotypes, threads: Threads) -> tuple[np.ndarray, np.ndarray]:
        """`carried` and `picks` of `pick_alleles`, each (sets, samples, ...)."""
        shape = len(self.variants), genotypes.n_samples
        carried = aligned_zeros((*shape, _SET_WORDS), np.int64)
        picks = np.empty((*shape, WINDOWS), np.uint16)
        for array in carried, picks:
            touch(array, threads)

        def pick(one: int, stripes: Stripes, flipped: np.ndarray, span: slice) -> None:
            samples = stripes.samples[span]
            planes = aligned_vectors(len(samples), _SET_WORDS // LANES, 2)
            stripes.fill(span, np.arange(len(samples)), planes)
            planes = planes.reshape(len(samples), -1)
            pick_alleles(planes, samples, flipped, self.preferred[one], carried[one], picks[one])

        for one, variants in enumerate(self.variants):
            stripes = Stripes(genotypes, variants)
            flipped = bit_planes(self.flipped[one].astype(int), 1).ravel()
            threads.run(partial(pick, one, stripes, flipped), stripes.spans)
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

    def __init__(
        self, screen: Screen, order: np.ndarray, planes: np.ndarray, threads: Threads
    ) -> None:
        """Tasks count samples by their place in `order`."""
        self.screen, self.order, self.planes = screen, order, planes
        self.carried, self.picks = screen.slots.pick(screen.genotypes.take(samples=order), threads)

    def compare(self, task: _Task) -> np.ndarray:
        screen, n_sets = self.screen, len(self.picks)
        carriers, square = aligned_vectors(n_sets, WINDOWS * SLOTS), aligned_vectors(BITS)
        targets = np.arange(WINDOWS * SLOTS) * LANES
        counters, carries = aligned_vectors(LEVELS, BATCH, 4), aligned_vectors(len(IN_ORDER))
        scratch = counters, carries, np.full(BATCH, WINDOWS), IN_ORDER, np.zeros(LANES, np.int64)
        ranking = carriers, self.picks.reshape(n_sets, len(self.order) * WINDOWS), self.order
        data = *ranking, self.planes, screen.weights, screen.estimator.terms
        rule = (screen.rule.doubt, screen.rule.chance), screen.patience
        room, found = np.empty((2 * BATCH * BITS, 2), np.int32), [np.empty((0, 2), np.int32)]
        for tile in task.tiles:
            rows = np.minimum(tile[0] + np.arange(BITS), tile[1] - 1)
            for carried, out in zip(self.carried, carriers, strict=True):
                transpose(carried, rows, 0, targets, 0, square, out.ravel())
            start, stop = max(task.samples[0], tile[0]), task.samples[1]
            while start < stop:
                start, size = screen_tile(*data, *rule, tile, (start, stop), scratch, room)
                found.append(room[:size].copy())
        return np.concatenate(found)


def _with_own_samples(
    screen: Screen, order: np.ndarray, tasks: list[_Task]
) -> Iterator[tuple[Screen, np.ndarray, _Task]]:
    for task in tasks:
        rows = np.union1d(np.arange(task.tiles[0][0], task.tiles[-1][1]), np.arange(*task.samples))
        *tiles, samples = map(tuple, np.searchsorted(rows, [*task.tiles, task.samples]).tolist())
        yield screen.take(order[rows]), order[rows], _Task(tiles, samples)


def _compare_remotely(work: tuple[Screen, np.ndarray, _Task]) -> np.ndarray:
    screen, samples, task = work
    slots, variants = screen.slots.variants, screen.variants
    needed = np.union1d(variants, slots[slots >= 0])
    genotypes = Genotypes.of(PackedStore.fill(screen.genotypes.take(needed)))
    places = np.where(slots < 0, -1, np.searchsorted(needed, slots))
    screen = replace(screen, genotypes=genotypes, slots=replace(screen.slots, variants=places))
    room = room_for(len(samples), len(variants))
    planes = sample_planes(genotypes, np.searchsorted(needed, variants), SERIAL, room)
    return samples[_Loaded(screen, np.arange(len(samples)), planes, SERIAL).compare(task)]
