"""Variants that make a split which is not one of populations. The matrix alone cannot show these.

Ancestry marks the whole genome. An inversion marks one stretch of it, and a batch that lacks
some variants differs only in which variants its distances are averaged over.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ships_cli.genotypes import Genotypes
from ships_cli.parallel import Threads
from ships_cli.population.tree import Tree
from ships_cli.tallies import allele_frequencies, tally_calls

_SURVEY_VARIANTS = 1 << 14
_SURVEY_SAMPLES = 100  # of each cluster
_SIDE_SAMPLES = 400
_REGION_SHARE = 1 / 3  # of the difference between two sides, beyond the share of the variants
_REGION_DEVIATION = 2.5  # Kuiper's statistic: scattered effects stay below about 2
_UNEVEN_DEVIATION = 3.0
_UNEVEN_SHARE = 0.01  # of variants; chance gives 0.003
_GAP_SHARE = 0.1  # low, because most of a weak split's distance is fitted noise


@dataclass(frozen=True)
class Artefacts:
    regions: list[slice]
    uneven: np.ndarray  # for each variant: called far more often on one side of a false split


def survey(n_variants: int) -> slice:
    """Evenly spaced variants, enough to measure heterozygosity and to meet any large region."""
    return slice(0, n_variants, -(-n_variants // _SURVEY_VARIANTS))


def find_artefacts(
    genotypes: Genotypes, chromosomes: np.ndarray, tree: Tree, order: np.ndarray, threads: Threads
) -> Artefacts:
    """Survey every split of the tree; read all variants only for those that look suspect."""
    found = Artefacts([], np.zeros(genotypes.n_variants, bool))
    if tree.max_k == 1:
        return found
    some, leaves = survey(genotypes.n_variants), np.unique(tree.leaf_of)
    members = [order[tree.leaf_of[order] == leaf][:_SURVEY_SAMPLES] for leaf in leaves]
    surveyed = _tally_groups(genotypes.take(some), members, threads)
    counts = tree.totals(surveyed, leaves)
    for k in range(1, tree.max_k):
        sides = counts[2 * k - 1 : 2 * k + 1]
        if _region(sides, chromosomes[some]) is None and _uneven(sides).mean() < _UNEVEN_SHARE:
            continue
        nodes = tree.nodes_at(k + 1)[order]
        halves = [order[nodes == node][:_SIDE_SAMPLES] for node in (2 * k - 1, 2 * k)]
        sides = _tally_groups(genotypes, halves, threads)
        if (region := _region(sides, chromosomes)) is not None:
            found.regions.append(region)
        elif _distance_from_gaps(sides) > _GAP_SHARE * _distance_from_calls(sides):
            found.uneven[_uneven(sides)] = True
    return found


def _tally_groups(genotypes: Genotypes, members: list[np.ndarray], threads: Threads) -> np.ndarray:
    """Groups by variants by the numbers of genotypes 0, 1, 2 and of missing calls."""
    chosen = genotypes.take(samples=np.concatenate(members))
    starts = np.cumsum([len(group) for group in members])[:-1]
    counts = np.empty((len(members), genotypes.n_variants, 4), np.int32)

    def count(span: slice) -> None:
        for group, calls in enumerate(np.split(chosen.read(span), starts, axis=1)):
            counts[group, span] = tally_calls(np.ascontiguousarray(calls))

    threads.run(count, chosen.spans())
    return counts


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
    # The rest must be able to speak for the genome.
    return best if best and best.stop - best.start < len(effect) / 2 else None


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
