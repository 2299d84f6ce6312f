"""The report's section on populations."""

from dataclasses import fields

from ships_cli.io.results.files import Saved
from ships_cli.report.clusters_section import ClusterTables, clusters_section
from ships_cli.report.page import Section
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import Run


def section(run: Run, saved: Saved, request: Request) -> Section:
    clusters = saved.table(".tsv")
    known = request.known_labels(saved, clusters)
    others = [saved.table(f".{field.name}.tsv") for field in fields(ClusterTables)[1:]]
    return clusters_section(ClusterTables(clusters, *others), known, saved.record)
