"""What all traits of a run share: ancestry, families, and the kinship of the whole genome."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
import pandas as pd

from ships_cli.algebra.kinship.relatives import NOTHING_DETECTABLE
from ships_cli.algebra.products import standardise
from ships_cli.association.design import admixture
from ships_cli.association.mixed.families import Families
from ships_cli.association.mixed.fit import ALWAYS_EXACT
from ships_cli.association.mixed.kinship import Kinship, chromosome_groups, kinship_variants
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import Layout, is_autosomal, lacks_chromosomes
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.genotypes.plink_tables import id_order, sample_rows
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import Saved, has_results, load_results
from ships_cli.io.tables.phenotypes import read_covariates
from ships_cli.io.tables.side_tables import read_sample_table
from ships_cli.workflows.assoc.unmapped import group_keys, groups_by_ld
from ships_cli.workflows.run import Run, log
from ships_cli.workflows.steps.cohort import read_cohort
from ships_cli.workflows.steps.components import component_columns, principal_components
from ships_cli.workflows.steps.populations import default_clusters
from ships_cli.workflows.steps.relatives import RelativesRecord, find_relatives
from ships_cli.workflows.steps.saved_genotypes import saved_genotypes, saved_place
from ships_cli.workflows.steps.store import packed_cohort

COMPONENTS = {"mixed": 10, "textbook": 10, "plain": 20}
_SAVED_TABLES = {"assoc": ".structure.tsv", "clusters": ".tsv"}
_TOLERATED_LEAK = 0.05
_REMEDY = (
    "Give a saved genome-wide result with --structure OUT.assoc or --structure OUT.clusters, "
    "or turn the adjustment off with --no-structure."
)


@dataclass(frozen=True)
class Genome:
    """The genotypes that a mixed model is fitted on. `rows` has each of the run's samples there."""

    genotypes: Genotypes
    kinship: Kinship
    groups: dict[str, int]  # by `group_keys`
    families: Callable[[], Families]  # a saved fit has its own
    rows: np.ndarray


@dataclass
class Structure:
    """`ancestry` has each sample's CLUSTER, PC1, PC2, ..., ADMIXTURE; None is no adjustment."""

    ancestry: pd.DataFrame | None = None
    families: Families | None = None
    record: dict[str, object] = field(default_factory=dict)
    saved: Saved | None = None
    open_genome: Callable[[], Genome | None] = lambda: None

    @cached_property
    def genome(self) -> Genome | None:
        """Opened only if a trait has no saved fit. None means the plain model."""
        return self.open_genome()


def is_genome_wide(cohort: Cohort) -> bool:
    autosomes = cohort.variants["CHR"][cohort.variants["KIND"] == "autosome"]
    return autosomes.nunique() > 1 or lacks_chromosomes(cohort.variants)


def one_chromosome_error() -> InputError:
    return InputError(
        "Population structure cannot be estimated from one chromosome (autosome) without absorbing "
        f"the loci under test. {_REMEDY}"
    )


def computed_structure(run: Run, cohort: Cohort, model: str, kinship: PathLike | None) -> Structure:
    if np.count_nonzero(standardise(cohort.genotypes, run.threads).scale) < 2:
        raise InputError(f"Too few SNPs vary to estimate population structure. {_REMEDY}")
    relatives, related = find_relatives(run, cohort, kinship, degree=3)
    components = principal_components(run, cohort, relatives, COMPONENTS[model])
    if lacks_chromosomes(cohort.variants):
        _check_extent(related, len(components.variants) / len(cohort.variants))
    # A component of noise mixes the SNPs, causal ones too, and so passes their effects on to all
    # others: each adds up to n / p² to every chi-square. That matters when SNPs are few.
    (n, count), p = components.scores.shape, len(components.variants)
    harmless = np.arange(1, count + 1) * n / p**2 < _TOLERATED_LEAK
    scores = components.scores[:, harmless | components.axes.above_noise]
    families = Families.of(relatives)

    @cache
    def open_genome() -> Genome | None:
        return _genome(run, cohort, lambda: ancestry, lambda: families, np.arange(n))

    def form_kinship(side: Run) -> None:
        if side is not run and (genome := open_genome()):  # these threads would be idle
            run.hold(genome.kinship.matrices.keep_groups(run.spare_memory / 8, side.threads))

    is_needed = model != "plain" and n <= ALWAYS_EXACT and not lacks_chromosomes(cohort.variants)
    clusters = default_clusters(run, cohort, relatives, form_kinship if is_needed else None)
    ancestry = pd.DataFrame({"CLUSTER": clusters.names}, dtype=object)
    ancestry, strong = ancestry.assign(**component_columns(scores)), components.axes.above_noise
    if ancestry["CLUSTER"].nunique() > 1 and strong.any():
        units = components.scores[:, strong] / np.nanstd(components.scores[:, strong], axis=0)
        strengths = np.sqrt(components.axes.eigenvalues[strong])
        ancestry["ADMIXTURE"] = admixture(ancestry["CLUSTER"].to_numpy(), units * strengths)
    return Structure(ancestry, families, {**related, "thinned_snps": p}, open_genome=open_genome)


