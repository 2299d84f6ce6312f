"""The figures that show clusters as areas: the similarity heat map, and membership across K."""

from itertools import pairwise

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ships_cli.report.cluster_layout import ClusterLayout
from ships_cli.report.style import INK, colour, count_ticks, new_figure, spaced

_FINER_ROWS = 5


def heatmap_figure(similarity: np.ndarray, cluster_of: np.ndarray, names: list[str]) -> Figure:
    """`cluster_of` gives each row's place in `names`."""
    order = np.argsort(cluster_of, kind="stable")
    values = similarity[np.ix_(order, order)]
    np.fill_diagonal(values, np.nan)
    # A few close relatives would otherwise use up the colours.
    low, high = np.nanquantile(values, [0.002, 0.998])
    np.fill_diagonal(values, high)
    figure = new_figure(5.2, 6.2)
    axes = figure.subplots()
    image = axes.imshow(values, cmap="viridis", vmin=low, vmax=high, interpolation="none")
    figure.colorbar(image, shrink=0.6, extend="both", label="Similarity").outline.set_visible(False)
    edges = np.searchsorted(cluster_of[order], np.arange(len(names) + 1)) - 0.5
    for start, stop in pairwise(edges):
        side = stop - start
        axes.add_patch(Rectangle((start, start), side, side, fill=False, color=INK, linewidth=0.6))
    centres = (edges[:-1] + edges[1:]) / 2
    named = spaced(centres, np.diff(edges), len(values) / 52)
    ticks = centres[named], [names[index] for index in named]
    axes.set_xticks(*ticks, rotation=90 * (len(names) > 8), size=6.5)
    axes.set_yticks(*ticks, size=6.5)
    axes.tick_params(length=2)
    axes.spines[:].set_visible(False)
    return figure


def membership_figure(layout: ClusterLayout) -> Figure:
    """A cluster wears the colour of the largest final cluster in it, or of the one it is in."""
    rows = min(
        layout.paths.shape[1], max(layout.k + _FINER_ROWS, layout.other_levels.get("FINE", 0))
    )
    final = layout.edges(layout.k)
    boxes, colours = [], []
    for k in range(1, rows + 1):
        for (start, stop), leader in zip(pairwise(layout.edges(k)), layout.leaders(k), strict=True):
            boxes.append([(start, k - 0.5), (stop, k - 0.5), (stop, k + 0.5), (start, k + 0.5)])
            colours.append(to_rgba(colour(layout.looks[leader]), 1 if k <= layout.k else 0.35))
    figure = new_figure(min(0.2 * rows, 4.5) + 0.9)
    axes = figure.subplots()
    axes.add_collection(PolyCollection(boxes, facecolors=colours, edgecolors="white", lw=0.5))
    chosen = Rectangle((0, layout.k - 0.5), final[-1], 1, fill=False, color=INK, clip_on=False)
    axes.add_patch(chosen)
    for name, k in {"CLUSTER": layout.k, **layout.other_levels}.items():
        axes.annotate(name, (final[-1], k), (3, 0), textcoords="offset points", va="center", size=6)
    axes.set(xlim=(0, final[-1]), ylim=(rows + 0.5, 0.5), ylabel="K")
    axes.set_xlabel("Samples, in the order of the tree")
    step = 1 if rows <= 25 else 5
    regular = [k for k in range(step, rows + 1, step) if abs(k - layout.k) > step / 3]
    axes.set_yticks([*regular, layout.k])
    axes.get_yticklabels()[-1].set_fontweight("bold")
    count_ticks(axes.xaxis)
    centres, upright = (final[:-1] + final[1:]) / 2, layout.k <= 8
    named = spaced(centres, np.diff(final), final[-1] / (32 if upright else 64))
    top = axes.secondary_xaxis("top")
    top.set_xticks(centres[named], [layout.names[i] for i in named], rotation=90 * (not upright))
    top.tick_params(length=2, labelsize=6.5)
    axes.spines[:].set_visible(False)
    top.spines[:].set_visible(False)
    return figure
