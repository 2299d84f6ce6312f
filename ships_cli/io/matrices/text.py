"""Matrices in text files, dense or as triplets, and the tables of their bins."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.tables.reading import (
    MISSING_WORDS,
    NUMBER,
    Row,
    choose_delimiter,
    parse_numbers,
    read_lines,
    short_line,
    split_lines,
    usual_width,
)

_SNIFFED_ROWS = 30
_CELLS_PER_PARSE = 1 << 16
_BIN_COLUMNS = ("chrom chr chromosome seqnames", "start chromstart", "end stop chromend")


@dataclass(frozen=True)
class Table:
    """A text file of numbers, known from its first rows."""

    path: str
    delimiter: str
    top: list[Row]  # the first rows, titles and header included
    head: list[Row]  # those of them that hold the numbers
    header: Sequence[str]
    width: int
    matrix_market: bool

    def every_row(self) -> Iterator[Row]:
        return split_lines(read_lines(self.path), self.delimiter)

    def rows(self) -> Iterator[Row]:
        """The rows of numbers."""
        for row in dropwhile(lambda row: row.line < self.head[0].line, self.every_row()):
            if len(row.fields) < self.width or any(row.fields[self.width :]):
                raise short_line(self.path, row.line, len(row.fields), self.width)
            yield row


def open_table(path: str) -> Table:
    lines = list(islice(filter(str.strip, read_lines(path)), _SNIFFED_ROWS))
    matrix_market = "".join(lines[:1]).startswith("%%MatrixMarket")
    delimiter = choose_delimiter(lines, _numbers_in)
    top = list(islice(split_lines(read_lines(path), delimiter), _SNIFFED_ROWS))
    rows = [row for row in top if not row.fields[0].startswith("%")]
    first = next((i for i, row in enumerate(rows) if _holds_data(row.fields)), len(rows))
    head = rows[first + matrix_market :]  # that format's first row gives the size
    if not head:
        raise InputError(f"{path} holds no rows of numbers. Give a square matrix.")
    width = usual_width(head)
    while width > 1 and not any(any(row.fields[width - 1 :]) for row in rows):
        width -= 1
    if _numbers_the_columns(head, width):
        del head[0]
    header = rows[first - 1].fields if first else []
    header = [""] * (width - len(header)) + list(header)
    return Table(path, delimiter, top, head, header, width, matrix_market)


def _numbers_in(rows: list[Row]) -> float:
    """How well a delimiter splits: decimal commas make many numbers but leave some text too."""
    fields = [field for row in rows[len(rows) // 2 :] for field in row.fields[:100]]
    return -sum(
        bool(re.search(r"\d[\t;, ]+[-+]?\d", f)) and not NUMBER.fullmatch(f) for f in fields
    )


def _holds_data(fields: Sequence[str]) -> bool:
    """Numbers may follow a name, but an empty corner before names makes a header."""
    if fields[0] == "" and _could_be_names(fields[1:]):
        return False
    filled = [field for field in fields if field]
    return len(fields) > 1 and 2 * sum(map(is_cell, filled)) > len(filled)


def _numbers_the_columns(head: list[Row], width: int) -> bool:
    """Above numbered rows, R leaves the corner out and pandas puts a name there."""
    if width <= 3 or len(head) < 2:
        return False
    first, second = head[0].fields, head[1].fields
    named_corner = (
        not is_cell(first[0]) and first[1:2] == second[:1] and _could_be_names(first[1:width])
    )
    return named_corner or len(first) == width - 1


def _could_be_names(cells: Sequence[str]) -> bool:
    """Distinct words or whole numbers, or any numbers that rise, such as positions."""
    names = {cell for cell in cells if cell.isdecimal() or not is_cell(cell)}
    return bool(cells) and (len(names) == len(cells) or rising(cells))


def rising(cells: Sequence[str], whole: bool = False) -> bool:
    try:
        numbers = np.array(cells, float)
    except ValueError:
        return False
    return bool((np.diff(numbers) > 0).all() and not (whole and (numbers % 1).any()))


def is_cell(text: str) -> bool:
    """A number or a missing value."""
    return bool(NUMBER.fullmatch(text)) or text.lower() in MISSING_WORDS


def read_numbers(path: str, rows: Iterable[Row], columns: slice) -> tuple[np.ndarray, np.ndarray]:
    """The chosen columns as floats, NaN where missing, and each row's line number."""
    width = columns.stop - columns.start
    remaining = iter(rows)
    numbers, lines = [np.empty((0, width))], [np.empty(0, int)]
    while chunk := list(islice(remaining, max(1, _CELLS_PER_PARSE // width))):
        numbers.append(_parse(path, chunk, columns).reshape(-1, width))
        lines.append(np.array([row.line for row in chunk]))
    return np.concatenate(numbers), np.concatenate(lines)


def _parse(path: str, rows: list[Row], columns: slice) -> np.ndarray:
    width = columns.stop - columns.start
    cells = [cell for row in rows for cell in row.fields[columns]]
    return parse_numbers(
        cells,
        lambda i: f"{path}, line {rows[i // width].line}, column {columns.start + i % width + 1}",
    )


def whole_numbers(path: str, numbers: np.ndarray, lines: np.ndarray, what: str) -> np.ndarray:
    wrong = np.argwhere(~((numbers >= 0) & (numbers < 2**53) & (numbers == np.round(numbers))))
    if len(wrong):
        raise InputError(
            f"{path}, line {lines[wrong[0, 0]]}: {numbers[tuple(wrong[0])]:g} is not {what}. "
            "Give a whole number from 0 up."
        )
    return numbers.astype(np.int64)


def bins_of(path: str, rows: list[Row], places: Sequence[int] = (0, 1, 2)) -> pd.DataFrame:
    """CHR START END, 0-based and half-open, from the columns at `places`."""
    picked = list(pick(rows, places))
    edges = whole_numbers(path, *read_numbers(path, picked, slice(1, 3)), "a position")
    names = pd.Series([row.fields[0] for row in picked], dtype=object)
    bins = pd.DataFrame({"CHR": names, "START": edges[:, 0], "END": edges[:, 1]})
    continues = names.eq(names.shift())
    astray = (continues & (bins.START.diff() < 0)) | (~continues & names.duplicated())
    if (wrong := astray | (bins.END < bins.START)).any():
        raise InputError(
            f"{path}, line {rows[wrong.argmax()].line}: the bin is out of order. Sort the bins, "
            "and the matrix with them, by chromosome and position."
        )
    return bins


def named_columns(header: Sequence[str], spellings: Iterable[str]) -> list[int] | None:
    """The place of each wanted column, given its usual names; None unless all are there."""
    names = [name.lower().lstrip("#").replace(" ", "_") for name in header]
    places = [[names.index(n) for n in known.split() if n in names] for known in spellings]
    return [found[0] for found in places] if all(places) else None


def pick(rows: Iterable[Row], places: Sequence[int]) -> Iterator[Row]:
    return (Row(row.line, [row.fields[place] for place in places]) for row in rows)


def read_bins(path: str) -> tuple[pd.DataFrame, int | None]:
    """A BED-like table, and the number of its first bin if a fourth column counts them."""
    lines = list(read_lines(path))
    rows = list(split_lines(lines, choose_delimiter(lines)))
    places, first = [0, 1, 2], None
    for i, row in enumerate(rows[:_SNIFFED_ROWS]):
        if named := named_columns(row.fields, _BIN_COLUMNS):
            places, first = named, i + 1
            break
        if len(row.fields) > 2 and any(map(NUMBER.fullmatch, row.fields[1:3])):
            first = i
            break
    if first in (None, len(rows)):
        raise InputError(f"{path} holds no bins. Give a row of chromosome, start and end for each.")
    rows = rows[first:]
    for row in rows:
        if len(row.fields) <= max(places):
            raise short_line(path, row.line, len(row.fields), max(places) + 1)
    fourth = [row.fields[3] for row in rows if len(row.fields) > 3]
    counted = [base for base in (0, 1) if fourth == [str(base + i) for i in range(len(rows))]]
    return bins_of(path, rows, places), next(iter(counted), None)
