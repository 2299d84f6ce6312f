"""`ships report`: one HTML page, and figure files, from the results saved under a prefix."""

import glob
import importlib
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import GenotypeInput
from ships_cli.io.paths import PathLike, TableInput
from ships_cli.io.results.files import Saved, load_results, read_record, results_prefix
from ships_cli.report.page import Picture, Section, html_page
from ships_cli.report.style import render
from ships_cli.workflows.options import Resources
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import Run, start_run

_ANALYSES = ("kinship", "pca", "clusters", "admix", "blocks", "assoc")
_USED_BY = {"--labels": ("clusters", "pca", "admix"), "--region": ("blocks", "assoc")}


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

    `out` defaults to that prefix. `genotypes` is needed only if the fileset of an `ld_blocks` or
    `assoc` run has moved.
    """
    prefix, saved = _load(results)
    analyses = tuple(found.analysis for found in saved)
    for option, value in (("--labels", labels), ("--region", region)):
        if value is not None and not set(_USED_BY[option]) & set(analyses):
            raise InputError(
                f"{option} needs {prefix}.{'.json or .'.join(_USED_BY[option])}.json, which does "
                f"not exist. Run that analysis with --out {prefix}, or leave the option out."
            )
    out = prefix if out is None else os.fspath(out)
    with start_run("report", out, resources) as run:
        run.protect(labels)
        request = Request(labels, label_name, region, genotypes, analyses)
        sections = [_section(run, found, request, prefix) for found in saved]
        pictures = [picture for section in sections for picture in section.pictures]
        with run.stage("draw"):
            drawn = run.track(pictures, len(pictures), "Figures")
            images = {picture.name: render(picture.draw) for picture in drawn}
        page = html_page(Path(out).name, sections, images)
        run.write(".html", partial(Path.write_bytes, data=page.encode()))
        for name, image in images.items():
            run.write(f".{name}.png", partial(Path.write_bytes, data=image.png))
            run.write(f".{name}.pdf", partial(Path.write_bytes, data=image.pdf))
        run.describe({"analyses": list(dict.fromkeys(analyses))})
    figures = {name: Path(f"{out}.report.{name}.png") for name in images}
    return ReportResult(Path(f"{out}.report.html"), figures)


def _load(results: PathLike) -> tuple[str, list[Saved]]:
    for prefix in (os.fspath(results), *(results_prefix(results, name) for name in _ANALYSES)):
        present = [name for name in _ANALYSES if Path(f"{prefix}.{name}.json").is_file()]
        own = (load_results(prefix, name) for name in present)
        # OUT.assoc of several traits only lists them.
        if saved := [*(one for one in own if "trait_files" not in one.record), *_traits(prefix)]:
            return prefix, saved
    raise InputError(
        f"There are no results under {results}: none of {results}.{'.json, .'.join(_ANALYSES)}"
        ".json exists. Give the --out of a finished run."
    )


def _traits(prefix: str) -> list[Saved]:
    """OUT.TRAIT.assoc of runs with several traits, but not a run whose own --out was OUT.other."""
    folder, stem = os.path.split(prefix)
    found = []
    for path in sorted(Path(folder).glob(f"{glob.escape(stem)}.*.assoc.json")):
        trait = path.name[len(stem) + 1 : -len(".assoc.json")]
        if read_record(path).get("trait_name") == trait:
            found.append(load_results(f"{prefix}.{trait}", "assoc"))
    return found


def _section(run: Run, saved: Saved, request: Request, prefix: str) -> Section:
    # Each section loads its own libraries, so a report pays only for those that it has.
    module = importlib.import_module(f"ships_cli.workflows.report.{saved.analysis}")
    record, section = saved.record, module.section(run, saved, request)
    trait = f"{saved.prefix}.".removeprefix(f"{prefix}.")  # "TRAIT.", or nothing
    return replace(
        section,
        parts=[
            replace(part, name=trait + part.name) if isinstance(part, Picture) else part
            for part in section.parts
        ],
        provenance=f"ships {record['program_version']}, seed {record['seed']}: {record['command']}",
        warnings=record["warnings"],
    )
