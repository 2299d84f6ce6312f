from typing import Any

import click

from ships_cli.cli.options import (
    example,
    genotype_options,
    out_option,
    run_options,
    scheduler_option,
)


@click.command("similarity", epilog=example("ships similarity --bfile cohort --format npy --out c"))
@genotype_options
@out_option
@click.option(
    "--format",
    type=click.Choice(["tsv", "npy", "plink"]),
    default="tsv",
    show_default=True,
    help="plink is a square .mibs.bin of 4-byte floats.",
)
@run_options
@scheduler_option
def command(**options: Any) -> None:
    """Write the allele-sharing matrix (PLINK's IBS)."""
    from ships_cli.workflows.similarity.function import similarity

    similarity(**options)
