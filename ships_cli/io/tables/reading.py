"""Text tables, split into rows as people save them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
from xopen import xopen

from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike

# Bytes that are not UTF-8 pass through, so Latin-1 IDs come out as they went in.
ODD_BYTES = "surrogateescape"
BLANKS = " "  # as a delimiter: any run of spaces and tabs
DELIMITERS = ("\t", ";", ",", BLANKS)
PADDING = " \t\xa0"
MISSING_WORDS = frozenset({"", ".", "na", "nan", "n/a", "#n/a", "<na>", "null"})

_SNIFFED_LINES = 1000
_CHARACTERS_PER_READ = 1 << 20
_QUOTED = r'"(?:[^"]|"")*"'


class Row(NamedTuple):
    line: int
    fields: list[str]


@contextmanager
def _opened(path: PathLike, mode: Any) -> Iterator[IO]:
    """A plain or compressed file. Use it only to read: any failure counts as damage."""
    with xopen(Path(path), mode, threads=0, encoding="utf-8-sig", errors=ODD_BYTES) as file:
        try:
            yield file
        except MemoryError:
            raise
        except Exception as error:  # each decompressor has its own class
            raise InputError(
                f"{path} is damaged or cut short ({error}). Copy or download it again."
            ) from error


def _plain_text(path: PathLike, text: str) -> str:
    if "\0" in text:
        raise InputError(
            f"{path} is not plain UTF-8 text (it may be UTF-16, a workbook or an archive). "
            "Save it as UTF-8 text."
        )
    return text


def read_bytes(path: PathLike) -> bytes:
    """The content of a file, which may be compressed."""
    with _opened(path, "rb") as file:
        return file.read()


def read_text(path: PathLike) -> str:
    with _opened(path, "rt") as file:
        text = file.read()
    return _plain_text(path, text)


def read_lines(path: PathLike) -> Iterator[str]:
    """The lines of `read_text` without their ends, for a file too large to hold."""

    def batches() -> Iterator[str]:
        with _opened(path, "rt") as file:
            while text := file.read(_CHARACTERS_PER_READ) + file.readline():
                yield text

    for text in batches():
        yield from _plain_text(path, text).removesuffix("\n").split("\n")


def read_rows(
    path: PathLike, merit: Callable[[list[Row]], float] | None = None, unquote: bool = True
) -> list[Row]:
    """The rows that hold anything, split at tabs, semicolons, commas or blanks."""
    lines = read_text(path).split("\n")
    return list(split_lines(lines, choose_delimiter(lines, merit), unquote))


def choose_delimiter(
    lines: Sequence[str], merit: Callable[[list[Row]], float] | None = None
) -> str:
    """The delimiter whose rows have the most `merit`, and then the most even widths."""

    def score(delimiter: str) -> tuple[float, int]:
        rows = list(split_lines(lines[:_SNIFFED_LINES], delimiter))
        widths = Counter(len(row.fields) for row in rows if len(row.fields) > 1)
        return merit(rows) if merit else 0, max(widths.values(), default=0)

    return max(DELIMITERS, key=score)


def split_lines(lines: Sequence[str], delimiter: str, unquote: bool = True) -> Iterator[Row]:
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
        yield Row(number, [field.strip(PADDING) for field in fields])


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
    cells = [
        "nan" if text is None or text.lower() in MISSING_WORDS else text.replace("−", "-")
        for text in texts
    ]
    commas = [i for i, cell in enumerate(cells) if re.fullmatch(r"[-+\d.]*,[-+\d.,eE]+", cell)]
    if commas:
        thousands = all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", cells[i]) for i in commas)
        if thousands or any("." in cell for cell in cells):
            raise InputError(
                f"{where(commas[0])}: the comma in {texts[commas[0]]!r} may mark decimals or "
                "thousands. Save the numbers with a decimal point and no thousands separator."
            )
        cells = [cell.replace(",", ".") for cell in cells]
    numbers = pd.to_numeric(np.array(cells, object), errors="coerce").astype(float)
    for i in np.flatnonzero(~np.isfinite(numbers)).tolist():
        if cells[i] != "nan":
            raise InputError(
                f"{where(i)}: {texts[i]!r} is not a number. Write NA for a missing value."
            )
    return numbers
