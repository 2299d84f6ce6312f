"""Population structure for `assoc`: a table of CLUSTER, PC1, PC2, ... with a row per sample."""

from typing import TypedDict

import numpy as np
import pandas as pd

from ships_cli.association.design import as_numbers
from ships_cli.association.model import orthonormal_basis
from ships_cli.association.structure import eigenvectors, singles, thin_by_ld
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import Layout
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import has_results, load_results
from ships_cli.io.tables.phenotypes import read_covariates
from ships_cli.io.tables.side_tables import read_sample_table
from ships_cli.workflows.run import Run, log

_REMEDY = (
    "Give a saved genome-wide result with --structure OUT.assoc or --structure OUT.clusters, "
    "or turn the adjustment off with --no-structure."
)


class StructureRecord(TypedDict, total=False):
    thinned_snps: int
    structure_from: str


def is_genome_wide(cohort: Cohort) -> bool:
    return cohort.variants["CHR"][cohort.variants["KIND"] == "autosome"].nunique() > 1


def one_chromosome_error() -> InputError:
    return InputError(
        "Population structure cannot be estimated from one chromosome (autosome) without absorbing "
        f"the loci under test. {_REMEDY}"
    )


def computed_structure(run: Run, cohort: Cohort) -> tuple[pd.DataFrame, StructureRecord]:
    from ships_cli.workflows.steps.populations import default_clusters

    autosomal = np.flatnonzero(cohort.variants["KIND"] == "autosome")
    rows = Layout.of(cohort.variants, autosomal).rows
    chromosomes = pd.factorize(cohort.variants["CHR"].to_numpy()[rows])[0]
    with run.stage("thinning"):
        kept = thin_by_ld(cohort.genotypes.take(rows), chromosomes, run.seed, run.threads)
    rows, chromosomes = rows[kept], chromosomes[kept]
    if len(rows) < 2:
        raise InputError(f"Too few SNPs vary to estimate population structure. {_REMEDY}")
    labels = default_clusters(run, cohort.take(rows)).labels
    table = pd.DataFrame({"CLUSTER": [f"C{label + 1}" for label in labels]}, dtype=object)
    with run.stage("eigenvectors"):
        panel = singles(cohort.genotypes.take(rows), run.threads, run.spare_memory / 2)
        known = orthonormal_basis(as_numbers(table)[1])[0]
        vectors = eigenvectors(panel, chromosomes, known, run.seed)
    log.info("Estimated population structure from %d LD-thinned SNPs.", len(rows))
    return table.assign(**{f"PC{i}": vector for i, vector in enumerate(vectors.T, 1)}), {
        "thinned_snps": len(rows)
    }


def saved_structure(
    run: Run, cohort: Cohort, prefix: PathLike
) -> tuple[pd.DataFrame, StructureRecord]:
    from_assoc = has_results(prefix, "assoc")
    saved = load_results(prefix, "assoc" if from_assoc else "clusters")
    suffix = ".structure.tsv" if from_assoc else ".tsv"
    if not saved.has(suffix):
        raise InputError(
            f"{saved.path('.json')} is of a run that estimated no structure. {_REMEDY}"
        )
    run.protect(saved.path(suffix))
    table = read_sample_table(saved.path(suffix), cohort.samples)
    record = StructureRecord(structure_from=str(saved.path(suffix).absolute()))
    log.info("%s has the structure of %d of the samples.", table.path, table.matched)
    return read_covariates(table, () if from_assoc else ["CLUSTER"]), record
