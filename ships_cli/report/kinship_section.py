"""Relatives: their pairs, their families, and each sample's calls."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ships_cli.algebra.kinship.relatives import DEGREES, least_kinship
from ships_cli.genotypes.runs import evenly
from ships_cli.report.colouring import Colouring, add_legend, scatter
from ships_cli.report.page import Picture, Section, Table, plural
from ships_cli.report.style import GREY, new_figure, point_area

_MOST_POINTS = 5000  # of each degree, or of samples
_MOST_ROWS = 15
_MOST_NAMES = 6


def kinship_section(pairs: pd.DataFrame, samples: pd.DataFrame, record: dict[str, Any]) -> Section:
    summary = f"Found {plural(len(pairs), 'related pair')} among {plural(len(samples), 'sample')}."
    parts: list[Picture | Table] = []
    if len(pairs):
        counts = ", ".join(f"{count:,} {name}" for name, count in record["pairs"].items() if count)
        summary = (
            f"{summary[:-1]}: {counts}. {record['related_samples']:,} samples have a relative, "
            f"and the unrelated set keeps {record['unrelated_samples']:,}."
        )
        caption = (
            "Each point is a pair. A parent and child share an allele everywhere, so they lie at "
            "the left edge. Dotted lines part the degrees."
        )
        parts += [
            Picture("kinship-pairs", "Related pairs", caption, partial(_draw_pairs, pairs)),
            _closest(pairs),
            _families(samples),
        ]
    caption = (
        "Each point is a sample. F is its lack of heterozygous calls beside others of its "
        "ancestry. Inbreeding and low coverage raise it; contamination lowers it."
    )
    draw = partial(_draw_samples, samples)
    parts.append(Picture("kinship-samples", "Samples", caption, draw))
    return Section("Relatives", summary, parts)


def _points(xy: np.ndarray, groups: Colouring, labels: tuple[str, str]) -> Figure:
    figure = new_figure(3.4)
    axes = figure.add_subplot(xlabel=labels[0], ylabel=labels[1])
    scatter(axes, xy, groups.group_of, groups, point_area(len(xy)))
    add_legend(figure, groups)
    return figure


def _draw_pairs(pairs: pd.DataFrame) -> Figure:
    by_degree = pairs.groupby("DEGREE").indices
    looks = [look for look, name in enumerate(DEGREES) if name in by_degree]
    members = [by_degree[DEGREES[look]] for look in looks]
    shown = [rows[evenly(len(rows), _MOST_POINTS)] for rows in members]
    names = [f"{DEGREES[look]} ({len(rows):,})" for look, rows in zip(looks, members, strict=True)]
    groups = Colouring(names, np.repeat(range(len(shown)), list(map(len, shown))), looks)
    xy = pairs[["IBS0", "KINSHIP"]].to_numpy()[np.concatenate(shown)]
    figure = _points(xy, groups, ("Share of opposite homozygotes (IBS0)", "Kinship"))
    for degree in range(4):
        figure.axes[0].axhline(least_kinship(degree), color=GREY, linestyle=":", linewidth=0.8)
    figure.axes[0].set_ylim(0, max(xy[:, 1].max(), 0.5) + 0.03)
    return figure


def _draw_samples(samples: pd.DataFrame) -> Figure:
    """Of many samples, those that stand out and an even choice of the others."""
    across = "MISSING" if samples["MISSING"].any() else "HET"
    xy = samples[[across, "F"]].to_numpy(float)
    odd = np.argsort(-np.nan_to_num(abs(xy - samples[[across, "F"]].median().to_numpy())), axis=0)
    shown = np.union1d(evenly(len(xy), _MOST_POINTS), odd[: _MOST_POINTS // 10])
    left_out = 1 - samples["UNRELATED"].to_numpy()[shown]
    names = ["in the unrelated set", "left out of it"][: left_out.max() + 1]
    groups = Colouring(names, left_out, list(range(len(names))))
    label = f"Share of calls {'missing' if across == 'MISSING' else 'heterozygous'}"
    return _points(xy[shown], groups, (label, "Inbreeding (F)"))


def _closest(pairs: pd.DataFrame) -> Table:
    rows = pairs.nlargest(_MOST_ROWS, "KINSHIP")
    rows = rows.assign(DEGREE=rows["DEGREE"] + np.where(rows["CERTAIN"], "", " (uncertain)"))
    columns = {
        **{"IID1": ("Sample", ""), "IID2": ("Relative", ""), "DEGREE": ("Degree", "")},
        **{"KINSHIP": ("Kinship", ".3f"), "SE": ("SE", ".3f"), "NSNPS": ("Variants", ",")},
    }
    return Table("The closest pairs", f"{len(rows)} of {len(pairs):,}.", rows, columns)


def _families(samples: pd.DataFrame) -> Table:
    sizes = samples["FAMILY"].value_counts(sort=False)
    largest = sizes[[f"F{number}" for number in range(1, min((sizes > 1).sum(), _MOST_ROWS) + 1)]]
    rows = []
    for family, size in largest.items():
        members = samples[samples["FAMILY"] == family]
        names = ", ".join(members["IID"][:_MOST_NAMES]) + ", ..." * (size > _MOST_NAMES)
        rows.append((family, size, members["UNRELATED"].sum(), names))
    columns = {"Family": "", "Samples": ",", "In the unrelated set": ",", "Members": ""}
    return Table(
        "The largest families",
        f"{len(rows)} of {(sizes > 1).sum():,}.",
        pd.DataFrame(rows, columns=list(columns)),
        {name: (name, spec) for name, spec in columns.items()},
    )
