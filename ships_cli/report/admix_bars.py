"""Bar plots of ancestry proportions, a row for each K."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ships_cli.report.style import COLOURS, DPI, FAINT, INK, WIDTH, readable, spaced

# More hues than the shared seven, since a bar has no marker to tell two sources apart.
_MORE_COLOURS = ("#F0E442", "#882255", "#A6D854", "#666666", "#8C510A", "#CAB2D6", "#00E0C6")
_LAST_COLOURS = ("#FFB3B3", "#003C30", "#FFE0B0", "#E7298A", "#C6DBEF", "#808000", "#9400D3")
_HUES = np.array([to_rgb(tint) for tint in (*COLOURS, *_MORE_COLOURS, *_LAST_COLOURS)])
_PALETTE = np.vstack([_HUES, 0.6 * _HUES, 0.5 + 0.5 * _HUES])
_LEFT, _RIGHT, _GAP, _KEY_LINE = 0.5, 0.08, 0.09, 0.16  # inches
_PLOT_WIDTH = WIDTH - _LEFT - _RIGHT
COLUMNS = round(_PLOT_WIDTH * DPI)  # pixels; with more samples, each shows the mean of several
_LEAST_WIDTH = 0.018  # of the plot, for a group among thousands of samples
_MOST_NAMED, _MOST_OUTLINED = 60, 150  # samples
_LETTER, _LINE = 0.055, 0.1  # inches that text takes
_LONGEST = 27


@dataclass(frozen=True)
class BarLayout:
    """Samples from left to right. A run is a stretch of them with one name."""

    order: np.ndarray
    edges: np.ndarray  # of the bars, from 0 to 1
    groups: pd.DataFrame  # runs, with NAME, START and STOP; named above the bars
    below: pd.DataFrame  # runs of labels, or single samples
    widened: bool

    @classmethod
    def of(
        cls, q: np.ndarray, groups: pd.Categorical, labels: pd.Series | None, ids: pd.Series
    ) -> "BarLayout":
        """By group, then label, then the largest source. Samples in no group come last."""
        codes = np.where(groups.codes < 0, len(groups.categories), groups.codes.astype(int))
        tags = np.zeros(len(q), int) if labels is None else label_order(labels, codes).codes
        order = np.lexsort((*_within_keys(q, codes * (len(q) + 2) + tags), tags, codes))
        sizes = np.bincount(codes)
        least = min(_LEAST_WIDTH, 0.5 / len(sizes)) * len(q) * (len(q) > COLUMNS)
        widths = (np.maximum(sizes, least) / np.maximum(sizes, 1))[codes[order]]
        edges = np.append(0, np.cumsum(widths)) / widths.sum()
        names = np.append(groups.categories.to_numpy(object), "")[codes[order]]
        below = ids if len(q) <= _MOST_NAMED else pd.Series("", ids.index)
        if labels is not None:
            shown = labels.fillna("").to_numpy()
            below = (below.map(lambda name: readable(name, 18)) + " " + shown).str.strip()
        parts = np.arange(len(q)) if len(q) <= _MOST_NAMED else codes[order]
        runs = _runs(names, codes[order], edges), _runs(below.to_numpy()[order], parts, edges)
        return cls(order, edges, *runs, bool(widths.max() > 1))


def label_order(labels: pd.Series, places: np.ndarray) -> pd.Categorical:
    """The labels, in the order of their samples' middle places."""
    middles = pd.Series(places).groupby(labels.to_numpy()).agg(["median", "mean"])
    return pd.Categorical(labels, middles.sort_values(["median", "mean"], kind="stable").index)


