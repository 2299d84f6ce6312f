from typing import Any

import click

from ships_cli.cli.console import print_data
from ships_cli.cli.options import (
    FILE,
    example,
    genotype_options,
    grouped,
    kinship_option,
    label_options,
    out_option,
    run_options,
    scheduler_option,
    stacked,
)
from ships_cli.cli.report import report_option

method_options = stacked(
    grouped("Input", "--similarity", "A square matrix with IDs, in place of genotypes.", type=FILE),
    grouped(
        "Clusters",
        "--method",
        "Default: calibrated. paper is SHIPS as published.",
        type=click.Choice(["calibrated", "paper"]),
        default="calibrated",
    ),
    grouped("Clusters", "--max-k", "Most clusters to consider.", type=int, metavar="K"),
    grouped("Clusters", "--null-sets", "Null sets of --method paper. Default: 20.", default=20),
    grouped(
        "Clusters",
        "--route",
        "Default: exact up to 20,000 samples; above, landmarks, which forms no full matrix.",
        type=click.Choice(["auto", "exact", "landmarks"]),
        default="auto",
    ),
    grouped("Clusters", "--landmarks", "Landmarks in each node. Default: 2000.", type=int),
)


@click.command(
    "cluster",
    epilog=example(
        "ships cluster --bfile cohort --out cohort",
        "ships cluster --bfile cohort --labels populations.tsv --report --out cohort",
    ),
)
@genotype_options
@kinship_option
@out_option
@grouped("Clusters", "--k", "Number of clusters. Default: estimated.", type=int, metavar="K")
@method_options
@grouped("Clusters", "--bootstrap", "Resamples at each of 3 scales.", type=int, metavar="N")
@label_options("only to compare with")
@run_options
@report_option
@scheduler_option
def command(**options: Any) -> None:
    """Find the populations in a cohort.

    The number of clusters is estimated, with a broader and a finer level where the data have
    them. No LD pruning or removal of relatives is needed first.
    """
    from ships_cli.workflows.cluster.function import cluster
    from ships_cli.workflows.compare.function import format_comparison

    if comparison := cluster(**options).comparison:
        print_data(format_comparison(comparison))
