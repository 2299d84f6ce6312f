"""How a tree of adjacent items is cut: the options of ld-blocks, cut and segment."""

import click

from ships_cli.cli.options import Decorator, grouped, stacked

TREE_RULES = ("gap", "slope", "broken-stick")


def cut_option(name: str, help: str, kind: type, metavar: str) -> Decorator:
    return grouped("Cut", name, help, type=kind, metavar=metavar)


def select_option(*rules: str) -> Decorator:
    help = "Rule for the cut. Default: local for composite-dprime, and otherwise gap."
    return grouped("Cut", "--select", help, type=click.Choice(rules))


# Without LD: for any similarity.
count_options = stacked(
    cut_option("--k", "Number of blocks on each chromosome.", int, "K"),
    cut_option("--fraction", "Number of blocks, as a share of the SNPs or bins.", float, "F"),
    cut_option("--max-size", "Split blocks of more SNPs or bins than this.", int, "N"),
    cut_option("--max-kb", "Split blocks longer than this.", float, "KB"),
)

min_ld_option = cut_option(
    "--min-ld", "Take the largest blocks whose mean LD reaches this.", float, "LD"
)

cut_options = stacked(select_option("local", *TREE_RULES), count_options, min_ld_option)

# The command receives the list `formats`.
format_option = click.option(
    "--format",
    "formats",
    multiple=True,
    metavar="LIST",
    callback=lambda _context, _option, lists: [name for one in lists for name in one.split(",")],
    help="Also write the blocks as plink, set, bed, lava or ldetect; several with commas.",
)
