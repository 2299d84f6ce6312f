"""The Manhattan plot of blocks, with the top loci named above it."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.optimize import isotonic_regression

from ships_cli.report.style import GREY, INK, RED, new_figure, point_area, readable, spaced

LEVEL = 0.05
MINUS_LOG_P = "−log₁₀ P"
NAMED_LOCI = 30
_LEVEL_LABELS = 8  # more than these are written upwards
_LINEAR_UP_TO = 20  # -log10 P; a peak of twice that would flatten all others


def place(chromosome: str, position: float) -> str:
    where = f"{position / 1e6:.2f} Mb" if position >= 1e6 else f"{position / 1e3:.1f} kb"
    return f"{readable(chromosome, 14)}:{where}"


def is_compressed(strongest: float) -> bool:
    return strongest > 2 * _LINEAR_UP_TO


def manhattan_figure(tests: pd.DataFrame, peaks: pd.DataFrame) -> Figure:
    """`tests` has the blocks that have a p-value; `peaks` has ROW (of `tests`), NAME and DETAIL."""
    chromosome, names = pd.factorize(tests["CHR"])
    starts, ends = tests["BP1"].groupby(chromosome).min(), tests["BP2"].groupby(chromosome).max()
    lengths = (ends - starts + 1).to_numpy(float)
    padded = lengths + lengths.sum() * min(0.004, 0.1 / len(names))
    offsets = padded.cumsum() - padded - starts.to_numpy() if len(names) > 1 else np.zeros(1)
    x = (offsets[chromosome] + (tests["BP1"] + tests["BP2"]).to_numpy() / 2) / 1e6
    y = tests["LOG10_P"].to_numpy()
    selected, significant = tests["SELECTED"].to_numpy() == 1, tests["P_ADJ"].to_numpy() < LEVEL

    figure = new_figure(3.1 if len(peaks) <= _LEVEL_LABELS else 3.9)
    axes = figure.subplots()
    shades = to_rgba_array(["#6F879E", "#B4C4D3"])[chromosome[~significant] % 2]
    area = point_area(len(tests) / 2)
    axes.scatter(x[~significant], y[~significant], area, shades, linewidths=0, rasterized=True)
    found = axes.scatter(
        *(x[significant], y[significant], area + 6, RED),
        edgecolors="white",
        linewidths=0.2,
        rasterized=significant.sum() > 2000,
        label=f"Adjusted P < {LEVEL} ({significant.sum():,})",
    )
    threshold = -np.log10(LEVEL / max((~significant).sum(), 1))  # where Holm's steps stopped
    axes.axhline(threshold, color=INK, linestyle="--", linewidth=0.5)
    strength_axis(axes, max(y.max(), threshold))
    axes.set_xmargin(0.01)
    tick: dict[str, Any] = {"marker": "|", "color": INK, "ms": 4, "mew": 0.6, "linestyle": ""}
    below: dict[str, Any] = tick | {"transform": axes.get_xaxis_transform(), "clip_on": False}
    axes.plot(x[selected], np.full(selected.sum(), -0.02), **below)
    axes.spines["bottom"].set_position(("outward", 8))
    if len(names) == 1:
        axes.set_xlabel(f"Position on chromosome {readable(names[0])} (Mb)")
    else:
        _chromosome_axis(axes, names, (padded.cumsum() - padded) / 1e6, lengths / 1e6)
    rows = peaks["ROW"].to_numpy(int)
    _name_peaks(axes, x[rows], y[rows], peaks)
    ticks = Line2D([], [], label=f"Selected by the lasso ({selected.sum():,})", **tick)
    figure.legend(handles=[found, ticks], loc="outside lower right", ncols=2, borderpad=0)
    return figure


def strength_axis(axes: Axes, strongest: float) -> None:
    """-log10 P: linear, or with a very strong peak logarithmic above a dotted line."""
    axes.set_ylabel(MINUS_LOG_P)
    if is_compressed(strongest):
        axes.set_yscale("symlog", linthresh=_LINEAR_UP_TO, linscale=0.7)
        high = [step * 10**power for power in range(1, 6) for step in (5, 10, 20)]
        ticks = [tick for tick in (0, 5, 10, 15, 20, *high) if tick <= 1.15 * strongest]
        axes.set_yticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.axhline(_LINEAR_UP_TO, color=GREY, linestyle=":", linewidth=0.5)
    axes.set_ylim(0, strongest * (1.15 if is_compressed(strongest) else 1.06))


def _chromosome_axis(axes: Axes, names: pd.Index, starts: np.ndarray, lengths: np.ndarray) -> None:
    shown = [readable(name, 12) for name in names]
    upright = max(map(len, shown)) <= 2
    centres, largest = starts + lengths / 2, np.argsort(-lengths)[:200]
    named = largest[spaced(centres[largest], lengths[largest], (starts[-1] + lengths[-1]) / 50)]
    axes.set_xticks(centres[named], [shown[i] for i in named], rotation=90 * (not upright))
    axes.set_xlabel("Chromosome")


def spread(wanted: np.ndarray, gap: float) -> np.ndarray:
    """The places within 0..1 nearest to the sorted `wanted` that are at least `gap` apart."""
    steps = gap * np.arange(len(wanted))
    return np.clip(isotonic_regression(wanted - steps).x, gap / 2, 1 - gap / 2 - steps[-1]) + steps


def _name_peaks(axes: Axes, x: np.ndarray, y: np.ndarray, peaks: pd.DataFrame) -> None:
    """In a row above the plot, each name on a line that leads down to its peak."""
    if peaks.empty:
        return
    level, order = len(peaks) <= _LEVEL_LABELS, np.argsort(x, kind="stable")
    low, high = axes.get_xlim()
    wanted = (x[order] - low) / (high - low)
    places = spread(wanted, 1 / _LEVEL_LABELS if level else 1 / (1.7 * NAMED_LOCI))
    line: dict[str, Any] = {"color": GREY, "linewidth": 0.4, "zorder": 0}
    axes.vlines(x, y, axes.get_ylim()[1], **line)
    for peak, true, moved in zip(peaks.iloc[order].itertuples(), wanted, places, strict=True):
        axes.add_line(
            Line2D([true, moved], [1, 1.06], transform=axes.transAxes, clip_on=False, **line)
        )
        words = filter(None, (readable(peak.NAME, 15), readable(peak.DETAIL, 15)))
        axes.text(
            *(moved, 1.07, ("\n" if level else " ").join(words)),
            transform=axes.transAxes,
            rotation=0 if level else 90,
            ha="center",
            va="bottom",
            size=6.5,
        )
