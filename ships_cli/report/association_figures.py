"""The QQ plot and the lasso path."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.special import betaincinv

from ships_cli.report.manhattan import MINUS_LOG_P, place, strength_axis
from ships_cli.report.style import BLUE, COLOURS, FAINT, INK, MARKERS, RED, log_ticks, new_figure

_DRAWN_QUANTILES = 3000


def qq_figure(strengths: dict[str, tuple[pd.Series, pd.Series]]) -> Figure:
    """A panel for each title, with -log10 P of all tests and of chromosomes without a finding."""
    figure = new_figure(3.2, 3.4 * len(strengths))
    panels = figure.subplots(1, len(strengths), squeeze=False)[0]
    for axes, (title, (every, quiet)) in zip(panels, strengths.items(), strict=True):
        count = len(every)
        ranks, expected = _quantiles(count)
        band = (-np.log10(betaincinv(ranks, count + 1 - ranks, level)) for level in (0.025, 0.975))
        axes.fill_between(expected, *band, color=FAINT, linewidth=0)
        axes.plot([0, expected[0]], [0, expected[0]], color=INK, linewidth=0.6)
        series = [(every, RED, "All"), (quiet, BLUE, "Chromosomes without a finding")]
        for values, shade, label in series if 0 < len(quiet) < count else [(every, BLUE, "")]:
            ranks, expected = _quantiles(len(values))
            observed = np.sort(values)[-ranks]
            axes.plot(expected, observed, "o", color=shade, ms=2.5, mew=0, label=label)
        strength_axis(axes, max(every.max(), np.log10(count + 1)))
        axes.set(title=title, xlim=(0, None))
        axes.set(xlabel=f"Expected {MINUS_LOG_P}", ylabel=f"Observed {MINUS_LOG_P}")
    handles, _ = panels[0].get_legend_handles_labels()
    if handles:
        figure.legend(handles=handles, loc="outside lower right", ncols=2, borderpad=0)
    return figure


def _quantiles(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Ranks from 1, thinned where points would cover each other, and their expected -log10 P."""
    ranks = np.unique(np.geomspace(1, count, _DRAWN_QUANTILES).round().astype(int))
    return ranks, -np.log10(ranks / (count + 1))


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
        label = place(blocks.at[block, "CHR"], blocks.loc[block, ["BP1", "BP2"]].mean())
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
