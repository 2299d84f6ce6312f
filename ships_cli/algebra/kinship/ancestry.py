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
from ships_cli.algebra.kinship.planes import Chunk, every_pair
from ships_cli.algebra.products import WIDTH
from ships_cli.genotypes.runs import evenly
from ships_cli.kernels.kinship.pairs import OPPOSITE, UNLIKE, WEIGHT, WEIGHT_UNIT

PANEL = 1024  # the first samples, from which the panel is drawn
FEWEST_TO_JUDGE = 20  # fewer samples could well be one family

_ENOUGH_OVERLAP, _MOST_CHUNKS = 500, 32  # the first is a sum of 2p(1 - p)
# A whole cohort's variance for each heterozygous call. One sibship, or a few clones, has less.
_PER_HET = (0.55, 1.5)
_SELFING = 0.25  # heterozygosity as a share of the variance: an inbreeding of 0.6
_LARGEST_FAMILY = 10  # more homozygous samples that are all alike are a population
_SECOND, _THIRD = 2**-2.5, 2**-3.5  # how much closer than unrelated samples those degrees begin
_NOISE = 6  # four standard errors of a relative distance, times the root of its count
_IDENTICAL = 0.05  # of the median distance
_MOST_AXES = 4 * WIDTH - 1  # one more column goes through the same products
_LEAST_EIGENVALUE = 0.5  # above the noise, in variances of one sample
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
    return hets <= variances * (2 * _SELFING if selfing else _SELFING / 4)


def choose_panel(chunks: Iterable[Chunk]) -> Panel:
    """It takes one chunk of the candidates' variants, or more if they have few calls in common."""
    counts, sums = None, np.zeros((4, 1))
    for chunk in islice(chunks, _MOST_CHUNKS):
        n = len(chunk.planes)
        counts = chunk.count_pairs(every_pair(np.arange(n)), counts)
        sums = sums + chunk.sample_sums()
        if n < 2 or np.mean(counts[:, WEIGHT] > _ENOUGH_OVERLAP * WEIGHT_UNIT) > 0.5:
            break
    assert counts is not None
    _, hets, weight, _ = sums
    called = weight >= max(np.median(weight) / 2, 1e-9)
    usable = np.flatnonzero(called)
    if len(usable) < 2:
        return Panel(np.arange(n), np.empty((n, 0)), np.empty((0, 2), np.int32), False, 1)
    distances, overlap = _distances(counts, called)
    usual = _usual(distances, (hets[usable] / weight[usable]).astype(np.float32))
    kept = _without_pairs(_close_pairs(distances, overlap, usual))
    axes, scores = _axes(distances[kept][:, kept], (usual.outbred + usual.excess)[kept])
    controls = usable[kept][_controls(scores)].astype(np.int32)
    return Panel(usable[kept], axes, controls, usual.selfing, usual.most_per_het)


