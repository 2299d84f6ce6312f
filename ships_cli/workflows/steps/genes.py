"""Read `--genes`, and put its genes on the chromosomes of the genotypes."""

from collections.abc import Iterable

import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.paths import PathLike
from ships_cli.io.tables.gene_chromosomes import match_chromosomes
from ships_cli.io.tables.genes import read_annotation
from ships_cli.workflows.run import Run, log

_LISTED_NAMES = 5


def read_genes(run: Run, path: PathLike | None, cohort: Cohort) -> pd.DataFrame | None:
    """CHR BP1 BP2 STRAND GENE CODING, on the cohort's chromosomes and with its names for them."""
    if path is None:
        return None
    run.protect(path)
    with run.stage("genes"):
        annotation = read_annotation(path)
    placed = cohort.all_variants[cohort.all_variants["KIND"] != "unplaced"]
    chromosomes = placed.groupby("CHR", sort=False).agg({"KIND": "first", "BP": "max"})
    matched = match_chromosomes(annotation, chromosomes["KIND"].to_dict())
    if not matched:
        raise InputError(
            f"{path} has genes on {_some(annotation.genes['CHR'].value_counts().index)}, and the "
            f"genotypes are on {_some(chromosomes.index)}. Give both the same chromosome names. "
            "(NCBI's GFF3 says which chromosome an accession is; its GTF does not.)"
        )
    rows = annotation.genes.groupby("CHR", sort=False).indices
    parts = [annotation.genes.iloc[rows[other]].assign(CHR=own) for own, other in matched.items()]
    genes = pd.concat(parts, ignore_index=True).astype({"CHR": object})
    renamed = [f"{other} is {own}" for own, other in matched.items() if own != other]
    log.info(
        "%s has %d genes on %d of the %d chromosomes%s.",
        *(path, len(genes), len(matched), len(chromosomes)),
        f" ({_some(renamed, 2)})" if renamed else "",
    )
    ends = chromosomes["BP"].to_dict()
    if beyond := [c for c in matched if ends[c] > annotation.lengths.get(matched[c], ends[c])]:
        log.warning(
            "Variants lie beyond the end of chromosome %s in %s. If it is of another assembly "
            "than the genotypes, the genes named are wrong.",
            *(_some(beyond), path),
        )
    return genes


def _some(names: Iterable[str], most: int = _LISTED_NAMES) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (", ..." if len(listed) > most else "")
