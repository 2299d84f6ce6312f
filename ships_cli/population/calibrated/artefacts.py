"""Variants that make a split which is not one of populations. The matrix alone cannot show these.

Ancestry marks the whole genome. An inversion marks one stretch of it, and a batch that lacks
some variants differs only in which variants its distances are averaged over.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ships_cli.genotypes.tallies import allele_frequencies, tally_groups
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.groups import Groups, disjoint_pairs
from ships_cli.population.tree import Tree
from ships_cli.runtime.parallel import Threads

_SURVEY = 1 << 13  # evenly spaced variants: any region that can make a split holds several
_SURVEY_SAMPLES = 100  # of each cluster
_SIDE_SAMPLES = 400
_REGION_SHARE = 1 / 3  # of the difference between two sides, beyond the share of the variants
_REGION_DENSITY = 2.5  # times the mean effect, so that most variants are left to speak
_REGION_DEVIATION = 2.5  # Kuiper's statistic: scattered effects stay below about 2
_UNEVEN_DEVIATION = 3.0
_UNEVEN_SHARE = 0.01  # of variants; chance gives 0.003
_FREQUENCY_SHARE = 0.1
_GAP_SHARE = 0.1  # low, because most of a weak split's distance is fitted noise


@dataclass(frozen=True)
class Artefacts:
    regions: list[slice]
    uneven: np.ndarray  # for each variant: called far more often on one side of a false split


@dataclass(frozen=True)
class Variants:
    """The variants in use, and a survey of them that is held in memory."""

    genotypes: Genotypes
    chromosomes: np.ndarray
    survey: Genotypes
    surveyed: np.ndarray  # for each variant

    @classmethod
    def of(cls, genotypes: Genotypes, chromosomes: np.ndarray, threads: Threads) -> "Variants":
        surveyed = np.arange(genotypes.n_variants) % -(-genotypes.n_variants // _SURVEY) == 0
        some = genotypes.take(surveyed)
        calls = np.empty((some.n_variants, some.n_samples), np.int8)
        threads.run(lambda span: np.copyto(calls[span], some.read(span)), some.spans())
        return cls(genotypes, chromosomes, Genotypes.from_calls(calls), surveyed)

    def take(self, kept: np.ndarray) -> "Variants":
        survey = self.survey.take(kept[self.surveyed])
        return Variants(
            self.genotypes.take(kept), self.chromosomes[kept], survey, self.surveyed[kept]
        )


def find_artefacts(
    variants: Variants, tree: Tree, order: np.ndarray, threads: Threads
) -> Artefacts:
    """Survey every split of the tree; read all variants only for those that look suspect."""
    found = Artefacts([], np.zeros(len(variants.chromosomes), bool))
    if tree.max_k == 1:
        return found
    leaves = np.unique(tree.leaf_of)
    surveyed = _tally_nodes(variants.survey, tree.leaf_of, leaves, order, _SURVEY_SAMPLES, threads)
    counts, chromosomes = tree.totals(surveyed, leaves), variants.chromosomes[variants.surveyed]
    for k in range(1, tree.max_k):
        sides = counts[2 * k - 1 : 2 * k + 1]
        if _region(sides, chromosomes) is None and _uneven(sides).mean() < _UNEVEN_SHARE:
            continue
        nodes, halves = tree.nodes_at(k + 1), np.array([2 * k - 1, 2 * k])
        sides = _tally_nodes(variants.genotypes, nodes, halves, order, _SIDE_SAMPLES, threads)
        if (region := _region(sides, variants.chromosomes)) is not None:
            found.regions.append(region)
        elif _distance_from_gaps(sides) > _GAP_SHARE * _distance_from_calls(sides):
            found.uneven[_uneven(sides)] = True
    return found


def same_frequencies(
    survey: Genotypes,
    groups: Groups,
    heterozygosity: np.ndarray,
    order: np.ndarray,
    threads: Threads,
) -> list[tuple[int, int]]:
    """Disjoint pairs of groups that differ in heterozygosity, but hardly in allele frequency.

    Inbreeding or dropped alleles do that. Drift moves frequencies by at least half the distance.
    """
    distance, mean = groups.between(), groups.totals(heterozygosity[None])[:, 0] / groups.size
    suspect = np.argwhere(np.triu((mean[:, None] - mean) ** 2 / 4 > _FREQUENCY_SHARE * distance, 1))
    if not len(suspect):
        return []
    labels = np.arange(groups.count)
    counts = _tally_nodes(survey, groups.labels, labels, order, _SIDE_SAMPLES, threads)
    called, share = _called(counts), allele_frequencies(counts)
    variance = (counts[..., 1] / 4 + counts[..., 2]) / np.maximum(called, 1) - share**2
    sampling = np.where(called > 1, variance / np.maximum(called - 1, 1), np.nan)

    def alike(a: int, b: int) -> bool:
        squares = (share[a] - share[b]) ** 2 - sampling[a] - sampling[b]
        known = squares[~np.isnan(squares)]
        return known.sum() < _FREQUENCY_SHARE * distance[a, b] * len(known)

    return disjoint_pairs(suspect, distance, alike)


def _tally_nodes(
    genotypes: Genotypes,
    node_of: np.ndarray,
    nodes: np.ndarray,
    order: np.ndarray,
    most_samples: int,
    threads: Threads,
) -> np.ndarray:
    """Nodes by variants by the numbers of genotypes 0, 1, 2 and of missing calls."""
    labels = np.full(len(node_of), -1)
    for label, node in enumerate(nodes):
        labels[order[node_of[order] == node][:most_samples]] = label
    parts = [part.astype(np.int32) for part in tally_groups(genotypes, labels, threads)]
    return np.ascontiguousarray(np.concatenate(parts).swapaxes(0, 1))


def _called(counts: np.ndarray) -> np.ndarray:
    return (counts[..., 0] + counts[..., 1] + counts[..., 2]).astype(np.float64)


def _squared_difference(share: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The squared difference between two proportions, without the part that sampling adds."""
    sampling = (share * (1 - share) / np.maximum(draws - 1, 1)).sum(axis=0)
    return np.where((draws > 1).all(axis=0), (share[0] - share[1]) ** 2 - sampling, 0)


