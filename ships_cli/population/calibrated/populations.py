"""The default method's finest groups: SHIPS with a null that is measured in each node."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ships_cli.algebra.sharing import allele_sharing
from ships_cli.genotypes.tallies import tally_samples
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.calibrated.artefacts import (
    Artefact,
    Variants,
    find_artefacts,
    split_by_heterozygosity,
)
from ships_cli.population.calibrated.genome_wide import GenomeWide
from ships_cli.population.calibrated.kinship import (
    HALVED_SAMPLES,
    GenomeKinship,
    Kinship,
    MatrixKinship,
    low_coverage,
    unrelated_distances,
)
from ships_cli.population.calibrated.levels import Levels, find_levels
from ships_cli.population.calibrated.search import ROUNDS, find_groups, reassign
from ships_cli.population.calibrated.splitting import Splitter
from ships_cli.population.calibrated.thresholds import Tuning
from ships_cli.population.groups import UNPLACED, Groups
from ships_cli.population.matrices import row_bands
from ships_cli.runtime.parallel import Threads

_RETRIES = 3
_NEARLY_ALL = 0.99  # of the variants: if so many are left, the groups need little repair
_MOST_MISSING = 0.05  # up to it, every pair has about the same share of its calls in a region


@dataclass(frozen=True)
class Populations:
    groups: Groups  # relatives that were held out, and outliers, are unplaced
    order: np.ndarray  # of the samples: the same whatever the file's
    split: Splitter  # its similarity leaves the artefacts out
    kinship: Kinship
    artefacts: tuple[Artefact, ...] = ()

    def levels(self, tuning: Tuning) -> Levels:
        def reassigned(groups: Groups) -> Groups:
            return reassign(groups, groups.labels != UNPLACED)

        return find_levels(self.groups, self.kinship, reassigned, tuning)


def find_populations(split: Splitter, order: np.ndarray, core: np.ndarray) -> Populations:
    """From the matrix alone."""
    groups = find_groups(split, order, core)
    return Populations(groups, order, split, MatrixKinship(split.n_snps))


def find_checked_populations(
    split: Splitter,
    order: np.ndarray,
    core: np.ndarray,
    genotypes: Genotypes,
    chromosomes: np.ndarray,
) -> Populations:
    """With genotypes, a split that rests on a few variants must be found again without them."""
    threads, used = split.threads, np.arange(genotypes.n_variants)
    variants = Variants.of(genotypes, chromosomes, threads)
    artefacts: list[Artefact] = []
    split = replace(split, is_genome_wide=GenomeWide(genotypes, threads, chromosomes))
    find = partial(find_groups, shallow=partial(low_coverage, variants.screen, core, threads))
    groups = find(split, order, core)
    for _ in range(_RETRIES):
        found = find_artefacts(variants, groups, order, threads)
        kept = outside(found, len(used))
        if not found:
            break
        artefacts += [Artefact(cause, used[some]) for cause, some in found]
        similarity = _without(split.similarity, variants, kept, threads)
        variants, used = variants.take(kept), used[kept]
        check = GenomeWide(variants.genotypes, threads, variants.chromosomes)
        split = replace(split, similarity=similarity, is_genome_wide=check)
        rounds = 1 if kept.mean() > _NEARLY_ALL else ROUNDS
        groups = find(split, order, core, groups.placed(), rounds)
    expected = unrelated_distances(variants.screen, threads)
    if split_by_heterozygosity(variants.screen, groups, expected, order, threads):
        split = replace(split, similarity=_additive(split.similarity, variants.genotypes, threads))
        groups = find(split, order, core, groups.placed())
    drawn = groups.draw(order[groups.labels[order] != UNPLACED], HALVED_SAMPLES)
    kinship = GenomeKinship(len(used), variants.screen, drawn, expected, threads)
    return Populations(groups, order, split, kinship, tuple(artefacts))


def outside(artefacts: list[Artefact] | tuple[Artefact, ...], n_variants: int) -> np.ndarray:
    """A mask of the variants that are in none of them."""
    kept = np.ones(n_variants, bool)
    for artefact in artefacts:
        kept[artefact.variants] = False
    return kept


@dataclass(frozen=True)
class _Heterozygotes:
    """A `Source` whose calls are 1 for a heterozygote and 0 for either homozygote."""

    view: Genotypes

    @property
    def shape(self) -> tuple[int, int]:
        return self.view.n_variants, self.view.n_samples

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        calls = self.view.take(samples=samples).read(variants)
        return calls * (calls != 2)


def _additive(similarity: np.ndarray, genotypes: Genotypes, threads: Threads) -> np.ndarray:
    """1 - (x - y)² / 4 for genotypes x and y. Inbreeding adds only a level to a sample's row.

    Allele sharing also counts whether both are heterozygous: |x - y| / 2 has that part added.
    """
    other = allele_sharing(Genotypes.of(_Heterozygotes(genotypes)), threads)
    for band in row_bands(*other.shape):
        other[band] = similarity[band] + np.nan_to_num(1 - other[band]) / 2
    return other


def _without(
    similarity: np.ndarray, variants: Variants, kept: np.ndarray, threads: Threads
) -> np.ndarray:
    """Allele sharing at the `kept` variants. With few missing calls, the others are subtracted."""
    missing = tally_samples(variants.screen, threads)[1].max() / variants.screen.n_variants
    subtract = missing <= _MOST_MISSING and kept.mean() > 0.5
    other = allele_sharing(variants.genotypes.take(~kept if subtract else kept), threads)
    weight = np.float32(np.count_nonzero(~kept) / np.count_nonzero(kept))

    def combine(band: slice) -> None:
        rows, before = other[band], similarity[band]
        np.copyto(rows, before, where=np.isnan(rows))
        if subtract:
            rows[:] = before + weight * (before - rows)

    threads.run(combine, row_bands(*other.shape))
    return other
