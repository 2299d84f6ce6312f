"""The report's section on ancestry proportions."""

import numpy as np

from ships_cli.io.results.files import Saved
from ships_cli.report.admix_section import AdmixTables, admix_section
from ships_cli.report.page import Section
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import Run


def section(run: Run, saved: Saved, request: Request) -> Section:
    record = saved.record
    main = saved.table(".tsv").iloc[:, 2:].to_numpy(float)
    uncalled = np.isnan(main[:, :1])
    qs = {
        k: main if k == record["k"] else np.loadtxt(saved.path(f".{k}.Q"), ndmin=2)
        for k in record["ks"]
    }
    samples, sources = saved.table(".samples.tsv"), saved.table(".sources.tsv")
    tables = AdmixTables(
        {k: np.where(uncalled, np.nan, q) for k, q in qs.items()},
        samples,
        sources.assign(HIGHEST_IN=record["source_names"]),
        saved.table_if_any(".evidence.tsv"),
        saved.table_if_any(".misfit.tsv"),
    )
    return admix_section(tables, request.known_labels(saved, samples), record)
