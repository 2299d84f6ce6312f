"""Place new samples in labelled populations, or in none.

A sample is described by its mean distance to each population. The reference, each member left out
of its own, shows how those vectors scatter; that scatter, not only the nearest centre, decides,
because an admixed population stretches a long way towards its sources.
"""

from dataclasses import dataclass

import numpy as np

from ships_cli.genotypes.tallies import tally_groups
from ships_cli.genotypes.view import Genotypes
from ships_cli.runtime.parallel import Threads

_FOLDS = 10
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


def assign_samples(
    reference: np.ndarray, labels: np.ndarray, new: np.ndarray, noise: np.ndarray
) -> Assignment:
    """`reference` and `new` are samples by populations. Each population has two or more members.

    `noise` is each new sample's variance over a reference sample's, as its missing calls make it.
    """
    from scipy.special import chdtri

    k = reference.shape[1]
    misfit, deviance = _score(reference, labels, new, noise)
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
        misfits.append(
            _score(reference[rest], labels[rest], held, np.ones(len(held)))[0].min(axis=1)
        )
    return np.concatenate(misfits)


def _score(
    reference: np.ndarray, labels: np.ndarray, new: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """New samples by populations: squared Mahalanobis distances, and Student's -2 log density."""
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
        precision, offset = np.linalg.inv(scatter), new - centres[group]
        pulled = offset @ precision
        # Kin in the reference, or the sample itself, bring it nearer to that population alone.
        kinship = np.minimum(pulled[:, group], 0) ** 2 / precision[group, group]
        distance = (pulled * offset).sum(axis=1) / noise
        misfit[:, group] = np.maximum(distance - kinship / noise, 0)
        plain = misfit[:, group] + np.minimum(kinship / noise, -2 * np.log(_CHANCE))
        deviance[:, group] = (weight + k) * np.log1p(plain / weight) + np.linalg.slogdet(scatter)[1]
    return misfit, deviance
