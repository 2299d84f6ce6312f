"""`ships kinship`."""

from typing import Any

import click

from ships_cli.cli.options import (
    example,
    genotype_options,
    out_option,
    run_options,
    scheduler_option,
)
from ships_cli.cli.report import report_option


@click.command(
    "kinship",
    epilog=example(
        "ships kinship --bfile cohort --out c",
        "ships ld-blocks --bfile cohort --keep c.kinship.keep --out c",
    ),
)
@genotype_options
@out_option
@click.option(
    "--degree",
    default=3,
    show_default=True,
    metavar="N",
    help="The most distant relatives to list: 0 (duplicates), 1, 2 or 3 (first cousins).",
)
@click.option(
    "--estimator",
    type=click.Choice(["adjusted", "king"]),
    default="adjusted",
    show_default=True,
    help="adjusted allows for ancestry and inbreeding; king is plink2 --make-king-table.",
)
@click.option(
    "--homozygous",
    type=click.Choice(["auto", "lines", "pseudo-haploid"]),
    default="auto",
    show_default=True,
    help="What samples with no heterozygous call are: inbred lines, or one allele drawn at random.",
)
@run_options
@report_option
@scheduler_option
def command(**options: Any) -> None:
    """List relatives, families and an unrelated set."""
    from ships_cli.workflows.kinship.function import kinship

    kinship(**options)
