"""The report's section on ancestry proportions."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ships_cli.report.admix_bars import COLUMNS, BarLayout, bar_figure, label_order
from ships_cli.report.page import Picture, Section, Table, plural
from ships_cli.report.style import BLUE, GREY, colour, count_ticks, log_ticks, new_figure, readable

_SOURCE_COLUMNS = {
    "SOURCE": ("Source", ""),
    "HIGHEST_IN": ("Highest in", ""),
    "SHARE": ("Share of the cohort", ".1%"),
    "HIGHEST": ("Highest in a sample", ".0%"),
    "NEAREST": ("Nearest", ""),
    "FST": ("Fst to it", ".3f"),
}
_MISFIT_COLUMNS = {
    "GROUP": ("Group", ""),
    "KIND": ("Kind", ""),
    "N": ("Samples fitted", ",d"),
    "DRIFT": ("Unexplained drift", ".4f"),
}
_FLOOR = 0.01  # of the evidence's logarithmic axis


@dataclass(frozen=True)
class AdmixTables:
    """The saved tables, named as their files are; `q` has the proportions at each K."""

    q: dict[int, np.ndarray]
    samples: pd.DataFrame
    sources: pd.DataFrame
    evidence: pd.DataFrame | None
    misfit: pd.DataFrame | None


def admix_section(tables: AdmixTables, labels: pd.Series | None, record: dict[str, Any]) -> Section:
    k, misfit = record["k"], tables.misfit
    poor = (
        pd.DataFrame(columns=["K", "KIND", "GROUP"]) if misfit is None else misfit.query("POOR > 0")
    )
    parts: list[Picture | Table] = [*_bar_pictures(tables, labels, poor, record)]
    parts.append(Table(f"The sources at K = {k}", _SOURCES, tables.sources, _SOURCE_COLUMNS))
    if len(badly := poor[poor["K"] == k]):
        rows = badly.sort_values("DRIFT", ascending=False)
        parts.append(Table("Where the model fits badly", _MISFIT, rows, _MISFIT_COLUMNS))
    if tables.evidence is not None and record["finest_k"] and len(tables.evidence) > 1:
        draw = partial(evidence_figure, tables.evidence.dropna(subset="SIGNAL"))
        parts.append(Picture("admix-k", "The evidence for each K", _EVIDENCE, draw))
    return Section("Ancestry proportions", _summary(tables, len(badly), record), parts)


_SOURCES = (
    "A source is a set of allele frequencies. It need not be a population that ever lived, least "
    "of all when no sample is nearly wholly of it."
)
_MISFIT = (
    "No mixture of the sources gives these groups' allele frequencies. They have drifted on their "
    "own, or lack a source, so their bars need not mean admixture. Drift is on the scale of Fst."
)
_EVIDENCE = (
    "Each further source needs one more principal component. Each component is found in one half "
    "of the genome and measured in the other, with bars of two standard errors. It holds "
    "if it is large, beyond chance, and keeps at least half of its size there."
)


def evidence_figure(evidence: pd.DataFrame) -> Figure:
    figure = new_figure(2.3, 4.6)
    axes = figure.add_subplot()
    kinds = ("supported", BLUE), ("finer structure", colour(1)), ("does not hold", GREY)
    for rank, (name, tint) in enumerate(kinds):
        rows = evidence[evidence["SUPPORTED"] + evidence["HOLDS"] == 2 - rank]
        low, middle, high = ((rows["SIGNAL"] + z * rows["SE"]).clip(_FLOOR) for z in (-2, 0, 2))
        axes.vlines(rows["K"], low, high, color=tint, lw=0.8)
        if len(rows):
            axes.plot(rows["K"], middle, "o", color=tint, ms=4, label=name, clip_on=False)
    axes.set(
        yscale="log", xlabel="K", ylabel="Variance in the other half,\nbeyond noise (noise = 1)"
    )
    axes.set_ylim(_FLOOR, max(axes.get_ylim()[1], 1))
    count_ticks(axes.xaxis)
    log_ticks(axes.yaxis)
    axes.legend()
    return figure


def _summary(tables: AdmixTables, n_poor: int, record: dict[str, Any]) -> str:
    k, supported, count = record["k"], record["supported_k"], len(tables.samples)
    words = f"{plural(count, 'sample')} as mixtures of {plural(k, 'source')}"
    if "projected_on" in record:
        words += f" from {record['projected_on']}, on {record['variants_used']:,} shared variants."
    else:
        words += f", fitted on {record['samples_fitted']:,} of them and "
        words += f"{record['variants_used']:,} variants."
    if supported:
        finest = record["finest_k"]
        words += f" The data support {plural(supported, 'source')}."
        words += f" Finer structure goes on to at least K = {finest}." * (finest > supported)
        words += f" Beyond K = {finest}, sources fit mostly noise." * (finest < max(tables.q))
    if n_poor:
        words += f" The model fits {plural(n_poor, 'group')} badly: see the table below."
    if pairs := [" to ".join(pair) for pair in record["gradients"]]:
        words += (
            f" Samples run without a gap from {' and from '.join(pairs)}. A cline looks like this "
            "too: then nobody is admixed, and these sources are only its ends."
        )
    return words


def _bar_pictures(
    tables: AdmixTables, labels: pd.Series | None, poor: pd.DataFrame, record: dict[str, Any]
) -> list[Picture]:
    q, ids = tables.q[record["k"]], tables.samples["IID"]
    names = record["source_names"] if len(tables.q) == 1 else [None] * max(tables.q)
    key = [
        f"Q{i}" + (f" ({readable(name, 14)})" if name else "") for i, name in enumerate(names, 1)
    ]

    def picture(name: str, title: str, order: str, kind: str, layout: BarLayout) -> Picture:
        marks = {k: set(rows["GROUP"]) for k, rows in poor[poor["KIND"] == kind].groupby("K")}
        caption = f"Each bar is a sample, and each colour a source. {order}"
        caption += " A thick line lies over a group that the model fits badly." * bool(marks)
        caption += " A column of pixels is the mean of several samples." * (len(q) > COLUMNS)
        caption += " Small groups are drawn wider than their share." * layout.widened
        return Picture(name, title, caption, partial(bar_figure, layout, tables.q, marks, key))

    pictures = []
    main = pd.Categorical.from_codes(np.nan_to_num(q).argmax(axis=1), tables.sources["SOURCE"])
    places = main.codes
    if record["cluster_order"]:
        clusters = pd.Categorical(tables.samples["CLUSTER"], record["cluster_order"])
        order = "Clusters are named above, in the order of their tree"
        order += "." if labels is None else ", and known labels below."
        layout, places = BarLayout.of(q, clusters, labels, ids), clusters.codes
        pictures.append(picture("admix", "Ancestry by cluster", order, "cluster", layout))
    elif labels is None:
        layout, order = BarLayout.of(q, main, None, ids), "Samples stand by their largest source."
        pictures.append(picture("admix", "Ancestry", order, "source", layout))
    if labels is not None:
        layout = BarLayout.of(q, label_order(labels, places), None, ids)
        order = "Samples stand by their known labels."
        pictures.append(picture("admix-labels", "Ancestry by label", order, "label", layout))
    return pictures
