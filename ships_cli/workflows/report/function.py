"""`ships report`: one HTML page, and figure files, from the results saved under a prefix."""

import importlib
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import GenotypeInput
from ships_cli.io.paths import PathLike, TableInput
from ships_cli.io.results.files import Saved, load_results, results_prefix
from ships_cli.report.page import Section, html_page
from ships_cli.report.style import render
from ships_cli.workflows.options import Resources
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import Run, start_run

_ANALYSES = ("clusters", "blocks", "assoc")


@dataclass(frozen=True)
class ReportResult:
    page: Path
    figures: dict[str, Path]  # each PNG by name; its PDF lies beside it


def write_report(
    results: PathLike,
    out: PathLike | None = None,
    *,
    labels: TableInput | None = None,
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
        request = Request(labels, label_name, region, genotypes)
        sections = [_section(run, found, request) for found in saved.values()]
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


def _section(run: Run, saved: Saved, request: Request) -> Section:
    # Each section loads its own libraries, so a report pays only for those that it has.
    module = importlib.import_module(f"ships_cli.workflows.report.{saved.analysis}")
    record = saved.record
    return replace(
        module.section(run, saved, request),
        provenance=f"ships {record['program_version']}, seed {record['seed']}: {record['command']}",
        warnings=record.get("warnings", ()),
    )
