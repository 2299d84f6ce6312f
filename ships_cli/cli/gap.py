from typing import Any

import click

from ships_cli.cli.cluster import method_options
from ships_cli.cli.console import print_data
from ships_cli.cli.ld_blocks import band_options
from ships_cli.cli.options import example, genotype_options, run_options, scheduler_option

_OPTIONS_OF = {
    "samples": ("similarity", "method", "max_k", "null_sets", "route", "landmarks"),
    "snps": ("ld", "band", "band_kb"),
}


@click.command("gap", epilog=example("ships gap --bfile cohort --of snps --chr 22 > gap.tsv"))
@genotype_options
@click.option(
    "--of",
    type=click.Choice(list(_OPTIONS_OF)),
    default="samples",
    show_default=True,
    help="The table of `cluster`, or of `ld-blocks`.",
)
@method_options
@band_options
@run_options
@scheduler_option
def command(of: str, **options: Any) -> None:
    """Print the Gap(k) table of samples or SNPs."""
    other = "snps" if of == "samples" else "samples"
    source = click.get_current_context().get_parameter_source
    for name in _OPTIONS_OF[other]:
        if source(name) is not click.core.ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --of {other}.")
        del options[name]

    from ships_cli.io.tables.writing import format_table

    if of == "samples":
        from ships_cli.workflows.cluster.function import cluster

        print_data(format_table(cluster(**options).gap))
    else:
        from ships_cli.workflows.ld_blocks.function import ld_blocks

        print_data(format_table(ld_blocks(**options).gap))
