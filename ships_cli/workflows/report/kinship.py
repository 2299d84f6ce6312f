"""The report's section on a run of `ships kinship`."""

from ships_cli.io.results.files import Saved
from ships_cli.report.kinship_section import kinship_section
from ships_cli.report.page import Section
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import Run


def section(run: Run, saved: Saved, request: Request) -> Section:
    return kinship_section(saved.table(".tsv"), saved.table(".samples.tsv"), saved.record)
