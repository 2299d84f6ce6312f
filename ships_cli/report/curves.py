"""Curves against the number of clusters or blocks, with the choice marked."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ships_cli.report.style import (
    BLUE,
    INK,
    RED,
    count_ticks,
    log_ticks,
    name_point,
    new_figure,
    readable,
    spaced,
)

MOST_CHROMOSOMES = 30
_POINTS_PER_CURVE = 300


def _mark(axes: Axes, chosen: pd.DataFrame, column: str, label: str) -> None:
    style: dict[str, Any] = {
        "color": RED,
        "markersize": 5,
        "markeredgecolor": "white",
        "markeredgewidth": 0.4,
    }
    axes.plot(chosen["K"], chosen[column], "D", label=label, zorder=4, **style)


def has_evidence(gap: pd.DataFrame) -> bool:
    return "EVIDENCE" in gap and bool((gap["EVIDENCE"] > 0).any())


def _against_one(axes: Axes, gap: pd.DataFrame, ratios: pd.Series, label: str, k: int) -> None:
    """A ratio for the split that makes each k; those up to the chosen one are filled."""
    shown = np.isfinite(ratios) & (ratios > 0)
    for rows, fill in ((gap["K"] <= k, "full"), (gap["K"] > k, "none")):
        points = gap["K"][rows & shown], ratios[rows & shown]
        axes.plot(*points, "o", color=BLUE, ms=3, mew=0.6, fillstyle=fill)
    axes.axhline(1, color=INK, linewidth=0.6)
    axes.set(yscale="log", ylabel=label)
    axes.set_ylim(
        ratios[shown].to_numpy().min(initial=0.6) / 1.3,
        ratios[shown].to_numpy().max(initial=2) * 1.3,
    )
    log_ticks(axes.yaxis)


def cluster_gap_figure(gap: pd.DataFrame) -> Figure:
    figure = new_figure(2.5)
    panels = figure.subplots(1, 3 if has_evidence(gap) else 1, sharex=True, squeeze=False)[0]
    chosen = gap[gap["SELECTED"] == 1]
    k = int(chosen["K"].iloc[0])
    panels[0].errorbar(gap["K"], gap["GAP"], gap["SE"], fmt="o-", color=BLUE, ms=2.5, lw=0.7)
    panels[0].set_ylabel("Gap(k)")
    _mark(panels[0], chosen, "GAP", f"K = {k}")
    for name, shape in ("BROAD", "s"), ("FINE", "^"):
        level = gap[gap.get(name, gap["SELECTED"]) > gap["SELECTED"]]
        if len(level):
            label = f"{name}: {level['K'].iloc[0]}"
            panels[0].plot(level["K"], level["GAP"], shape, color=INK, ms=4, label=label, zorder=4)
    if has_evidence(gap):
        separation = gap["SEPARATION"] / gap["SEPARATION_NEEDED"]
        _against_one(
            panels[1], gap, gap["EVIDENCE"] / gap.get("EVIDENCE_NEEDED", 1), "Evidence / needed", k
        )
        _against_one(panels[2], gap, separation, "Separation / needed", k)
    for axes in panels:
        axes.axvline(k, color=RED, linestyle="--", linewidth=0.6, zorder=0)
        axes.set_xlabel("Number of clusters k")
        count_ticks(axes.xaxis)
    figure.legend(loc="outside upper right", ncols=3)
    return figure


def chromosome_curves_figure(table: pd.DataFrame, column: str, label: str, noun: str) -> Figure:
    """A curve for each of the longest chromosomes, with a band of one SE where the table has it."""
    figure = new_figure(3)
    axes = figure.subplots()
    longest = table.groupby("CHR", sort=False)["K"].max().nlargest(MOST_CHROMOSOMES).index
    table = table[table["CHR"].isin(longest)]
    for _, curve in table.groupby("CHR", sort=False):
        drawn = np.unique(np.geomspace(1, len(curve), _POINTS_PER_CURVE).round().astype(int)) - 1
        rows = curve.iloc[np.union1d(drawn, np.flatnonzero(curve["SELECTED"]))]
        axes.plot(rows["K"], rows[column], color=BLUE, linewidth=1 if len(longest) < 4 else 0.5)
        if "SE" in rows:
            low, high = rows[column] - rows["SE"], rows[column] + rows["SE"]
            axes.fill_between(rows["K"], low, high, color=BLUE, alpha=0.2, linewidth=0)
    chosen = table[table["SELECTED"] == 1]
    if "GAP_RULE" in table and (table["GAP_RULE"] != table["SELECTED"]).any():
        by_rule = table[table["GAP_RULE"] == 1]
        style: dict[str, Any] = {
            "color": INK,
            "markersize": 3.5,
            "fillstyle": "none",
            "markeredgewidth": 0.6,
        }
        axes.plot(by_rule["K"], by_rule[column], "o", label="The one-SE rule alone", **style)
    alone = len(chosen) == 1
    _mark(
        axes, chosen, column, f"K = {chosen['K'].iloc[0]:,}" if alone else "Chosen, by chromosome"
    )
    axes.set(xscale="log", xlabel=f"Number of {noun} k", ylabel=label)
    log_ticks(axes.xaxis)
    if len(chosen) > 1:
        points = chosen[["K", column]].to_numpy(float)
        places = (axes.transScale + axes.transLimits).transform(points) / (0.04, 0.04)
        for index in spaced(places, points[:, 0], 1):
            name = readable(chosen["CHR"].iloc[index], 12)
            name_point(axes, name, points[index], xytext=(4, -2), ha="left")
    figure.legend(loc="outside upper right", ncols=2)
    return figure
