"""The report's section on association."""

from ships_cli.io.results.files import Saved
from ships_cli.report.association_section import association_section
from ships_cli.report.page import Section
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import Run


def section(run: Run, saved: Saved, request: Request) -> Section:
    path, norms = saved.table(".path.tsv"), saved.table(".norms.tsv")
    return association_section(saved.table(".tsv"), path, norms, saved.record)
