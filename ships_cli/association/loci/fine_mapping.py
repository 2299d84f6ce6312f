"""The loci of a trait, each with its credible sets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ships_cli.association.loci.credible import LEAST_PURITY, CredibleSet, credible_sets
from ships_cli.association.loci.dominance import DOMINANCE, WithDominance
from ships_cli.association.loci.evidence import ChromosomeModels, Evidence, chi_square
from ships_cli.association.loci.grouping import MOST_CONDITIONS, Peaks, group_peaks
from ships_cli.association.loci.susie import fit_single_effects

LEVEL = 0.05
MOST_VARIANTS = 1000
FLANK_BP, FLANK_VARIANTS = 250_000, 25  # whichever reaches further
_PROXY_SHARE = 0.5  # of the lead's -log10 P
_OVERSTATED = 1.5


@dataclass(frozen=True)
class VariantTests:
    """The test of each of the model's variants. `blocks` numbers them from 0, with -1 for none."""

    chromosomes: np.ndarray
    positions: np.ndarray
    blocks: np.ndarray
    log10_p: np.ndarray  # -log10 P; NaN where not tested
    significant: np.ndarray  # of each block
    binary: bool
    genome_variants: int = 0  # of the whole run, if this is one job of it

    @cached_property
    def threshold(self) -> float:
        """The chi-square of Bonferroni's level over the variants."""
        count = max(np.isfinite(self.log10_p).sum(), self.genome_variants, 1)
        return float(chi_square(np.log10(count / LEVEL)))


@dataclass(frozen=True)
class Locus:
    """`lead` and `variants` are the model's rows. `inclusion` and `sets` follow `variants`."""

    lead: int
    blocks: np.ndarray
    variants: np.ndarray
    inclusion: np.ndarray
    sets: list[CredibleSet]


def chromosomes_with_hits(tests: VariantTests) -> list[np.ndarray]:
    """The tested variants, in map order, of each chromosome that has a significant block."""
    tested = np.flatnonzero(np.isfinite(tests.log10_p) & (tests.blocks >= 0))
    rows = tested[np.lexsort((tests.positions[tested], tests.chromosomes[tested]))]
    parts = np.split(rows, np.flatnonzero(np.diff(tests.chromosomes[rows])) + 1)
    return [part for part in parts if tests.significant[tests.blocks[part]].any()]


def chromosome_loci(model: ChromosomeModels, tests: VariantTests, rows: np.ndarray) -> list[Locus]:
    """`rows` are one chromosome's, from `chromosomes_with_hits`."""
    chromosome, peaks = model.chromosome(rows[0]), _peaks(tests, rows)
    whitened = WithDominance.of(chromosome, peaks.variants[0])
    dominant = whitened.chi_square >= tests.threshold
    if dominant:
        peaks = peaks.with_second(DOMINANCE, whitened.chi_square)

    def evidence_of(variants: np.ndarray) -> Evidence:
        return Evidence.of(chromosome, whitened.rows(variants), tests.binary)

    groups = group_peaks(evidence_of, peaks, len(chromosome.trait), tests.threshold)
    locus_of_block = np.full(len(tests.significant), -1)
    for index, group in enumerate(groups):
        locus_of_block[tests.blocks[np.setdiff1d(group.members, DOMINANCE)]] = index
    inside, positions = locus_of_block[tests.blocks[rows]], tests.positions[rows]
    owners = _nearest_locus(positions, inside)
    signals = np.setdiff1d(np.concatenate([group.signals for group in groups]), DOMINANCE)
    loci = []
    for index, group in enumerate(groups):
        lead, members = group.signals[0], np.flatnonzero(inside == index)
        window = _with_flanks(positions, members)
        others = signals[locus_of_block[tests.blocks[signals]] != index]
        nearest = np.argsort(np.abs(tests.positions[others] - tests.positions[lead]), kind="stable")
        conditions = [*others[nearest[:MOST_CONDITIONS]], *[DOMINANCE] * dominant]
        near, own = rows[window][owners[window] == index], rows[owners == index]
        fit = _fine_map(evidence_of, tests, lead, near, own, conditions)
        loci.append(Locus(lead, np.unique(tests.blocks[rows[members]]), *fit))
    return loci


def _peaks(tests: VariantTests, rows: np.ndarray) -> Peaks:
    hits = rows[tests.significant[tests.blocks[rows]]]
    # Rounded, so that of variants in complete LD the first on the map leads.
    ranked = hits[np.argsort(-tests.log10_p[hits].round(3), kind="stable")]
    best = ranked[~pd.Index(tests.blocks[ranked]).duplicated()]
    return Peaks(best, tests.positions[best], chi_square(tests.log10_p[best]))


def _nearest_locus(positions: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Give each variant to one locus, so that no signal is reported twice."""
    members = np.flatnonzero(inside >= 0)
    after = np.minimum(np.searchsorted(members, np.arange(len(inside))), len(members) - 1)
    left, right = members[np.maximum(after - 1, 0)], members[after]
    nearer_left = np.abs(positions - positions[left]) < np.abs(positions[right] - positions)
    return inside[np.where(nearer_left, left, right)]


def _with_flanks(positions: np.ndarray, members: np.ndarray) -> slice:
    first, last = members[0], members[-1]
    start = min(np.searchsorted(positions, positions[first] - FLANK_BP), first - FLANK_VARIANTS)
    stop = np.searchsorted(positions, positions[last] + FLANK_BP, "right")
    return slice(max(start, 0), max(stop, last + FLANK_VARIANTS + 1))


def _fine_map(
    evidence_of: Callable[[np.ndarray], Evidence],
    tests: VariantTests,
    lead: int,
    near: np.ndarray,
    own: np.ndarray,
    conditions: list[int],
) -> tuple[np.ndarray, np.ndarray, list[CredibleSet]]:
    """The variants that were fitted, their inclusion probabilities, and the credible sets.

    Of the locus's `own` variants, those that are not `near` count if they could replace the lead.
    """
    variants = own[np.isin(own, near) | (tests.log10_p[own] >= _PROXY_SHARE * tests.log10_p[lead])]
    strengths = np.where(variants == lead, np.inf, tests.log10_p[variants])
    variants = variants[np.sort(np.argsort(-strengths, kind="stable")[:MOST_VARIANTS])]
    evidence, count = evidence_of(np.array([*variants, *conditions])), len(variants)
    row = (variants == lead).argmax()
    # The z-score of a rare variant among few cases can be far larger than its P-value allows.
    reported, squares = chi_square(tests.log10_p[variants]), evidence.z[:count] ** 2
    excess = (squares + 1) / (reported + 1)
    overstated = (excess > _OVERSTATED * max(excess[row], 1)) & (reported < tests.threshold)
    linked = np.abs(evidence.correlation[row, :count]) >= LEAST_PURITY
    kept = np.flatnonzero(~overstated & (linked | np.isin(variants, near)))
    evidence = evidence.given(kept, count + np.arange(len(conditions)))
    effects = fit_single_effects(evidence)
    return variants[kept], effects.inclusion, credible_sets(evidence, effects)
