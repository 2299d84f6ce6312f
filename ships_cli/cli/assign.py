from typing import Any

import click

from ships_cli.cli.options import (
    FILE,
    example,
    fileset_options,
    genotype_options,
    grouped,
    label_name_option,
    out_option,
    run_options,
)


@click.command(
    "assign",
    epilog=example("ships assign --ref-bfile kg --ref-labels kg.tsv --bfile cohort --out cohort"),
)
@genotype_options
@fileset_options("reference", "--ref-", "The reference: ")
@grouped(
    "Input", "--ref-labels", "Its populations, or an OUT.clusters.tsv.", type=FILE, required=True
)
@label_name_option
@out_option
@run_options
def command(**options: Any) -> None:
    """Place samples in known populations.

    Variants are matched by ID or position, across swapped alleles and strands. A sample that fits
    no population of the reference gets NA.
    """
    if not options["reference"]:
        raise click.UsageError(
            "Missing option '--ref-bfile', or --ref-pfile, --ref-vcf or --ref-bgen."
        )

    from ships_cli.workflows.assign.function import assign

    assign(**options)
