"""The options that all commands share, as the Python API takes them."""

from collections.abc import Sequence
from typing import TypedDict

from ships_cli.io.paths import PathLike


class Shared(TypedDict, total=False):
    """Filters carry PLINK's names and meanings; `memory` is in MiB."""

    keep: PathLike | None
    remove: PathLike | None
    extract: PathLike | None
    exclude: PathLike | None
    chr: str | int | Sequence[str | int] | None
    chr_set: int | None
    maf: float | None
    geno: float | None
    mind: float | None
    threads: int | None
    memory: int | None
    seed: int
    scheduler: str | None
