"""The degree of each related pair, and whether the data leave a doubt."""

from dataclasses import dataclass

import numpy as np

from ships_cli.algebra.kinship.causes import without_losses
from ships_cli.algebra.kinship.estimator import Causes
from ships_cli.algebra.kinship.relatives import DEGREES, least_kinship
from ships_cli.algebra.kinship.sums import SampleSums
from ships_cli.kernels.kinship.pairs import FIRST_HETS, INBRED_DUPLICATE, OPPOSITE, SECOND_HETS

_SURE = 2  # standard errors between an estimate and another degree
_PARENT_CHILD = 0.1  # of the opposite homozygotes of unrelated samples; siblings have 0.25
_OPPOSITE_PER_HET = 0.2  # in unrelated samples, at common variants
_INBRED = 0.1  # from here, relatives can reach the kinship of duplicates
_LOSS_ERROR = 0.05  # of the opposite homozygotes that lost calls are thought to make


@dataclass(frozen=True)
class Pairs:
    samples: np.ndarray  # (pairs, 2)
    counts: np.ndarray  # as in kernels/kinship/pairs.py
    kinship: np.ndarray
    error: np.ndarray

    def take(self, some: np.ndarray) -> "Pairs":
        return Pairs(self.samples[some], self.counts[some], self.kinship[some], self.error[some])


def name_degrees(
    pairs: Pairs, sums: SampleSums, causes: Causes | None
) -> tuple[np.ndarray, np.ndarray]:
    """Text from DEGREES, and whether each is certain. Without `causes`, all samples are outbred."""
    causes, ends = causes or Causes.none(len(sums.calls)), pairs.samples
    n_lines, haploid = causes.lines[ends].sum(axis=1), causes.pseudo_haploid[ends].any(axis=1)
    # Some of what looks like low coverage is inherited, as null alleles are, and raises relatives.
    duplicate = least_kinship(0) * np.where(
        haploid, 1, (1 + causes.lost[ends]).prod(axis=1) ** 0.25
    )
    duplicate[(causes.unit[ends] > 1 + _INBRED).any(axis=1)] = INBRED_DUPLICATE
    degree, certain = _by_kinship(pairs, np.minimum(duplicate, INBRED_DUPLICATE))
    parental, clear = _parent_and_child(pairs, degree == 1, sums, causes)
    # Lines and pseudo-haploid samples look homozygous whether or not they share an allele.
    parental &= (can_tell := ~haploid & (n_lines < 2))
    # Among selfers, an inbred parent leaves its children no opposite homozygotes, and an outbred
    # one shares less than is usual. A parent and child share one allele, and what inbreeding adds.
    selfers = causes.usual_inbreeding[ends].mean(axis=1) > _INBRED
    coefficient = pairs.kinship * np.sqrt(causes.unit[ends].prod(axis=1))
    less, more = np.sort(causes.inbreeding[ends], axis=1).T
    parental &= ~selfers | (coefficient < (1 + less) / 4 + more / 2 + least_kinship(3))
    degree[selfers & parental & (degree == 2) & (coefficient > least_kinship(1))] = 1
    certain &= (degree != 1) | (can_tell & clear)
    certain &= ~selfers | (degree == 0) | parental  # their ancestors' inbreeding is not known
    return np.array(DEGREES, object)[degree + (degree > 0) - ((degree == 1) & parental)], certain


def _by_kinship(pairs: Pairs, duplicate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's degree from 0, which begins at `duplicate`, to 3; and whether it is certain."""
    degree, certain = np.zeros(len(duplicate), int), np.ones(len(duplicate), bool)
    for limit in duplicate, *map(least_kinship, (1, 2, 3)):
        degree += pairs.kinship < limit
        certain &= abs(pairs.kinship - limit) >= _SURE * pairs.error
    return degree, certain & ((degree > 0) | (pairs.kinship >= INBRED_DUPLICATE))


def opposite_homozygotes(
    pairs: Pairs, sums: SampleSums, causes: Causes
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's, less those of lost calls; and as many as it would have if it were unrelated."""
    counts = without_losses(pairs.counts, causes.lost[pairs.samples])
    controls = without_losses(sums.control_counts, causes.lost[sums.panel.controls])
    hets, control_hets = (some[:, [FIRST_HETS, SECOND_HETS]] for some in (counts, controls))
    outbred, rate = control_hets.min(axis=1) > controls[:, OPPOSITE].clip(0), _OPPOSITE_PER_HET
    if outbred.any():
        rates = controls[outbred, OPPOSITE] / control_hets[outbred].mean(axis=1)
        rate = np.clip(np.median(rates), 0, rate)
    # Siblings have them only where neither parent is homozygous by descent.
    outcrossed = 1 - causes.usual_inbreeding[pairs.samples].mean(axis=1)
    return counts[:, OPPOSITE], rate * hets.max(axis=1) * outcrossed**2


def _parent_and_child(
    pairs: Pairs, first_degree: np.ndarray, sums: SampleSums, causes: Causes
) -> tuple[np.ndarray, np.ndarray]:
    """Whether a pair has next to no opposite homozygotes, and whether the answer is clear."""
    opposite, unrelated = opposite_homozygotes(pairs, sums, causes)
    # Siblings of related parents reach below the usual limit. Follow their tail down to a gap.
    shares = opposite[first_degree] / np.maximum(unrelated[first_degree], 1e-9)
    crowds, edges = np.histogram(shares, 5, (0, 1.25 * _PARENT_CHILD))
    edge = 4
    while edge > 1 and crowds[edge - 1] < crowds[edge]:
        edge -= 1
    limit = edges[edge] * unrelated
    doubt = _SURE * (np.sqrt(limit) + _LOSS_ERROR * (pairs.counts[:, OPPOSITE] - opposite))
    return opposite <= limit, abs(opposite - limit) >= np.maximum(doubt, limit / 2)
