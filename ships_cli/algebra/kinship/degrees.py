"""From measured pairs to the list of relatives, with their degrees."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ships_cli.algebra.kinship.estimator import Causes, Estimator, Profiles
from ships_cli.algebra.kinship.relatives import DEGREES, Request, least_kinship
from ships_cli.algebra.kinship.search import Measured
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.pairs import (
    CALLED,
    FIRST_HETS,
    INBRED_DUPLICATE,
    OPPOSITE,
    SCALE,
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
_INBRED = (
    0.1  # from here, relatives can reach the kinship of duplicates, as lines of a backcross do
)
_FEWEST_OPPOSITE = 25  # that lost calls must imply in a pair, for their absence to mean anything
_REFUTED_SHARE = 0.1  # of the close pairs. Then no sample's heterozygous calls were lost.
_ROUNDS = 2  # of taking relatives out of the scores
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
    excess: np.ndarray  # each sample's, of homozygotes
    causes: Causes


def list_relatives(measured: Measured, genotypes: Genotypes, request: Request) -> Listed:
    """`genotypes` are those that were measured."""
    pairs, counts, sums, n = measured.pairs, measured.counts, measured.sums, genotypes.n_samples
    king, (profiles, causes) = request.king, _explain_homozygosity(measured, genotypes, request)
    adjusted = profiles.estimator(causes)
    noise = adjusted.noise(sums)
    kinship, error = (Estimator.king(n) if king else adjusted).estimate(pairs, counts)
    close = np.flatnonzero(kinship >= request.least)
    pairs, counts, kinship, error = pairs[close], counts[close], kinship[close], error[close]
    scale = np.sqrt(adjusted.terms[pairs, SCALE].prod(axis=1, dtype=float))
    # First-degree pairs need only be measured well. Others must also stand out in their population.
    spread = error * np.where(kinship < least_kinship(1), noise.background, noise.sampling)
    # Kinship times this is a correlation, whose errors are normal after Fisher's transformation.
    deviations = np.arctanh(np.clip(2 * scale * kinship, 0, _ALIKE)) / (2 * scale * spread)
    needed = _needed_deviations(deviations, n * (n - 1) // 2)
    distant, first = needed * noise.typical * np.array([noise.background, noise.sampling])
    reach = float(max(min(distant, max(first, least_kinship(1))), measured.floor))
    listed = king | ((deviations >= needed) & (reach < BLIND))
    error *= noise.sampling
    pairs, counts, kinship, error, scale = (
        values[listed] for values in (pairs, counts, kinship, error, scale)
    )
    if not king and (close := kinship > least_kinship(2)).any():
        restored = adjusted.for_relatives(sums.panel.samples)
        kinship[close] = restored.estimate(pairs[close], counts[close])[0]
    error *= np.sqrt(1 - np.clip(2 * scale * kinship, 0, 1) ** 2)
    pseudo_haploid = profiles.pseudo_haploid
    lines = profiles.homozygous & (causes.lost == 0) & (sums.calls > 0)
    n_lines, n_haploid = (
        np.sum(kind[pairs] & (not king), axis=1) for kind in (lines, pseudo_haploid)
    )
    scaled_by = np.maximum(causes.inbreeding, causes.usual_inbreeding)
    # Some of what looks like low coverage is inherited, as null alleles are, and raises relatives.
    same = np.minimum(least_kinship(0) / np.sqrt(np.where(n_haploid, 1, scale)), INBRED_DUPLICATE)
    same[(scaled_by > _INBRED)[pairs].any(axis=1)] = INBRED_DUPLICATE
    step, certain = _steps(kinship, error, least_kinship(0) if king else same)
    controls = _without_losses(sums.control_counts, causes.lost[sums.panel.controls])
    outcrossed = 1 - causes.usual_inbreeding[pairs].mean(axis=1)
    true_counts = _without_losses(counts, causes.lost[pairs])
    parental, clear = _parent_and_child(true_counts, step == 1, controls, outcrossed)
    # Lines and pseudo-haploid samples look homozygous whether or not they share an allele.
    can_tell = (n_haploid == 0) & (n_lines < 2)
    # Among selfers, an inbred parent leaves its children no opposite homozygotes, and an outbred
    # one shares less than is usual. A parent and child share one allele, and what inbreeding adds.
    selfers = (outcrossed < 1 - _INBRED) & can_tell & (not king)
    coefficient = kinship * np.sqrt((1 + scaled_by[pairs]).prod(axis=1))
    less, more = np.sort(causes.inbreeding[pairs], axis=1).T
    parental &= ~selfers | (coefficient < (1 + less) / 4 + more / 2 + least_kinship(3))
    step[selfers & parental & (step == 2) & (coefficient > least_kinship(1))] = 1
    certain &= (step != 1) | (can_tell & clear)
    degree = np.array(DEGREES, object)[step + (step > 0) - ((step == 1) & can_tell & parental)]
    called = counts[:, CALLED]
    shares = counts[:, OPPOSITE] / called
    samples = lines, pseudo_haploid, profiles.residuals.excess, causes
    return Listed(pairs, kinship, error, shares, called, degree, certain, reach, *samples)


def _explain_homozygosity(
    measured: Measured, genotypes: Genotypes, request: Request
) -> tuple[Profiles, Causes]:
    profiles = Profiles(measured.sums, lines := request.lines)
    if lines is None and not request.king and _share_stretches(measured, profiles, genotypes):
        profiles = Profiles(measured.sums, lines := True)
    for _ in range(_ROUNDS):
        if shared := profiles.shared(measured.pairs, measured.counts):
            profiles = Profiles(measured.sums, lines, shared)
    drift = np.maximum(profiles.drift(measured.pairs, measured.counts), measured.drift)
    causes = profiles.causes(drift, profiles.in_runs)
    if (inbred := _lost_no_calls(measured, profiles, causes)).any():
        causes = profiles.causes(drift, profiles.in_runs | inbred)
    return profiles, causes


def _lost_no_calls(measured: Measured, profiles: Profiles, causes: Causes) -> np.ndarray:
    """A mask of samples that are inbred although the map shows no runs, as when there is none.

    Lost heterozygous calls would give even duplicates, or a parent and child, opposite homozygotes.
    """
    lost = causes.lost * ~profiles.pseudo_haploid
    inbred, some = np.zeros(len(lost), bool), (lost > 0)[measured.pairs].any(axis=1)
    if not some.any():
        return inbred
    pairs, counts = measured.pairs[some], measured.counts[some]
    close = profiles.estimator(causes).estimate(pairs, counts)[0] > least_kinship(1)
    pairs, counts = pairs[close], counts[close]
    implied = counts[:, OPPOSITE] - _without_losses(counts, lost[pairs])[:, OPPOSITE]
    telling = implied >= _FEWEST_OPPOSITE
    refuted = telling & (counts[:, OPPOSITE] < implied / 2)
    inbred[pairs[refuted]] = True
    return inbred | (refuted.sum() > _REFUTED_SHARE * telling.sum())


def _without_losses(counts: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """The heterozygotes and opposite homozygotes of `counts`, had each pair's samples not `lost`
    those two shares of their heterozygous calls."""
    lost, true = np.where(lost < 0.99, lost, 0), counts.astype(float)
    seen = counts[:, [FIRST_HETS, SECOND_HETS]]
    true[:, [FIRST_HETS, SECOND_HETS]] = hets = seen / (1 - lost)
    both = (seen.sum(axis=1) - counts[:, UNLIKE]) / 2 / (1 - lost).prod(axis=1)
    both = np.minimum(both, hets.min(axis=1))
    true[:, OPPOSITE] -= (
        (lost * (hets - both[:, None])).sum(axis=1) + lost.prod(axis=1) * both
    ) / 2
    return true


def _needed_deviations(deviations: np.ndarray, n_pairs: int) -> float:
    """The limit of Benjamini and Hochberg's procedure, in standard errors."""
    passing = len(deviations)
    while True:
        needed = -NormalDist().inv_cdf(_FALSE_SHARE * max(passing, 1) / max(n_pairs, 1))
        passing, before = int(np.sum(deviations >= needed)), passing
        if passing == before:
            return needed


