"""The report's section on principal components."""

from ships_cli.io.results.files import Saved
from ships_cli.report.page import Section
from ships_cli.report.pca_section import pca_section
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import Run


def section(run: Run, saved: Saved, request: Request) -> Section:
    scores = saved.table(".tsv")
    return pca_section(
        scores,
        saved.table(".samples.tsv")["FITTED"].to_numpy(bool),
        saved.table(".eigenvalues.tsv"),
        request.known_labels(saved, scores),
        saved.record,
        saved.table_if_any(".regions.tsv"),
        saved.table_if_any(".reference.tsv"),
    )
