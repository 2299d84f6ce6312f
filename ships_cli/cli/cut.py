from typing import Any

import click

from ships_cli.cli.cut_options import cut_options, format_option
from ships_cli.cli.options import example, out_option, run_options
from ships_cli.cli.report import report_option


@click.command(
    "cut",
    epilog=example(
        "ships cut cohort.clusters --k 7 --out seven",
        "ships cut cohort.clusters --level broad --out broad",
        "ships cut cohort.blocks --min-ld 0.5 --out tight",
    ),
)
@click.argument("results", metavar="OUT.clusters|OUT.blocks", type=click.Path())
@out_option
@format_option
@cut_options
@click.option(
    "--level", type=click.Choice(["broad", "cluster", "fine"]), help="A level of a tree of samples."
)
@run_options
@report_option
def command(**options: Any) -> None:
    """Cut a saved tree again, without genotypes.

    A tree of samples takes --k or --level; a tree of SNPs takes any of the cuts.
    """
    from ships_cli.workflows.cut.function import cut

    cut(**options)
