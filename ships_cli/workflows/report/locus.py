"""What the figure of a locus shows: which variants, and their LD in the analysed samples."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.genotypes.plink_tables import sample_rows
from ships_cli.io.results.files import Saved
from ships_cli.report.association_section import AssocTables
from ships_cli.report.locus_figure import LocusView, view_limits
from ships_cli.workflows.report.region import (
    asked_span,
    ld_matrix,
    on_chromosome,
    other_genotypes,
    saved_cohort,
)
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import Run, log
from ships_cli.workflows.steps.saved_genotypes import unfiltered

_MOST_VARIANTS, _LEAST_FLANK = 1500, 10
_PEAK_SHARE = 0.5  # of the lead's -log10 P: weaker variants may lie outside the figure


def locus_views(
    run: Run, saved: Saved, request: Request, tables: AssocTables, count: int
) -> dict[str, LocusView]:
    """The "region" that was asked for, and the strongest loci by name."""
    variants, loci, credible = tables.variants, tables.loci, tables.credible
    assert variants is not None and loci is not None and credible is not None
    shown: dict[str, tuple[pd.DataFrame, int]] = {}
    if request.region is not None:
        try:
            rows, span = asked_span(variants, tables.tests, request.region)
            shown["region"] = rows.iloc[span], int(rows["LOG10_P"].iloc[span].argmax())
        except InputError as error:
            if "blocks" not in request.analyses:
                raise
            log.warning("The report has no association figure of the region: %s", error)
    for _, locus in loci.head(count).iterrows():
        rows = on_chromosome(variants, locus["CHR"])
        blocks = tables.tests["BLOCK"][tables.tests["LOCUS"] == locus["LOCUS"]]
        sets = credible[credible["LOCUS"] == locus["LOCUS"]].drop_duplicates(["BP", "ID"])
        lead = _rows_of(rows, pd.DataFrame({"ID": [locus["LEAD"]], "BP": locus["BP"]}))[0]
        peak = rows["BLOCK"].isin(blocks) & (rows["LOG10_P"] >= _PEAK_SHARE * locus["LOG10_P"])
        span = _around(lead, np.concatenate([[lead], np.flatnonzero(peak), _rows_of(rows, sets)]))
        shown[locus["LOCUS"]] = rows.iloc[span], lead - span.start
    if not shown:
        return {}
    genes = saved.table_if_any(".genes.tsv")
    views = {name: _view(name, *part, credible, genes) for name, part in shown.items()}
    try:
        cohort = _analysed_samples(run, saved, request)
        return {name: _with_ld(run, saved, cohort, view) for name, view in views.items()}
    except (InputError, OSError) as error:
        if request.genotypes is not None:
            raise
        log.warning("The figures of loci have no LD: %s", error)
        return views


def _around(lead: int, core: np.ndarray) -> slice:
    flank = max(np.ptp(core) // 3, _LEAST_FLANK)
    start, stop = max(core.min() - flank, 0), core.max() + flank + 1
    start = max(start, min(lead - _MOST_VARIANTS // 2, stop - _MOST_VARIANTS))
    return slice(start, min(stop, start + _MOST_VARIANTS))


def _rows_of(table: pd.DataFrame, wanted: pd.DataFrame) -> np.ndarray:
    """Where `wanted` are in a table of one chromosome, or -1. Namesakes match in order."""

    def keys(rows: pd.DataFrame) -> list[tuple[object, ...]]:
        repeats = rows.groupby(["BP", "ID"], sort=False).cumcount()
        return list(zip(rows["BP"], rows["ID"], repeats, strict=True))

    near = np.flatnonzero(table["BP"].isin(wanted["BP"]))
    places = dict(zip(keys(table.iloc[near]), near, strict=True))
    return np.array([places.get(key, -1) for key in keys(wanted)], int)


def _view(
    name: str, rows: pd.DataFrame, lead: int, credible: pd.DataFrame, genes: pd.DataFrame | None
) -> LocusView:
    chromosome = rows["CHR"].iloc[0]
    sets = [
        members.assign(
            ROW=_rows_of(rows, members),
            NAME=f"set {number}" if locus == name else f"{locus} set {number}",
        )
        for (locus, number), members in credible[credible["CHR"] == chromosome].groupby(
            ["LOCUS", "SET"], sort=False
        )
    ]
    members = pd.concat(sets) if sets else pd.DataFrame(columns=["ROW", "NAME", "PIP"])
    if genes is not None:
        low, high = view_limits(rows["BP"].to_numpy())
        genes = genes[(genes["CHR"] == chromosome) & (genes["BP2"] > low) & (genes["BP1"] < high)]
    return LocusView(chromosome, rows, lead, members[members["ROW"] >= 0], genes, None)


def _analysed_samples(run: Run, saved: Saved, request: Request) -> Cohort:
    # The saved tables already say which samples and variants passed.
    cohort = saved_cohort(run, saved, request, unfiltered(saved))
    samples = sample_rows(cohort.samples, saved.table(".samples.tsv"))
    if samples.min() < 0:
        raise other_genotypes(saved)
    return cohort.take(samples=np.sort(samples))


def _with_ld(run: Run, saved: Saved, cohort: Cohort, view: LocusView) -> LocusView:
    own = np.flatnonzero(cohort.variants["CHR"].to_numpy() == view.chromosome)
    rows = _rows_of(cohort.variants.iloc[own], view.variants)
    if rows.min() < 0:
        raise other_genotypes(saved)
    if len(rows) < 2:
        return view
    return replace(view, ld=ld_matrix(run, cohort.take(own[rows]), "r2", len(rows) - 1))
