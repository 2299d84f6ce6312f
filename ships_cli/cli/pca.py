from typing import Any

import click

from ships_cli.cli.options import (
    example,
    genotype_options,
    grouped,
    kinship_option,
    out_option,
    run_options,
)
from ships_cli.cli.report import report_option


@click.command(
    "pca",
    epilog=example(
        "ships pca --bfile cohort --out cohort",
        "ships pca --bfile new --project cohort.pca --out new",
    ),
)
@genotype_options
@kinship_option
@grouped("Input", "--project", "Place the samples on saved components.", metavar="OUT.pca")
@out_option
@click.option("--pcs", type=int, metavar="N", help="Number of components.  [default: 10]")
@click.option("--plain", is_flag=True, help="Fit all samples and variants, as plink2 --pca does.")
@run_options
@report_option
def command(**options: Any) -> None:
    """Write principal components of ancestry.

    They are fitted on unrelated samples and LD-thinned variants, without regions such as the MHC
    and inversions. Relatives are projected, on the same scale.
    """
    from ships_cli.workflows.pca.function import pca

    pca(**options)
