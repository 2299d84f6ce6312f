"""The `ships` command."""

import errno
import functools
import importlib
from typing import Any

import click

from ships_cli import __version__
from ships_cli.cli.options import example, format_grouped_options
from ships_cli.cli.process import load_libraries, run_as_process
from ships_cli.errors import InputError

COMMANDS = (
    *("kinship", "pca", "cluster", "admix", "assign", "similarity", "compare"),
    *("ld-blocks", "assoc", "join", "segment"),
    *("gap", "cut", "report", "simulate"),
)


class _Ships(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command = importlib.import_module(f"ships_cli.cli.{cmd_name.replace('-', '_')}").command
        command.format_options = functools.partial(format_grouped_options, command)
        command.invoke = functools.partial(_invoke, command)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        # click would silently keep the last of two --keep or --covar files.
        given = [word.partition("=")[0] for word in rest]
        for option in command.params if command and not ctx.resilient_parsing else ():
            single = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
            if single and given.count(option.opts[0]) > 1:
                raise click.UsageError(f"{option.opts[0]} is given twice. It takes one value.", ctx)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise _out_of_memory(error) from error
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            if error.errno == errno.ENOMEM:
                raise _out_of_memory(error) from error
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(
                f"{place}{error.strerror or error}. Check the name, its permissions and the disk."
            ) from error


def _invoke(command: click.Command, context: click.Context) -> Any:
    load_libraries(kernels=command.name != "compare")
    return type(command).invoke(command, context)


def _out_of_memory(error: Exception) -> click.ClickException:
    return click.ClickException(
        f"Out of memory ({str(error) or 'an allocation failed'}). Give the job more memory, "
        "or state its limit with --memory. Under ulimit -v, genotypes kept on disk count too."
    )


@click.group(
    cls=_Ships,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=example(
        "ships cluster --bfile cohort --out cohort",
        "ships assoc --vcf cohort.vcf.gz --pheno traits.tsv --report --out cohort",
    ),
)
@click.version_option(__version__, prog_name="ships")
def ships() -> None:
    """Find a cohort's relatives, populations and LD blocks, and the loci that carry a trait."""


def main() -> None:
    run_as_process(functools.partial(ships, prog_name="ships"))
