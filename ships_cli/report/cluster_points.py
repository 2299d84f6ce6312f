"""The figures that show each sample as a point: the SHIPS tree, and principal coordinates."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ships_cli.report.cluster_layout import ClusterLayout, composition
from ships_cli.report.colouring import Colouring, add_legend, scatter
from ships_cli.report.dendrogram import links
from ships_cli.report.style import DISTINCT, INK, name_point, new_figure, point_area, spaced

POINTS_PER_CLUSTER = 400
_LINE_CHARACTERS = 40
_CHARACTER_PERCENT = 0.78  # of the width, at 6.5 points
_NOTES_HEADING = "Known labels"


def _shown(layout: ClusterLayout) -> list[np.ndarray]:
    """Each cluster's members, or a fixed random draw where more would only be a blot."""
    rng = np.random.default_rng(0)
    members = (np.flatnonzero(layout.cluster_of == cluster) for cluster in range(layout.k))
    return [rng.permutation(group)[:POINTS_PER_CLUSTER] for group in members]


def _own_axes(coordinates: np.ndarray) -> np.ndarray:
    """Members on their own two leading axes, squeezed into -1..1 so that no outlier rules."""
    centred = coordinates - coordinates.mean(axis=0)
    scores = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    spread = abs(scores).mean(axis=0)
    return np.tanh(scores / np.where(spread > 1e-9, 2.5 * spread, 1))


def _short_composition(labels: pd.Series) -> str:
    texts = [composition(labels, most, 18) for most in (4, 3, 2, 1)]
    return next((text for text in texts if len(text) <= _LINE_CHARACTERS), texts[-1])


def _branches(axes: Axes, layout: ClusterLayout, tips: float) -> None:
    order = np.argsort(-layout.parted_at)
    corners = links(order + 1)[..., ::-1]
    step = (tips - 2) / corners[..., 0].max(initial=1)
    corners[..., 0] = tips - corners[..., 0] * step
    axes.add_collection(LineCollection(list(corners), colors=INK, linewidths=0.7))
    if step < 2 * _CHARACTER_PERCENT:  # the numbers would hide the branches
        return
    patch = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none"}
    for k, (x, y) in zip(layout.parted_at[order], corners[:, 1:3].mean(axis=1), strict=True):
        axes.text(x, y, str(k), ha="center", va="center", size=6, color="#555555", bbox=patch)


def tree_figure(
    layout: ClusterLayout, coordinates: np.ndarray, groups: Colouring, labels: pd.Series | None
) -> Figure:
    row_inches = float(np.clip(4 / layout.k, 0.2, 0.6))
    figure = new_figure(row_inches * layout.k + 0.25)
    axes = figure.subplots()
    axes.set(xlim=(0, 100), ylim=(layout.k - 0.5, -0.5))
    axes.set_axis_off()
    # From left to right, in percent of the width: branches, names, box of points, composition.
    notes = (
        []
        if labels is None
        else [_short_composition(labels[layout.cluster_of == row]) for row in range(layout.k)]
    )
    box_right = 99 - _CHARACTER_PERCENT * max(map(len, [*notes, _NOTES_HEADING])) * bool(notes)
    tips = 0.38 * box_right
    levels = layout.other_levels
    count_right = tips + 12.2
    fine_right = count_right + 6 * ("FINE" in levels)
    box_left = fine_right + 0.8 + 7 * ("BROAD" in levels)

    _branches(axes, layout, tips)
    shown = _shown(layout)
    centre, half = (box_left + box_right) / 2, (box_right - box_left) / 2
    reach = [half - 1, 0.45 - 0.04 / row_inches]
    places = [
        [centre, row] + _own_axes(coordinates[rows]) * reach for row, rows in enumerate(shown)
    ]
    area = point_area(max(map(len, shown)) * 2.4 / row_inches)
    scatter(axes, np.vstack(places), groups.group_of[np.concatenate(shown)], groups, area)
    rows = np.arange(layout.k)
    axes.barh(rows, 2 * half, 0.92, box_left, color="#F7F7F7", edgecolor="#CCCCCC", linewidth=0.5)
    for row, name, size in zip(rows.tolist(), layout.names, layout.sizes, strict=True):
        axes.text(tips + 0.7, row, name, va="center", weight="bold", size=7.5)
        axes.text(count_right, row, f"{size:,}", ha="right", va="center", size=7)
        if labels is not None:
            axes.text(box_right + 1, row, notes[row], va="center", size=6.5).set_in_layout(False)
    headings = [
        ("Cluster", tips + 0.7, "left"),
        ("n", count_right, "right"),
        ("Members", centre, "center"),
    ]
    if "FINE" in levels:
        headings.append(("Fine", fine_right, "right"))
        for row, count in enumerate(layout.fine_counts()):
            axes.text(fine_right, row, str(count), ha="right", va="center", size=7)
    if "BROAD" in levels:
        headings.append(("Broad", fine_right + 1.5, "left"))
        for name, first, last in layout.broad_groups():
            axes.plot([fine_right + 1.8] * 2, [first - 0.35, last + 0.35], color=INK, linewidth=1.2)
            axes.text(fine_right + 2.6, (first + last) / 2, name, va="center", size=7.5)
    if labels is not None:
        headings.append((_NOTES_HEADING, box_right + 1, "left"))
        add_legend(figure, groups)
    for words, x, side in headings:
        axes.text(x, -0.5, words, ha=side, va="bottom", size=7, color="#555555")
    return figure


def _name_clusters(axes: Axes, layout: ClusterLayout, xy: np.ndarray) -> None:
    centres = pd.DataFrame(xy).groupby(layout.cluster_of).median().to_numpy()
    room = np.ptp(xy, axis=0) * (0.09, 0.05)
    for cluster in spaced(centres / np.where(room, room, 1), layout.sizes, 1):
        name_point(axes, layout.names[cluster], centres[cluster], weight="bold")


def coordinates_figure(layout: ClusterLayout, coordinates: np.ndarray) -> Figure:
    figure = new_figure(3.3)
    clusters = layout.colouring
    shown = np.concatenate(_shown(layout))
    panels = figure.subplots(1, min(coordinates.shape[1] // 2, 2), squeeze=False)[0]
    for panel, axes in enumerate(panels):
        xy = coordinates[:, 2 * panel : 2 * panel + 2]
        scatter(axes, xy[shown], clusters.group_of[shown], clusters, point_area(len(shown)))
        _name_clusters(axes, layout, xy)
        axes.set(xlabel=f"PC{2 * panel + 1}", ylabel=f"PC{2 * panel + 2}")
        axes.locator_params(nbins=5)
    if layout.k <= DISTINCT:
        add_legend(figure, clusters)
    return figure
