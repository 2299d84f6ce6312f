from typing import Any

import click

from ships_cli.cli.cut_options import (
    TREE_RULES,
    count_options,
    cut_option,
    format_option,
    min_ld_option,
    select_option,
)
from ships_cli.cli.options import (
    example,
    genotype_options,
    grouped,
    out_option,
    run_options,
    scheduler_option,
    stacked,
)
from ships_cli.cli.report import report_option

band_options = stacked(
    grouped(
        "LD",
        "--ld",
        "Default: composite-dprime, for haplotype blocks. r2, as in PLINK, gives runs of SNPs "
        "that stand in for each other.",
        type=click.Choice(["composite-dprime", "r2", "hap-r2", "dprime", "carrier-r2"]),
    ),
    grouped(
        "LD",
        "--band",
        "Compare each SNP with this many that follow. Default: 100 to 1000, as LD decays.",
        type=int,
        metavar="SNPS",
    ),
    grouped("LD", "--band-kb", "Compare SNPs at most this far apart.", type=float, metavar="KB"),
)


@click.command(
    "ld-blocks",
    epilog=example(
        "ships ld-blocks --bfile cohort --out cohort",
        "ships ld-blocks --bfile cohort --ld r2 --out proxies",
        "ships ld-blocks --bfile cohort --select independent --format ldetect --out regions",
    ),
)
@genotype_options
@out_option
@format_option
@click.option(
    "--bootstrap",
    type=int,
    metavar="N",
    help="Resample individuals N times at each of 3 scales, for the support of blocks and "
    "boundaries.",
)
@band_options
@select_option("local", *TREE_RULES, "independent")
@count_options
@min_ld_option
@cut_option("--min-size", "Fewest SNPs in an independent region.", int, "N")
@cut_option("--r2-floor", "Lower r2 costs nothing between independent regions.", float, "R2")
@run_options
@report_option
@scheduler_option
def command(**options: Any) -> None:
    """Find the haplotype blocks of each chromosome.

    Adjacent SNPs are clustered by their LD, and each tree is cut into blocks. With --select
    independent, the blocks are megabase regions with as little LD between them as possible.
    """
    from ships_cli.workflows.ld_blocks.function import ld_blocks

    ld_blocks(**options)
