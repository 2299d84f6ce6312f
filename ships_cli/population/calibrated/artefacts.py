"""Variants that make a split which is not one of populations. The matrix alone cannot show these.

Ancestry marks the whole genome. An inversion, a sex chromosome or a batch marks a few variants.
Counts are (2 sides, variants, 4): the numbers of genotypes 0, 1 and 2, and of missing calls.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from ships_cli.algebra.products import standardise
from ships_cli.algebra.store import PackedStore
from ships_cli.genotypes.runs import evenly
from ships_cli.genotypes.tallies import allele_frequencies, tally_groups, tally_variants
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.calibrated.centres import group_tree
from ships_cli.population.calibrated.thresholds import (
    ARTEFACT_DENSITY,
    ARTEFACT_R2,
    ARTEFACT_SHARE,
    FALSE_DISCOVERIES,
    FREQUENCY_SHARE,
    GAP_SHARE,
    HETEROZYGOSITY_SHARE,
    HOTSPOT_DENSITY,
    REGION_DEVIATION,
    SIGNIFICANT,
    STRONG_SIZE,
)
from ships_cli.population.groups import Groups
from ships_cli.runtime.parallel import Threads

Cause = Literal["region", "sex", "linked", "missing"]

SCREENED_VARIANTS = 1 << 13  # evenly spaced: whatever can make a split holds several of them
_SCREENED_SPLITS = 96
_SCREENED_SAMPLES = 100  # of each group
_SIDE_SAMPLES = 400
_UNEVEN_SHARE = 0.01  # of variants, for a closer look; chance gives 0.003
_STRONGEST = 16
_CHI_SQUARE_MEDIAN = 0.455
_CORE_SHARE = 0.8  # of a region's effect, that is left when its ends are trimmed
_HARDLY_ANY = 0.1  # of the genotypes of a kind that are expected


class Artefact(NamedTuple):
    cause: Cause
    variants: np.ndarray


@dataclass(frozen=True)
class Variants:
    """The variants in use, in map order, of which those `screened` are held in memory."""

    genotypes: Genotypes
    chromosomes: np.ndarray
    screen: Genotypes
    screened: np.ndarray  # a mask of variants

    @classmethod
    def of(cls, genotypes: Genotypes, chromosomes: np.ndarray, threads: Threads) -> "Variants":
        screened = np.zeros(genotypes.n_variants, bool)
        screened[evenly(len(screened), SCREENED_VARIANTS)] = True
        screen = Genotypes.of(PackedStore.fill(genotypes.take(screened), threads))
        return cls(genotypes, chromosomes, screen, screened)

    def take(self, kept: np.ndarray) -> "Variants":
        screen = self.screen.take(kept[self.screened])
        return Variants(
            self.genotypes.take(kept), self.chromosomes[kept], screen, self.screened[kept]
        )


def find_artefacts(
    variants: Variants, groups: Groups, order: np.ndarray, threads: Threads
) -> list[Artefact]:
    """Screen the splits of the groups' tree; read all variants only for those that look suspect."""
    if groups.count == 1:
        return []
    tree, group = group_tree(groups, _SCREENED_SPLITS), groups.placed()
    leaves = np.unique(tree.leaf_of)
    counts = _tally(variants.screen, tree.leaf_of[group], leaves, order, _SCREENED_SAMPLES, threads)
    counts, chromosomes = tree.totals(counts, leaves), variants.chromosomes[variants.screened]
    found, left = [], np.ones(len(variants.screened), bool)
    for k in range(1, tree.max_k):
        halves, screened = np.array([2 * k - 1, 2 * k]), left[variants.screened]
        sides = counts[halves].compress(screened, axis=1)
        if (
            not _few_variants(sides, chromosomes[screened], variants.screen.take(screened))
            and _uneven(sides).mean() < _UNEVEN_SHARE
        ):
            continue
        rest, nodes = np.flatnonzero(left), tree.nodes_at(k + 1)[group]
        genotypes = variants.genotypes.take(rest)
        sides = _tally(genotypes, nodes, halves, order, _SIDE_SAMPLES, threads)
        artefact = _few_variants(sides, variants.chromosomes[rest], genotypes) or _missing_calls(
            sides
        )
        if artefact and np.delete(variants.screened[rest], artefact.variants).any():
            found.append(Artefact(artefact.cause, rest[artefact.variants]))
            left[found[-1].variants] = False
    return found


