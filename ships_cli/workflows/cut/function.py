"""`ships cut`: hand a saved tree to the workflow of its analysis."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from ships_cli.blocks.cuts import Select
from ships_cli.blocks.tables import BlocksResult
from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import has_results
from ships_cli.workflows.cluster.tables import ClusterResult
from ships_cli.workflows.cut.blocks import cut_blocks
from ships_cli.workflows.cut.clusters import cut_clusters
from ships_cli.workflows.options import Resources


def cut(
    results: PathLike,
    out: PathLike | None = None,
    *,
    k: int | None = None,
    level: str | None = None,
    select: Select | None = None,
    fraction: float | None = None,
    min_ld: float | None = None,
    max_size: int | None = None,
    max_kb: float | None = None,
    formats: Sequence[str] = (),
    **resources: Unpack[Resources],
) -> ClusterResult | BlocksResult:
    """Cut OUT.clusters or OUT.blocks again, with the options of `ships cut`."""
    analyses = [name for name in ("clusters", "blocks") if has_results(results, name)]
    analyses = analyses or [n for n in ("clusters", "blocks") if f".{n}" in Path(results).suffixes]
    if len(analyses) != 1:
        cause = "has two saved trees" if analyses else "has no finished run"
        raise InputError(f"{results} {cause}. Name OUT.clusters or OUT.blocks.")
    if analyses == ["blocks"]:
        if level is not None:
            raise InputError("--level cuts a tree of samples. Name OUT.clusters, or leave it out.")
        return cut_blocks(
            results,
            out,
            select=select,
            k=k,
            fraction=fraction,
            min_ld=min_ld,
            max_size=max_size,
            max_kb=max_kb,
            formats=formats,
            **resources,
        )
    if (
        (k is None) == (level is None)
        or formats
        or {select, fraction, min_ld, max_size, max_kb} != {None}
    ):
        raise InputError("A tree of samples is cut by --k or --level alone. Give one of them.")
    return cut_clusters(results, out, k=k, level=level, **resources)
