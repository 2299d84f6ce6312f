"""The report's section on association with one trait."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from ships_cli.report.association_figures import path_figure, qq_figure
from ships_cli.report.loci_parts import (
    credible_table,
    lead_words,
    loci_table,
    locus_picture,
    named_leads,
    named_peaks,
    p_words,
)
from ships_cli.report.locus_figure import LocusView
from ships_cli.report.manhattan import LEVEL, NO_BLOCK, Points, is_compressed, manhattan_figure
from ships_cli.report.page import Picture, Section, Table, plural

_LISTED_BLOCKS = 10
_BLOCK_COLUMNS = {
    **{"BLOCK": ("Block", ""), "CHR": ("Chromosome", "")},
    **{"BP1": ("Start", ",d"), "BP2": ("End", ",d"), "NSNPS": ("SNPs", ",d")},
    "ID": ("Best variant", ""),
    **{"P": ("P", "s"), "P_ADJ": ("Adjusted P", ".2g"), "SELECTED": ("Selected", "")},
}
_COMPONENTS = {
    "genetic": "Genome-wide kinship",
    "family": "Shared by close relatives",
    "sibship": "Shared by siblings",
    "duplicate": "Shared by duplicates",
    "residual": "Residual",
}


@dataclass(frozen=True)
class AssocTables:
    """Joined runs have no lasso path, and those saved in format 1 only the first three."""

    tests: pd.DataFrame
    path: pd.DataFrame | None
    norms: pd.DataFrame | None
    variants: pd.DataFrame | None = None  # CHR ID BP BLOCK LOG10_P
    loci: pd.DataFrame | None = None
    credible: pd.DataFrame | None = None


def association_section(
    tables: AssocTables, views: dict[str, LocusView], record: dict[str, Any], brief: bool
) -> Section:
    """`views` has the loci to draw by name, and perhaps a "region". `brief` omits the lasso."""
    tested, loci = tables.tests.dropna(subset="P").reset_index(drop=True), tables.loci
    # Without a map each block is one variant.
    has_map = bool(((tested["BP1"] > 0) & (tested["CHR"] != "0")).any())
    parts: list[Picture | Table] = [_block_manhattan(tested, loci, has_map)]
    if tables.variants is not None and loci is not None and has_map:
        parts.insert(0, _variant_manhattan(tables.variants, loci))
    if loci is not None and len(loci):
        parts.append(loci_table(loci))
    else:
        best = tested.nlargest(_LISTED_BLOCKS, "LOG10_P")
        best["SELECTED"] = best["SELECTED"].map({1: "yes", 0: "no"})
        if tables.variants is not None:
            own = tables.variants[tables.variants["BLOCK"].isin(best["BLOCK"])]
            leads = own.sort_values("LOG10_P").groupby("BLOCK")["ID"].last()
            best["ID"] = best["BLOCK"].map(leads)
        best["P"] = best["LOG10_P"].map(p_words)
        parts.append(Table("The blocks of smallest P", "", best, _BLOCK_COLUMNS))
    for index, (name, view) in enumerate(views.items()):
        if name == "region" or loci is None:
            start, end = view.variants["BP"].iloc[[0, -1]]
            title = f"Association in {view.chromosome}:{start:,}–{end:,}"
        else:
            title = f"Locus {name}: {lead_words(loci[loci['LOCUS'] == name].iloc[0])}"
            name = f"locus-{name}"
        parts.append(locus_picture(name, title, view, explained=index == 0))
    if tables.credible is not None and (drawn := tables.credible["LOCUS"].isin(list(views))).any():
        parts.append(credible_table(tables.credible[drawn]))
    parts.append(_qq(tested, tables, record["inflation"], has_map))
    if mixed := record.get("mixed_model"):
        parts.append(_variance_table(mixed, record["cases"]))
    if tables.path is not None and tables.norms is not None and len(tables.norms) and not brief:
        caption = (
            "Blocks enter as the penalty falls; the largest effects at the chosen penalty (dashed) "
            "are named. Bars are one standard error of the cross-validation error."
        )
        draw = partial(path_figure, tables.path, tables.norms, tables.tests)
        parts.append(Picture("lasso-path", "The group lasso path", caption, draw))
    return Section(f"Association with {record['trait']}", _summary(tested, loci, record), parts)


def _summary(tested: pd.DataFrame, loci: pd.DataFrame | None, record: dict[str, Any]) -> str:
    significant = (tested["P_ADJ"] < LEVEL).sum()
    opening = "" if loci is None or significant else "No locus is significant. "
    if loci is not None and len(loci):
        count = "One locus:" if len(loci) == 1 else f"{len(loci):,} loci; the strongest is led by"
        opening = f"{count} {lead_words(loci.iloc[0])} (P = {p_words(loci['LOG10_P'].iloc[0])}). "
    kind = f"{record['model']}{' mixed' * bool(record.get('mixed_model'))}"
    cases = f", {record['cases']:,} of them cases" if record["cases"] else ""
    return (
        f"{opening}A {kind} model of {plural(record['samples'], 'sample')}{cases}. "
        f"Of {plural(len(tested), 'block')} tested, {significant:,} reached an "
        f"adjusted P below {LEVEL}, and the group lasso selected {tested['SELECTED'].sum():,}."
    )


def _variant_manhattan(variants: pd.DataFrame, loci: pd.DataFrame) -> Picture:
    caption = (
        f"Each point is one of {plural(len(variants), 'variant')}. The dashed line is "
        "Bonferroni's level for that many; loci rest on the tests of blocks, below."
    )
    if (variants["CHR"] == NO_BLOCK).any():
        caption += f" Variants in no block, such as unplaced ones, stand last, under {NO_BLOCK}."
    tests, peaks = Points.of_variants(variants), named_leads(variants, loci)
    return _manhattan("manhattan-variants", "Association by variant", caption, tests, peaks)


def _block_manhattan(tested: pd.DataFrame, loci: pd.DataFrame | None, has_map: bool) -> Picture:
    unit, point = ("block", "LD block") if has_map else ("variant", "variant, in the file's order")
    caption = (
        f"Each point is one {point}. Those above the dashed line are significant, with the "
        f"family-wise error controlled. Ticks below mark the {unit}s that the lasso selected."
    )
    tests, peaks = Points.of_blocks(tested), named_peaks(tested, loci)
    return _manhattan("manhattan", f"Association by {unit}", caption, tests, peaks)


def _manhattan(name: str, title: str, caption: str, tests: Points, peaks: pd.DataFrame) -> Picture:
    if is_compressed(tests.rows["LOG10_P"].max()):
        caption += " Above the dotted line the scale is logarithmic."
    return Picture(name, title, caption, partial(manhattan_figure, tests, peaks))


def _qq(tested: pd.DataFrame, tables: AssocTables, inflation: float, has_map: bool) -> Picture:
    """Chromosomes without a finding show whether the tests are calibrated."""
    quiet = tested["CHR"][~tested["CHR"].isin(tested["CHR"][tested["P_ADJ"] < LEVEL])].unique()
    panels = {"Blocks": tested, "Variants": tables.variants} if has_map else {"Variants": tested}
    strengths = {
        name: (table["LOG10_P"].dropna(), table["LOG10_P"][table["CHR"].isin(quiet)].dropna())
        for name, table in panels.items()
        if table is not None
    }
    caption = (
        "With no association, independent tests fall in the grey band 95% of the time. The "
        f"genomic inflation factor is {inflation:.2f}; many small effects raise it too."
    )
    return Picture("qq", "Observed against expected P", caption, partial(qq_figure, strengths))


def _variance_table(mixed: dict[str, Any], cases: int | None) -> Table:
    sizes = pd.Series(mixed["variance"], dtype=float).dropna()
    rows = pd.DataFrame({"PART": [_COMPONENTS.get(name, name) for name in sizes.index]})
    rows["SHARE"] = (sizes / sizes.sum()).to_numpy()
    caption = "Of the trait's variance that the covariates leave"
    caption += ", on the scale of the model's working trait." if cases else "."
    if error := mixed.get("genetic_error"):
        caption += f" The kinship's share has a standard error of {100 * error:.0f} points"
        caption += "." if mixed["variance_is_known"] else ", so these data cannot tell it."
    columns = {"PART": ("Component", ""), "SHARE": ("Share", ".1%")}
    return Table("Variance components", caption, rows, columns)
