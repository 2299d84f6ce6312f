"""Curves against the number of clusters or blocks, with the choice marked."""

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
    style = {"color": RED, "markersize": 5, "markeredgecolor": "white", "markeredgewidth": 0.4}
    axes.plot(chosen["K"], chosen[column], "D", label=label, zorder=4, **style)


def cluster_gap_figure(gap: pd.DataFrame) -> Figure:
    figure = new_figure(2.6)
    axes = figure.subplots()
    chosen = gap[gap["SELECTED"] == 1]
    axes.errorbar(gap["K"], gap["GAP"], gap["SE"], fmt="o-", color=BLUE, ms=2.5, elinewidth=0.7)
    _mark(axes, chosen, "GAP", f"K = {chosen['K'].iloc[0]}")
    axes.set(xlabel="Number of clusters k", ylabel="Gap(k)")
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
        style = {"color": INK, "markersize": 3.5, "fillstyle": "none", "markeredgewidth": 0.6}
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
