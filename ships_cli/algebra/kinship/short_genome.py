"""Data with few independently inherited stretches: one region, a few genes, one chromosome.

Strangers there share haplotypes from end to end, as relatives do, and far more often than normal
errors allow. The signs lie in the genotypes and in the pairs themselves, so no map is needed.
"""

from dataclasses import dataclass

import numpy as np

from ships_cli.algebra.kinship.ancestry import Panel
from ships_cli.algebra.kinship.degrees import Pairs, opposite_homozygotes
from ships_cli.algebra.kinship.estimator import Causes
from ships_cli.algebra.kinship.planes import both
from ships_cli.algebra.kinship.relatives import NOTHING_DETECTABLE, least_kinship
from ships_cli.algebra.kinship.sums import SampleSums
from ships_cli.algebra.products import standardise
from ships_cli.algebra.thinning import unit_residuals
from ships_cli.genotypes.map_order import Extent
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.pairs import INBRED_DUPLICATE

_DRAWN, _COMMON, _FEWEST_CARRIERS = 1024, 0.1, 10  # the variants that LD is measured on
_PROXY_R2, _LEAST_CALLED = 0.8, 0.7  # r² is restored for missing calls, down to that call rate
# Shares of the pairs of variants that are proxies. The first is the least of a human chromosome.
# A whole genome reaches the others only if it has few founders; sparse variants need the higher.
_OF_A_CHROMOSOME, _OF_A_REGION = 2e-5, (7e-5, 3e-4)
_LINKED = 2  # times the noise of unlinked variants

# Of the opposite homozygotes of unrelated samples: a parent and child have none, siblings 0.25,
# and the second degree 0.5.
_NONE, _AS_SIBLINGS = 0.1, 0.35
_BOTH_ALLELES = 0.06, 0.25  # shares of the genome: more than noise, and more than a parent can have
_FEWEST_PAIRS, _MOST = 5, 0.7
_BY_MEIOSIS = 0.04  # of the second degree may share as much as siblings, in a short genome
# Two samples that share a haplotype with a third share it with each other half of the time, or
# 2^-k over k stretches. So they are half as alike, at most. Siblings of a third are as alike.
_FOUR_STRETCHES, _TWO_STRETCHES, _ONE_STRETCH, _SIBSHIPS = 0.1, 0.2, 0.4, 0.625
_FEWEST_TRIPLES, _MOST_TRIPLES = 20, 100_000
_SELFERS = 0.1  # the inbreeding at which a parent can give all its children one haplotype
_AS_FORETOLD = 0.4, 4  # times the identical lines that LD foretells
_CHANCE_SHARE, _SHOULDER = 0.2, 0.75  # both as in `_standing_out`


@dataclass(frozen=True)
class Stretches:
    few: bool = False  # degrees describe the stretches typed, and not the pedigree
    least: float = 0  # a lower kinship is as likely among strangers


