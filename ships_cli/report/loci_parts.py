"""The report's tables and pictures of loci."""

from functools import partial

import numpy as np
import pandas as pd

from ships_cli.report.locus_figure import LocusView, locus_figure
from ships_cli.report.manhattan import LEVEL, NAMED_LOCI, place
from ships_cli.report.page import Picture, Table
from ships_cli.report.style import spaced

_LISTED_GENES, _LISTED_VARIANTS = 5, 5
_PEAKS_WITHOUT_LOCI = 8
_LOCUS_COLUMNS = {
    **{"LOCUS": ("Locus", ""), "CHR": ("Chr.", ""), "BP": ("Position", ",d")},
    **{"LEAD": ("Lead variant", ""), "P": ("P", "s"), "KB": ("Span (kb)", ",.0f")},
    **{"NBLOCKS": ("Blocks", ",d"), "NSETS": ("Credible sets", ",d"), "GENES": ("Genes", "")},
}
_CREDIBLE_COLUMNS = {
    **{"LOCUS": ("Locus", ""), "SET": ("Set", "d"), "SIZE": ("Variants in set", ",d")},
    **{"ID": ("Variant", ""), "BP": ("Position", ",d"), "P": ("P", "s")},
    **{"PIP": ("PIP", ".3f"), "SET_PIP": ("Set PIP", ".3f"), "RIVAL_PIP": ("Rival PIP", ".3f")},
    "GENE": ("Nearest gene", ""),
}


def p_words(log10_p: float) -> str:
    """Also for a P below the smallest float."""
    return f"{10**-log10_p:.2g}" if log10_p < 300 else f"1e-{log10_p:.0f}"


def lead_words(locus: pd.Series) -> str:
    words = locus["LEAD"]
    if words != f"{locus['CHR']}:{locus['BP']}":
        words += f" at {place(locus['CHR'], locus['BP'])}"
    if pd.notna(locus["GENE_DISTANCE"]):
        words += f", {'near' if locus['GENE_DISTANCE'] else 'in'} {locus['GENES'].split(',')[0]}"
    return words


def named_peaks(tests: pd.DataFrame, loci: pd.DataFrame | None) -> pd.DataFrame:
    """What the Manhattan plot names. Format 1 has no loci, so its peaks are spaced blocks."""
    ranked = tests[tests["P_ADJ"] < LEVEL].sort_values("LOG10_P", ascending=False, kind="stable")
    if loci is None:
        rows = ranked.index.to_numpy()[:500]
        rows = rows[spaced(rows, -np.arange(len(rows)), len(tests) / 9)[:_PEAKS_WITHOUT_LOCI]]
        names = [place(*tests.loc[row, ["CHR", "BP1"]]) for row in rows]
        return pd.DataFrame({"ROW": rows, "NAME": names, "DETAIL": ""}, dtype=object)
    tops = ranked.drop_duplicates("LOCUS")
    return _named_loci(loci, dict(zip(tops["LOCUS"], tops.index, strict=True)))


def named_leads(variants: pd.DataFrame, loci: pd.DataFrame) -> pd.DataFrame:
    """`named_peaks` for the plot of variants."""
    near = variants[variants["BP"].isin(loci["BP"])].reset_index(names="ROW")
    leads = loci.merge(near, left_on=["CHR", "BP", "LEAD"], right_on=["CHR", "BP", "ID"])
    return _named_loci(loci, dict(zip(leads["LOCUS"], leads["ROW"], strict=True)))


def _named_loci(loci: pd.DataFrame, rows: dict[str, int]) -> pd.DataFrame:
    peaks = [
        (
            rows[locus.LOCUS],
            locus.LOCUS,
            locus.GENES.split(",")[0]
            if pd.notna(locus.GENE_DISTANCE)
            else place(locus.CHR, locus.BP),
        )
        for locus in loci.head(NAMED_LOCI).itertuples()
    ]
    return pd.DataFrame(peaks, columns=["ROW", "NAME", "DETAIL"], dtype=object)


def loci_table(loci: pd.DataFrame) -> Table:
    def some(genes: str) -> str:
        names = genes.split(",")
        more = len(names) - _LISTED_GENES
        return ", ".join(names[:_LISTED_GENES]) + f" and {more:,} more" * (more > 0)

    rows = loci.head(NAMED_LOCI)
    rows = rows.assign(P=rows["LOG10_P"].map(p_words), KB=(rows["BP2"] - rows["BP1"]) / 1000)
    caption = "A locus is the significant blocks that its signals explain; P is its lead variant's."
    if rows["GENE_DISTANCE"].notna().any():
        genes = rows["GENES"].where(rows["GENE_DISTANCE"].notna())
        rows["GENES"] = genes.map(some, na_action="ignore")
        caption += " Genes are in order of distance from the lead."
    else:
        del rows["GENES"]
    title = "Loci" if len(rows) == len(loci) else f"The strongest {len(rows)} of {len(loci):,} loci"
    return Table(title, caption, rows, _LOCUS_COLUMNS)


def credible_table(credible: pd.DataFrame) -> Table:
    sets = credible.groupby(["LOCUS", "SET"], sort=False)
    rows = credible.assign(SIZE=sets["PIP"].transform("size"), P=credible["LOG10_P"].map(p_words))
    best = credible[["PIP", "RIVAL_PIP"]].max(axis=1)
    ranks = best.groupby(sets.ngroup()).rank(method="first", ascending=False)
    rows = rows[ranks <= _LISTED_VARIANTS]
    if rows["GENE_DISTANCE"].isna().all():
        del rows["GENE"]
    caption = (
        "Each set holds, with 95% probability, the variant behind one signal, if that variant was "
        "genotyped. PIP is a variant's posterior probability of having any of the locus's effects, "
        "and Set PIP that of having this set's, so only those add up to at most 1. Up to "
        f"{_LISTED_VARIANTS} variants of a set are listed."
    )
    if rows["RIVAL_PIP"].isna().all():
        del rows["RIVAL_PIP"]
    else:
        caption += " Where a rival fit does nearly as well or better, the set has its variants too."
    return Table("Credible sets of the loci drawn", caption, rows, _CREDIBLE_COLUMNS)


def locus_picture(name: str, title: str, view: LocusView, explained: bool) -> Picture:
    """`explained` gives the picture the full caption."""
    caption = f"{len(view.variants):,} variants."
    if explained:
        caption += " The diamond is the lead variant."
        if len(view.credible):
            caption += " Rings mark the 95% credible sets, whose inclusion probabilities are below."
        caption += " Significant blocks are blue."
        if view.genes is not None:
            caption += " Arrows give a gene's direction; grey genes make no protein, or lack room."
        if view.ld is not None:
            caption += (
                " In the triangle, variants are evenly spaced, each cell is the r² of the two "
                "diagonally above it, and lines outline blocks."
            )
    return Picture(name, title, caption, partial(locus_figure, view))
