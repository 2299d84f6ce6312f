"""Label, phenotype, covariate and keep tables, matched to samples by ID."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike, TableInput, is_path, name_of
from ships_cli.io.tables.id_matching import Layout, Roster, find_layout, headed_layout, match_rows
from ships_cli.io.tables.in_memory import as_frame, frame_layout, has_ids, listed
from ships_cli.io.tables.reading import (
    MISSING_WORDS,
    Row,
    parse_numbers,
    read_pieces,
    read_rows,
    short_line,
    usual_width,
)
from ships_cli.runtime.parallel import spans

log = logging.getLogger("ships_cli")

_ABSENT = MISSING_WORDS | {"-9", "-9.0"}
_NO_CATEGORY = "NONE"  # PLINK 2's missing category; `none` and `None` are ordinary levels
_CELLS_PER_PIECE = 1 << 16


@dataclass(frozen=True)
class SampleTable:
    """The columns beside the IDs, with a cell for each sample."""

    path: PathLike
    cells: dict[str, str]  # a column's cells joined by zeros: an object each takes 8 times the room
    lines: np.ndarray  # the line that holds each sample; 0 when none does

    @classmethod
    def of(cls, path: PathLike, name: str, texts: Sequence[str]) -> "SampleTable":
        return cls(path, {name: "\0".join(texts)}, np.arange(1, len(texts) + 1))

    @property
    def matched(self) -> int:
        return int(np.count_nonzero(self.lines))

    def text(self, name: str) -> list[str | None]:
        """None where absent or missing."""
        return _present(self.cells[name].split("\0"))

    def numbers(self, name: str) -> np.ndarray:
        numbers = parse_numbers(self.text(name), lambda sample: self.place(name, sample))
        return np.where(numbers == -9, np.nan, numbers)

    def place(self, name: str, sample: int) -> str:
        return f"{self.path}, line {self.lines[sample]}, column {name}"

    def data_columns(self, with_sex: bool = False) -> list[str]:
        """All but PLINK 2's SID, PAT, MAT and SEX, unless there are no others."""
        if not self.cells:
            raise InputError(f"{self.path} has IDs only. Add a column of values after them.")
        parents = {"PAT", "MAT"}
        passed_over = {"SID"} if with_sex else {"SID", "SEX"}
        if parents <= {name.upper() for name in self.cells}:
            passed_over |= parents
        return [name for name in self.cells if name.upper() not in passed_over] or list(self.cells)

    def column(self, name: str | None = None) -> str:
        """The column of that name in any letter case; without a name, the first of data."""
        if name is not None and name in self.cells:
            return name
        first = self.data_columns()[0]
        if name is None:
            return first
        for candidate in self.cells:
            if candidate.casefold() == name.casefold():
                return candidate
        choices = ", ".join(list(self.cells)[:50])
        advice = "" if choices.isprintable() else " Its header is not UTF-8: save it as UTF-8."
        raise InputError(f"{self.path} has no column {name!r}. Choose from: {choices}.{advice}")

    def columns(self, names: Sequence[str]) -> list[str]:
        """Each name's `column`; as in PLINK, PC1-PC3 stands for those two and all between."""
        folded = [name.casefold() for name in self.cells]
        found = []
        for name in names:
            first, _, last = name.casefold().partition("-")
            is_range = name.casefold() not in folded and first in folded and last in folded
            span = slice(folded.index(first), folded.index(last) + 1) if is_range else slice(0)
            found += list(self.cells)[span] or [self.column(name)]
        return list(dict.fromkeys(found))


def _present(fields: Sequence[str]) -> list[str | None]:
    return [None if f.lower() in _ABSENT or f == _NO_CATEGORY else f for f in fields]


