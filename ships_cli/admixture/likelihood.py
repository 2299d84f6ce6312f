"""The likelihood of proportions and frequencies, and a Newton step for either, the other fixed."""

import itertools
import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ships_cli.genotypes.view import CHUNK_CALLS, Genotypes
from ships_cli.kernels.admixture.lanes import GROUP
from ships_cli.kernels.admixture.newton import (
    COLUMNS,
    PLANE_TYPE,
    START_PRODUCT,
    TILE,
    add_derivatives,
    pack_variant_lanes,
    solve_steps,
)
from ships_cli.kernels.simd import aligned_zeros
from ships_cli.runtime.parallel import Threads, spans, touch

LEAST_FREQUENCY = 1e-5  # as in ADMIXTURE, so that log-likelihoods compare
# The quadratic model of a logarithm overshoots towards 0, and Newton's steps return only slowly.
SHRINK = 0.125
_NEGLIGIBLE_SHARE = 1e-3
_SWEEPS = 6
_TASK_TERMS = 1 << 31  # multiplications in a task: a few hundredths of a second
_TASK_GROUPS = 64


def padded(count: int) -> int:
    return -(-count // TILE) * TILE


def planes_bytes(n_variants: int, n_samples: int) -> int:
    """Of one side."""
    return padded(n_variants) * padded(n_samples) // 4


@dataclass(frozen=True)
class Side:
    """The calls, laid out for steps of either samples or variants; see kernels/admixture."""

    planes: np.ndarray
    weights: np.ndarray  # of the other side's items
    on_simplex: bool  # proportions sum to 1, and frequencies are free
    threads: Threads

    def step(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`own` after one step, and each item's unweighted log-likelihood before it."""
        k = len(own)
        layout, n_slopes, places, moves = _tables(k, self.on_simplex)
        moved, log_likelihoods = np.empty_like(own), np.empty(own.shape[1])

        def advance(groups: slice) -> None:
            items, count = (
                slice(groups.start * GROUP, groups.stop * GROUP),
                len(self.planes[groups]),
            )
            mine = aligned_zeros((count, k, GROUP), np.float32)
            mine[:] = own[:, items].reshape(k, count, GROUP).swapaxes(0, 1)
            sums = aligned_zeros((count, len(layout) + 1, GROUP), np.float32)
            products = np.zeros((count, 2, GROUP), np.float32)
            products[:, 0] = START_PRODUCT
            add_derivatives(
                self.planes[groups],
                *(mine, other, self.weights, float(self.on_simplex), layout, n_slopes),
                *(_scratch(k, len(layout)), sums, products),
            )
            solve_steps(sums, places, moves, *bounds(mine, self.on_simplex), mine)
            moved[:, items] = mine.swapaxes(0, 1).reshape(k, -1)
            fractions, powers = products.astype(float).swapaxes(0, 1).reshape(2, -1)
            log_likelihoods[items] = np.log(fractions / START_PRODUCT) + math.log(2) * powers

        # Lanes never mix, so the size of a task may follow the number of threads.
        n_groups, count = len(self.planes), self.threads.count
        terms = GROUP * other.shape[1] * (len(layout) + k + 16)
        rounds = -(-n_groups // (count * min(max(_TASK_TERMS // terms, 4), _TASK_GROUPS)))
        self.threads.run(advance, spans(n_groups, -(-n_groups // (rounds * count))))
        return moved, log_likelihoods


def bounds(values: np.ndarray, on_simplex: bool) -> tuple[np.ndarray, np.ndarray]:
    """How far one step may take proportions or frequencies."""
    if on_simplex:
        return np.maximum(SHRINK * values - _NEGLIGIBLE_SHARE, 0), np.ones_like(values)
    lowest, gap = (np.maximum(SHRINK * gap, LEAST_FREQUENCY) for gap in (values, 1 - values))
    return lowest, 1 - gap


def sample_side(genotypes: Genotypes, threads: Threads) -> Side:
    n_variants, n_samples = padded(genotypes.n_variants), padded(genotypes.n_samples)
    planes = _blank_planes(n_samples, genotypes.n_variants, threads)

    def fill(span: slice) -> None:
        calls = genotypes.read(span)
        words = np.zeros((2, len(calls), n_samples // 8), np.uint8)
        for plane, bits in zip(words, (calls <= 0, calls.view(np.uint8) < 2), strict=True):
            plane[:, : -(-genotypes.n_samples // 8)] = np.packbits(bits, axis=1, bitorder="little")
        planes[:, span] = words.view(PLANE_TYPE).T

    threads.run(fill, _chunks(genotypes))
    return Side(planes, np.ones(n_variants, np.float32), True, threads)


def variant_side(genotypes: Genotypes, weights: np.ndarray, threads: Threads) -> Side:
    """`weights` are those of the samples."""
    n_variants, n_samples = padded(genotypes.n_variants), padded(genotypes.n_samples)
    planes = _blank_planes(n_variants, genotypes.n_samples, threads)
    threads.run(
        lambda span: pack_variant_lanes(genotypes.read(span), planes[span.start // GROUP :]),
        _chunks(genotypes),
    )
    return Side(planes, np.pad(weights, (0, n_samples - len(weights))).astype("f4"), False, threads)


def _blank_planes(n_own: int, n_others: int, threads: Threads) -> np.ndarray:
    """Zeros, padded with missing calls."""
    planes = np.zeros((n_own // GROUP, padded(n_others), 2), PLANE_TYPE)
    touch(planes, threads)
    planes[:, n_others:, 0] = np.iinfo(PLANE_TYPE).max
    return planes


def _chunks(genotypes: Genotypes) -> list[slice]:
    return spans(genotypes.n_variants, padded(max(CHUNK_CALLS // 16 // genotypes.n_samples, 1)))


@cache
def _tables(k: int, on_simplex: bool) -> tuple[np.ndarray, int, np.ndarray, np.ndarray]:
    """The kernels' `layout`, `n_slopes`, `places` and `moves`.

    Proportions sum to 1, so frequencies count only as differences from the last source's. That
    saves columns, and the digits that their common part would take.
    """
    free = k - on_simplex
    slopes = [(source, k) for source in range(free)]
    slopes += [(k, k)] * (-free % COLUMNS)
    pairs = list(itertools.combinations_with_replacement(range(free), 2))
    layout = slopes + pairs + [(k, k)] * (-len(pairs) % COLUMNS)
    places = np.full((k + 1, k + 2), len(layout))  # a column of zeros
    places[:free, -1] = np.arange(free)
    for column, (first, second) in enumerate(pairs, len(slopes)):
        places[first, second] = places[second, first] = column
    sweep = list(itertools.combinations(range(k), 2)) if on_simplex else slopes[:k]
    moves = np.array(sweep * _SWEEPS, np.int64).reshape(-1, 2)
    return np.array(layout, np.int64).reshape(-1, 2), len(slopes), places, moves


def _scratch(k: int, n_columns: int) -> tuple[np.ndarray, ...]:
    rows = aligned_zeros((2 * k + 1 + n_columns + 2 * GROUP, TILE), np.float32)
    rows[2 * k] = 1
    return rows[:k], rows[k : 2 * k + 1], rows[2 * k + 1 : -2 * GROUP], rows[-2 * GROUP :]
