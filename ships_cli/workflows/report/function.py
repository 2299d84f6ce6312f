"""`ships report`: one HTML page, and figure files, from the results saved under a prefix."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Unpack

import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import GenotypeInput
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import Saved, load_results, results_prefix
from ships_cli.io.tables.side_tables import read_sample_table
from ships_cli.report.blocks_section import blocks_section
from ships_cli.report.clusters_section import ClusterTables, clusters_section
from ships_cli.report.page import Section, html_page
from ships_cli.report.style import render
from ships_cli.workflows.options import Resources
from ships_cli.workflows.run import Run, log, start_run

_ANALYSES = ("clusters", "blocks", "assoc")


@dataclass(frozen=True)
class ReportResult:
    page: Path
    figures: dict[str, Path]  # each PNG by name; its PDF lies beside it


def write_report(
    results: PathLike,
    out: PathLike | None = None,
    *,
    labels: PathLike | None = None,
    label_name: str | None = None,
    region: str | None = None,
    genotypes: GenotypeInput | None = None,
    **resources: Unpack[Resources],
) -> ReportResult:
    """Draw every analysis saved under the prefix `results`, as OUT.report.html and figure files.

    `out` defaults to that prefix. `genotypes` is needed only if the fileset of an `ld_blocks` run
    has moved.
    """
    prefix, saved = _load(results)
    for option, value, analysis in (
        ("--labels", labels, "clusters"),
        ("--region", region, "blocks"),
    ):
        if value is not None and analysis not in saved:
            raise InputError(
                f"{option} needs {prefix}.{analysis}.json, which does not exist. "
                f"Run that analysis with --out {prefix}, or leave the option out."
            )
    out = prefix if out is None else os.fspath(out)
    with start_run("report", out, resources) as run:
        run.protect(labels)
        builders: dict[str, Callable[[Saved], Section]] = {
            "clusters": partial(_clusters, labels=labels, label_name=label_name),
            "blocks": partial(_blocks, run, region=region, genotypes=genotypes),
            "assoc": _association,
        }
        sections = [
            replace(builders[name](found), provenance=_provenance(found))
            for name, found in saved.items()
        ]
        pictures = [picture for section in sections for picture in section.pictures]
        with run.stage("draw"):
            drawn = run.track(pictures, len(pictures), "Figures")
            images = {picture.name: render(picture.draw) for picture in drawn}
        page = html_page(Path(out).name, sections, images)
        run.write(".html", partial(Path.write_bytes, data=page.encode()))
        for name, image in images.items():
            run.write(f".{name}.png", partial(Path.write_bytes, data=image.png))
            run.write(f".{name}.pdf", partial(Path.write_bytes, data=image.pdf))
        run.describe({"analyses": list(saved)})
    figures = {name: Path(f"{out}.report.{name}.png") for name in images}
    return ReportResult(Path(f"{out}.report.html"), figures)


def _load(results: PathLike) -> tuple[str, dict[str, Saved]]:
    for prefix in (os.fspath(results), *(results_prefix(results, name) for name in _ANALYSES)):
        present = [name for name in _ANALYSES if Path(f"{prefix}.{name}.json").is_file()]
        if present:
            return prefix, {name: load_results(prefix, name) for name in present}
    raise InputError(
        f"There are no results under {results}: none of {results}.clusters.json, .blocks.json "
        "and .assoc.json exists. Give the --out of a finished cluster, ld-blocks or assoc run."
    )


def _provenance(saved: Saved) -> str:
    record = saved.record
    return f"ships {record['program_version']}, seed {record['seed']}: {record['command']}"


def _optional(saved: Saved, name: str) -> pd.DataFrame | None:
    return saved.table(f".{name}.tsv") if saved.has(f".{name}.tsv") else None


def _clusters(saved: Saved, labels: PathLike | None, label_name: str | None) -> Section:
    clusters = saved.table(".tsv")
    known = None
    if labels is None and saved.has(".labels.tsv"):
        labels = saved.path(".labels.tsv")
    if labels is not None:
        table = read_sample_table(labels, clusters)
        log.info("%s: %d of %d samples matched.", labels, table.matched, len(clusters))
        known = table.values[table.column(label_name)]
    others = [saved.table(f".{field.name}.tsv") for field in fields(ClusterTables)[1:]]
    return clusters_section(ClusterTables(clusters, *others), known, saved.record)


def _blocks(run: Run, saved: Saved, region: str | None, genotypes: GenotypeInput | None) -> Section:
    from ships_cli.workflows.report.region import read_region  # it loads the compiled kernels

    blocks = saved.table(".tsv")
    curves = _optional(saved, "gap"), _optional(saved, "costs")
    try:
        triangle = read_region(run, saved, blocks, region, genotypes)
    except (InputError, OSError) as error:
        if region is not None or genotypes is not None:
            raise
        log.warning("The report has no LD triangle: %s", error)
        return blocks_section(blocks, *curves, str(error))
    return blocks_section(blocks, *curves, triangle)


def _association(saved: Saved) -> Section:
    from ships_cli.report.association_section import association_section  # it loads scipy

    path, norms = saved.table(".path.tsv"), saved.table(".norms.tsv")
    return association_section(saved.table(".tsv"), path, norms, saved.record)
