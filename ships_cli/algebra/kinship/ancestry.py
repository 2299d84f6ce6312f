"""What ancestry alone makes samples share, learnt from a panel of unrelated ones.

Distances are sums of squared genotype differences, and variances sums of squares, each divided by
the sum of 2p(1 - p) over the variants called. Two unrelated samples of one population are then
about 2 apart, and duplicates 0.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ships_cli.algebra.eigen import leading_eigenpairs
from ships_cli.algebra.kinship.homozygosity import (
    LARGEST_FAMILY,
    NOTABLE,
    drift_of,
    lies_in_runs,
    thinly_covered,
)
from ships_cli.algebra.kinship.planes import SAMPLE_SUMS, Chunk
from ships_cli.algebra.products import WIDTH
from ships_cli.genotypes.runs import evenly
from ships_cli.kernels.kinship.pairs import WEIGHT_UNIT
from ships_cli.runtime.parallel import Threads, spans

PANEL = 1024  # the first samples, from which the panel is drawn
MANY_AXES = 20  # those of dozens of populations, or of LD where variants are few
FEWEST_TO_JUDGE = 20  # fewer samples could well be one family

_ENOUGH_OVERLAP, _MOST_CHUNKS = 500, 32  # the first is a sum of 2p(1 - p)
# A whole cohort's variance for each heterozygous call. One sibship, or a few clones, has less.
_PER_HET = (0.55, 1 + 2 * NOTABLE)
_SELFING = 0.25  # heterozygosity as a share of the variance: an inbreeding of 0.6
_SECOND, _THIRD = 2**-2.5, 2**-3.5  # how much closer than unrelated samples those degrees begin
_NOISE = 6  # four standard errors of a relative distance, times the root of its count
_IDENTICAL = 0.05  # of the median distance
# Axes sought, and the solver's steps: the second try is for when nearly all of the first are real.
# One more column goes through the same products.
_TRIES = (2 * WIDTH - 1, 8), (4 * WIDTH - 1, 12)
LEAST_EIGENVALUE = 0.5  # above the noise, in variances of one sample
_ROWS_IN_TASK = 64  # of a square matrix: they stay in the cache
_NEIGHBOURS, _CONTROLS = 32, 8  # the very nearest would too often be undetected relatives


@dataclass(frozen=True)
class Panel:
    samples: np.ndarray
    axes: np.ndarray  # (samples, components): eigenvectors that describe ancestry
    controls: np.ndarray  # int32 (pairs, 2): unrelated samples of like ancestry
    selfing: bool  # most samples are nearly homozygous
    most_per_het: float  # the variance for each heterozygous call that inbreeding could explain


def homozygous_samples(hets: np.ndarray, variances: np.ndarray, selfing: bool) -> np.ndarray:
    """Those whose heterozygosity says nothing about their population's diversity."""
    if selfing:
        return hets <= 2 * _SELFING * variances
    # Inbreeding can only double a variance. More is distance from all others, as in an outgroup.
    known = variances[np.isfinite(variances)]
    return hets <= _SELFING / 4 * np.minimum(variances, 2 * np.median(known) if len(known) else 0)


def choose_panel(chunks: Iterable[Chunk], threads: Threads) -> Panel:
    """It takes one chunk of the candidates' variants, or more if they have few calls in common."""
    totals, sums = None, np.zeros((SAMPLE_SUMS, 1))
    for chunk in islice(chunks, _MOST_CHUNKS):
        n = len(chunk.planes)
        if totals is None:  # rows of 4,096 bytes would all fall in the same cache lines
            totals = np.zeros((2, n, n + 16), np.float32)
        chunk.add_squared_differences(totals)
        sums = sums + chunk.sample_sums()
        if np.count_nonzero(totals[1] > _ENOUGH_OVERLAP * WEIGHT_UNIT) >= n * (n - 1) / 2:
            break
    assert totals is not None
    usable = np.flatnonzero(sums[2] >= max(np.median(sums[2]) / 2, 1e-9))
    if len(usable) < 2:
        return Panel(np.arange(n), np.empty((n, 0)), np.empty((0, 2), np.int32), False, 1)
    sums = sums[:, usable]
    squares, weights = (_among(matrix[:, :n], usable) for matrix in totals)
    distances = _Distances(squares, weights, threads)
    usual = _usual(distances, sums)
    kept = _without_pairs(_close_pairs(distances, usual), len(usable))
    axes, scores = _axes(_among(distances.matrix, kept), (usual.outbred + usual.excess)[kept])
    controls = usable[kept][_controls(scores, threads)].astype(np.int32)
    return Panel(usable[kept], axes, controls, usual.selfing, usual.most_per_het)


def _among(matrix: np.ndarray, samples: np.ndarray) -> np.ndarray:
    return matrix if len(samples) == len(matrix) else matrix[samples].take(samples, axis=1)


