"""Options that several commands share, and their grouping in --help."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ships_cli.cli.console import console_log
from ships_cli.io.genotypes.names import Named

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

FILE = click.Path(dir_okay=False)
_FORMATS = {
    "bfile": ("PREFIX", "PLINK 1 fileset. Repeat any format for per-chromosome files."),
    "pfile": ("PREFIX", "PLINK 2 fileset."),
    "vcf": ("FILE", "VCF, compressed or not, or BCF."),
    "bgen": ("FILE", "BGEN file."),
    "sample": ("FILE", "Its .sample file; default: the one beside it, or its own IDs."),
}


class GroupedOption(click.Option):
    def __init__(self, *declarations: Any, group: str, **settings: Any) -> None:
        super().__init__(*declarations, **settings)
        self.group = group


def format_grouped_options(
    command: click.Command, context: click.Context, formatter: click.HelpFormatter
) -> None:
    sections: dict[str, list[tuple[str, str]]] = {"Input": [], "Options": []}
    for parameter in command.get_params(context):
        if isinstance(parameter, click.Option) and (row := parameter.get_help_record(context)):
            sections.setdefault(getattr(parameter, "group", "Options"), []).append(row)
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)


def example(*commands: str) -> str:
    """The epilog of a command's --help."""
    return "\b\nExample:\n" + "\n".join(f"  {command}" for command in commands)


def stacked(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda f, wrap: wrap(f), reversed(decorators), command)


def grouped(group: str, name: str, help: str, **settings: Any) -> Decorator:
    return click.option(name, cls=GroupedOption, group=group, help=help, **settings)


def _threshold(name: str, alone: float, help: str) -> Decorator:
    help = f"{help} ({alone} if no value follows)."
    return grouped("Filters", name, help, type=float, is_flag=False, flag_value=alone)


def fileset_options(keyword: str, stem: str = "--", whose: str = "") -> Decorator:
    """An option for each format. The command receives them all as one list, `keyword`."""

    def gather(command: Command) -> Command:
        @functools.wraps(command)
        def with_names(**options: Any) -> Any:
            names = [
                Named(option, name, stem)
                for option in _FORMATS
                for name in options.pop(f"{stem[2:]}{option}".replace("-", "_"))
            ]
            if any(named.option in ("vcf", "bgen") for named in names):
                _find_files()
            return command(**{keyword: names}, **options)

        return with_names

    settings = {"multiple": True, "type": click.Path()}
    each = (
        grouped(
            "Input", stem + option, whose * (option == "bfile") + help, metavar=metavar, **settings
        )
        for option, (metavar, help) in _FORMATS.items()
    )
    return stacked(*each, gather)


def _find_files() -> None:
    """Tell of a mistyped name now, and not after an hour of reading genotypes."""
    context = click.get_current_context()
    for parameter in context.command.params:
        if parameter.type is FILE and (name := context.params.get(str(parameter.name))):
            Path(name).stat()


def _log_to_console(command: Command) -> Command:
    @functools.wraps(command)
    def with_log(quiet: bool, **options: Any) -> Any:
        from ships_cli.workflows.run import command_line

        token = command_line.set(click.get_current_context().meta.get("arguments"))
        try:
            with console_log(quiet):
                return command(**options)
        finally:
            command_line.reset(token)

    return with_log


genotype_options = stacked(
    fileset_options("genotypes"),
    grouped("Filters", "--keep", "Use only these samples.", type=FILE),
    grouped("Filters", "--remove", "Leave out these samples.", type=FILE),
    grouped("Filters", "--extract", "Use only these variants.", type=FILE),
    grouped("Filters", "--exclude", "Leave out these variants.", type=FILE),
    grouped("Filters", "--chr", "Use only these, as in 1-5,7,X.", multiple=True, metavar="LIST"),
    grouped("Filters", "--chr-set", "Number of autosomes of the species.", type=int, metavar="N"),
    _threshold("--maf", 0.01, "Lowest minor allele frequency"),
    _threshold("--geno", 0.1, "Highest missing rate of a variant"),
    _threshold("--mind", 0.1, "Highest missing rate of a sample"),
)

# --quiet is used up here: the command does not receive it.
quiet_option = stacked(
    grouped("Run", "--quiet", "Print only warnings and errors.", is_flag=True), _log_to_console
)

run_options = stacked(
    grouped("Run", "--threads", "Default: what the job was given.", type=int, metavar="N"),
    grouped("Run", "--memory", "Default: what the job was given.", type=int, metavar="MIB"),
    grouped("Run", "--seed", "Seed of all random draws.", default=1, show_default=True),
    quiet_option,
)

scheduler_option = grouped(
    "Run", "--scheduler", "Address or scheduler file of a Dask cluster.", metavar="ADDRESS"
)

kinship_option = grouped(
    "Input",
    "--kinship",
    "Relatives saved by `ships kinship`. Default: find them anew.",
    metavar="OUT.kinship",
    type=click.Path(),
)

label_name_option = click.option(
    "--label-name", metavar="NAME", help="The column of labels; default: the first."
)


def label_options(purpose: str) -> Decorator:
    help = f"Known groups, {purpose}: FID IID LABEL."
    return stacked(click.option("--labels", type=FILE, help=help), label_name_option)


out_option = click.option(
    "--out", required=True, metavar="PREFIX", type=click.Path(), help="Prefix of the output files."
)
