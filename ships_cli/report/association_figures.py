"""The block Manhattan plot, the QQ plot and the lasso path."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from scipy.special import betaincinv

from ships_cli.report.style import (
    BLUE,
    COLOURS,
    FAINT,
    INK,
    MARKERS,
    RED,
    log_ticks,
    name_point,
    new_figure,
    point_area,
    readable,
    spaced,
)

LEVEL = 0.05
_MINUS_LOG_P = "−log₁₀ P"
_NAMED_PEAKS = 8


def locus(block: pd.Series) -> str:
    middle = (block["BP1"] + block["BP2"]) / 2
    place = f"{middle / 1e6:.2f} Mb" if middle >= 1e6 else f"{middle / 1e3:.1f} kb"
    return f"{readable(block['CHR'], 14)}: {place}"


def manhattan_figure(tests: pd.DataFrame) -> Figure:
    """`tests` has the blocks that have a p-value."""
    chromosome, names = pd.factorize(tests["CHR"])
    starts, ends = tests["BP1"].groupby(chromosome).min(), tests["BP2"].groupby(chromosome).max()
    lengths = (ends - starts + 1).to_numpy(float)
    padded = lengths + lengths.sum() * min(0.004, 0.1 / len(names))
    offsets = padded.cumsum() - padded - starts.to_numpy() if len(names) > 1 else np.zeros(1)
    x = (offsets[chromosome] + (tests["BP1"] + tests["BP2"]).to_numpy() / 2) / 1e6
    y = tests["LOG10_P"].to_numpy()
    selected, significant = tests["SELECTED"].to_numpy() == 1, tests["P_ADJ"].to_numpy() < LEVEL

    figure = new_figure(3)
    axes = figure.subplots()
    shades = to_rgba_array(["#3B5B7A", "#9DB7CE"])[chromosome % 2]
    axes.scatter(x, y, point_area(len(tests) / 2), shades, linewidths=0, rasterized=True)
    label = f"Selected by the group lasso ({selected.sum():,})"
    axes.plot(x[selected], y[selected], "D", color=RED, ms=3.5, mec="white", mew=0.3, label=label)
    threshold = -np.log10(LEVEL / max((~significant).sum(), 1))  # where Holm's steps stopped
    axes.axhline(threshold, color=INK, linestyle="--", linewidth=0.6, label=f"Adjusted P = {LEVEL}")
    peaks = np.flatnonzero(significant)
    peaks = peaks[np.argsort(-y[peaks])][:500]
    for peak in peaks[spaced(x[peaks], y[peaks], np.ptp(x) / 9)[:_NAMED_PEAKS]]:
        name_point(axes, locus(tests.iloc[peak]), np.array([x[peak], y[peak]]))
    axes.set(ylim=(0, max(y.max(), threshold) * 1.1), ylabel=_MINUS_LOG_P, xmargin=0.01)
    if len(names) == 1:
        axes.set_xlabel(f"Position on chromosome {readable(names[0])} (Mb)")
    else:
        shown = [readable(name, 12) for name in names]
        upright = max(map(len, shown)) <= 2
        centres = (padded.cumsum() - padded + lengths / 2) / 1e6
        largest = np.argsort(-lengths)[:200]
        named = largest[spaced(centres[largest], lengths[largest], padded.sum() / 1e6 / 50)]
        axes.set_xticks(centres[named], [shown[i] for i in named], rotation=90 * (not upright))
        axes.set_xlabel("Chromosome")
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def qq_figure(strengths: pd.Series, inflation: float) -> Figure:
    """`strengths` are -log10 P."""
    count = len(strengths)
    observed = np.sort(strengths)[::-1]
    expected = -np.log10(np.arange(1, count + 1) / (count + 1))
    ranks = np.unique(np.geomspace(1, count, 200).round().astype(int))
    band = (-np.log10(betaincinv(ranks, count + 1 - ranks, level)) for level in (0.025, 0.975))
    figure = new_figure(3.3, 3.5)
    axes = figure.subplots()
    axes.fill_between(expected[ranks - 1], *band, color=FAINT, linewidth=0)
    axes.plot([0, expected[0]], [0, expected[0]], color=INK, linewidth=0.6)
    axes.plot(expected, observed, "o", color=BLUE, ms=2.5, mew=0, rasterized=count > 5000)
    axes.set(xlabel=f"Expected {_MINUS_LOG_P}", ylabel=f"Observed {_MINUS_LOG_P}")
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.text(0.05, 0.95, f"Inflation factor {inflation:.2f}", transform=axes.transAxes, va="top")
    return figure


def path_figure(path: pd.DataFrame, norms: pd.DataFrame, tests: pd.DataFrame) -> Figure:
    """Each block's effect, and the cross-validation error, as the penalty falls."""
    figure = new_figure(4.4)
    effects, errors = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    chosen = path[path["SELECTED"] == 1].iloc[0]
    sizes = (
        norms.pivot(index="STEP", columns="BLOCK", values="NORM").reindex(path["STEP"]).fillna(0)
    )
    at_choice = sizes.loc[chosen["STEP"]].sort_values(ascending=False)
    named = at_choice[at_choice > 0].index[: len(COLOURS)]
    lines = np.stack(np.broadcast_arrays(path["LAMBDA"].to_numpy(), sizes.to_numpy().T), axis=-1)
    effects.add_collection(LineCollection(list(lines), colors="#BBBBBB", linewidths=0.4))
    blocks = tests.set_index("BLOCK")
    for index, block in enumerate(named):
        style = {"color": COLOURS[index], "marker": MARKERS[index], "ms": 4, "mew": 0}
        label = locus(blocks.loc[block])
        effects.plot(path["LAMBDA"], sizes[block], markevery=3, label=label, **style)
    if len(named):
        effects.legend(loc="upper left")
    top = sizes.to_numpy().max(initial=0) * 1.05 or 1
    effects.set(ylim=(0, top), ylabel="Norm of the block's effects")
    errors.errorbar(
        path["LAMBDA"],
        path["CV_ERROR"],
        path["CV_SE"],
        fmt="o",
        color=BLUE,
        ms=2.5,
        elinewidth=0.7,
    )
    for axes in effects, errors:
        axes.axvline(chosen["LAMBDA"], color=INK, linestyle="--", linewidth=0.6)
    errors.set(xscale="log", xlabel="Penalty", ylabel="Cross-validation error")
    errors.set_xlim(path["LAMBDA"].max() * 1.05, path["LAMBDA"].min() / 1.05)
    log_ticks(errors.xaxis)
    return figure