class _Distances:
    """Of all pairs, from the two square sums of `add_squared_differences`."""

    def __init__(self, squares: np.ndarray, weights: np.ndarray, threads: Threads) -> None:
        """`squares` is overwritten."""
        self.matrix, self._weights, self._threads = squares, weights, threads

        def divide(rows: slice) -> int:
            squares[rows] *= WEIGHT_UNIT
            squares[rows] /= np.maximum(weights[rows], 1)
            return int(np.sum(weights[rows] > 0))

        known = sum(threads.map(divide, spans(len(squares), _ROWS_IN_TASK)))
        if known < squares.size - len(squares):
            squares[weights == 0] = squares.sum() / max(known, 1)
            np.fill_diagonal(squares, 0)

    def noise(self, pairs: tuple[np.ndarray, ...], expected: np.ndarray) -> np.ndarray:
        """By how much those pairs of outbred samples may fall short of that distance by chance."""
        return _NOISE * np.sqrt(expected * WEIGHT_UNIT / np.maximum(self._weights[pairs], 1e-9))

    def plus(self, added: np.ndarray, pairs: tuple[np.ndarray, ...]) -> np.ndarray:
        """Those of some pairs, with a number added for each of a pair's samples."""
        return self.matrix[pairs] + added[pairs[1]] + added[pairs[0]]

    def scan(
        self, added: np.ndarray, places: list[int], limits: np.ndarray | None = None
    ) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """With `added` as in `plus`: each sample's distances at those `places` from the nearest,
        and the pairs that lie within their earlier sample's limit."""

        def scan(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            band = self.matrix[rows] + added
            band += added[rows, None]
            np.fill_diagonal(band[:, rows], 0)
            within = (
                np.empty(0, int) if limits is None else np.flatnonzero(band < limits[rows, None])
            )
            band.sort(axis=1)
            return band[:, places], within + rows.start * len(added)

        ranked, within = zip(
            *self._threads.map(scan, spans(len(added), _ROWS_IN_TASK)), strict=True
        )
        first, second = np.divmod(np.concatenate(within), len(added))
        return np.concatenate(ranked).T, (first[first < second], second[first < second])


def _beyond_family(n: int) -> int:
    """The place of the first neighbour that no family reaches."""
    return min(LARGEST_FAMILY, n // 2 + 1, n - 1)


@dataclass(frozen=True)
class _Usual:
    """What each sample is like within its population."""

    outbred: np.ndarray  # the variance that it would have if it were outbred
    excess: np.ndarray  # what inbreeding or low coverage adds to that
    homozygous: np.ndarray
    identical: float  # the distance within which homozygous samples are one line
    selfing: bool
    most_per_het: float


def _usual(distances: _Distances, sums: np.ndarray) -> _Usual:
    """Heterozygosity gives the variance, as in KING. Samples that lack it go by neighbours."""
    hets, n = (sums[1] / sums[2]).astype(np.float32), sums.shape[1]
    places = [1, min(3, n - 1), _beyond_family(n), n // 2]
    nearest, near, far, typical = distances.scan(0 * hets, places)[0] / 2
    # Near neighbours, since a few samples of another species look inbred beside the rest.
    selfing = bool(np.mean(hets <= _SELFING * near) > 0.5)
    homozygous = homozygous_samples(hets, far if selfing else near, selfing)
    per_het = 1.0
    if np.sum(~homozygous) >= FEWEST_TO_JUDGE:
        # Faulty calls can put a whole cohort off Hardy-Weinberg proportions. Many small
        # populations do too, but not between a sample and its nearest neighbour.
        low, high = (np.median(d[~homozygous] / hets[~homozygous]) for d in (nearest, typical))
        per_het = float(np.clip(np.clip(1, low, high), *_PER_HET))
    # With both heterozygosities added, a distance no longer depends on inbreeding or coverage.
    diversity = distances.scan(hets, places)[0][2] / 4
    excess = 1 - hets / np.maximum(diversity, 1e-9)
    excess *= (excess > NOTABLE) & (n > LARGEST_FAMILY)
    signs = lies_in_runs(excess, *sums[4:]), thinly_covered(excess, sums[2])
    drift = drift_of(excess, *_mates(distances, hets, diversity, excess), *signs)
    drift[homozygous] = 0
    own = homozygous | (excess > drift)
    outbred = np.where(own, diversity * (1 - drift), per_het * hets).astype(np.float32)
    identical = 2 * _IDENTICAL * float(np.median(typical))
    return _Usual(outbred, own * (outbred - hets), homozygous, identical, selfing, max(per_het, 1))


def _mates(
    distances: _Distances, hets: np.ndarray, diversity: np.ndarray, excess: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """With their kinship beside the first neighbours beyond any family, who define `diversity`."""
    some = np.flatnonzero(excess)
    limits = 4 * (1 - _THIRD / 2) * diversity[some]
    unbred = _among(distances.matrix, some) + hets[some] + hets[some, None]
    ends = np.divmod(np.flatnonzero(unbred < np.maximum(limits, limits[:, None])), len(some))
    i, j = (some[end[ends[0] < ends[1]]] for end in ends)
    expected = diversity[i] + diversity[j]
    kinship, noise = (
        1 - distances.plus(hets, (i, j)) / expected / 2,
        distances.noise((i, j), expected) / expected / 2,
    )
    beyond = kinship - np.minimum(excess[i], excess[j])
    mates = (kinship > np.maximum(_THIRD / 2, noise / 2)) & (beyond < np.maximum(_THIRD, noise))
    return np.column_stack([i, j])[mates], kinship[mates]


def _close_pairs(distances: _Distances, usual: _Usual) -> np.ndarray:
    """(pairs, 2): those that are much closer than unrelated samples would be."""
    outbred, homozygous, place = usual.outbred, usual.homozygous, _beyond_family(len(usual.outbred))
    limits = np.where(
        homozygous, np.maximum(usual.identical, 2 * outbred), (2 - 2 * _THIRD) * outbred
    )
    (beyond,), pairs = distances.scan(-usual.excess, [place], limits)
    i, j = pairs
    apart, expected = distances.plus(-usual.excess, pairs), 2 * np.minimum(outbred[i], outbred[j])
    spread = np.sqrt(1 + (usual.excess / np.maximum(outbred, 1e-9)).clip(0, 1))
    noise = distances.noise(pairs, expected) * spread[i] * spread[j]
    close = expected - apart > np.maximum(_SECOND * expected, noise)
    # Distant relatives must also be closer than neighbours beyond a family, which hybrids are not.
    far = np.where(homozygous, -np.inf, np.minimum(2 * outbred, beyond))
    close |= np.minimum(far[i], far[j]) - apart > np.maximum(_THIRD * expected, noise)
    close |= (distances.matrix[pairs] < usual.identical) & homozygous[i] & homozygous[j]
    return np.column_stack(pairs)[close]


def _without_pairs(pairs: np.ndarray, n: int) -> np.ndarray:
    close = np.zeros((n, n), bool)
    close[pairs, pairs[:, ::-1]] = True
    partners, kept = np.bincount(pairs.ravel(), minlength=n), np.ones(n, bool)
    for sample in np.argsort(partners, kind="stable")[np.sum(partners == 0) :]:
        if kept[sample]:
            kept &= ~close[sample]
    return np.flatnonzero(kept)


def _axes(distances: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvectors that stand out from noise, and the samples' places along them."""
    n = len(distances)
    if n < FEWEST_TO_JUDGE:
        return np.empty((n, 0)), np.empty((n, 0))
    shared = _centred(distances * np.float32(-0.5))
    # What a sample shares with itself would give outliers and inbred samples axes of their own.
    np.fill_diagonal(shared, -np.inf)
    np.fill_diagonal(shared, shared.max(axis=1))
    squares = float(np.einsum("ij,ij->i", _centred(shared), shared).sum(dtype=float))
    start = np.random.default_rng(0).standard_normal((n, min(WIDTH, n)), np.float32)
    for most, steps in _TRIES:
        count = min(most, n // 3)
        values, vectors = leading_eigenpairs(shared.__matmul__, start, count, 0.02, steps)
        variance = np.maximum(variances @ vectors**2, 1e-9)
        # The eigenvalues that are left tell how far those of noise reach (Marchenko and Pastur).
        spread = max(squares - values @ values, 0) / (n - count)
        kept = values > 2 * np.sqrt(spread) + spread / variance + LEAST_EIGENVALUE * variance
        if kept.sum() < most - WIDTH / 2:
            break
    return vectors[:, kept], vectors[:, kept] * np.sqrt(values[kept])


def _centred(symmetric: np.ndarray) -> np.ndarray:
    """In place, by rows and by columns."""
    middle = symmetric.mean(axis=1)
    symmetric -= middle
    symmetric -= middle[:, None] - middle.mean()
    return symmetric


def _controls(scores: np.ndarray, threads: Threads) -> np.ndarray:
    """Pairs of each sample with some that lie near it."""
    n = len(scores)
    count = min(_NEIGHBOURS, n - 1)
    # A last, negligible coordinate decides where there are no others.
    places = np.column_stack([scores, np.arange(n) * 1e-6 / n])
    across, lengths = -2 * places.T, np.square(places).sum(axis=1)

    def near(rows: slice) -> np.ndarray:
        apart = places[rows] @ across
        apart += lengths
        np.fill_diagonal(apart[:, rows], np.inf)
        nearest = np.argpartition(apart, max(count - 1, 0), axis=1)[:, :count]
        order = np.argsort(np.take_along_axis(apart, nearest, 1), axis=1)
        return np.take_along_axis(nearest, order[:, evenly(count, _CONTROLS)], 1)

    nearest = np.concatenate(list(threads.map(near, spans(n, _ROWS_IN_TASK))))
    pairs = np.column_stack([np.repeat(np.arange(n), nearest.shape[1]), nearest.ravel()])
    return np.column_stack(np.divmod(np.unique(pairs.min(axis=1) * n + pairs.max(axis=1)), n))
