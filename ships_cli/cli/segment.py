"""`ships segment`."""

from typing import Any

import click

from ships_cli.cli.cut_options import TREE_RULES, count_options, cut_option
from ships_cli.cli.options import FILE, example, grouped, out_option, run_options


@click.command(
    "segment",
    epilog=example(
        "ships segment --matrix hic.mcool --resolution 40000 --out domains",
        "ships segment --matrix distances.tsv --dissimilarity --k 12 --out zones",
    ),
)
@grouped(
    "Input",
    "--matrix",
    "Square table or .npy, triplets (row, column, value), .cool or .mcool.",
    required=True,
    type=FILE,
)
@grouped("Input", "--bins", "Chromosome, start and end of each row, as in BED.", type=FILE)
@grouped(
    "Input",
    "--first-bin",
    "Whether triplets count from 0 or 1. Default: as the files show.",
    type=click.IntRange(0, 1),
    metavar="0|1",
)
@grouped("Input", "--resolution", "Bin size to take from a .mcool.", type=int, metavar="BP")
@grouped("Input", "--balance", "Apply the weights stored in a .cool or .mcool.", is_flag=True)
@grouped(
    "Input",
    "--chr",
    "Use only these chromosomes; or the name of a matrix without bins.",
    multiple=True,
    metavar="LIST",
)
@out_option
@click.option(
    "--dissimilarity/--similarity",
    default=None,
    help="What the values are. Default: similarities, unless they look like distances.",
)
@click.option("--log/--no-log", default=None, help="Use log(1 + value). Default: for contacts.")
@click.option(
    "--band", type=int, metavar="N", help="Compare bins up to N apart. Default: all, to 8,192 bins."
)
@grouped(
    "Cut",
    "--select",
    "Rule for the number of segments. Default: gap for logarithms, else broken-stick.",
    type=click.Choice(TREE_RULES),
)
@count_options
@cut_option("--min-similarity", "Take the largest segments whose mean reaches this.", float, "S")
@run_options
def command(**options: Any) -> None:
    """Cluster the neighbouring rows of any similarity, such as Hi-C.

    Writes OUT.segments.tsv, OUT.segments.bed and OUT.segments.merges.tsv.
    """
    from ships_cli.workflows.segment.function import segment

    segment(**options)
