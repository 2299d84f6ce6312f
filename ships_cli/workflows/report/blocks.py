"""The report's section on LD blocks."""

from ships_cli.errors import InputError
from ships_cli.io.results.files import Saved
from ships_cli.report.blocks_section import blocks_section
from ships_cli.report.page import Section
from ships_cli.workflows.report.region import read_region
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import Run, log


def section(run: Run, saved: Saved, request: Request) -> Section:
    blocks = saved.table(".tsv")
    curves = saved.table_if_any(".gap.tsv"), saved.table_if_any(".costs.tsv")
    try:
        triangle = read_region(run, saved, blocks, request)
    except (InputError, OSError) as error:
        if request.region is not None or request.genotypes is not None:
            raise
        log.warning("The report has no LD triangle: %s", error)
        return blocks_section(blocks, *curves, str(error))
    return blocks_section(blocks, *curves, triangle)