def _region(sides: np.ndarray, chromosomes: np.ndarray) -> slice | None:
    """The run of variants, within one chromosome, that holds too much of the difference."""
    effect = _squared_difference(allele_frequencies(sides), 2 * _called(sides))
    limit = max(_REGION_SHARE * effect.sum(), _REGION_DEVIATION * np.sqrt(effect @ effect))
    excess = np.concatenate([[0], np.cumsum(effect - effect.mean())])
    if np.ptp(excess) <= limit:
        return None
    edges = np.flatnonzero(np.diff(chromosomes, prepend=np.nan, append=np.nan) != 0)
    best = None
    for start, stop in pairwise(edges):
        run = excess[start : stop + 1]
        rise = run - np.minimum.accumulate(run)
        last = int(rise.argmax())
        if rise[last] > limit:
            limit, best = rise[last], slice(int(start + run[:last].argmin()), int(start + last))
    return best if best and effect[best].mean() > _REGION_DENSITY * effect.mean() else None


def _uneven(sides: np.ndarray) -> np.ndarray:
    called = _called(sides)
    size = called + sides[..., 3]
    rate, pooled = called / size, called.sum(axis=0) / size.sum(axis=0)
    variance = pooled * (1 - pooled) * (1 / size).sum(axis=0)
    return (rate[0] - rate[1]) ** 2 > _UNEVEN_DEVIATION**2 * variance


def _bit_shares(counts: np.ndarray) -> np.ndarray:
    """The shares of genotypes 0 and 2: allele sharing compares samples on these two bits."""
    return np.stack([counts[..., 0], counts[..., 2]]) / np.maximum(_called(counts), 1)


def _distance_from_calls(sides: np.ndarray) -> float:
    """The squared distance between the centres of the sides that their genotypes account for."""
    return sum(_squared_difference(bit, _called(sides)).mean() for bit in _bit_shares(sides)) / 2


def _distance_from_gaps(sides: np.ndarray) -> float:
    """The same distance, if both sides were one population with these missing calls."""
    shares = _bit_shares(sides.sum(axis=0))
    expected = (shares * (1 - shares)).sum(axis=0)
    called = _called(sides)
    weight = called @ called.T
    mean = (called * expected) @ called.T / np.maximum(weight, 1)
    return mean[0, 1] - (mean[0, 0] + mean[1, 1]) / 2
