"""Principal components of standardised genotypes, and the places of other samples on them."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ships_cli.algebra.eigen import leading_eigenpairs
from ships_cli.algebra.products import WIDTH, Standardised
from ships_cli.runtime.parallel import Threads, spans

USUAL_COUNT = 10  # always fitted, so that PC1 does not depend on how many are asked for

# Components of noise lie too close together to converge. Eight steps show any that stands a tenth
# of the noise's range above it; small inputs can afford to wait for all.
_FEWEST_STEPS, _MOST_STEPS, _AFFORDED_CALLS = 8, 20, 1 << 27
# From this many calls, the solver starts where a few steps on every eighth variant lead.
_WARM_CALLS, _WARM_VARIANTS, _WARM_SHARE, _WARM_STEPS = 1 << 25, 8192, 8, 4
_TOLERANCE = 1e-3
CLOSE, CLOSE_ENOUGH = 0.01, 0.02  # after a warm start: r > 0.9999 and 0.999 with the exact scores
_PROBES = 4  # of the solver's columns, at least, start at random
PAIRWISE_RUN, _BAND = 1024, 256
_CLEAR_OF_NOISE = 1.05  # times its largest expected eigenvalue
_REGION_SHARE = 0.15  # of a component, beyond twice the share of the region's variants
_REGION_CHI_SQUARE = 50  # the same excess, in squared loadings of mean 1: chance gives about 25


@dataclass(frozen=True)
class Axes:
    """Eigenvalues are those of the relationship matrix X'X / variants."""

    loadings: np.ndarray  # (variants, components), orthonormal
    eigenvalues: np.ndarray
    total_variance: float  # the sum of all eigenvalues
    noise_limit: float  # the largest eigenvalue to be expected without structure
    shrinkage: np.ndarray  # the factor by which a sample outside the fit is drawn to the origin

    @property
    def above_noise(self) -> np.ndarray:
        return self.eigenvalues > _CLEAR_OF_NOISE * self.noise_limit

    def first(self, count: int) -> "Axes":
        parts = ("loadings", "eigenvalues", "shrinkage")
        return replace(self, **{name: getattr(self, name)[..., :count] for name in parts})


def solver_bytes(n_variants: int, n_samples: int, count: int) -> int:
    width = _width(count)
    shorter = min(n_variants, n_samples)
    room = min(_MOST_STEPS * width, shorter)
    return 4 * room * shorter + 32 * room**2 + 48 * width * (n_variants + n_samples)


