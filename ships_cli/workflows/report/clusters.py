"""The report's section on populations."""

from dataclasses import fields

from ships_cli.io.results.files import Saved
from ships_cli.io.tables.side_tables import read_sample_table
from ships_cli.report.clusters_section import ClusterTables, clusters_section
from ships_cli.report.page import Section
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import Run, log


def section(run: Run, saved: Saved, request: Request) -> Section:
    labels = request.labels
    clusters = saved.table(".tsv")
    known = None
    if labels is None and saved.has(".labels.tsv"):
        labels = saved.path(".labels.tsv")
    if labels is not None:
        table = read_sample_table(labels, clusters)
        log.info("%s: %d of %d samples matched.", labels, table.matched, len(clusters))
        known = table.values[table.column(request.label_name)]
    others = [saved.table(f".{field.name}.tsv") for field in fields(ClusterTables)[1:]]
    return clusters_section(ClusterTables(clusters, *others), known, saved.record)
