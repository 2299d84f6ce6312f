"""The Manhattan plots of variants and of blocks, with the top loci named above it."""

from dataclasses import dataclass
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
NO_BLOCK = "*"  # stands for the chromosome of variants that are in none
_LEVEL_LABELS = 8  # more than these are written upwards
_CELLS_ACROSS, _CELLS_PER_DECADE = 1000, 40  # smaller than a point, so one in each is enough
_LINEAR_UP_TO = 20  # -log10 P; a peak of twice that would flatten all others


def place(chromosome: str, position: float) -> str:
    where = f"{position / 1e6:.2f} Mb" if position >= 1e6 else f"{position / 1e3:.1f} kb"
    return f"{readable(chromosome, 14)}:{where}"


def is_compressed(strongest: float) -> bool:
    return strongest > 2 * _LINEAR_UP_TO


@dataclass(frozen=True)
class Points:
    """Variants or blocks that have a p-value. Those in `significant` lie above `threshold`."""

    rows: pd.DataFrame  # CHR BP1 BP2 LOG10_P
    significant: np.ndarray
    threshold: float  # as -log10 P
    rule: str  # for the key
    selected: np.ndarray | None = None  # by the lasso

    @classmethod
    def of_blocks(cls, blocks: pd.DataFrame) -> "Points":
        significant, selected = blocks["P_ADJ"].to_numpy() < LEVEL, blocks["SELECTED"] == 1
        threshold = np.log10(max((~significant).sum(), 1) / LEVEL)  # where Holm's steps stopped
        return cls(blocks, significant, threshold, f"Adjusted P < {LEVEL}", selected.to_numpy())

    @classmethod
    def of_variants(cls, variants: pd.DataFrame) -> "Points":
        threshold = np.log10(len(variants) / LEVEL)
        rows = variants.assign(BP1=variants["BP"], BP2=variants["BP"])
        rule = f"P < {10**-threshold:.1e}"
        return cls(rows, variants["LOG10_P"].to_numpy() > threshold, threshold, rule)


def _extents(tests: pd.DataFrame, chromosome: np.ndarray) -> tuple[pd.Series, pd.Series]:
    """BP1 and BP2. On a chromosome that lacks positions, the rows are spaced like the others."""
    starts, ends = tests["BP1"].groupby(chromosome), tests["BP2"].groupby(chromosome)
    placed = starts.transform("min") > 0
    length = (ends.max() - starts.min())[starts.min() > 0].sum()
    in_order = starts.cumcount() * max(length // max(placed.sum(), 1), 1)
    return tests["BP1"].where(placed, in_order), tests["BP2"].where(placed, in_order)


def _visible(x: np.ndarray, y: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """A mask without the points that others of their kind cover, however many tests there are."""
    column = np.rint((x - x.min()) / (np.ptp(x) or 1) * _CELLS_ACROSS).astype(np.int64)
    cells = np.rint(y * _CELLS_PER_DECADE).astype(np.int64) * (_CELLS_ACROSS + 1) + column
    return ~pd.Index(cells * (kinds.max() + 1) + kinds).duplicated()


def manhattan_figure(found: Points, peaks: pd.DataFrame) -> Figure:
    """`peaks` has ROW (of the tests), NAME and DETAIL."""
    tests, significant = found.rows, found.significant
    chromosome, names = pd.factorize(tests["CHR"])
    first, last = _extents(tests, chromosome)
    starts, ends = first.groupby(chromosome).min(), last.groupby(chromosome).max()
    lengths = (ends - starts + 1).to_numpy(float)
    padded = lengths + lengths.sum() * min(0.004, 0.1 / len(names))
    offsets = padded.cumsum() - padded - starts.to_numpy() if len(names) > 1 else np.zeros(1)
    x = (offsets[chromosome] + (first + last).to_numpy() / 2) / 1e6
    y = tests["LOG10_P"].to_numpy()
    visible = _visible(x, y, np.where(significant, 2, chromosome % 2))
    faint, strong = visible & ~significant, visible & significant

    figure = new_figure(3.1 if len(peaks) <= _LEVEL_LABELS else 3.9)
    axes = figure.subplots()
    shades = to_rgba_array(["#6F879E", "#B4C4D3"])[chromosome[faint] % 2]
    area = point_area(len(tests) / 2)
    axes.scatter(x[faint], y[faint], area, shades, linewidths=0, rasterized=True)
    key = axes.scatter(
        *(x[strong], y[strong], area + 6, RED),
        edgecolors="white",
        linewidths=0.2,
        rasterized=strong.sum() > 2000,
        label=f"{found.rule} ({significant.sum():,})",
    )
    axes.axhline(found.threshold, color=INK, linestyle="--", linewidth=0.5)
    strength_axis(axes, max(y.max(), found.threshold))
    axes.set_xmargin(0.01)
    keys = [key] if found.selected is None else [key, _tick_below(axes, x[found.selected])]
    if len(names) == 1 and tests["BP1"].min() <= 0:
        axes.set(xlabel="In the order of the file", xticks=[])
    elif len(names) == 1:
        axes.set_xlabel(f"Position on chromosome {readable(names[0])} (Mb)")
    else:
        _chromosome_axis(axes, names, (padded.cumsum() - padded) / 1e6, lengths / 1e6)
    rows = peaks["ROW"].to_numpy(int)
    _name_peaks(axes, x[rows], y[rows], peaks)
    figure.legend(handles=keys, loc="outside lower right", ncols=2, borderpad=0)
    return figure


def _tick_below(axes: Axes, x: np.ndarray) -> Line2D:
    """Mark the blocks that the lasso selected. Returns their key."""
    tick: dict[str, Any] = {"marker": "|", "color": INK, "ms": 4, "mew": 0.6, "linestyle": ""}
    below: dict[str, Any] = tick | {"transform": axes.get_xaxis_transform(), "clip_on": False}
    axes.plot(x, np.full(len(x), -0.02), **below)
    axes.spines["bottom"].set_position(("outward", 8))
    return Line2D([], [], label=f"Selected by the lasso ({len(x):,})", **tick)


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