def read_sample_table(
    source: TableInput, samples: pd.DataFrame, role: str = "The table"
) -> SampleTable:
    """Match a table to `samples` (FID, IID); rows of other samples are passed over.

    A table in memory that has no IDs needs a row for each sample. Messages call it `role`.
    """
    path, roster = name_of(source, role), Roster(samples)
    if is_path(source):
        layout = find_layout(read_rows(source, roster.rows_naming_anyone), roster)
    else:
        layout = frame_layout(as_frame(source, role, roster))
    if layout.sample >= 0:
        matches = match_rows(path, layout, roster)
    else:
        _require_one_each(role, len(layout.rows), len(samples), "samples")
        matches = [(row, sample) for sample, row in enumerate(layout.rows)]
    width = len(layout.header or ()) or usual_width([row for row, _ in matches])
    if layout.header is None:
        width = max(width, min(layout.sample + 2, max(len(row.fields) for row, _ in matches)))

    def fitted(row: Row) -> list[str]:
        return _fit(path, row, width, layout.sample)

    rows = [Row(0, [""] * width)] * len(samples)
    for row, sample in matches:
        if rows[sample].line:
            earlier, later = (_present(fitted(r)[layout.sample :]) for r in (rows[sample], row))
            if earlier != later:
                raise InputError(
                    f"{path}, lines {rows[sample].line} and {row.line}: sample "
                    f"{row.fields[layout.sample]} has two different rows. Keep one."
                )
        rows[sample] = row
    pieces = [
        ["\0".join(column) for column in zip(*map(fitted, rows[piece]), strict=True)]
        for piece in spans(len(rows), max(_CELLS_PER_PIECE // max(width, 1), 1))
    ]
    lines = np.array([row.line for row in rows])
    _warn_of_unmatched(path, layout, roster, lines, {row.line for row, _ in matches})
    del matches, rows, layout.rows[:]
    columns = ["\0".join(column) for column in zip(*pieces, strict=True)]
    return SampleTable(path, _value_columns(path, layout, columns), lines)


def _warn_of_unmatched(
    path: PathLike, layout: Layout, roster: Roster, lines: np.ndarray, matched: set[int]
) -> None:
    """Rows for nobody beside samples without a row are often the same IDs, spelled otherwise."""
    if lines.all():
        return
    width = usual_width(layout.rows)
    others = [
        fields
        for line, fields in layout.rows
        if line not in matched and len(fields) == width and fields is not layout.header
    ]
    if others:
        places = [place for place in (layout.family, layout.sample) if place is not None]
        log.warning(
            "%s: %d samples have no row (such as %r), and %d rows name no sample (such as %r). "
            "Check that the IDs are spelled alike.",
            *(path, np.count_nonzero(lines == 0), " ".join(roster.ids[int(lines.argmin())])),
            *(len(others), " ".join(others[0][place] for place in places if place < width)),
        )


def read_sample_list(
    source: TableInput, samples: pd.DataFrame, role: str = "The list"
) -> np.ndarray:
    """Which samples a keep or remove list names."""
    roster = Roster(samples)
    if is_path(source):
        layout = find_layout(read_rows(source, roster.rows_naming_anyone), roster)
    elif _is_mask(names := listed(source, role)):
        _require_one_each(role, len(names), len(samples), "samples")
        return np.array(names)
    elif names and isinstance(names[0], list):
        layout = Layout(0, 1, None, [Row(*row) for row in enumerate(names, 1)])
    else:
        layout = Layout(None, 0, None, [Row(line, [name]) for line, name in enumerate(names, 1)])
    named = np.zeros(len(samples), bool)
    if layout.rows:
        named[[sample for _, sample in match_rows(name_of(source, role), layout, roster)]] = True
    return named


def read_variant_list(source: TableInput, ids: pd.Series, role: str = "The list") -> np.ndarray:
    """Which variants an extract or exclude list names; every word in it counts, as in PLINK."""
    if is_path(source):
        words = {word for text in read_pieces(source) for word in text.split()}
        unknown = " ".join(words.difference(ids.tolist()))
        words.update(re.split(r'[ ,;"]+', unknown))
    elif _is_mask(names := listed(source, role)):
        _require_one_each(role, len(names), len(ids), "variants")
        return np.array(names)
    else:
        words = set(np.array(names, object).ravel().tolist())
    words.discard(".")
    return np.array([name in words for name in ids.tolist()], bool)


def _is_mask(names: list[object]) -> bool:
    return bool(names) and isinstance(names[0], bool)


def _require_one_each(role: str, rows: int, expected: int, what: str) -> None:
    if rows != expected:
        raise InputError(
            f"{role} has {rows} rows for {expected} {what}. Give one for each, or give their IDs."
        )


def read_table_samples(source: TableInput, role: str) -> pd.DataFrame:
    """The samples (FID, IID) of a table that stands alone; FID is 0 where it has none.

    The rows of a table in memory that has no IDs are named s1, s2, ..., like an array's.
    """
    if not is_path(source):
        frame = as_frame(source, role)
        numbered = pd.DataFrame({"IID": [f"s{i + 1}" for i in range(len(frame))]})
        layout = frame_layout(frame if has_ids(frame) else numbered)
    elif headed := headed_layout(rows := read_rows(source)):
        layout = headed
    else:
        width = usual_width(rows)
        while rows and len(rows[0].fields) < width:
            rows = rows[1:]
        layout = Layout(0, 1, None, rows) if width > 2 else Layout(None, 0, None, rows)
    ids = dict.fromkeys((family or "0", name) for family, name in layout.ids() if name)
    if not ids:
        raise InputError(
            f"{name_of(source, role)} lists no samples. "
            "Give a table with the columns FID IID LABEL."
        )
    return pd.DataFrame(list(ids), columns=["FID", "IID"], dtype=object)


def _fit(path: PathLike, row: Row, width: int, sample_column: int) -> list[str]:
    fields = list(row.fields)
    only_value_is_empty = width == sample_column + 2
    if len(fields) < width and not only_value_is_empty:
        raise short_line(path, row.line, len(fields), width)
    if any(fields[width:]):
        raise InputError(
            f"{path}, line {row.line}: {len(fields)} fields where {width} are expected. "
            "If a value holds a space or a comma, separate the columns with tabs."
        )
    return [*fields, ""][:width]


def _value_columns(path: PathLike, layout: Layout, columns: list[str]) -> dict[str, str]:
    """The columns that are no IDs, by name; without a header they are V1, V2, ..."""
    named: dict[str, str] = {}
    header = layout.header or [""] * len(columns)
    for place, (name, cells) in enumerate(zip(header, columns, strict=True)):
        is_index = place < layout.sample and not name
        is_blank = not name and not any(_present(cells.split("\0")))
        if place in (layout.family, layout.sample) or is_index or is_blank:
            continue
        name = name or f"V{len(named) + 1}"
        if name in named:
            raise InputError(f"{path} has two columns named {name!r}. Rename one.")
        named[name] = cells
    return named
