from typing import Any

import click

from ships_cli.cli.options import (
    FILE,
    example,
    fileset_option,
    filesets,
    genotype_options,
    grouped,
    out_option,
    run_options,
)


@click.command(
    "assign",
    epilog=example("ships assign --ref-bfile kg --ref-labels kg.tsv --bfile cohort --out cohort"),
)
@genotype_options
@fileset_option("--ref-bfile", "The reference, as a PLINK 1 fileset.")
@fileset_option("--ref-pfile", "The reference, as a PLINK 2 fileset.")
@grouped(
    "Input", "--ref-labels", "Its populations, or an OUT.clusters.tsv.", type=FILE, required=True
)
@click.option("--label-name", metavar="NAME", help="The column of labels; default: the first.")
@out_option
@run_options
def command(ref_bfile: tuple[str, ...], ref_pfile: tuple[str, ...], **options: Any) -> None:
    """Place samples in known populations.

    Variants are matched by ID or position, across swapped alleles and strands. A sample that fits
    no population of the reference gets NA.
    """
    if not ref_bfile and not ref_pfile:
        raise click.UsageError("Missing option '--ref-bfile'.")

    from ships_cli.workflows.assign.function import assign

    assign(reference=filesets(ref_bfile, ref_pfile), **options)