def bar_figure(
    layout: BarLayout, qs: dict[int, np.ndarray], poor: dict[int, set[str]], key: list[str]
) -> Figure:
    """`poor` has the groups to mark at each K, and `key` a name for each colour."""
    row = float(np.clip(5 / len(qs) - _GAP, 0.3, 1.5 if len(qs) == 1 else 0.8))
    upright = _fit_upright(layout.groups)
    top = 0.25 if upright else 0.15 + _longest(layout.groups)
    key_columns = int(_PLOT_WIDTH / (0.4 + _LETTER * max(map(len, key))))
    key_rows = -(-len(key) // key_columns)
    bottom = 0.22 + _longest(layout.below) + _KEY_LINE * key_rows
    height = top + len(qs) * (row + _GAP) - _GAP + bottom
    figure = Figure(figsize=(WIDTH, height))
    for place, (k, q) in enumerate(qs.items()):
        y = height - top - place * (row + _GAP) - row
        axes = figure.add_axes((_LEFT / WIDTH, y / height, _PLOT_WIDTH / WIDTH, row / height))
        _draw_row(axes, layout, q[layout.order], round(row * DPI))
        axes.set_ylabel(f"K = {k}", rotation=0, ha="right", va="center", labelpad=3)
        for run in layout.groups[layout.groups["NAME"].isin(poor.get(k, ()))].itertuples():
            span = [run.START + 0.002, run.STOP - 0.002]
            axes.plot(
                span, [1 + 0.035 / row] * 2, color=INK, lw=2.2, clip_on=False, solid_capstyle="butt"
            )
    _name_runs(figure.axes[0], layout.groups, above=True, upright=upright)
    _name_runs(figure.axes[-1], layout.below, above=False, upright=False)
    figure.legend(
        [Patch(color=tint) for tint in _colours(len(key))],
        key,
        loc="lower center",
        ncols=-(-len(key) // key_rows),
        handlelength=1,
        handletextpad=0.4,
        columnspacing=1.2,
    )
    return figure


def _colours(count: int) -> np.ndarray:
    return _PALETTE[np.arange(count) % len(_PALETTE)]


def _within_keys(q: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort keys that put a group's own source first, and make one slope of a two-way mixture."""
    q, rows = np.nan_to_num(q), np.arange(len(q))
    means = pd.DataFrame(q).groupby(groups).transform("mean").to_numpy()
    main = q.argmax(axis=1)
    rank = np.sum(means > means[rows, main, None], axis=1)
    return -q[rows, np.where(rank == 1, means.argmax(axis=1), main)], rank


def _runs(names: np.ndarray, parts: np.ndarray, edges: np.ndarray) -> pd.DataFrame:
    changes = (names[1:] != names[:-1]) | (parts[1:] != parts[:-1])
    bounds = np.concatenate([[0], 1 + np.flatnonzero(changes), [len(names)]])
    ends = {"START": edges[bounds[:-1]], "STOP": edges[bounds[1:]]}
    return pd.DataFrame({"NAME": pd.Series(names[bounds[:-1]], dtype=object), **ends})


def _draw_row(axes: Axes, layout: BarLayout, q: np.ndarray, height: int) -> None:
    """As one image, so that neither time nor the size of a PDF grows with the samples."""
    shares = np.column_stack([np.nan_to_num(q), np.isnan(q[:, 0])])
    areas = np.vstack([0 * shares[0], np.cumsum(shares * np.diff(layout.edges)[:, None], axis=0)])
    pixels = np.linspace(0, 1, COLUMNS + 1)
    means = COLUMNS * np.diff([np.interp(pixels, layout.edges, area) for area in areas.T])
    if len(q) <= COLUMNS:
        means = shares[np.searchsorted(layout.edges, pixels[:-1] + 0.5 / COLUMNS) - 1].T
    # How much of each row of pixels lies below the top of each source.
    covered = np.clip(height * np.cumsum(means, axis=0)[..., None] - np.arange(height), 0, 1)
    tints = np.vstack([_colours(q.shape[1]), to_rgb(FAINT)])
    image = np.einsum("scr,st->rct", np.diff(covered, axis=0, prepend=0), tints).clip(0, 1)
    axes.imshow(image, extent=(0, 1, 0, 1), origin="lower", aspect="auto", interpolation="none")
    if len(q) <= _MOST_OUTLINED:
        axes.vlines(layout.edges[1:-1], 0, 1, color="white", lw=0.4)
    # Lines between many narrow groups would hide their colours.
    wide = layout.groups[layout.groups["STOP"] - layout.groups["START"] > _LEAST_WIDTH / 2]
    axes.vlines(np.union1d(wide["START"], wide["STOP"]), 0, 1, color=INK, lw=0.6)
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[])
    axes.spines[:].set_visible(True)


def _longest(runs: pd.DataFrame) -> float:
    return _LETTER * 1.15 * min(runs["NAME"].map(len).max(), _LONGEST)


def _fit_upright(runs: pd.DataFrame) -> bool:
    middles = _PLOT_WIDTH * (runs["START"] + runs["STOP"]) / 2
    return bool((np.diff(middles) > _longest(runs)).all())


def _name_runs(axes: Axes, runs: pd.DataFrame, above: bool, upright: bool) -> None:
    """Where names would collide, the longer run keeps its own."""
    runs = runs[runs["NAME"] != ""]
    runs = runs.assign(SIZE=runs["STOP"] - runs["START"]).nlargest(4 * _MOST_NAMED, "SIZE")
    runs = runs if above else runs[runs["SIZE"] > _LINE / _PLOT_WIDTH / 3]
    middles = (runs["START"] + runs["STOP"]).to_numpy() / 2
    for index in spaced(middles, runs["SIZE"].to_numpy(), _LINE / _PLOT_WIDTH):
        run = runs.iloc[index]
        axes.annotate(
            readable(run["NAME"], _LONGEST),
            (middles[index], float(above)),
            (0, 6 if above else -6),
            textcoords="offset points",
            ha="center",
            va="bottom" if above else "top",
            rotation=0 if upright else 90,
            size=6.5,
        )
        if not above:
            inset, y = min(0.002, run["SIZE"] / 4), -0.04 * axes.figure.dpi / axes.bbox.height
            span = [run["START"] + inset, run["STOP"] - inset]
            axes.plot(span, [y, y], color=INK, lw=0.6, clip_on=False, solid_capstyle="butt")
