"""The one reader of square matrices, in text and in .npy files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ships_cli.errors import InputError
from ships_cli.io.matrices.text import Table, is_cell, read_numbers, rising
from ships_cli.io.tables.reading import Row, holds_data, read_lines, short_line, split_lines

_MOST_LABELS = 3  # columns before it: a name, FID and IID, or chromosome, start and end

Reserve = Callable[[int], None]  # told the number of rows before they are read, and may refuse


@dataclass(frozen=True)
class Square:
    values: np.ndarray  # NaN where a cell is empty
    labels: list[Row]  # what each row has before its numbers
    header: Sequence[str]  # of the columns of numbers; empty if there is none


def load_array(path: str) -> np.ndarray:
    try:
        values = np.lib.format.open_memmap(path, mode="r").view(np.ndarray)
    except (ValueError, EOFError) as error:
        raise InputError(
            f"{path} is not a NumPy array of numbers ({error}). Write it with numpy.save."
        ) from error
    return checked_square(path, values)


def checked_square(name: str, values: np.ndarray) -> np.ndarray:
    is_square = values.ndim == 2 and 0 < len(values) == values.shape[1]
    if not is_square or values.dtype.kind not in "buif":
        raise _not_square(name, values.shape, f" of type {values.dtype}")
    return values


def _not_square(name: str, shape: Sequence[int], detail: str = "") -> InputError:
    return InputError(
        f"{name} holds {' x '.join(map(str, shape))} values{detail}, which is not a square matrix "
        "of numbers. Check that no row or column is missing."
    )


def read_square(
    table: Table, dtype: type, reserve: Reserve, size: int | None = None, named: bool = False
) -> Square:
    """The last rows of a table, which end in the matrix or in its lower triangle.

    `size` is the number of rows, if known. If the matrix is `named`, it has a header or row names.
    """
    n_rows, last = _count_rows(table)
    width = max(table.width, len(last))
    n = size or (_size_with_names(n_rows, last) if named else _size_from_top(table, n_rows))
    rows = table.every_row()
    # PLINK's triangle of distances has no diagonal, and so no first row.
    skipped = int(n_rows == width == n - 1 and len(table.top[0].fields) == 1)
    above, labels = n_rows + skipped - n, width + skipped - n
    if n < 1 or not 0 <= above < len(table.top) or not 0 <= labels <= _MOST_LABELS:
        raise _not_square(table.path, (n_rows, width), f" for {size} samples" if size else "")
    reserve(n)
    titles = list(islice(rows, above))
    header = _trimmed(titles[-1].fields)[-n:] if titles else []
    square = Square(np.full((n, n), np.nan, dtype), [], header if len(header) == n else [])
    first = table.top[above].fields
    triangle = len(first) < width and len(_trimmed(first)) == labels + 1
    for i, row in enumerate(rows):
        count = i + 1 if triangle else n
        if len(row.fields) < labels + count or any(row.fields[labels + count :]):
            raise short_line(table.path, row.line, len(row.fields), labels + count)
        square.labels.append(Row(row.line, row.fields[:labels]))
        numbers = read_numbers(table.path, [row], slice(labels, labels + count))[0]
        square.values[i + skipped, :count] = numbers
    if skipped:
        np.fill_diagonal(square.values, 0)
    return square


def _count_rows(table: Table) -> tuple[int, Sequence[str]]:
    """How many there are, and the fields of the last."""
    count, last = 0, ""
    for line in filter(holds_data, read_lines(table.path)):
        count, last = count + 1, line
    return count, _trimmed(next(split_lines([last], table.delimiter)).fields)


def _trimmed(fields: Sequence[str]) -> Sequence[str]:
    return fields[: max((i + 1 for i, field in enumerate(fields) if field), default=0)]


def _size_with_names(n_rows: int, last: Sequence[str]) -> int:
    numbers = next((i for i, cell in enumerate(last[::-1]) if not is_cell(cell)), len(last))
    return min(numbers, n_rows - (numbers == len(last)))


def _size_from_top(table: Table, n_rows: int) -> int:
    """Numbers serve as names only where they rise, or give intervals, unlike data."""
    n = n_rows - sum(row.line < table.head[0].line for row in table.top)
    spare = table.width - n
    rows = [row for row in table.head if len(row.fields) >= table.width]
    firsts = [row.fields[0] for row in rows]
    has_words = 2 * sum(map(is_cell, firsts)) <= len(firsts)
    if spare == has_words - 1 and rising(table.head[0].fields[has_words : table.width]):
        return n - 1
    if (
        (spare == 0 and not has_words)
        or (spare == 1 and (has_words or any(table.header) or rising(firsts)))
        or (spare == 3 and all(rising(row.fields[1:3], whole=True) for row in rows))
    ):
        return n
    raise _not_square(table.path, (n, table.width - has_words))