def _steps(
    kinship: np.ndarray, error: np.ndarray, duplicate: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's degree from 0 to 3, and whether it is certain. Degree 0 begins at `duplicate`."""
    step, certain = np.zeros(len(kinship), int), np.ones(len(kinship), bool)
    for limit in duplicate, *map(least_kinship, (1, 2, 3)):
        step += kinship < limit
        certain &= abs(kinship - limit) >= _SURE * error
    return step, certain & ((step > 0) | (kinship >= INBRED_DUPLICATE))


def _parent_and_child(
    counts: np.ndarray, first_degree: np.ndarray, controls: np.ndarray, outcrossed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether a pair has next to no opposite homozygotes, and whether the answer is clear.

    Siblings have them only where both parents are `outcrossed`, not homozygous by descent.
    """
    hets, control_hets = (some[:, [FIRST_HETS, SECOND_HETS]] for some in (counts, controls))
    outbred, rate = control_hets.min(axis=1) > controls[:, OPPOSITE], _OPPOSITE_PER_HET
    if outbred.any():
        rate = np.median(controls[outbred, OPPOSITE] / control_hets[outbred].mean(axis=1))
    unrelated = min(rate, _OPPOSITE_PER_HET) * hets.max(axis=1) * outcrossed**2
    opposite = counts[:, OPPOSITE]
    # Siblings of related parents reach below the usual limit. Follow their tail down to a gap.
    shares = opposite[first_degree] / np.maximum(unrelated[first_degree], 1e-9)
    crowds, edges = np.histogram(shares, 5, (0, 1.25 * _PARENT_CHILD))
    edge = 4
    while edge > 1 and crowds[edge - 1] < crowds[edge]:
        edge -= 1
    limit = edges[edge] * unrelated
    return opposite <= limit, abs(opposite - limit) >= np.maximum(_SURE * np.sqrt(limit), limit / 2)


def _share_stretches(measured: Measured, profiles: Profiles, genotypes: Genotypes) -> bool:
    """Whether samples without heterozygous calls are inbred lines.

    Related lines are identical over stretches of the genome, in proportion to their kinship.
    Pseudo-haploid samples differ everywhere, by at least half as much as unrelated ones.
    """
    both = profiles.pseudo_haploid[measured.pairs].all(axis=1)
    if not both.any():
        return False
    pairs, counts = measured.pairs[both], measured.counts[both]
    correlation = profiles.estimator(profiles.causes(0)).estimate(pairs, counts)[0]
    close = np.flatnonzero(correlation > least_kinship(1))
    close = close[np.argsort(-correlation[close], kind="stable")[:_PROBED_PAIRS]]
    votes = 0.0
    for pair in close:
        if (
            correlation[pair] > 2 * INBRED_DUPLICATE
            or not counts[pair, UNLIKE] + counts[pair, OPPOSITE]
        ):
            votes += 1
            continue
        first, second = genotypes.thinned(_PROBED_VARIANTS).take(samples=pairs[pair]).read().T
        differ = (first != second)[(first >= 0) & (second >= 0)]
        length = max(int(_STRETCH * (1 - correlation[pair]) / max(differ.mean(), 1e-9)), 1)
        stretches = differ[: len(differ) // length * length].reshape(-1, length).sum(axis=1)
        if len(stretches):
            votes += np.sign(np.mean(stretches <= _STRETCH / 10) - correlation[pair] / 2)
    return votes > 0