def _check_extent(related: RelativesRecord, thinned_share: float) -> None:
    """Without a map, only LD and the sharing of strangers show that the variants are one region."""
    found = related["relatives"]
    few_loci = found["least_detectable_kinship"] >= NOTHING_DETECTABLE
    if few_loci and thinned_share < 0.5:
        raise InputError(
            "The variants are in so much LD that they must lie in one region. Population "
            f"structure cannot be estimated there without absorbing the loci under test. {_REMEDY}"
        )
    if few_loci or found["few_stretches"]:
        log.warning(
            "The data cannot tell one region from a whole genome with few founders. If they are "
            "one region, its structure absorbs the loci under test. %s",
            _REMEDY,
        )


def saved_ancestry(run: Run, cohort: Cohort, prefix: PathLike) -> tuple[pd.DataFrame, Saved]:
    from_assoc = has_results(prefix, "assoc")
    saved = load_results(prefix, "assoc" if from_assoc else "clusters")
    suffix = _SAVED_TABLES[saved.analysis]
    if not saved.has(suffix):
        raise InputError(
            f"{saved.path('.json')} is of a run that estimated no structure. {_REMEDY}"
        )
    run.protect(saved.path(suffix))
    table = read_sample_table(saved.path(suffix), cohort.samples)
    log.info("%s has the structure of %d of the samples.", table.path, table.matched)
    return read_covariates(table, () if from_assoc else ["CLUSTER"]), saved


def saved_structure(
    run: Run, cohort: Cohort, ancestry: pd.DataFrame, saved: Saved, kinship: PathLike | None
) -> Structure:
    """The mixed model is that of the saved run's genotypes, unless it had none and this has all."""
    suffix = _SAVED_TABLES[saved.analysis]
    record: dict[str, object] = {"structure_from": str(saved.path(suffix).absolute())}
    was_mixed = bool(saved.record.get("mixed_model") or saved.record.get("traits"))
    paths = saved_genotypes(saved)

    def open_genome() -> Genome | None:
        whole = cohort
        if paths and (was_mixed or not is_genome_wide(cohort)):
            log.info("Taking the kinship from the genotypes behind %s.", saved.path(".json"))
            whole = read_cohort(run, paths, saved.record["filters"])[0]
            whole = packed_cohort(run, whole.take(samples=id_order(whole.samples)))
        elif was_mixed and not is_genome_wide(cohort):
            raise InputError(
                f"The mixed model needs the genotypes behind {saved.path('.json')}, which are not "
                f"at {saved_place(saved)}. Put them back, or use --model plain."
            )
        rows = sample_rows(whole.samples, cohort.samples)
        if (rows[ancestry["CLUSTER"].notna()] < 0).any():
            raise InputError(f"The genotypes behind {saved.path('.json')} have changed since then.")
        if not is_genome_wide(whole):
            return None
        return _genome(run, whole, lambda: ancestry, cache(lambda: families_of(whole)), rows)

    def families_of(whole: Cohort) -> Families:
        relatives, related = find_relatives(run, whole, kinship, degree=3)
        record.update(related)
        return Families.of(relatives)

    return Structure(ancestry, None, record, saved, open_genome)


def _genome(
    run: Run,
    cohort: Cohort,
    ancestry: Callable[[], pd.DataFrame],
    families: Callable[[], Families],
    rows: np.ndarray,
) -> Genome | None:
    """Only a genome without chromosomes asks for the `ancestry`, so others need not wait for it."""
    with run.stage("kinship"):
        if lacks_chromosomes(cohort.variants):
            variants = np.flatnonzero(is_autosomal(cohort.variants))
            linked = groups_by_ld(run, cohort.genotypes.take(variants), ancestry(), rows)
            variants, linked = variants[np.argsort(linked, kind="stable")], np.sort(linked)
        else:
            layout = Layout.of(
                cohort.variants, np.flatnonzero(cohort.variants["KIND"] == "autosome")
            )
            variants, linked = layout.rows, layout.codes
        autosomal = standardise(cohort.genotypes.take(variants), run.threads)
    chosen = kinship_variants(autosomal)
    present, sizes = np.unique(linked[chosen], return_counts=True)
    if len(present) < 2:
        return None
    groups, left_out = chromosome_groups(sizes), np.isin(linked, present)
    of_variants = groups[present.searchsorted(linked[left_out])].tolist()
    names = dict(zip(group_keys(cohort)[variants[left_out]], of_variants, strict=True))
    kinship = Kinship(autosomal.take(chosen), np.repeat(groups, sizes), run.threads)
    return Genome(cohort.genotypes.take(variants[chosen]), kinship, names, families, rows)
