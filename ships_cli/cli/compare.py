from typing import Any

import click

from ships_cli.cli.console import print_data
from ships_cli.cli.options import FILE, example, quiet_option


@click.command("compare", epilog=example("ships compare cohort.clusters.tsv labels.tsv"))
@click.argument("first", type=FILE)
@click.argument("second", type=FILE)
@click.option("--first-column", metavar="NAME", help="Default: the first after the IDs.")
@click.option("--second-column", metavar="NAME", help="Default: the first after the IDs.")
@quiet_option
def command(**options: Any) -> None:
    """Print the agreement of two labelings.

    That is their adjusted Rand index, and a contingency table with FIRST in its rows.
    """
    from ships_cli.workflows.compare.function import compare, format_comparison

    print_data(format_comparison(compare(**options)))
