"""`ships simulate`."""

from typing import Any

import click

from ships_cli.cli.options import example, out_option, run_options


@click.command(
    "simulate",
    epilog=example(
        "ships simulate M5 --out sim", "ships simulate blocks --trait quantitative --out sim"
    ),
)
@click.argument("scenario")
@out_option
@click.option("--samples", type=int, metavar="N", help="Samples in all.")
@click.option("--snps", type=int, metavar="N", help="SNPs in all.")
@click.option("--populations", type=int, metavar="K", help="Number of populations.")
@click.option("--fst", type=float, help="Drift on each branch.")
@click.option("--chromosomes", type=int, metavar="N", help="Default: 22, or 1 for blocks.")
@click.option("--missing", default=0.0, help="Share of calls that are missing at random.")
@click.option(
    "--trait",
    type=click.Choice(["quantitative", "case-control"]),
    help="Add a trait to blocks, pedigrees or families.",
)
@run_options
def command(**options: Any) -> None:
    """Write a fileset and its true labels.

    SCENARIO sets the model and its sizes; options change them.

    \b
    From the paper:  M1 M3 M5 M10 M20 Madx
    Hard cases:      unequal subtle rare sibships biobank
    One population:  coalescent relatives batch sexes inversion cline
    LD blocks:       blocks
    Relatives, LD:   pedigrees families
    Admixture:       mixtures
    """
    from ships_cli.workflows.simulate.function import simulate

    simulate(**options)
