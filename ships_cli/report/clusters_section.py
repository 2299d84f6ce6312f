"""The report's section on populations."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from ships_cli.report.cluster_layout import ClusterLayout, composition
from ships_cli.report.cluster_panels import heatmap_figure, membership_figure
from ships_cli.report.cluster_points import POINTS_PER_CLUSTER, coordinates_figure, tree_figure
from ships_cli.report.colouring import Colouring
from ships_cli.report.curves import cluster_gap_figure, has_evidence
from ships_cli.report.page import Picture, Section, Table, plural

_SUMMARY_COLUMNS = {
    "CLUSTER": ("Cluster", ""),
    "N": ("Samples", ",d"),
    "KIND": ("Kind", ""),
    "BROAD": ("Broad", ""),
    "NFINE": ("Fine groups", ",d"),
    "MISSING": ("Missing", ".1%"),
    "HET": ("Heterozygosity", ".3f"),
    "NEAREST": ("Nearest", ""),
    "FST": ("Fst to it", ".4f"),
    "BP": ("Bootstrap", ".2f"),
    "AU": ("AU", ".2f"),
    "LABELS": ("Labels", ""),
}


@dataclass(frozen=True)
class ClusterTables:
    """The saved tables, named as their files are."""

    clusters: pd.DataFrame
    pruning: pd.DataFrame
    gap: pd.DataFrame
    summary: pd.DataFrame
    pcs: pd.DataFrame
    heatmap: pd.DataFrame


def _point_pictures(
    layout: ClusterLayout, pcs: pd.DataFrame, labels: pd.Series | None
) -> list[Picture]:
    coordinates = pcs.filter(regex=r"^PC\d+$").fillna(0)
    coordinates = coordinates.assign(PC1=coordinates.get("PC1", 0), PC2=coordinates.get("PC2", 0))
    values = coordinates.to_numpy(float)
    groups = layout.colouring
    caption = (
        "Each box holds one cluster's members, on the two directions in which they spread most "
        "among the leading principal components, with outliers drawn closer. "
        "Where there is room, each split carries the K at which it appears."
    )
    if "FINE" in layout.other_levels:
        caption += " Fine counts the groups that the finest level has in each cluster."
    if labels is not None:
        groups = Colouring.from_labels(labels, layout.cluster_of)
        caption += " Colours and the counts on the right are known labels, unused in clustering."
    drawn = f" At most {POINTS_PER_CLUSTER} members of a cluster are drawn, chosen at random."
    drawn *= bool(layout.sizes.max() > POINTS_PER_CLUSTER)
    tree = partial(tree_figure, layout, values, groups, labels)
    return [
        Picture("tree", "The SHIPS tree", caption + drawn, tree),
        Picture(
            "pcs",
            "Principal components",
            "Samples on the leading axes of their variation, coloured by cluster. Clusters that "
            f"overlap here may be apart on other axes.{drawn}",
            partial(coordinates_figure, layout, values),
        ),
    ]


def _heatmap_picture(layout: ClusterLayout, heatmap: pd.DataFrame) -> Picture:
    cluster_of = pd.Index(layout.names).get_indexer(heatmap["CLUSTER"])
    values = heatmap.iloc[:, -len(heatmap) :].to_numpy(float)
    caption = "Samples are in the order of the tree, and squares outline the clusters."
    if len(heatmap) < len(layout.cluster_of):
        caption += f" A selection of {len(heatmap):,} samples is shown."
    draw = partial(heatmap_figure, values, cluster_of, layout.names)
    return Picture("heatmap", "Similarity between samples", caption, draw)


def _summary(
    clusters: pd.DataFrame, layout: ClusterLayout, unplaced: int, record: dict[str, Any]
) -> str:
    sizes = layout.sizes
    text = f"{plural(sizes.sum(), 'sample')} form {plural(layout.k, 'cluster')}"
    if sizes.min() < sizes.max():
        text += f" of {sizes.min():,} to {sizes.max():,} members"
    if broad := layout.other_levels.get("BROAD"):
        text += f". They lie in {plural(broad, 'broad group')}"
    if fine := layout.other_levels.get("FINE"):
        text += f". The finest level has {fine:,} groups"
    if record.get("continuum"):
        text += ". They vary in ancestry beyond chance, but as a continuum, without a gap"
    if record.get("discounted"):
        text += f". Left out, because they split samples alone: {'; '.join(record['discounted'])}"
    flags = clusters.get("FLAG", pd.Series()).value_counts().drop("ok", errors="ignore")
    if len(flags):
        text += ". Assigned but flagged: "
        text += ", ".join(f"{count:,} as {flag}" for flag, count in flags.items())
    if unplaced:
        text += f". No cluster could be given to {plural(unplaced, 'other sample')}"
    if record.get("clines"):
        text += (
            f". These pairs have no gap between them, so their borders may be cuts through a "
            f"cline: {', '.join(record['clines'])}"
        )
    return f"{text}."


def clusters_section(
    tables: ClusterTables, labels: pd.Series | None, record: dict[str, Any]
) -> Section:
    """`labels` has a value or None for each row of the clusters table."""
    placed = tables.clusters["CLUSTER"].notna().to_numpy()
    clusters = tables.clusters[placed]
    layout = ClusterLayout.of(clusters, tables.pruning[placed])
    labels = None if labels is None else labels[placed]

    parts: list[Picture | Table] = [*_point_pictures(layout, tables.pcs[placed], labels)]
    if tables.gap["GAP"].notna().any():
        caption = (
            "Gap(k) is how much tighter k clusters are than they would be with no structure; "
            "bars, often smaller than the points, are one standard error."
        )
        if has_evidence(tables.gap):
            caption += (
                " Unless K was given, it is chosen split by split: the other panels compare the "
                "split that makes k clusters with what it needs (the line at 1). Open points were "
                "not kept; one may pass here and still leave a part too like another cluster."
            )
        parts.append(
            Picture("gap", "Choice of K", caption, partial(cluster_gap_figure, tables.gap))
        )
    if len(tables.heatmap) > 1:
        parts.append(_heatmap_picture(layout, tables.heatmap))
    caption = (
        "Each row is the partition into K clusters; the chosen one is outlined. Above it, a "
        "cluster has the colour of its largest part. The pale rows below hold finer splits."
    )
    parts.append(
        Picture("membership", "Membership across K", caption, partial(membership_figure, layout))
    )

    rows = tables.summary.dropna(axis=1, how="all")
    if labels is not None:
        words = labels.groupby(clusters["CLUSTER"].to_numpy()).apply(composition, 4, 40)
        rows = rows.assign(LABELS=rows["CLUSTER"].map(words))
    caption = "Fst is Hudson's estimate." if "FST" in rows else ""
    parts.append(Table("The clusters", caption, rows, _SUMMARY_COLUMNS))
    return Section("Populations", _summary(clusters, layout, int((~placed).sum()), record), parts)