def split_by_heterozygosity(
    genotypes: Genotypes,
    groups: Groups,
    heterozygosity: np.ndarray,
    order: np.ndarray,
    threads: Threads,
) -> bool:
    """Whether two of the groups differ in heterozygosity, more than in allele frequency.

    Inbreeding, dropped alleles and the males' one X do that. Drift moves frequencies by at least
    half the distance.
    """
    distance, mean = groups.between(), groups.totals(heterozygosity) / groups.size
    suspect = np.argwhere(
        np.triu((mean[:, None] - mean) ** 2 / 4 > HETEROZYGOSITY_SHARE * distance, 1)
    )
    suspect = suspect[distance[*suspect.T].argsort(kind="stable")[:_SCREENED_SPLITS]]
    if not len(suspect):
        return False
    met = np.unique(suspect)
    counts = _tally(genotypes, groups.labels, met, order, _SIDE_SAMPLES, threads)

    def alike(a: int, b: int) -> bool:
        sides = counts[met.searchsorted([a, b])]
        called, share = _called(sides), allele_frequencies(sides)
        variance = (sides[..., 1] / 4 + sides[..., 2]) / np.maximum(called, 1) - share**2
        squares = (share[0] - share[1]) ** 2 - (variance / np.maximum(called - 1, 1)).sum(axis=0)
        known = squares[(called > 1).all(axis=0)]
        return known.sum() < FREQUENCY_SHARE * distance[a, b] * len(known)

    return any(alike(a, b) for a, b in suspect)


def _tally(
    genotypes: Genotypes,
    node_of: np.ndarray,
    nodes: np.ndarray,
    order: np.ndarray,
    most_samples: int,
    threads: Threads,
) -> np.ndarray:
    """(nodes, variants, 4), on the first samples of each node."""
    labels = np.full(len(node_of), -1)
    for label, node in enumerate(nodes):
        labels[order[node_of[order] == node][:most_samples]] = label
    parts = [part.astype(np.int32) for part in tally_groups(genotypes, labels, threads)]
    return np.ascontiguousarray(np.concatenate(parts).swapaxes(0, 1))


def _called(counts: np.ndarray) -> np.ndarray:
    return (counts[..., 0] + counts[..., 1] + counts[..., 2]).astype(np.float64)


def _bit_shares(counts: np.ndarray) -> np.ndarray:
    """The shares of genotypes 0 and 2: allele sharing compares samples on these two bits."""
    return np.stack([counts[..., 0], counts[..., 2]]) / np.maximum(_called(counts), 1)


