from typing import Any

import click

from ships_cli.cli.options import (
    example,
    genotype_options,
    kinship_option,
    label_options,
    out_option,
    run_options,
)
from ships_cli.cli.report import report_option


@click.command(
    "admix",
    epilog=example(
        "ships admix --bfile cohort --report --out cohort",
        "ships admix --bfile cohort --k 2-8 --labels populations.tsv --report --out cohort",
        "ships admix --bfile new --project cohort.admix --out new",
    ),
)
@genotype_options
@out_option
@click.option("--k", metavar="K", help="Number of sources, or a range as in 2-8. Default: chosen.")
@click.option("--plain", is_flag=True, help="Fit all samples and variants, as ADMIXTURE does.")
@label_options("to show beside the bars")
@click.option("--supervised", is_flag=True, help="Take each group of --labels as a source.")
@click.option("--project", metavar="OUT.admix", help="Use the sources of a saved run.")
@kinship_option
@run_options
@report_option
def command(**options: Any) -> None:
    """Estimate each sample's ancestry proportions.

    The number of sources is chosen from the data. No LD pruning, removal of relatives or repeats
    with other seeds are needed.
    """
    from ships_cli.workflows.admix.function import admix

    admix(**options)
