"""The report's section on principal components."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ships_cli.genotypes.runs import evenly
from ships_cli.report.colouring import Colouring, add_legend, scatter
from ships_cli.report.page import Picture, Section, Table, plural
from ships_cli.report.style import BLUE, FAINT, GREY, count_ticks, new_figure, point_area

_MOST_POINTS = 10_000
_REGION_COLUMNS = {
    "CHR": ("Chromosome", ""),
    "BP1": ("From", ",d"),
    "BP2": ("To", ",d"),
    "NSNPS": ("Variants", ",d"),
}


def pca_section(
    scores: pd.DataFrame,
    fitted: np.ndarray,
    eigenvalues: pd.DataFrame,
    labels: pd.Series | None,
    record: dict[str, Any],
    regions: pd.DataFrame | None,
    reference: pd.DataFrame | None,
) -> Section:
    if reference is None:
        summary = (
            f"Fitted on {plural(int(fitted.sum()), 'sample')} and "
            f"{plural(record['variants_used'], 'variant')}, with {(~fitted).sum():,} more samples "
            "projected."
        )
    else:
        summary = (
            f"{plural(len(scores), 'sample')} placed on the components of "
            f"{record['projected_on']}, from {plural(record['overlap']['used'], 'variant')}."
        )
    summary += (
        f" Components above the noise: {eigenvalues['ABOVE_NOISE'].sum()} of {len(eigenvalues)}."
    )
    if labels is None and reference is not None:
        groups = Colouring(["projected"], np.zeros(len(scores), int), [0])
    elif labels is None:
        groups = Colouring(["fitted", "projected"], (~fitted).astype(int), [0, 1])
    else:
        groups = Colouring.from_labels(labels, scores["PC1"].fillna(0).to_numpy())
    caption = "Each point is a sample." + " The reference is pale grey." * (reference is not None)
    caption += f" {_MOST_POINTS:,} evenly spaced samples are drawn." * (len(scores) > _MOST_POINTS)
    parts: list[Picture | Table] = [
        Picture(
            "eigenvalues",
            "Eigenvalues",
            "The line is the largest eigenvalue to be expected without structure.",
            partial(_eigenvalue_figure, eigenvalues, record["noise_limit"]),
        )
    ]
    if len(eigenvalues) > 1:
        draw = partial(_score_figure, scores, eigenvalues, groups, reference)
        parts.insert(0, Picture("pca", "Principal components", caption, draw))
    if regions is not None and len(regions):
        words = "Each made a component alone, as an inversion or the MHC does."
        parts.append(Table("Regions left out", words, regions, _REGION_COLUMNS))
    return Section("Principal components", summary, parts)


def _score_figure(
    scores: pd.DataFrame,
    eigenvalues: pd.DataFrame,
    groups: Colouring,
    reference: pd.DataFrame | None,
) -> Figure:
    figure, shown = new_figure(3.3), evenly(len(scores), _MOST_POINTS)
    panels = figure.subplots(1, min(len(eigenvalues) // 2, 2), squeeze=False)[0]
    for axes, pair in zip(panels, ([0, 1], [2, 3]), strict=False):
        names = [f"PC{k + 1}" for k in pair]
        if reference is not None:
            behind = reference[names].to_numpy()[evenly(len(reference), _MOST_POINTS)]
            axes.scatter(*behind.T, point_area(len(behind)), FAINT, linewidths=0)
        xy = scores[names].to_numpy()[shown]
        scatter(axes, xy, groups.group_of[shown], groups, point_area(len(shown)))
        x, y = (f"PC{k + 1} ({eigenvalues['VARIANCE'][k]:.1%})" for k in pair)
        axes.set(xlabel=x, ylabel=y)
        axes.locator_params(nbins=5)
    add_legend(figure, groups)
    return figure


def _eigenvalue_figure(eigenvalues: pd.DataFrame, noise_limit: float) -> Figure:
    figure = new_figure(2.0, 4.0)
    axes = figure.subplots()
    colours = np.where(eigenvalues["ABOVE_NOISE"], BLUE, GREY)
    axes.bar(eigenvalues["PC"], eigenvalues["EIGENVALUE"], color=colours)
    axes.axhline(noise_limit, color="black", linewidth=0.7, linestyle="--")
    axes.set(xlabel="Component", ylabel="Eigenvalue", xlim=(0.4, len(eigenvalues) + 0.6))
    count_ticks(axes.xaxis)
    return figure