def judge_stretches(
    pairs: Pairs,
    listed: np.ndarray,
    normal_limit: float,
    genotypes: Genotypes,
    sums: SampleSums,
    causes: Causes,
    inflation: float,
    extent: Extent,
) -> Stretches:
    """`listed` marks the `pairs` that pass normal errors, as a typical one does from
    `normal_limit`. `inflation` is the noise of kinship over that of unlinked variants, and
    `extent` what the map shows."""
    in_doubt = listed.any() or normal_limit >= NOTHING_DETECTABLE or extent is Extent.REGION
    if extent is Extent.GENOME or not in_doubt:
        return Stretches()
    n_pairs = genotypes.n_samples * (genotypes.n_samples - 1) / 2
    pooled, proxies = proxy_shares(genotypes, sums.panel)
    if normal_limit >= NOTHING_DETECTABLE:  # the axes of ancestry may have taken up all the LD
        return Stretches(pooled > _OF_A_REGION[1])
    found = pairs.take(listed & (pairs.kinship < INBRED_DUPLICATE))
    identical = int(listed.sum()) - len(found.kinship)
    mapped = extent is not Extent.UNKNOWN
    linked = proxies > _OF_A_CHROMOSOME and (mapped or inflation > _LINKED)
    # In one stretch, two haplotypes are the same about as often as two variants are proxies.
    if causes.lines.mean() > 0.5:
        chance = n_pairs * pooled
        few = identical >= max(_AS_FORETOLD[0] * chance, _FEWEST_PAIRS)
        few &= identical <= _AS_FORETOLD[1] * n_pairs * proxies
        # A crop with few founders can look just so, and its lines have no further sign.
        one, families = few and mapped, True
    else:
        chance = n_pairs * (2 * proxies) ** 2
        chains, likeness = _likeness_of_partners(found, pairs)
        sibships = chains >= _FEWEST_TRIPLES and likeness > _SIBSHIPS
        one, few, trios = _by_inheritance(found, sums, causes, linked)
        one, families = one and not sibships, sibships or trios
    rare = chance <= _CHANCE_SHARE * max(identical, 1)
    least = INBRED_DUPLICATE if rare else NOTHING_DETECTABLE
    if one or (extent is Extent.REGION and inflation > _LINKED):
        return Stretches(True, least)
    closest = Stretches(True, least_kinship(1))  # strangers crowd the more distant degrees
    as_a_region = proxies > max(_OF_A_REGION[0], _OF_A_REGION[1] / inflation**2)
    if families:
        return closest if few or (as_a_region and mapped) else Stretches(linked and mapped)
    if not few:
        if not as_a_region:
            return Stretches(linked)
        # Data without a map are seldom one region, and few founders give a genome as much LD.
        if not mapped and (chains < _FEWEST_TRIPLES or proxies <= _OF_A_REGION[1]):
            return closest
    foretold = n_pairs * max(pooled, _OF_A_CHROMOSOME)
    return Stretches(True, min(least, _standing_out(found.kinship, pairs.kinship, foretold)))


def proxy_shares(genotypes: Genotypes, panel: Panel) -> tuple[float, float]:
    """Of the pairs of common variants: in the panel as it is, and without its ancestry."""
    drawn = np.random.default_rng(0).permutation(genotypes.n_variants)[: 4 * _DRAWN]
    x = standardise(genotypes.take(drawn, panel.samples))
    x = x.take(np.flatnonzero(abs(x.mean - 1) < 1 - 2 * _COMMON)[:_DRAWN])
    rows, called, shares = x.rows(), 1 - x.counts[:, 3] / x.shape[1], []
    for axes in panel.axes[:, :0], panel.axes:
        unit = unit_residuals(rows, axes.astype(np.float32))
        # Variants that vary in a few samples only, such as those of one species, match by chance.
        squares = np.square(unit)
        spread = squares.sum(axis=1) ** 2 > _FEWEST_CARRIERS * np.square(squares).sum(axis=1)
        unit = (unit / np.sqrt(called.clip(_LEAST_CALLED), dtype=np.float32)[:, None])[spread]
        r2 = np.square(unit @ unit.T)
        np.fill_diagonal(r2, 0)
        # One or two among a few variants say nothing of a rate.
        hits = max(int(np.sum(r2 > _PROXY_R2)) - 4, 0)
        shares.append(hits / max(len(unit) * (len(unit) - 1), 1))
    return shares[0], shares[1]


