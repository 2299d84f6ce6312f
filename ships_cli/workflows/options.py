"""The options that commands share, as the Python API takes them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, cast

from ships_cli.errors import InputError
from ships_cli.io.paths import TableInput, is_path
from ships_cli.io.tables.in_memory import listed

LISTS = ("keep", "remove", "extract", "exclude")
_RANGES = {
    **{"maf": (0, 0.5), "geno": (0, 1), "mind": (0, 1), "seed": (0, math.inf)},
    **dict.fromkeys(("threads", "memory", "chr_set"), (1, math.inf)),
}


class Filters(TypedDict, total=False):
    """Which samples and variants to use, under PLINK's names and meanings."""

    keep: TableInput | None
    remove: TableInput | None
    extract: TableInput | None
    exclude: TableInput | None
    chr: str | int | Sequence[str | int] | None
    chr_set: int | None
    maf: float | None
    geno: float | None
    mind: float | None


class Resources(TypedDict, total=False):
    """What a run may use; `memory` is in MiB."""

    threads: int | None
    memory: int | None
    seed: int
    scheduler: str | None


class Shared(Filters, Resources, total=False):
    """The keywords of a function that reads genotypes."""


def split_options(shared: Shared) -> tuple[Filters, Resources]:
    filters: dict[str, Any] = {
        name: value for name, value in shared.items() if name in Filters.__annotations__
    }
    resources = {name: value for name, value in shared.items() if name not in filters}
    check_options(filters, Filters)
    for name in LISTS:
        if filters.get(name) is not None and not is_path(filters[name]):
            filters[name] = listed(filters[name], name)
    return cast(Filters, filters), cast(Resources, resources)


def check_options(options: Mapping[str, Any], kind: type) -> None:
    if unknown := options.keys() - kind.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    for name, (low, high) in _RANGES.items():
        if options.get(name) is not None and not low <= options[name] <= high:
            allowed = f"at least {low}" if high == math.inf else f"between {low} and {high}"
            raise InputError(f"--{name.replace('_', '-')} must be {allowed}, not {options[name]}.")
