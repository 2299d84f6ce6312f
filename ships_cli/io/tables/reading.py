"""Text tables, split into rows as people save them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xopen import xopen

from ships_cli.errors import InputError
from ships_cli.io.damage import damage_named
from ships_cli.io.paths import PathLike

# Bytes that are not UTF-8 pass through, so Latin-1 IDs come out as they went in.
ODD_BYTES = "surrogateescape"
BLANKS = " "  # as a delimiter: any run of spaces and tabs
DELIMITERS = ("\t", ";", ",", BLANKS)
PADDING = " \t\xa0"
MISSING_WORDS = frozenset({"", ".", "na", "nan", "n/a", "#n/a", "<na>", "null"})
NUMBER = re.compile(r"[-+−]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?")

_SNIFFED_LINES = 1000
_SNIFFED_CHARACTERS = 1 << 18
_FEWEST_SNIFFED = 40
_LONG_ROW = 12
_CHARACTERS_PER_READ = 1 << 20
_WITH_COMMA = re.compile(r"[-+\d.]*,[-+\d.,eE]+")
_QUOTED = r'"(?:[^"]|"")*"'


class Row(NamedTuple):
    line: int
    fields: Sequence[str]


class _JoinedFields(Sequence[str]):
    """The fields of a long row in one string. The first few, where IDs stand, are at hand."""

    def __init__(self, fields: Sequence[str]) -> None:
        self._first, self._count, self._joined = fields[:3], len(fields), "\0".join(fields)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return iter(self._joined.split("\0"))

    def __getitem__(self, place: Any) -> Any:
        return (self._first if place in (0, 1, 2) else list(self))[place]


def compact(row: Row) -> Row:
    """The row in about the room that it takes in its file, so that wide tables fit in memory."""
    return Row(row.line, _JoinedFields(row.fields)) if len(row.fields) > _LONG_ROW else row


def read_pieces(path: PathLike) -> Iterator[str]:
    """The text of a plain or compressed file, in runs of whole lines."""
    with xopen(Path(path), "rt", threads=0, encoding="utf-8-sig", errors=ODD_BYTES) as file:
        while True:
            with damage_named(path):
                text = file.read(_CHARACTERS_PER_READ) + file.readline()
            if not text:
                return
            if "\0" in text:
                raise InputError(
                    f"{path} is not plain UTF-8 text (it may be UTF-16, a workbook or an "
                    "archive). Save it as UTF-8 text."
                )
            yield text


def read_lines(path: PathLike) -> Iterator[str]:
    """The lines of `read_pieces`, without their ends."""
    for text in read_pieces(path):
        yield from text.removesuffix("\n").split("\n")


def read_rows(
    path: PathLike, merit: Callable[[list[Row]], float] | None = None, unquote: bool = True
) -> list[Row]:
    """The rows that hold anything, split at tabs, semicolons, commas or blanks."""
    lines = read_lines(path)
    top = list(islice(lines, _SNIFFED_LINES))
    rows = split_lines(chain(top, lines), choose_delimiter(top, merit), unquote)
    return list(map(compact, rows))


def choose_delimiter(
    lines: Sequence[str], merit: Callable[[list[Row]], float] | None = None
) -> str:
    """The delimiter whose rows have the most `merit`, and then the most even widths."""
    longest = max(map(len, lines[:_FEWEST_SNIFFED]), default=0)
    count = min(max(_SNIFFED_CHARACTERS // (longest + 1), _FEWEST_SNIFFED), _SNIFFED_LINES)

    def score(delimiter: str) -> tuple[float, int]:
        rows = list(split_lines(lines[:count], delimiter))
        widths = Counter(len(row.fields) for row in rows if len(row.fields) > 1)
        return merit(rows) if merit else 0, max(widths.values(), default=0)

    return max(DELIMITERS, key=score)


def split_lines(lines: Iterable[str], delimiter: str, unquote: bool = True) -> Iterator[Row]:
    if delimiter == BLANKS:
        quoted_field = re.compile(rf"{_QUOTED}(?!\S)|[^ \t]+")
    else:
        edge = rf"(?={delimiter}|$)"
        quoted_field = re.compile(rf"(?:^|{delimiter})( *{_QUOTED} *{edge}|[^{delimiter}]*)")
    for number, line in enumerate(lines, 1):
        if not holds_data(line):
            continue
        if unquote and '"' in line:
            padded = line if delimiter == BLANKS else " " + line  # keeps an empty first field
            fields = [unquoted(field.strip(PADDING)) for field in quoted_field.findall(padded)]
        elif delimiter == BLANKS:
            fields = [field for field in line.replace("\t", " ").split(" ") if field]
        else:
            fields = line.split(delimiter)
        if any(mark in line for mark in PADDING if mark != delimiter):
            fields = [field.strip(PADDING) for field in fields]
        yield Row(number, fields)


def holds_data(line: str) -> bool:
    """Not a comment, nor blank, nor a spreadsheet's empty row."""
    return bool(line.strip(PADDING + ',;"\x1a')) and not line.startswith(("##", "# "))


def unquoted(field: str) -> str:
    if len(field) > 1 and field[0] == field[-1] == '"':
        return field[1:-1].replace('""', '"')
    return field


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.fields) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def short_line(path: PathLike, line: int, found: int, expected: int) -> InputError:
    return InputError(
        f"{path}, line {line}: {found} fields where {expected} are expected. "
        "Complete or remove the line; write NA for a missing value."
    )


def parse_numbers(texts: Sequence[str | None], where: Callable[[int], str]) -> np.ndarray:
    """Floats, NaN where missing. `where(i)` names the place of texts[i] in a message."""
    if (numbers := _plain_numbers(texts)) is not None:
        return numbers
    cells = [
        "nan" if text is None or text.lower() in MISSING_WORDS else text.replace("−", "-")
        for text in texts
    ]
    commas = [i for i, cell in enumerate(cells) if "," in cell and _WITH_COMMA.fullmatch(cell)]
    if commas:
        thousands = all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", cells[i]) for i in commas)
        if thousands or any("." in cell for cell in cells):
            raise InputError(
                f"{where(commas[0])}: the comma in {texts[commas[0]]!r} may mark decimals or "
                "thousands. Save the numbers with a decimal point and no thousands separator."
            )
        cells = [cell.replace(",", ".") for cell in cells]
    if (numbers := _plain_numbers(cells)) is not None:
        return numbers
    wrong = next(i for i, cell in enumerate(cells) if _plain_numbers([cell]) is None)
    raise InputError(
        f"{where(wrong)}: {texts[wrong]!r} is not a number. Write numbers without a unit, "
        "and NA for a missing value."
    )


def _plain_numbers(texts: Sequence[str | None]) -> np.ndarray | None:
    """None unless all are finite numbers or NaN. Python would also read `1_2` as 12."""
    with suppress(ValueError):
        numbers = np.array(texts, float)
        if not np.isinf(numbers).any() and "_" not in "".join(filter(None, texts)):
            return numbers
    return None
