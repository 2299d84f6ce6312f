"""Place new samples in labelled populations, or in none.

A sample is described by its mean distance to each population. The reference, each member left out
of its own, shows how those vectors scatter; that scatter, not only the nearest centre, decides,
because an admixed population stretches a long way towards its sources.
"""

from dataclasses import dataclass

import numpy as np

from ships_cli.algebra.sharing import Progress
from ships_cli.genotypes.tallies import tally_groups, tally_samples
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.streamed import MISMATCH, GroupDistances, stream_distances
from ships_cli.runtime.parallel import Threads

_FOLDS = 10
_NO_EXTRA = np.zeros(1)
_PLOIDY_VARIANTS = 20_000
_LEAST_CALL_RATE, _JUDGED_SIZE = 0.2, 5
_CHANCE = 1e-6  # that a Gaussian member is taken for a stranger
_REFERENCE_QUANTILE = 0.99  # real members have heavier tails; the reference shows how much


@dataclass(frozen=True)
class Assignment:
    nearest: np.ndarray
    runner_up: np.ndarray  # -1 when there is one population
    probability: np.ndarray  # of `nearest`, if the sample is from some reference population
    novelty: np.ndarray  # above 1, the sample fits no population


def typed_everywhere(reference: Genotypes, labels: np.ndarray, threads: Threads) -> np.ndarray:
    """The variants that no population lacks, as one from another study would in a merged file."""
    size = np.bincount(labels)
    allowed = np.where(size >= _JUDGED_SIZE, (1 - _LEAST_CALL_RATE) * size, size)
    parts = tally_groups(reference, labels, threads)
    return np.concatenate([np.ones(0, bool), *((c[..., 3] <= allowed).all(axis=1) for c in parts)])


def ploidy_noise(genotypes: Genotypes, labels: np.ndarray, threads: Threads) -> np.ndarray:
    """For each sample after the labelled ones, from 1 to 2: a call that shows only one of two
    alleles has twice the variance. The least heterozygous population sets the scale."""
    some = genotypes.thinned(_PLOIDY_VARIANTS)
    heterozygous, missing = tally_samples(some, threads)
    known, new = np.split(heterozygous / np.maximum(some.n_variants - missing, 1), [len(labels)])
    least = (np.bincount(labels, known) / np.bincount(labels)).min()
    return 2 - np.minimum(new / least, 1) if least else np.ones(len(new))


def distances_by_halves(
    genotypes: Genotypes, labels: np.ndarray, threads: Threads, progress: Progress
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(samples, populations) distances; each sample's number of calls; and the (populations,
    populations) covariance that the choice of variants gives to a reference sample's distances.

    That shows in the difference between the odd and the even variants. A new sample has label -1.
    """

    def half(first: int) -> GroupDistances:
        def step(done: int, total: int) -> None:
            progress(first * total + done, 2 * total)

        return stream_distances(genotypes.take(np.s_[first::2]), labels, threads, step, MISMATCH)

    even, odd = half(0), half(1)
    called = even.called + odd.called
    mean = (even.mean * even.called + odd.mean * odd.called) / np.maximum(called, 1)
    known = (labels >= 0) & (called >= np.median(called[labels >= 0]))
    return mean.T, called, np.atleast_2d(np.cov((even.mean - odd.mean)[:, known] / 2, bias=True))


def assign_samples(
    reference: np.ndarray,
    labels: np.ndarray,
    new: np.ndarray,
    sampling: np.ndarray,
    noise: np.ndarray,
) -> Assignment:
    """`reference` and `new` are samples by populations. Each population has two or more members.

    `sampling` is the part of the reference's scatter that comes from the choice of variants. Each
    new sample has `noise` times as much, as its calls make it.
    """
    from scipy.special import chdtri

    k = reference.shape[1]
    misfit, deviance = _score(reference, labels, new, sampling, noise - 1)
    ranked = deviance.argsort(axis=1)
    odds = np.exp((deviance.min(axis=1, keepdims=True) - deviance) / 2)
    limit = max(chdtri(k, _CHANCE), np.quantile(_held_out(reference, labels), _REFERENCE_QUANTILE))
    runner_up = ranked[:, 1] if k > 1 else np.full(len(new), -1)
    return Assignment(ranked[:, 0], runner_up, 1 / odds.sum(axis=1), misfit.min(axis=1) / limit)


def _held_out(reference: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each reference sample's misfit to the population that suits it best, by cross-validation."""
    folds = np.lexsort((reference.sum(axis=1), labels)).argsort() % _FOLDS
    misfits = []
    for fold in np.unique(folds):
        rest, held = folds != fold, reference[folds == fold]
        misfits.append(_score(reference[rest], labels[rest], held)[0].min(axis=1))
    return np.concatenate(misfits)


def _score(
    reference: np.ndarray,
    labels: np.ndarray,
    new: np.ndarray,
    sampling: np.ndarray | None = None,
    extra: np.ndarray = _NO_EXTRA,
) -> tuple[np.ndarray, np.ndarray]:
    """New samples by populations: squared Mahalanobis distances, and Student's -2 log density.

    Each new sample scatters as the population does, plus its `extra` times `sampling`.
    """
    k = reference.shape[1]
    centres = np.array([reference[labels == group].mean(axis=0) for group in range(k)])
    residuals = reference - centres[labels]
    freedom = max(len(labels) - k, 1)
    pooled = residuals.T @ residuals / freedom
    # A reference with hardly more samples than populations cannot show every direction of scatter.
    ridge = max(np.trace(pooled) / k, 1e-12) * max(1 - freedom / (2 * k), 1e-6)
    pooled += ridge * np.eye(k)
    prior = 2 * k  # the pooled scatter counts as this many members: two for each dimension
    misfit, deviance = np.empty((2, len(new), k))
    for group in range(k):
        own = residuals[labels == group]
        weight = len(own) - 1 + prior
        scatter = (own.T @ own + prior * pooled) / weight * (1 + 1 / len(own))
        # On these axes the scatter is 1 and the sampling is diagonal.
        root = np.linalg.cholesky(scatter)
        axes, added = np.linalg.inv(root), np.zeros(k)
        if sampling is not None:
            added, turn = np.linalg.eigh(axes @ sampling @ axes.T)
            axes = turn.T @ axes
        place, variance = (new - centres[group]) @ axes.T, 1 + np.outer(extra, added.clip(0))
        # Kin in the reference, or the sample itself, bring it nearer to that population alone.
        nearer = np.minimum(place / variance @ axes[:, group], 0)
        kinship = nearer**2 / (1 / variance @ axes[:, group] ** 2)
        misfit[:, group] = np.maximum((place**2 / variance).sum(axis=1) - kinship, 0)
        plain = misfit[:, group] + np.minimum(kinship, -2 * np.log(_CHANCE))
        volume = 2 * np.log(root.diagonal()).sum() + np.log(variance).sum(axis=1)
        deviance[:, group] = (weight + k) * np.log1p(plain / weight) + volume
    return misfit, deviance
