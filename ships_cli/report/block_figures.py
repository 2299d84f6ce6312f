"""Block sizes, and the LD triangle of one region."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from ships_cli.report.dendrogram import links
from ships_cli.report.style import BLUE, GREY, count_ticks, log_ticks, new_figure, readable

STATISTICS = {
    **dict.fromkeys(("composite-dprime", "dprime"), "D′"),  # noqa: RUF001
    **{"r2": "r²", "hap-r2": "haplotype r²", "carrier-r2": "carrier r²"},
}
_BINS = 25
_RULER_LINES = 150


@dataclass(frozen=True)
class Region:
    """Consecutive analysed SNPs of one chromosome."""

    chromosome: str
    positions: np.ndarray
    blocks: np.ndarray  # each SNP's block
    ld: np.ndarray  # square, NaN where not computed
    statistic: str
    merges: pd.DataFrame | None  # BOUNDARY counts from the region's first SNP


def lengths_kb(blocks: pd.DataFrame) -> pd.Series:
    return (blocks["BP2"] - blocks["BP1"] + 1) / 1000


def sizes_figure(blocks: pd.DataFrame) -> Figure:
    """`blocks` have two SNPs or more."""
    figure = new_figure(2.3)
    by_snps, by_length, by_ld = panels = figure.subplots(1, 3, sharey=True)
    snps, lengths = blocks["NSNPS"], lengths_kb(blocks)
    step = np.ptp(snps) // _BINS + 1
    bars = {"color": BLUE, "edgecolor": "white", "linewidth": 0.3}
    by_snps.hist(snps, np.arange(snps.min() - 0.5, snps.max() + step, step), **bars)
    by_length.hist(lengths, np.geomspace(lengths.min() / 1.2, lengths.max() * 1.2, _BINS), **bars)
    by_ld.hist(blocks["MEAN_LD"].dropna(), np.linspace(0, 1, _BINS + 1), **bars)
    for axes, label in zip(panels, ("SNPs", "Length (kb)", "Mean LD"), strict=True):
        axes.set_xlabel(label)
    by_length.set_xscale("log")
    log_ticks(by_length.xaxis, 5)
    count_ticks(by_snps.xaxis)
    # A few large blocks would vanish beside the many small ones.
    by_snps.set(ylabel="Blocks", yscale="log")
    by_snps.set_ylim(0.7, max(len(blocks), 2))
    log_ticks(by_snps.yaxis)
    return figure


def _dendrogram(axes: Axes, merges: pd.DataFrame, blocks: np.ndarray) -> None:
    boundaries = merges["BOUNDARY"].to_numpy()
    corners = links(boundaries, merges["HEIGHT"].to_numpy())
    inside = blocks[boundaries - 1] == blocks[boundaries]
    colours = np.where(inside, BLUE, GREY)
    axes.add_collection(LineCollection(list(corners), colors=colours, linewidths=0.5))
    axes.set_yscale("symlog", linthresh=1, linscale=0.6)
    top = max(corners[..., 1].max() * 1.1, 1)
    ticks = [tick for tick in (0, 1, 3, 10, 30, 100, 300, 1000) if tick <= top]
    axes.set(ylim=(-0.05, top), ylabel="Ward height")
    axes.set_yticks(ticks, map(str, ticks))
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)


def draw_triangle(axes: Axes, region: Region, depth: int) -> None:
    """Turned by 45 degrees: the pair (i, j) lies midway between them, (j - i) / 2 deep."""
    snps = len(region.positions)
    turned = Affine2D.from_values(0.5, 0.5, 0.5, -0.5, 0, 0) + axes.transData
    values = np.where(np.tri(snps, dtype=bool), np.nan, region.ld)
    image = axes.imshow(
        values, cmap="YlOrRd", vmin=0, vmax=1, interpolation="nearest", transform=turned
    )
    edges = np.flatnonzero(np.diff(region.blocks, prepend=-1, append=-1)) - 0.5
    outlines = [
        [(start, 0), ((start + stop) / 2, (stop - start) / 2), (stop, 0)]
        for start, stop in pairwise(edges)
        if stop - start > 1
    ]
    for shade, width in ("white", 1.7), (BLUE, 0.9):
        axes.add_collection(LineCollection(outlines, colors=shade, linewidths=width))
    axes.set(ylim=(depth / 2, 0), aspect="auto", yticks=[], xticks=[])
    axes.spines[:].set_visible(False)
    key = axes.inset_axes((1.015, 0.15, 0.015, 0.7))
    axes.figure.colorbar(image, key, label=STATISTICS[region.statistic], ticks=[0, 0.5, 1])


def _ruler(axes: Axes, region: Region) -> None:
    """SNPs are evenly spaced in the triangle; lines lead to their true positions."""
    megabases = region.positions / 1e6
    low, high = megabases[0], max(megabases[-1], megabases[0] + 1e-6)
    ranks = np.arange(0, len(megabases), -(-len(megabases) // _RULER_LINES))
    evenly = low + (ranks + 0.5) / len(megabases) * (high - low)
    lines = [[(x, 1), (y, 0.25), (y, 0)] for x, y in zip(evenly, megabases[ranks], strict=True)]
    axes.add_collection(LineCollection(lines, colors=GREY, linewidths=0.3))
    axes.set(xlim=(low, high), ylim=(0, 1), yticks=[])
    axes.set_xlabel(f"Position on chromosome {readable(region.chromosome, 40)} (Mb)")
    axes.spines["left"].set_visible(False)


def region_figure(region: Region) -> Figure:
    snps = len(region.positions)
    depth = int(np.isfinite(region.ld).sum(axis=1).max()) + 1
    heights = {"tree": 1.3, "triangle": max(3.1 * depth / snps, 0.8), "ruler": 0.3}
    if region.merges is None:
        del heights["tree"]
    figure = new_figure(sum(heights.values()) + 0.55)
    panels = figure.subplot_mosaic([[name] for name in heights], height_ratios=[*heights.values()])
    figure.set_layout_engine("constrained", hspace=0, h_pad=0.01)
    draw_triangle(panels["triangle"], region, depth)
    panels["triangle"].set_xlim(-0.5, snps - 0.5)
    if region.merges is not None:
        _dendrogram(panels["tree"], region.merges, region.blocks)
        panels["tree"].set_xlim(-0.5, snps - 0.5)
    _ruler(panels["ruler"], region)
    return figure
