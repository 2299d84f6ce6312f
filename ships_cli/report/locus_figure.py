"""One locus: P-values, credible sets, blocks, genes and LD, over one axis of positions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure

from ships_cli.report.block_figures import Region, draw_triangle
from ships_cli.report.gene_track import draw_genes, gene_rows, track_rows
from ships_cli.report.manhattan import MINUS_LOG_P
from ships_cli.report.style import (
    BLUE,
    GREY,
    INK,
    colour,
    marker,
    name_point,
    new_figure,
    point_area,
    readable,
)

# Blue to red as geneticists expect, in shades that colour-blind readers can tell apart.
_LD_COLOURS = ListedColormap(["#313695", "#74ADD1", "#FEE090", "#F46D43", "#A50026"])
_LD_STEPS = BoundaryNorm(np.linspace(0, 1, 6), 5, clip=True)
_LEAD = "#7B2D8E"
_TRIANGLE_DEPTH = 0.4  # pairs up to this share of the variants apart
_CONNECTORS = 150
_LIKELY = 0.1  # the genes near variants of this PIP are named first


@dataclass(frozen=True)
class LocusView:
    """Consecutive tested variants of one chromosome."""

    chromosome: str
    variants: pd.DataFrame  # ID BP BLOCK LOG10_P SIGNIFICANT (its block is)
    lead: int  # a row of `variants`
    credible: pd.DataFrame  # ROW NAME PIP, for the variants of credible sets
    genes: pd.DataFrame | None  # BP1 BP2 STRAND GENE CODING
    ld: np.ndarray | None  # r² above the diagonal; None without the genotypes


def view_limits(positions: np.ndarray) -> tuple[float, float]:
    margin = max((positions[-1] - positions[0]) * 0.015, 100)
    return positions[0] - margin, positions[-1] + margin


def locus_figure(view: LocusView) -> Figure:
    positions = view.variants["BP"].to_numpy()
    low, high = view_limits(positions)
    heights = {"tests": 1.9, "PIP": 0.65, "Blocks": 0.14}
    if view.credible.empty:
        del heights["PIP"]
    if view.genes is not None:
        likely = view.credible[view.credible["PIP"] >= _LIKELY]
        genes = gene_rows(view.genes, low, high, positions[[view.lead, *likely["ROW"]]])
        heights["Genes"] = 0.19 * track_rows(genes)
    tracks = list(heights)
    if view.ld is not None:
        heights |= {"connectors": 0.2, "triangle": 1.2}
    figure = new_figure(sum(heights.values()) + 0.55)
    panels = figure.subplot_mosaic([[name] for name in heights], height_ratios=[*heights.values()])
    figure.set_layout_engine("constrained", hspace=0, h_pad=0.02)
    _tests(panels["tests"], view)
    if "PIP" in panels:
        _credible_sets(panels["PIP"], view)
    _blocks(panels["Blocks"], view.variants)
    if view.genes is not None:
        draw_genes(panels["Genes"], genes)
    for name in tracks:
        axes = panels[name]
        axes.set_xlim(low / 1e6, high / 1e6)
        axes.axvline(positions[view.lead] / 1e6, color=_LEAD, lw=0.5, alpha=0.35, zorder=0)
        axes.tick_params(bottom=False, labelbottom=False)
        if name in ("Blocks", "Genes"):
            axes.spines[:].set_visible(False)
            axes.text(-0.01, 0.5, name, transform=axes.transAxes, ha="right", va="center", size=7)
    # The axis is on top, so that nothing comes between the tracks and the triangle.
    panels["tests"].tick_params(top=True, labeltop=True)
    panels["tests"].spines["top"].set_visible(True)
    panels["tests"].set_title(f"Position on chromosome {readable(view.chromosome, 40)} (Mb)")
    if view.ld is not None:
        _connectors(panels["connectors"], (positions - low) / (high - low), view.lead)
        blocks = pd.factorize(view.variants["BLOCK"])[0]
        region = Region(view.chromosome, positions, blocks, view.ld, "r2", None)
        draw_triangle(panels["triangle"], region, max(round(_TRIANGLE_DEPTH * len(blocks)), 2))
        panels["triangle"].set_xlim(-0.5, len(blocks) - 0.5)
    return figure


def _tests(axes: Axes, view: LocusView) -> None:
    x, y = view.variants["BP"].to_numpy() / 1e6, view.variants["LOG10_P"].to_numpy()
    area = 1.3 * point_area(len(x))
    outline: dict[str, Any] = {"edgecolors": "#444444", "linewidths": 0.25}
    if view.ld is None:
        axes.scatter(x, y, area, GREY, **outline)
    else:
        r2 = np.nan_to_num(np.fmax(view.ld[view.lead], view.ld[:, view.lead]))
        order = np.argsort(r2)
        axes.scatter(x[order], y[order], area, _LD_COLOURS(_LD_STEPS(r2[order])), **outline)
        key = axes.inset_axes((1.015, 0.2, 0.015, 0.6))
        axes.figure.colorbar(ScalarMappable(_LD_STEPS, _LD_COLOURS), key, label="r² to the lead")
    rows = view.credible["ROW"].to_numpy(int)
    axes.scatter(x[rows], y[rows], 2.8 * area, "none", edgecolors=INK, linewidths=0.6)
    lead = np.array([x[view.lead], y[view.lead]])
    axes.plot(*lead, "D", color=_LEAD, mec="white", mew=0.5, ms=5.5)
    side = (lead[0] - x[0]) / max(x[-1] - x[0], 1e-9)
    name = readable(view.variants["ID"].iloc[view.lead], 30)
    align = "left" if side < 0.1 else "right" if side > 0.9 else "center"
    name_point(axes, name, lead, xytext=(0, 6), ha=align)
    axes.set(ylim=(0, max(np.nanmax(y), 1) * 1.17), ylabel=MINUS_LOG_P)


def _credible_sets(axes: Axes, view: LocusView) -> None:
    positions = view.variants["BP"].to_numpy() / 1e6
    for index, (name, members) in enumerate(view.credible.groupby("NAME", sort=False)):
        x, chances = positions[members["ROW"]], members["PIP"]
        axes.vlines(x, 0, chances, color=colour(index), linewidth=0.7)
        axes.plot(x, chances, marker(index), color=colour(index), ms=3.5, mew=0, label=name)
    top = next(top for top in (0.1, 0.2, 0.5, 1) if view.credible["PIP"].max() <= top)
    axes.set(ylim=(0, 1.15 * top), yticks=[0, top], ylabel="PIP")
    handles, _ = axes.get_legend_handles_labels()
    key = axes.legend(
        handles=handles[:5],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        fontsize=6,
        handlelength=0.8,
        handletextpad=0.3,
        labelspacing=0.15,
        borderpad=0,
    )
    key.set_in_layout(view.ld is None)


def _blocks(axes: Axes, variants: pd.DataFrame) -> None:
    """Neighbours alternate between two lines, so that each boundary shows."""
    blocks = variants.groupby("BLOCK", sort=False).agg(
        start=("BP", "min"), end=("BP", "max"), significant=("SIGNIFICANT", "first")
    )
    shades = np.where(blocks["significant"], BLUE, "#BBBBBB")
    starts, ends, lines = blocks["start"] / 1e6, blocks["end"] / 1e6, np.arange(len(blocks)) % 2
    axes.barh(lines, ends - starts, 0.7, starts, color=shades, ec=shades, lw=0.5)
    axes.set(ylim=(1.6, -0.6), yticks=[])


def _connectors(axes: Axes, places: np.ndarray, lead: int) -> None:
    """From each variant's place on the map, within 0..1, to its column of the triangle."""
    shown = np.append(np.arange(0, len(places), -(-len(places) // _CONNECTORS)), lead)
    lines = [[(places[j], 1), (places[j], 0.85), ((j + 0.5) / len(places), 0)] for j in shown]
    axes.add_collection(LineCollection(lines[:-1], colors=GREY, linewidths=0.3))
    axes.add_collection(LineCollection(lines[-1:], colors=_LEAD, linewidths=0.9))
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
