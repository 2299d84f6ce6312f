"""One message for a file that cannot be unpacked or parsed."""

from collections.abc import Iterator
from contextlib import contextmanager

from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike


@contextmanager
def damage_named(path: PathLike) -> Iterator[None]:
    """Put it only around reads: any failure inside counts as damage."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # htslib and each decompressor have their own classes
        raise InputError(
            f"{path} is damaged or cut short ({error}). Copy or download it again."
        ) from error
