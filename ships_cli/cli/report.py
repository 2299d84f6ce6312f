"""`ships report`, and the --report option of the analyses."""

import functools
from typing import Any

import click

from ships_cli.cli.options import (
    Command,
    example,
    fileset_options,
    label_options,
    run_options,
    stacked,
)


def _report_afterwards(analysis: Command) -> Command:
    @functools.wraps(analysis)
    def with_report(report: bool, **options: Any) -> None:
        analysis(**options)
        if report:
            from ships_cli.workflows.report.function import write_report

            write_report(options["out"], threads=options["threads"], memory=options["memory"])

    return with_report


# Put it below @run_options, so that the report's log obeys --quiet.
report_option = stacked(
    click.option("--report", is_flag=True, help="Also write OUT.report.html and its figures."),
    _report_afterwards,
)


@click.command(
    "report",
    epilog=example("ships report cohort --labels populations.tsv --region 2:136-137Mb"),
)
@click.argument("results", metavar="OUT", type=click.Path())
@label_options("to colour samples by")
@click.option(
    "--region",
    metavar="CHR:START-END",
    help="A region to draw, with its LD; default: the largest block and the top loci.",
)
@fileset_options("genotypes", whose="If they have moved: ")
@click.option("--out", metavar="PREFIX", help="Prefix of the report's files; default: OUT.")
@run_options
def command(genotypes: list[Any], **options: Any) -> None:
    """Draw saved results as one HTML page.

    It covers every analysis under the prefix OUT. Each figure is also written as PNG and PDF.
    """
    from ships_cli.workflows.report.function import write_report

    write_report(genotypes=genotypes or None, **options)
