from typing import Any

import click

from ships_cli.cli.options import example, out_option, run_options
from ships_cli.cli.report import report_option


@click.command("join", epilog=example("ships join chr*.assoc.json --report --out genome"))
@click.argument("results", metavar="OUT.assoc...", nargs=-1, required=True, type=click.Path())
@out_option
@run_options
@report_option
def command(**options: Any) -> None:
    """Join the assoc results of a job array.

    The runs are of one trait, on different blocks. P_ADJ is adjusted again over all of these, and
    only the loci that are still significant remain.
    """
    from ships_cli.workflows.join.function import join

    join(**options)