def _effects(sides: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each variant: its part in the squared distance between the sides' centres, without what
    sampling adds; its variance; and a statistic that is about chi-square for one population."""
    called, shares = _called(sides), _bit_shares(sides)
    known = called.min(axis=0) > 1
    called = np.maximum(called, 2)
    squares = np.square(shares[:, 0] - shares[:, 1]).sum(axis=0) * known
    sampling = ((shares * (1 - shares)).sum(axis=0) / (called - 1)).sum(axis=0) * known
    # Midway between the sides, so that a rare allele in a small group is nothing remarkable.
    middle = shares.mean(axis=1)
    variance = (middle * (1 - middle)).sum(axis=0) * known
    error = np.maximum(variance * (1 / called).sum(axis=0), 1e-12)
    return (squares - sampling) / 2, variance, squares / error


def _few_variants(
    sides: np.ndarray, chromosomes: np.ndarray, everyone: Genotypes
) -> Artefact | None:
    """The variants that hold too much of the split: a run of them, or some anywhere.

    Two families also differ at some variants alone, but elsewhere those do not go together.
    """
    if sides[:, 0].sum(axis=1).min() < STRONG_SIZE:
        return None
    effect, variance, statistic = _effects(sides)
    if effect.sum() <= 0:
        return None

    def holds(some: np.ndarray, density: float) -> bool:
        least = max(ARTEFACT_SHARE, density * variance[some].sum() / variance.sum())
        return bool(effect[some].sum() > least * effect.sum())

    def go_together(some: np.ndarray) -> bool:
        strongest = some[np.argsort(-statistic[some], kind="stable")[:_STRONGEST]]
        return holds(some, HOTSPOT_DENSITY) or _mean_r2(everyone.take(strongest)) > ARTEFACT_R2

    region = _region(effect, chromosomes)
    if holds(region, ARTEFACT_DENSITY) and go_together(region):
        return Artefact("region", region)
    marked = _outlying(statistic, variance)
    if not holds(marked, ARTEFACT_DENSITY):
        return None
    if _sex_linked(sides[:, marked], tally_variants(everyone.take(marked))).mean() > 0.5:
        return Artefact("sex", marked)
    if not go_together(marked):
        return None
    # A short region holds too few variants for the test above, but they still lie side by side.
    is_marked = np.isin(np.arange(len(effect)), marked)
    run = _best_region(is_marked - 2 * ARTEFACT_DENSITY * is_marked.mean(), chromosomes)
    if is_marked[run].sum() > max(_CORE_SHARE * len(marked), 1):
        return Artefact("region", np.r_[run])
    return Artefact("linked", marked)


def _mean_r2(genotypes: Genotypes) -> float:
    rows = standardise(genotypes).rows()
    r = (rows @ rows.T / genotypes.n_samples)[np.triu_indices(len(rows), 1)]
    return float(r @ r / len(r)) if len(r) else 1


def _region(effect: np.ndarray, chromosomes: np.ndarray) -> np.ndarray:
    """The run of variants, within one chromosome, that holds too much of the effects; or none."""
    limit = max(ARTEFACT_SHARE * effect.sum(), REGION_DEVIATION * np.sqrt(effect @ effect))
    excess = effect - effect.mean()
    if np.ptp(np.append(0, excess.cumsum())) <= limit:
        return np.arange(0)
    run = _best_region(excess, chromosomes)
    total = excess[run].sum()
    if total <= limit:
        return np.arange(0)
    # That run goes on wherever effects are above average. Its core is where they are a good
    # part of the run's own mean.
    while True:
        core = _best_run(excess - excess[run].mean() / 4, run)
        if core == run or excess[core].sum() < _CORE_SHARE * total:
            return np.arange(run.start, run.stop)
        run = core


def _best_region(values: np.ndarray, chromosomes: np.ndarray) -> slice:
    """The run with the largest sum, within one chromosome."""
    starts = np.flatnonzero(np.diff(chromosomes)) + 1
    # A loss between chromosomes that no run can make up for.
    run = _best_run(np.insert(values, starts, -abs(values).sum() - 1), slice(0, None))
    passed = np.searchsorted(starts + np.arange(len(starts)), run.start)
    return slice(run.start - int(passed), run.stop - int(passed))


def _best_run(values: np.ndarray, within: slice) -> slice:
    """The run with the largest sum."""
    sums = np.append(0, values[within].cumsum())
    stop = max(int((sums - np.minimum.accumulate(sums)).argmax()), 1)
    return slice(within.start + int(sums[:stop].argmin()), within.start + stop)


def _outlying(statistic: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The variants whose statistic is beyond what drift gives, by Benjamini and Hochberg's rule.

    Drift inflates all statistics alike, and their median measures it, as in genomic control.
    """
    order = np.argsort(-statistic)
    weight = variance[order].cumsum()
    median = statistic[order[weight.searchsorted(weight[-1] / 2)]]
    falling = statistic[order] / max(median / _CHI_SQUARE_MEDIAN, 1)
    count = tested = int(np.count_nonzero(variance))
    while count:
        limit = NormalDist().inv_cdf(FALSE_DISCOVERIES * count / tested / 2) ** 2
        if count <= (count := int(np.count_nonzero(falling > limit))):
            break
    return np.sort(order[:count])


def _sex_linked(sides: np.ndarray, cohort: np.ndarray) -> np.ndarray:
    """Where X and Y (or Z and W) differ, one sex is heterozygous and nobody has two of the Y's
    allele. Elsewhere on X, that sex has no heterozygotes although it has both alleles.

    `cohort` is (variants, 4). It tells the Y's allele from one too rare to have homozygotes.
    """
    share, called = allele_frequencies(sides), np.maximum(_called(sides), 1)
    heterozygous, expected = sides[..., 1] / called, 2 * share * (1 - share)
    one_copy = (heterozygous < _HARDLY_ANY * expected) & (heterozygous > expected / 2)[::-1]
    frequency = allele_frequencies(cohort)
    homozygotes = _called(cohort) * np.minimum(frequency, 1 - frequency) ** 2  # by Hardy-Weinberg
    no_homozygote = np.minimum(cohort[:, 0], cohort[:, 2]) + 1 < homozygotes / 2
    return one_copy.any(axis=0) | (no_homozygote & (heterozygous.max(axis=0) > 0.5))


def _uneven(sides: np.ndarray) -> np.ndarray:
    called = _called(sides)
    size = called + sides[..., 3]
    rate, pooled = called / size, called.sum(axis=0) / size.sum(axis=0)
    variance = pooled * (1 - pooled) * (1 / size).sum(axis=0)
    return (rate[0] - rate[1]) ** 2 > SIGNIFICANT**2 * variance


def _missing_calls(sides: np.ndarray) -> Artefact | None:
    """The unevenly called variants, if one population with these gaps would split in this way.

    A batch that lacks some variants has its distances averaged over other ones.
    """
    shares, called = _bit_shares(sides.sum(axis=0)), _called(sides)
    expected = (shares * (1 - shares)).sum(axis=0)
    mean = (called * expected) @ called.T / np.maximum(called @ called.T, 1)
    from_gaps = mean[0, 1] - (mean[0, 0] + mean[1, 1]) / 2
    uneven = np.flatnonzero(_uneven(sides))
    if len(uneven) and from_gaps > GAP_SHARE * _effects(sides)[0].mean():
        return Artefact("missing", uneven)
    return None
