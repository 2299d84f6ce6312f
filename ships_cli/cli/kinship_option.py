"""The option by which commands reuse a run of `ships kinship`."""

import click

from ships_cli.cli.options import grouped

kinship_option = grouped(
    "Input",
    "--kinship",
    "Relatives saved by `ships kinship`. Default: find them anew.",
    metavar="OUT.kinship",
    type=click.Path(),
)
