"""How callers name a file, or give its content in memory."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing_extensions import TypeIs

PathLike = str | os.PathLike[str]
TableInput = PathLike | Iterable[Any]  # or a frame, series, array, mapping or list


def is_path(source: object) -> "TypeIs[PathLike]":
    return isinstance(source, str | os.PathLike)


def name_of(source: TableInput, role: str) -> PathLike:
    """What messages call a table: its file, or else the part that it plays."""
    return source if is_path(source) else role
