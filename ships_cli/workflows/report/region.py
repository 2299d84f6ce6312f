"""The one part of a report that reads genotypes: the LD of a region."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ships_cli.algebra.ld_band import Statistic, ld_band
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import Layout
from ships_cli.io.genotypes.chromosomes import chromosome_key
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.results.files import Saved
from ships_cli.report.block_figures import Region
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import Run
from ships_cli.workflows.steps.chromosomes import map_chromosomes
from ships_cli.workflows.steps.cohort import read_cohort
from ships_cli.workflows.steps.saved_genotypes import saved_genotypes, saved_place

MOST_SNPS = 3000
_USUAL_SNPS = 200
_DEEPEST_LAG = 1000
_POSITION = r"(\d[\d,]*(?:\.\d+)?)\s*(bp|kb|mb)?"
_UNITS = {"": 1, "bp": 1, "kb": 1000, "mb": 1_000_000}


def parse_region(text: str) -> tuple[str, float, float]:
    """CHR, CHR:START-END or CHR:START-ENDMb."""
    found = re.fullmatch(rf"(.+):\s*{_POSITION}\s*[-–]\s*{_POSITION}", text.strip(), re.IGNORECASE)
    if found is None:
        return text.strip(), 0, np.inf
    chromosome, start, start_unit, end, end_unit = found.groups("")
    low = float(start.replace(",", "")) * _UNITS[(start_unit or end_unit).lower()]
    return chromosome, round(low), round(float(end.replace(",", "")) * _UNITS[end_unit.lower()])


def on_chromosome(snps: pd.DataFrame, chromosome: str) -> pd.DataFrame:
    kept = np.flatnonzero((snps["CHR"] == chromosome) & snps["BLOCK"].notna())
    return snps.iloc[Layout.of(snps, kept).rows]


def asked_span(snps: pd.DataFrame, blocks: pd.DataFrame, text: str) -> tuple[pd.DataFrame, slice]:
    name, low, high = parse_region(text)
    names = {chromosome_key(each): each for each in blocks["CHR"].unique()}
    if chromosome_key(name) not in names:
        first = blocks.iloc[0]
        raise InputError(
            f"--region {text} names no chromosome with blocks ({', '.join([*names.values()][:30])})"
            f". Write it as {first['CHR']}:{first['BP1']}-{first['BP1'] + 500_000}."
        )
    rows = on_chromosome(snps, names[chromosome_key(name)])
    span = slice(rows["BP"].searchsorted(low), rows["BP"].searchsorted(high, "right"))
    count = max(span.stop - span.start, 0)
    if not 2 <= count <= MOST_SNPS:
        raise InputError(
            f"--region {text} holds {count:,} analysed SNPs, and the triangle takes 2 to "
            f"{MOST_SNPS:,}. Choose a {'wider' if count < 2 else 'narrower'} region between "
            f"positions {rows['BP'].iloc[0]} and {rows['BP'].iloc[-1]}."
        )
    return rows, span


def _around_largest(snps: pd.DataFrame, blocks: pd.DataFrame) -> tuple[pd.DataFrame, slice]:
    largest = blocks.loc[blocks["NSNPS"].idxmax()]
    rows = on_chromosome(snps, largest["CHR"])
    if len(rows) < 2:
        raise InputError("The chromosome of the largest block has one SNP.")
    size = min(max(_USUAL_SNPS, 3 * largest["NSNPS"]), MOST_SNPS, len(rows))
    centre = int(np.flatnonzero(rows["BLOCK"] == largest["BLOCK"]).mean())
    start = min(max(centre - size // 2, 0), len(rows) - size)
    return rows, slice(start, start + size)


def saved_cohort(run: Run, saved: Saved, request: Request, filters: Any) -> Cohort:
    """The genotypes of a saved run. The sections of several traits read them once."""
    genotypes = request.genotypes
    if genotypes is None and not (genotypes := saved_genotypes(saved)):
        raise InputError(
            f"The genotypes behind {saved.path('.json')} are not at {saved_place(saved)}. "
            "Name them with --bfile or --vcf."
        )
    filters = {name: value for name, value in filters.items() if value is not None}
    key = repr((genotypes, filters))
    if key not in request.cohorts:
        request.cohorts[key], _ = read_cohort(run, genotypes, filters)
    return request.cohorts[key]


def other_genotypes(saved: Saved) -> InputError:
    return InputError(
        f"The genotypes differ from those behind {saved.path('.json')}. "
        "Give that run's genotypes with --bfile, --pfile, --vcf or --bgen."
    )


def ld_matrix(run: Run, cohort: Cohort, statistic: Statistic, deepest: int) -> np.ndarray:
    """Of one chromosome's variants in map order: above the diagonal, up to `deepest` apart."""
    _, (part,), _ = map_chromosomes(cohort)
    count = len(cohort.variants)
    width = min(count - 1, deepest)
    band = ld_band(part.genotypes, width, statistic, haploid=part.haploid, threads=run.threads)
    ld = np.full((count, count), np.nan, np.float32)
    for snp, values in enumerate(band.values):
        ld[snp, snp + 1 : snp + 1 + width] = values[: count - snp - 1]
    return ld


def read_region(run: Run, saved: Saved, blocks: pd.DataFrame, request: Request) -> Region:
    """The region asked for, or else that of the largest block, in the samples of the saved run."""
    snps, text = saved.table(".snps.tsv"), request.region
    rows, span = asked_span(snps, blocks, text) if text else _around_largest(snps, blocks)
    rows = rows.iloc[span]
    # The saved table already says which variants passed.
    cohort = saved_cohort(
        run, saved, request, saved.record["filters"] | {"maf": None, "geno": None}
    )
    places = cohort.variants.index.get_indexer(rows.index)
    names = ["CHR", "ID", "BP"]
    same = places.min() >= 0 and np.array_equal(cohort.variants.iloc[places][names], rows[names])
    if not same or len(cohort.samples) != saved.record["counts"]["samples_kept"]:
        raise other_genotypes(saved)
    statistic = saved.record["ld"]
    ld = ld_matrix(run, cohort.take(places), statistic, _DEEPEST_LAG)
    chromosome, merges = rows["CHR"].iloc[0], None
    if saved.has(".merges.tsv"):
        merges = saved.table(".merges.tsv")
        merges = merges[merges["CHR"] == chromosome].sort_values("STEP")
        merges["BOUNDARY"] -= span.start
        merges = merges[merges["BOUNDARY"].between(1, len(rows) - 1)]
    members = pd.factorize(rows["BLOCK"])[0]
    return Region(chromosome, rows["BP"].to_numpy(), members, ld, statistic, merges)