def _width(count: int) -> int:
    return -(-(max(count, USUAL_COUNT) + _PROBES) // WIDTH) * WIDTH


def fit_axes(
    x: Standardised, count: int = USUAL_COUNT, steps: int = _MOST_STEPS, tolerance: float = CLOSE
) -> Axes:
    """At most `count` components. Reordering the samples changes only the rounding."""
    (p, n), wanted = x.shape, max(count, USUAL_COUNT)
    warm = n * p >= _WARM_CALLS and p >= _WARM_VARIANTS
    few = x.take(slice(0, None, _WARM_SHARE)) if warm else x
    start = probes = few.transposed_times(_probes(few.shape[0], count))
    if warm:
        rough = _sample_vectors(few, probes, probes.shape[1] - _PROBES)
        probes = probes[:, -_PROBES:]
        start = np.column_stack([rough, probes])
    patience = max(_AFFORDED_CALLS // (n * p), _FEWEST_STEPS)
    options = wanted, tolerance if warm else _TOLERANCE, steps, patience
    if p < n:  # the solver's own work grows with the length of its vectors
        images = x.times(start)
        values, loadings = _of_variants(x, images, *options)
        vectors, images = None, images[:, -probes.shape[1] :]
    else:
        values, vectors = _of_samples(x, start, *options)
        loadings, images = np.hsplit(x.times(np.column_stack([vectors, probes])), [len(values)])
    real = values > 1e-5 * values[0]
    values, loadings = values[real] / p, _unit(loadings[:, real])
    if vectors is None:
        loadings *= _signs(few.transposed_times(loadings[:: _WARM_SHARE if warm else 1]))
    else:
        loadings *= _signs(vectors[:, real])

    total = _sum_of_squares(x) / p
    leading = min(USUAL_COUNT, len(values) // 2 if len(values) < wanted else (n - 1) // 4)
    # The other eigenvalues are taken for a Marchenko-Pastur law with their mean and variance.
    mean = max(total - values[:leading].sum(), 1e-9 * total) / (n - 1 - leading)
    along = loadings[:, :leading].T @ images
    left = np.square(probes).sum() - np.sum(along**2 / (p * values[:leading, None]))
    images = images - loadings[:, :leading] @ along
    square_over_mean = np.square(images).sum() / max(left, 1e-6 * np.square(probes).sum()) / p
    ratio = max(square_over_mean / mean - 1, n / p)
    limit = mean * (1 + np.sqrt(ratio)) ** 2
    shrinkage = shrinkage_factors(np.maximum(values, limit) / mean, ratio)
    return Axes(loadings, values, total, limit, shrinkage).first(count)


def _of_variants(x: Standardised, start: np.ndarray, *options: Any) -> tuple[np.ndarray, ...]:
    """Eigenpairs of XX'."""
    start = _unit(start).astype(np.float32)
    return leading_eigenpairs(lambda block: x.times(x.transposed_times(block)), start, *options)


def _of_samples(x: Standardised, start: np.ndarray, *options: Any) -> tuple[np.ndarray, ...]:
    """Eigenpairs of X'X."""
    start = _unit(start).astype(np.float32)
    return leading_eigenpairs(lambda block: x.transposed_times(x.times(block)), start, *options)


def _sample_vectors(x: Standardised, start: np.ndarray, count: int) -> np.ndarray:
    """(samples, count): roughly the leading eigenvectors of X'X."""
    if x.shape[0] >= x.shape[1]:
        return _of_samples(x, start, count, 0, _WARM_STEPS)[1]
    return _unit(x.transposed_times(_of_variants(x, x.times(start), count, 0, _WARM_STEPS - 1)[1]))


def pairwise_axes(x: Standardised, axes: Axes, threads: Threads) -> tuple[Axes, np.ndarray]:
    """`axes` and the scores anew, from the relationship matrix in which each pair is averaged
    over the variants that both have, as PLINK's is. It forms that matrix."""
    (p, n), count = x.shape, len(axes.eigenvalues)
    sums = np.zeros((2, n, n), np.float32)

    def add(both: np.ndarray, band: slice) -> None:
        sums[:, band, : band.stop] += both[..., band].mT @ both[..., : band.stop]

    for run in spans(p, PAIRWISE_RUN):
        both = np.stack([x.rows(run), ~x.missing(run)])
        threads.run(partial(add, both), spans(n, _BAND)[::-1])
    matrix = np.tril(np.divide(sums[0], sums[1].clip(1, out=sums[1]), out=sums[0]))
    matrix += np.tril(matrix, -1).T
    start = x.transposed_times(_probes(p, count)).astype(np.float32)
    values, vectors = leading_eigenpairs(matrix.__matmul__, start, count)
    vectors *= _signs(vectors)
    total = float(matrix.trace(dtype=float))
    limit = axes.noise_limit * total / axes.total_variance
    refitted = Axes(_unit(x.times(vectors)), values, total, limit, axes.shrinkage[: len(values)])
    return refitted, vectors * np.sqrt(values.clip(0))


def _probes(n_variants: int, count: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((n_variants, _width(count)), np.float32)


def _unit(columns: np.ndarray) -> np.ndarray:
    return columns / np.sqrt(np.einsum("ik,ik->k", columns, columns, dtype=float)).clip(1e-300)


def _signs(vectors: np.ndarray) -> np.ndarray:
    """The longer tail points up, whatever the order of samples and alleles."""
    return np.where(np.einsum("ik,ik,ik->k", vectors, vectors, vectors) < 0, -1, 1)


def _sum_of_squares(x: Standardised) -> float:
    deviations = np.arange(3) - x.mean[:, None]
    return float((x.counts[:, :3] * deviations**2).sum(axis=1) @ x.scale**2)


def shrinkage_factors(values: np.ndarray, ratio: float) -> np.ndarray:
    """1 / (z g(z)), where g is the Stieltjes transform of the noise, whose mean is 1 (Lee, Zou and
    Wright 2010). At the noise's limit it gives new samples the spread of the fitted ones."""
    root = np.sqrt(np.maximum((values - 1 - ratio) ** 2 - 4 * ratio, 0))
    return (values + ratio - 1 + root) / (2 * values)


def raw_scores(x: Standardised, loadings: np.ndarray, n_variants: int) -> np.ndarray:
    """(samples, components). Over the fitted samples, each sum of squares is the eigenvalue."""
    return x.transposed_times(loadings) / np.sqrt(n_variants)


def corrected_scores(
    raw: np.ndarray, shrinkage: np.ndarray, called: np.ndarray, kin: np.ndarray
) -> np.ndarray:
    """Scores on one scale for fitted samples, their relatives, strangers and the poorly called.

    A fitted sample pulls each axis towards itself, which makes up 1 - `shrinkage` of its score,
    and its relatives get their share of that. `kin` is the sum of the raw scores of a sample's
    fitted relatives, itself included, each times the relationship. `called` is its call rate
    over that of the fitted samples.
    """
    return (raw / np.where(called > 0, called, np.nan) - (1 - shrinkage) * kin) / shrinkage


def share_in_fit(
    raw: np.ndarray, shrinkage: np.ndarray, called: np.ndarray, earlier: np.ndarray
) -> np.ndarray:
    """From 0 to 1: how far each sample's raw scores show that it is the one which got the
    `earlier` scores in the fit, and no stranger of the same name."""
    pull = (1 - shrinkage) * earlier
    left = raw / called.clip(1e-12) - shrinkage * earlier
    return ((left * pull).sum(axis=1) / (pull * pull).sum(axis=1).clip(1e-30)).clip(0, 1)


def local_regions(loadings: np.ndarray, edges: np.ndarray) -> list[slice | None]:
    """For each component, the run of variants that it rests on, if any. Ancestry marks the whole
    genome; an inversion or the MHC marks one stretch. `edges` part the chromosomes."""
    p = len(loadings)
    excess = np.vstack([np.zeros(loadings.shape[1]), np.cumsum(p * loadings**2 - 2, axis=0)])
    limits = np.full(loadings.shape[1], max(_REGION_SHARE * p, _REGION_CHI_SQUARE))
    found: list[slice | None] = [None] * loadings.shape[1]
    if ((excess - np.minimum.accumulate(excess)).max(axis=0) <= limits).all():
        return found
    for start, stop in pairwise(edges):
        run = excess[start : stop + 1]
        rise = run - np.minimum.accumulate(run)
        for k in np.flatnonzero(rise.max(axis=0) > limits):
            last = int(rise[:, k].argmax())
            limits[k] = rise[last, k]
            found[k] = slice(int(start + run[:last, k].argmin()), int(start + last))
    return found
