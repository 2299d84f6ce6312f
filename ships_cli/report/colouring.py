"""Samples as points, coloured by group, and their key."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ships_cli.report.style import DISTINCT, GREY, WIDTH, colour, marker, readable


@dataclass(frozen=True)
class Colouring:
    """What colours the points: known labels, or else the clusters. Group -1 is everyone else."""

    names: list[str]
    group_of: np.ndarray
    looks: list[int]
    rest: str = ""

    @classmethod
    def from_labels(cls, labels: pd.Series, places: np.ndarray) -> "Colouring":
        """Labels follow their samples' `places`, so that neighbours differ in colour."""
        counts = labels.value_counts()
        middles = pd.Series(places).groupby(labels.to_numpy()).median()
        names = middles[counts.index[:DISTINCT]].sort_values(kind="stable").index
        rest = "other" if len(counts) > DISTINCT else "no label"
        shown = [readable(name, 24) for name in names]
        return cls(shown, names.get_indexer(labels), list(range(len(names))), rest)

    def styles(self) -> list[tuple[int, str, str, str]]:
        """Index, name, colour and marker of each group that has a member."""
        named = [
            (i, self.names[i], colour(look), marker(look)) for i, look in enumerate(self.looks)
        ]
        return named + [(-1, self.rest, GREY, "o")] * bool((self.group_of < 0).any())


def scatter(
    axes: Axes, xy: np.ndarray, group_of: np.ndarray, groups: Colouring, area: float
) -> None:
    """Large groups go below, so that a lone sample of another stays in sight."""
    for index, _, tint, shape in groups.styles():
        points = xy[group_of == index]
        axes.plot(
            *points.T,
            linestyle="",
            marker=shape,
            markersize=np.sqrt(area) * {"o": 1, "s": 0.9, "D": 0.8}.get(shape, 1.2),
            markerfacecolor=tint,
            markeredgecolor="white",
            markeredgewidth=area / 60,
            zorder=3 - len(points) / len(xy),
        )


def add_legend(figure: Figure, groups: Colouring) -> None:
    """Put the key below the figure, which grows to hold it."""
    styles = groups.styles()
    column_inches = 0.35 + 0.06 * max(len(name) for _, name, _, _ in styles)
    rows = -(-len(styles) // int((WIDTH - 0.2) / column_inches))
    figure.set_figheight(figure.get_figheight() + 0.15 * rows + 0.1)
    figure.legend(
        [Line2D([], [], ls="", marker=shape, color=tint, mew=0) for _, _, tint, shape in styles],
        [f" {name}" for _, name, _, _ in styles],  # matplotlib hides names that start with _
        loc="outside lower center",
        ncols=-(-len(styles) // rows),
        handletextpad=0,
        columnspacing=0.8,
    )
