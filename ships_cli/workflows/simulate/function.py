"""`ships simulate`: a fileset with known populations, LD blocks or causal SNPs."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Unpack

import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.genotypes.fileset_writer import bed_rows, write_bed, write_bim, write_fam
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import Checksum
from ships_cli.io.tables.writing import write_table
from ships_cli.simulation.cohort import SimulatedCohort
from ships_cli.simulation.scenarios import simulate_cohort
from ships_cli.workflows.options import Resources
from ships_cli.workflows.run import Run, log, start_run


def simulate(
    scenario: str,
    out: PathLike | None = None,
    *,
    samples: int | None = None,
    snps: int | None = None,
    populations: int | None = None,
    fst: float | None = None,
    chromosomes: int | None = None,
    missing: float = 0.0,
    trait: str | None = None,
    **resources: Unpack[Resources],
) -> SimulatedCohort:
    """Simulate a scenario of docs/simulate.md, and write it under `out` if that is given.

    The result's `genotypes.read()` gives the calls, as int8 of shape (variants, samples).
    """
    with start_run("simulate", out, resources) as run:
        with run.stage("model"):
            cohort = simulate_cohort(
                scenario,
                run.seed,
                samples=samples,
                snps=snps,
                populations=populations,
                fst=fst,
                chromosomes=chromosomes,
                missing=missing,
                trait=trait,
            )
        sizes = {
            "samples": len(cohort.samples),
            "snps": len(cohort.variants),
            "populations": cohort.samples["POPULATION"].nunique(),
        }
        log.info("%s: %s.", scenario, ", ".join(f"{name} {n:,}" for name, n in sizes.items()))
        run.describe(
            {"scenario": scenario}, sizes, {"fst": fst, "missing": missing, "trait": trait}
        )
        _write(run, cohort)
    return cohort


def _truth_tables(cohort: SimulatedCohort) -> dict[str, pd.DataFrame]:
    tables = {".labels.tsv": cohort.samples.drop(columns=["SEX", "PHENO"])}
    if "BLOCK" in cohort.variants:
        tables[".truth.tsv"] = cohort.variants.drop(columns=["A1", "A2"])
    if cohort.pairs is not None:
        tables[".pairs.tsv"] = cohort.pairs
    if "EFFECT" in cohort.variants:
        tables[".pheno.tsv"] = cohort.samples[["FID", "IID"]].assign(TRAIT=cohort.samples["PHENO"])
    return tables


def _write(run: Run, cohort: SimulatedCohort) -> None:
    if run.outputs is None:
        return
    genotypes, spans = cohort.genotypes, cohort.genotypes.spans()
    packed = run.threads.map(lambda span: bed_rows(genotypes.read(span)), spans)
    writers = {
        ".bed": partial(write_bed, packed_chunks=run.track(packed, len(spans), "Genotypes")),
        ".bim": partial(write_bim, variants=cohort.variants),
        ".fam": partial(write_fam, samples=cohort.samples),
        **{end: partial(write_table, frame=table) for end, table in _truth_tables(cohort).items()},
    }
    _refuse_others_files(run.outputs.prefix, list(writers))
    run.outputs.require_space(genotypes.n_variants * genotypes.n_samples // 4)
    for ending, writer in writers.items():
        run.write(ending, writer, bare=True)


def _refuse_others_files(prefix: str, endings: list[str]) -> None:
    ours = {}
    with suppress(OSError, ValueError, LookupError, TypeError):  # no record: nothing is ours
        ours = dict(json.loads(Path(f"{prefix}.simulate.json").read_bytes())["files"])
    for ending in endings:
        path = Path(prefix + ending)
        if path.is_file() and (ending not in ours or Checksum(path).finish() != ours[ending]):
            raise InputError(
                f"{path} exists, and is not as ships simulate wrote it, so it may be real data. "
                "Choose another --out, or remove the file."
            )
