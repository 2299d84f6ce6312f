"""What a fit leaves unexplained, and where it need not mean admixture."""

import itertools
from dataclasses import dataclass

import numpy as np

from ships_cli.admixture.evidence import LEAST_SIGNAL, LEAST_Z, standard_errors
from ships_cli.admixture.solver import AdmixtureFit
from ships_cli.algebra.products import count_packed
from ships_cli.genotypes.view import Genotypes

POOR_SHARE = 0.1  # unexplained drift, over the differences that the fit explains
_LEAST_CALLED = 2  # samples of a group, for a variant's variance in it
_ON_EDGE = 0.8  # the joint share of two sources in a sample that lies between them
_STEPS, _LEAST_IN_STEP, _FEWEST_ON_EDGE = 5, 0.1, 30


@dataclass(frozen=True)
class Misfit:
    drift: float  # between a group's frequencies and those fitted to it, on the scale of Fst
    poor: bool


def group_misfits(
    genotypes: Genotypes, members: np.ndarray, fits: list[AdmixtureFit]
) -> list[Misfit]:
    """For each fit to the packed `genotypes`, how well it gives the frequencies of the samples in
    the mask `members`. Mixing cannot make the drift that a group has had on its own."""
    counts = count_packed(genotypes.take(samples=members))
    called = counts[:, :3].sum(axis=1)
    used = called >= _LEAST_CALLED
    if not used.any():
        return [Misfit(np.nan, False)] * len(fits)
    counts, called = counts[used], called[used]
    observed = (counts[:, 1] / 2 + counts[:, 2]) / called
    sampling = ((counts[:, 1] / 4 + counts[:, 2]) / called - observed**2) / (called - 1)
    misfits = []
    for fit in fits:
        q, p = fit.proportions, fit.frequencies[used]
        mean, overall = q[members].mean(axis=0), q.mean(axis=0)
        variance = max(float(np.mean(p @ overall * (1 - p @ overall))), 1e-9)
        # The fit follows the sampling error of a group as far as the group has a source to itself.
        leverage = members.sum() * mean @ np.linalg.pinv(q.T @ q) @ mean
        excess = ((observed - p @ mean) ** 2 - (1 - leverage) * sampling) / variance
        spread = (q - overall).T @ (q - overall) / len(q)
        explained = np.sum(p.T @ p * spread) / len(p) / variance
        least = max(
            POOR_SHARE * explained,
            LEAST_Z * standard_errors(excess),
            LEAST_SIGNAL * sampling.mean() / variance,
        )
        misfits.append(Misfit(max(excess.mean(), 0), bool(excess.mean() > least)))
    return misfits


def gradients(proportions: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of sources between which the samples run evenly, with no gap and no crowd at an end."""
    found = []
    for one, two in itertools.combinations(range(proportions.shape[1]), 2):
        joint = proportions[:, one] + proportions[:, two]
        places = proportions[joint > _ON_EDGE, one] / joint[joint > _ON_EDGE]
        steps = np.histogram(places, _STEPS, (0, 1))[0]
        if len(places) >= _FEWEST_ON_EDGE and steps.min() >= _LEAST_IN_STEP * len(places):
            found.append((one, two))
    return found


def source_fst(frequencies: np.ndarray) -> np.ndarray:
    """Hudson's Fst between the fitted sources, (sources, sources)."""
    products, sums = frequencies.T @ frequencies, frequencies.sum(axis=0)
    squares = np.diag(products)
    return (squares + squares[:, None] - 2 * products) / (sums + sums[:, None] - 2 * products)