def _distances(counts: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Square matrices of the `used` samples: distances, and the sums of 2p(1 - p) behind them."""
    weight = counts[:, WEIGHT].astype(np.float32) / WEIGHT_UNIT
    found = (counts[:, UNLIKE] + 4 * counts[:, OPPOSITE]).astype(np.float32)
    found = np.divide(found, weight, out=found, where=weight > 0)
    found[weight == 0] = found.sum() / max(np.count_nonzero(weight), 1)
    upper, matrices = ~np.tri(len(used), dtype=bool), []
    for values in found, weight:
        matrix = np.zeros(upper.shape, np.float32)
        matrix[upper] = values
        matrices.append((matrix + matrix.T)[used].compress(used, axis=1))
    return matrices[0], matrices[1]


@dataclass(frozen=True)
class _Usual:
    """What each sample is like within its population."""

    outbred: np.ndarray  # the variance that it would have if it were outbred
    excess: np.ndarray  # what being homozygous adds to that
    homozygous: np.ndarray
    crowd: np.ndarray  # half the distance to the first neighbour beyond any family
    identical: float  # the distance within which homozygous samples are one line
    selfing: bool
    most_per_het: float


def _usual(distances: np.ndarray, hets: np.ndarray) -> _Usual:
    """Heterozygosity gives the variance, as in KING. Homozygous samples go by their neighbours."""
    n = len(distances)
    places = [1, min(3, n - 1), min(_LARGEST_FAMILY, n // 2 + 1, n - 1), n // 2]
    nearest, near, crowd, typical = np.sort(distances, axis=1)[:, places].T / 2
    # Near neighbours, since a few samples of another species look inbred beside the rest.
    selfing = bool(np.mean(hets <= _SELFING * near) > 0.5)
    homozygous = homozygous_samples(hets, crowd if selfing else near, selfing)
    per_het = most_per_het = 1.0
    if np.sum(~homozygous) >= FEWEST_TO_JUDGE:
        # Inbreeding and faulty calls can put a whole cohort off Hardy-Weinberg proportions. Many
        # small populations do too, but not between a sample and its nearest neighbour.
        low, high = (np.median(d[~homozygous] / hets[~homozygous]) for d in (nearest, typical))
        per_het = float(np.clip(np.clip(1, low, high), *_PER_HET))
        most_per_het = max(per_het, 1)
    # With both heterozygosities added, a distance no longer depends on inbreeding.
    outbred, excess = per_het * hets, np.zeros(n, np.float32)
    unbred = np.sort(distances[homozygous] + hets + hets[homozygous, None], axis=1)
    outbred[homozygous] = unbred[:, places[2]] / 4
    excess[homozygous] = outbred[homozygous] - hets[homozygous]
    identical = 2 * _IDENTICAL * float(np.median(typical))
    return _Usual(outbred, excess, homozygous, crowd, identical, selfing, most_per_het)


def _close_pairs(distances: np.ndarray, overlap: np.ndarray, usual: _Usual) -> np.ndarray:
    """A square mask of the pairs that are much closer than unrelated samples would be."""
    homozygous, expected = usual.homozygous, 2 * np.minimum(usual.outbred, usual.outbred[:, None])
    closer = expected - distances + usual.excess + usual.excess[:, None]
    noise = _NOISE * np.sqrt(expected / np.maximum(overlap, 1e-9))
    noise *= np.outer(*[np.sqrt(1 + homozygous, dtype=np.float32)] * 2)
    close = closer > np.maximum(_SECOND * expected, noise)
    # Distant relatives must also be closer than the crowd, which hybrids are not.
    crowd = np.where(homozygous, 0, 2 * np.minimum(usual.outbred, usual.crowd))
    close |= np.minimum(crowd, crowd[:, None]) - distances > np.maximum(_THIRD * expected, noise)
    close |= (distances < usual.identical) & homozygous & homozygous[:, None]
    np.fill_diagonal(close, False)
    return close


def _without_pairs(close: np.ndarray) -> np.ndarray:
    partners, kept = close.sum(axis=1), np.ones(len(close), bool)
    for sample in np.argsort(partners, kind="stable")[np.sum(partners == 0) :]:
        if kept[sample]:
            kept &= ~close[sample]
    return np.flatnonzero(kept)


def _axes(distances: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvectors that stand out from noise, and the samples' places along them."""
    n = len(distances)
    if n < FEWEST_TO_JUDGE:
        return np.empty((n, 0)), np.empty((n, 0))
    middle = distances.mean(axis=0)
    shared = (middle + middle[:, None] - middle.mean() - distances) / 2
    # What a sample shares with itself would give outliers and inbred samples axes of their own.
    np.fill_diagonal(shared, -np.inf)
    np.fill_diagonal(shared, shared.max(axis=1))
    middle = shared.mean(axis=0)
    shared -= middle + middle[:, None] - middle.mean()
    start = np.random.default_rng(0).standard_normal((n, min(WIDTH, n)), np.float32)
    count = min(_MOST_AXES, n // 3)
    values, vectors = leading_eigenpairs(shared.__matmul__, start, count, 0.02, max_steps=12)
    variance = np.maximum(variances @ vectors**2, 1e-9)
    # The eigenvalues that are left tell how far those of noise reach (Marchenko and Pastur).
    spread = max(np.square(shared, dtype=float).sum() - values @ values, 0) / (n - count)
    kept = values > 2 * np.sqrt(spread) + spread / variance + _LEAST_EIGENVALUE * variance
    return vectors[:, kept], vectors[:, kept] * np.sqrt(values[kept])


def _controls(scores: np.ndarray) -> np.ndarray:
    """Pairs of each sample with some that lie near it."""
    n = len(scores)
    count = min(_NEIGHBOURS, n - 1)
    # A last, negligible coordinate decides where there are no others.
    places = np.column_stack([scores, np.arange(n) * 1e-6 / n])
    apart = np.square(places).sum(axis=1) - 2 * places @ places.T
    np.fill_diagonal(apart, np.inf)
    nearest = np.argsort(apart, axis=1)[:, evenly(count, _CONTROLS)]
    pairs = np.column_stack([np.repeat(np.arange(n), nearest.shape[1]), nearest.ravel()])
    return np.column_stack(np.divmod(np.unique(pairs.min(axis=1) * n + pairs.max(axis=1)), n))
