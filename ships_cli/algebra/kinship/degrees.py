"""From measured pairs to the list of relatives, with their degrees."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ships_cli.algebra.kinship.estimator import Estimator
from ships_cli.algebra.kinship.relatives import DEGREES, Request, least_kinship
from ships_cli.algebra.kinship.search import Measured
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.pairs import (
    CALLED,
    FIRST_HETS,
    GENUINE,
    OPPOSITE,
    PER_HET,
    SECOND_HETS,
    UNLIKE,
)

_FALSE_SHARE = 0.002  # of the listed pairs, if errors were normal. Their real tails are longer.
# Genotypes match by chance at about half of the variants, so being identical is worth no more than
# this correlation.
_ALIKE = 0.83
BLIND = 0.5  # with a reach this poor, as within one gene, not even duplicates are listed
_SURE = 2  # standard errors between an estimate and another degree
_PARENT_CHILD = 0.1  # of the opposite homozygotes of unrelated samples; siblings have 0.25
_OPPOSITE_PER_HET = 0.2  # in unrelated samples, at common variants
_SAME = 0.45  # less may be inbred relatives, or lines of a backcross, and not duplicates
_PROBED_PAIRS = 50
_PROBED_VARIANTS = 50_000
_STRETCH = 25  # differences that unrelated samples would have in a stretch of the genome


@dataclass(frozen=True)
class Listed:
    pairs: np.ndarray  # (pairs, 2)
    kinship: np.ndarray
    error: np.ndarray  # the standard error of `kinship`
    opposite: np.ndarray  # the share of `called` with opposite homozygotes
    called: np.ndarray  # variants called in both
    degree: np.ndarray  # text, from DEGREES
    certain: np.ndarray  # the data exclude the other degrees
    reach: float  # the least kinship that stands out from noise in a typical pair
    lines: np.ndarray  # a mask of samples: homozygous, and taken to be inbred lines
    pseudo_haploid: np.ndarray  # likewise


def list_relatives(measured: Measured, genotypes: Genotypes, request: Request) -> Listed:
    """`genotypes` are those that were measured."""
    pairs, counts, sums, n = measured.pairs, measured.counts, measured.sums, genotypes.n_samples
    king, adjusted = request.king, sums.estimator(request.lines)
    if request.lines is None and not king and _share_stretches(measured, adjusted, genotypes):
        adjusted = sums.estimator(lines=True)
    noise = sums.noise(adjusted)
    kinship, error = (Estimator.king(n) if king else adjusted).estimate(pairs, counts)
    close = np.flatnonzero(kinship >= request.least)
    pairs, counts, kinship, error = pairs[close], counts[close], kinship[close], error[close]
    genuine = np.sqrt(adjusted.terms[pairs, GENUINE].prod(axis=1, dtype=float))
    # First-degree pairs need only be measured well. Others must also stand out in their population.
    spread = error * np.where(kinship < least_kinship(1), noise.background, noise.sampling)
    # Kinship times this is a correlation, whose errors are normal after Fisher's transformation.
    deviations = np.arctanh(np.clip(2 * genuine * kinship, 0, _ALIKE)) / (2 * genuine * spread)
    needed = _needed_deviations(deviations, n * (n - 1) // 2)
    distant, first = needed * noise.typical * np.array([noise.background, noise.sampling])
    reach = float(max(min(distant, max(first, least_kinship(1))), measured.floor))
    listed = king | ((deviations >= needed) & (reach < BLIND))
    error *= noise.sampling
    pairs, counts, kinship, error, genuine = (
        values[listed] for values in (pairs, counts, kinship, error, genuine)
    )
    error *= np.sqrt(1 - np.clip(2 * genuine * kinship, 0, 1) ** 2)
    homozygous = (adjusted.terms[:, PER_HET] == 0) & (sums.calls > 0)
    pseudo_haploid = adjusted.terms[:, GENUINE] < 1
    lines = homozygous & ~pseudo_haploid
    n_lines, n_haploid = (
        np.sum(kind[pairs] & (not king), axis=1) for kind in (lines, pseudo_haploid)
    )
    step, certain = _steps(kinship, error, n_lines > 0)
    parental, clear = _parent_and_child(counts, step == 1, sums.control_counts)
    # Lines and pseudo-haploid samples look homozygous whether or not they share an allele.
    can_tell = (n_haploid == 0) & (n_lines < 2)
    certain &= (step != 1) | (can_tell & clear)
    degree = np.array(DEGREES, object)[step + (step > 0) - ((step == 1) & can_tell & parental)]
    called = counts[:, CALLED]
    shares = counts[:, OPPOSITE] / called
    return Listed(
        pairs, kinship, error, shares, called, degree, certain, reach, lines, pseudo_haploid
    )


def _needed_deviations(deviations: np.ndarray, n_pairs: int) -> float:
    """The limit of Benjamini and Hochberg's procedure, in standard errors."""
    passing = len(deviations)
    while True:
        needed = -NormalDist().inv_cdf(_FALSE_SHARE * max(passing, 1) / max(n_pairs, 1))
        passing, before = int(np.sum(deviations >= needed)), passing
        if passing == before:
            return needed


