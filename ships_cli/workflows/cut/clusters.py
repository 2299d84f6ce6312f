"""`ships cut OUT.clusters`: another number of clusters from a saved tree, without genotypes."""

from typing import Unpack

import numpy as np

from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import load_results
from ships_cli.population.clustering import Counts
from ships_cli.workflows.cluster.tables import (
    CLUSTER_DETAILS,
    SAMPLE_DETAILS,
    ClusterResult,
    Samples,
    add_levels,
    newick,
    partition_tables,
    saved_tree,
)
from ships_cli.workflows.options import Resources
from ships_cli.workflows.run import log, start_run

# What the record says about the tree, and so stays true of any cut.
_INHERITED = (
    "seed",
    "counts",
    "filters",
    "variants_used",
    "method",
    "route",
    "discounted",
    "levels",
)


def cut_clusters(
    prefix: PathLike,
    out: PathLike | None = None,
    *,
    k: int | None,
    level: str | None,
    **resources: Unpack[Resources],
) -> ClusterResult:
    """A partition of a finished `cluster` run, by `k` or `level`. What needs genotypes is NA."""
    with start_run("clusters", out, resources) as run:
        saved = load_results(prefix, "clusters")
        run.protect(*(saved.prefix + ending for ending in saved.record["files"]))
        pruning = saved.table(".pruning.tsv")
        finest = pruning.iloc[:, -1]
        samples = Samples(pruning[["FID", "IID"]], finest.notna().to_numpy())
        tree = saved_tree(saved.table(".tree.tsv"), finest.dropna())
        levels = saved.record["levels"]
        counts = Counts(**levels) if levels else Counts(*[saved.record["k"]] * 3)
        if k is None:
            if level not in Counts._fields:
                raise InputError(f"--level {level} is unknown. Use broad, cluster or fine.")
            if not levels:
                raise InputError(f"{prefix} has no levels. Give --k, or run ships cluster again.")
            k = levels[level]
        if not 1 <= k <= tree.max_k:
            raise InputError(
                f"--k {k} is outside the saved tree, which has 1 to {tree.max_k} clusters. "
                f"For more, run ships cluster with --k or a higher --max-k."
            )
        names = pruning.iloc[samples.placed, 2:]
        partitions = np.array([names[cut].str[1:].astype(np.int32) - 1 for cut in names]).T
        tables = partition_tables(samples, tree, partitions, k)
        for name, details in ("clusters", SAMPLE_DETAILS), ("summary", CLUSTER_DETAILS):
            tables[name][list(details)] = np.nan
        if k == saved.record["k"]:
            tables |= {"clusters": saved.table(".tsv"), "summary": saved.table(".summary.tsv")}
        gap, heatmap = saved.table(".gap.tsv"), saved.table(".heatmap.tsv")
        gap["SELECTED"] = (gap["K"] == k).astype(int)
        heatmap["CLUSTER"] = tables["clusters"]["CLUSTER"].to_numpy()[heatmap["ROW"] - 1]
        labels = (
            saved.table(".labels.tsv", converters={"LABEL": str})
            if saved.has(".labels.tsv")
            else None
        )
        pcs = saved.table(".pcs.tsv")
        result = ClusterResult(
            **tables,
            gap=gap,
            pcs=pcs,
            heatmap=heatmap,
            labels=labels,
            newick=newick(tree, partitions[:, k - 1]),
            comparison=None,
        )
        add_levels(result, counts.cut_at(k))
        inherited = {key: saved.record[key] for key in _INHERITED if key in saved.record}
        run.describe(inherited, {"cut_from": saved.prefix, "k": k})
        result.write(run)
        log.info("Cut into %d clusters of %s samples.", k, ", ".join(map(str, result.summary["N"])))
    return result
