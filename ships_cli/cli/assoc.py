from typing import Any

import click

from ships_cli.cli.options import (
    FILE,
    example,
    genotype_options,
    grouped,
    kinship_option,
    out_option,
    run_options,
)
from ships_cli.cli.report import report_option


@click.command(
    "assoc",
    epilog=example("ships assoc --bfile cohort --pheno traits.tsv --pheno-name height --out c"),
)
@genotype_options
@grouped("Input", "--pheno", "Table of traits. Default: the .fam's column.", type=FILE)
@grouped("Input", "--pheno-name", "Its columns. Default: the first.", multiple=True, metavar="A,B")
@grouped("Input", "--all-pheno", "Test every trait, as OUT.TRAIT.assoc.", is_flag=True)
@grouped("Input", "--covar", "Table of numeric or text covariates.", type=FILE)
@grouped("Input", "--covar-name", "Its columns. Default: all.", multiple=True, metavar="A,B")
@grouped(
    "Input", "--cat-covar-name", "Its columns of numbered categories.", multiple=True, metavar="A,B"
)
@grouped(
    "Input", "--genes", "Genes to name at each locus: GFF3, GTF or BED, or gzipped.", type=FILE
)
@kinship_option
@grouped(
    "Input",
    "--blocks",
    "Saved blocks; may be repeated. Default: compute them.",
    metavar="OUT.blocks",
    multiple=True,
)
@out_option
@click.option(
    "--1", "zero_is_control", is_flag=True, help="Cases are 1 and controls 0, not 2 and 1."
)
@click.option(
    "--model",
    type=click.Choice(["mixed", "plain", "textbook"]),
    default="mixed",
    show_default=True,
    help="plain: ancestry covariates, for unrelated samples. textbook: kinship only, as GEMMA.",
)
@click.option(
    "--structure",
    metavar="PREFIX",
    help="Take structure and the mixed model from a genome-wide OUT.assoc or OUT.clusters.",
)
@click.option("--no-structure", is_flag=True, help="Do not adjust for ancestry or relatives.")
@click.option("--folds", default=5, show_default=True, help="Cross-validation folds.")
@click.option(
    "--max-snps",
    type=int,
    metavar="N",
    help="End the lasso path before it holds more SNPs. Default: 768 MiB's worth, at least 4000.",
)
@run_options
@report_option
def command(**options: Any) -> None:
    """Find the variants, LD blocks and loci that carry a trait.

    Every variant and block gets a p-value, and a cross-validated group lasso selects among the
    blocks. A mixed model adjusts both for relatives and population structure.
    """
    from ships_cli.workflows.assoc.function import assoc

    assoc(**options)