def _by_inheritance(
    found: Pairs, sums: SampleSums, causes: Causes, linked: bool
) -> tuple[bool, bool, bool]:
    """Whether the pairs show one stretch, or few; and whether they form trios."""
    opposite, unrelated = opposite_homozygotes(found, sums, causes)
    unrelated = np.maximum(unrelated, 1e-9)
    plain = ~(causes.lines | causes.pseudo_haploid) & (causes.usual_inbreeding < _SELFERS)
    neither = np.where(both(plain, found.samples), opposite / unrelated, 1)
    two = 4 * found.kinship - 1 + neither  # the shares with no allele in common, and with two
    halves = (neither < _NONE) & (two < _BOTH_ALLELES[1])
    # In a pedigree, no three samples are each other's parent or child.
    triples, closed = _closure(found.take(halves))
    one = triples * closed / 3 >= _FEWEST_PAIRS and closed >= _ONE_STRETCH
    trios = triples >= _FEWEST_TRIPLES and closed < _FOUR_STRETCHES
    # On few variants, some siblings have no opposite homozygotes by chance.
    triples, closed = _closure(found.take(halves & (0.25 - 3 * np.sqrt(0.25 / unrelated) > _NONE)))
    triangles = triples * closed / 3 * (closed >= _TWO_STRETCHES)
    # Over a whole genome only siblings share that much, and they have both alleles in a quarter.
    beyond_second = neither < np.minimum(_AS_SIBLINGS, 0.5 - 3 * np.sqrt(0.5 / unrelated))
    single = two[(neither >= _NONE) & beyond_second] < _BOTH_ALLELES[0]
    least = max(2 if linked else _FEWEST_PAIRS, _MOST * len(single), _BY_MEIOSIS * len(two))
    return one, bool(triangles > 1.5 or single.sum() >= least), trios


def _closure(pairs: Pairs) -> tuple[int, float]:
    """The number of chains, and the share whose ends are a pair too."""
    links, ends = _chains(pairs, pairs)
    return len(links), float(np.mean(ends > 0)) if len(links) else 0


def _likeness_of_partners(found: Pairs, measured: Pairs) -> tuple[int, float]:
    """The number of chains, and the kinship of their ends over that of their links."""
    links, ends = _chains(found, measured)
    return len(links), float(ends.sum() / links.sum()) if len(links) else 0


def _chains(pairs: Pairs, among: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """For two `pairs` with a sample in common, up to about `_MOST_TRIPLES` times: their mean
    kinship, and that of the other two samples if they are `among` those pairs, or else 0."""
    (keys, kinship), (known, values) = _both_ways(pairs), _both_ways(among)
    samples, partners = keys >> 32, keys & 0xFFFFFFFF
    links, ends = [np.empty(0)], [np.empty(0)]
    for lag in range(1, len(keys)):
        same = samples[lag:] == samples[:-lag]
        if not same.any() or sum(map(len, links)) > _MOST_TRIPLES:
            break
        wanted = partners[lag:][same] << 32 | partners[:-lag][same]
        at = np.searchsorted(known[:-1], wanted)
        links.append((kinship[lag:][same] + kinship[:-lag][same]) / 2)
        ends.append(values[at] * (known[at] == wanted))
    return np.concatenate(links), np.concatenate(ends)


def _both_ways(pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """Each pair from either side, as sorted keys of sample and partner, with its kinship."""
    keys = np.vstack([pairs.samples, pairs.samples[:, ::-1]]).astype(int) @ [1 << 32, 1]
    order = keys.argsort()
    return keys[order], np.tile(pairs.kinship, 2)[order]


def _standing_out(listed: np.ndarray, kinship: np.ndarray, foretold: float) -> float:
    """The least of the `listed` kinships above which chance makes at most `_CHANCE_SHARE` of them.

    The number of strangers above a kinship k falls as 1 / k² in one stretch, and faster in several.
    So the count of all pairs from `_SHOULDER` k to k bounds it. So does LD: `foretold` / k² is four
    times what a population of constant size gives.
    """
    listed, kinship = np.sort(listed[listed > least_kinship(3) / _SHOULDER]), np.sort(kinship)
    below = np.searchsorted(kinship, listed) - np.searchsorted(kinship, _SHOULDER * listed)
    chance = np.minimum((below + 2) / (_SHOULDER**-2 - 1), foretold / listed**2)
    enough = chance <= _CHANCE_SHARE * np.arange(len(listed), 0, -1)
    return float(listed[enough].min(initial=np.inf))
