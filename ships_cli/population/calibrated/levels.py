"""From the finest distinct groups to the three levels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ships_cli.population.calibrated.centres import cuts_of, sharpness
from ships_cli.population.calibrated.evidence import Evidence, Pairs, picking_gain, relative_error
from ships_cli.population.calibrated.kinship import Kinship, by_lost_diversity, minor_families
from ships_cli.population.calibrated.thresholds import LEVEL_CONTRAST, Tuning
from ships_cli.population.groups import Groups, mutually_nearest

Some = TypeVar("Some", bound=Groups)


@dataclass(frozen=True)
class Levels:
    fine: Groups
    clusters: Groups
    fine_of: np.ndarray  # for every sample, held-out ones too
    cluster_of: np.ndarray  # for each fine group
    broad_of: np.ndarray  # for each cluster


def find_levels(
    fine: Some, kinship: Kinship, reassigned: Callable[[Some], Some], tuning: Tuning
) -> Levels:
    """`reassigned` moves samples to their nearest centres, and may change its argument."""
    clusters = _join_kin(fine.joined(np.arange(fine.count)), kinship, reassigned, tuning)
    fine_of = fine.nearest()
    if clusters.count == fine.count:
        return Levels(fine, fine, fine_of, np.arange(fine.count), _broad(fine))
    cluster = clusters.nearest()
    homes = _majority(fine_of, cluster)
    # Samples have moved since the fine groups were found: each takes one within its cluster.
    astray = np.flatnonzero((homes[fine_of] != cluster) & np.isin(cluster, homes))
    distances = np.where(homes[:, None] == cluster[astray], fine.distances(astray), np.inf)
    fine_of[astray] = distances.argmin(axis=0)
    cluster_of = np.unique(homes, return_inverse=True)[1]
    if cluster_of.max() + 1 < clusters.count:
        clusters = fine.joined(cluster_of)
    return Levels(fine, clusters, fine_of, cluster_of, _broad(clusters))


def _join_kin(
    groups: Some, kinship: Kinship, reassigned: Callable[[Some], Some], tuning: Tuning
) -> Some:
    """Join the groups that a web of kinship could have made, but none across the sharpest cut.

    Each union is noisier than its parts, so without that limit many crosses would fuse into one.
    It does not hold for an offshoot: a smaller group that differs mostly by being less diverse.
    Small families are held out, as scattered relatives are.
    """
    sharp = scatter = None
    while True:
        pairs = Pairs.of(groups, kinship.n_snps)
        evidence, most = pairs.evidence, 1 + tuning.kinship_evidence
        lost = by_lost_diversity(groups, kinship)
        if (families := minor_families(groups, evidence, lost)).any():
            groups.dissolve(families)
            continue
        joined = ~pairs.distinct(most)
        np.fill_diagonal(joined, False)
        if joined.any():
            if scatter is None:
                scatter = _scatter(groups, evidence, kinship)
            weight = _kinship_weight(groups, scatter, tuning)
            bar = np.maximum(1 + tuning.kinship_evidence * weight, pairs.by_haplotypes)
            joined &= ~pairs.distinct(bar)
        if joined.any():
            if sharp is None:
                sharp = _sharpest(groups)[groups.placed()]
            part = _majority(groups.placed(), sharp)
            offshoot = (lost > evidence.distance / 2) & (groups.size[:, None] < groups.size)
            joined &= (part[:, None] == part) | offshoot | offshoot.T
        if not (nearest := mutually_nearest(np.where(joined, evidence.distance, np.inf))):
            return groups
        groups.merge(nearest)
        groups = reassigned(groups)


def _scatter(groups: Groups, evidence: Evidence, kinship: Kinship) -> np.ndarray:
    """(2, samples): the variance of relatedness, and of all noise, around each sample's group.

    Measured before any join. What parts the halves of a union would count as kinship, and each
    join would bring on the next.
    """
    own, placed = np.arange(groups.count), groups.placed()
    nearest = np.where(own[:, None] == own, np.inf, evidence.distance).argmin(axis=1)
    tables = np.array([kinship.variance(groups, evidence), 1 / evidence.loci])
    return tables[:, placed, nearest[placed]]


def _kinship_weight(groups: Groups, scatter: np.ndarray, tuning: Tuning) -> np.ndarray:
    """(groups, groups), from 0 to 1: relatedness must vary much, and be half of the noise."""
    totals, size = np.array([groups.totals(row) for row in scatter]), groups.size
    related, noise = (totals[:, :, None] + totals[:, None]) / (size[:, None] + size)
    return np.minimum(2 * related / noise, 1) ** 2 * related / (related + tuning.kinship_scale**2)


def _sharpest(groups: Groups) -> np.ndarray:
    """The finest cut within one standard error of the sharpest.

    These groups may be pieces of one web of kinship, so a cut into many needs more evidence.
    """
    cuts = cuts_of(groups)
    scores = np.array([sharpness(groups, cut, float(picking_gain(cut.max() + 1))) for cut in cuts])
    return cuts[(scores >= scores.max() - relative_error(groups.size.sum())).argmax()]


def _majority(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The commonest label in each group. Both are given for every sample."""
    width = labels.max() + 1
    cells = np.bincount(groups * width + labels, minlength=(groups.max() + 1) * width)
    return cells.reshape(-1, width).argmax(axis=1)


def _broad(clusters: Groups) -> np.ndarray:
    """The coarsest cut within one standard error of the highest peak of sharpness, among those that
    join near clusters and part far ones. Without such a peak, the clusters themselves."""
    if clusters.count < 3:
        return np.arange(clusters.count)
    distance, weight = clusters.between(), np.outer(clusters.size, clusters.size)
    np.fill_diagonal(weight, 0)

    def is_level(labels: np.ndarray) -> bool:
        inside = labels[:, None] == labels
        near, far = (np.average(distance, weights=weight * side) for side in (inside, ~inside))
        return bool(far > LEVEL_CONTRAST * near)

    cuts = cuts_of(clusters)
    scores = [sharpness(clusters, cut) for cut in cuts]
    peaks = [i for i in range(1, len(cuts)) if scores[i] > scores[i - 1] and is_level(cuts[i])]
    if not peaks:
        return cuts[0]
    least = max(scores[i] for i in peaks) - relative_error(clusters.size.sum())
    return next(
        cut
        for cut, score in zip(cuts[::-1], scores[::-1], strict=True)
        if score >= least and is_level(cut)
    )