def _steps(
    kinship: np.ndarray, error: np.ndarray, with_line: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's degree from 0 to 3, and whether it is certain."""
    step, certain = np.zeros(len(kinship), int), np.ones(len(kinship), bool)
    for limit in np.where(with_line, _SAME, least_kinship(0)), *map(least_kinship, (1, 2, 3)):
        step += kinship < limit
        certain &= abs(kinship - limit) >= _SURE * error
    return step, certain & ((step > 0) | (kinship >= _SAME))


def _parent_and_child(
    counts: np.ndarray, first_degree: np.ndarray, controls: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether a pair has next to no opposite homozygotes, and whether the answer is clear."""
    hets, control_hets = (some[:, [FIRST_HETS, SECOND_HETS]] for some in (counts, controls))
    outbred, rate = control_hets.min(axis=1) > controls[:, OPPOSITE], _OPPOSITE_PER_HET
    if outbred.any():
        rate = np.median(controls[outbred, OPPOSITE] / control_hets[outbred].mean(axis=1))
    unrelated, opposite = rate * hets.max(axis=1), counts[:, OPPOSITE]
    # Siblings of related parents reach below the usual limit. Follow their tail down to a gap.
    shares = opposite[first_degree] / np.maximum(unrelated[first_degree], 1e-9)
    crowds, edges = np.histogram(shares, 5, (0, 1.25 * _PARENT_CHILD))
    edge = 4
    while edge > 1 and crowds[edge - 1] < crowds[edge]:
        edge -= 1
    limit = edges[edge] * unrelated
    return opposite <= limit, abs(opposite - limit) >= np.maximum(_SURE * np.sqrt(limit), limit / 2)


def _share_stretches(measured: Measured, estimator: Estimator, genotypes: Genotypes) -> bool:
    """Whether samples without heterozygous calls are inbred lines.

    Related lines are identical over stretches of the genome, in proportion to their kinship.
    Pseudo-haploid samples differ everywhere, by at least half as much as unrelated ones.
    """
    both = np.all(estimator.terms[measured.pairs, GENUINE] < 1, axis=1)
    pairs, counts = measured.pairs[both], measured.counts[both]
    correlation = estimator.estimate(pairs, counts)[0]
    close = np.flatnonzero(correlation > least_kinship(1))
    close = close[np.argsort(-correlation[close], kind="stable")[:_PROBED_PAIRS]]
    votes = 0.0
    for pair in close:
        if correlation[pair] > 2 * _SAME or not counts[pair, UNLIKE] + counts[pair, OPPOSITE]:
            votes += 1
            continue
        first, second = genotypes.thinned(_PROBED_VARIANTS).take(samples=pairs[pair]).read().T
        differ = (first != second)[(first >= 0) & (second >= 0)]
        length = max(int(_STRETCH * (1 - correlation[pair]) / max(differ.mean(), 1e-9)), 1)
        stretches = differ[: len(differ) // length * length].reshape(-1, length).sum(axis=1)
        if len(stretches):
            votes += np.sign(np.mean(stretches <= _STRETCH / 10) - correlation[pair] / 2)
    return votes > 0
