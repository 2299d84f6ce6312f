"""Genes under a locus, in rows, with as many names as fit."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ships_cli.report.style import GREY, INK, readable

MOST_ROWS, _MOST_NAMES, _MOST_TRIED = 5, 30, 150
_LETTER = 0.0085  # the width of one, as a share of the track's
_GENE = "#1B4F72"


def gene_rows(genes: pd.DataFrame, low: float, high: float, foci: np.ndarray) -> pd.DataFrame:
    """Add each gene's LABEL, its MIDDLE, and its ROW, which is -1 where no name fits.

    The gene nearest the first of the positions `foci` has the first claim; then coding genes, by
    their distance from any; then others.
    """
    starts, ends = np.maximum(genes["BP1"], float(low)), np.minimum(genes["BP2"], float(high))
    forms = genes["STRAND"].map({"+": "{}→", "-": "←{}"}).fillna("{}")
    labels = [
        form.format(readable(name, 22)) for form, name in zip(forms, genes["GENE"], strict=True)
    ]
    half = np.array([len(label) + 2 for label in labels]) * _LETTER * (high - low) / 2
    middles = np.clip((starts + ends).to_numpy() / 2, low + half, high - half)
    left, right = np.minimum(starts, middles - half).to_numpy(), np.maximum(ends, middles + half)
    right, coding = right.to_numpy(), genes["CODING"].to_numpy()
    apart = np.maximum(starts.to_numpy() - foci[:, None], foci[:, None] - ends.to_numpy()).clip(0)
    ranks = np.full(len(genes), 2) - coding
    if len(genes):
        ranks[(2 * apart[0] - coding).argmin()] = 0
    rows = np.full(len(genes), -1)
    for gene in np.lexsort((apart.min(axis=0), ranks))[:_MOST_TRIED]:
        if np.count_nonzero(rows >= 0) == _MOST_NAMES:
            break
        taken = rows[(left < right[gene]) & (right > left[gene])]
        rows[gene] = next((row for row in range(MOST_ROWS) if row not in taken), -1)
    return genes.assign(BP1=starts, BP2=ends, LABEL=labels, MIDDLE=middles, ROW=rows)


def track_rows(genes: pd.DataFrame) -> int:
    """`genes` are from `gene_rows`. Those without a name share a last row."""
    return max(genes["ROW"].nunique(), 1)


def draw_genes(axes: Axes, genes: pd.DataFrame) -> None:
    """On an axis of Mb."""
    count, unnamed = track_rows(genes), int((genes["ROW"] < 0).sum())
    rows = genes["ROW"].where(genes["ROW"] >= 0, count - 1.4)
    shades = np.where((genes["CODING"] == 1) & (genes["ROW"] >= 0), _GENE, GREY)
    # The outline keeps a gene that is narrower than a pixel in sight.
    ends = genes["BP1"] / 1e6, genes["BP2"] / 1e6
    axes.barh(rows + 0.8, ends[1] - ends[0], 0.22, ends[0], color=shades, ec=shades, lw=0.4)
    for gene in genes[genes["ROW"] >= 0].itertuples():
        place = gene.MIDDLE / 1e6, gene.ROW + 0.62
        axes.text(*place, gene.LABEL, size=6, style="italic", ha="center", color=INK)
    if unnamed or genes.empty:
        words = f"{unnamed:,} more" if unnamed else "none here"
        axes.text(1.01, 0.03, words, transform=axes.transAxes, size=6, color=GREY)
    axes.set(ylim=(count + 0.1 - 0.35 * bool(unnamed), 0), yticks=[])
