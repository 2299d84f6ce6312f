"""Label, phenotype, covariate and keep tables, matched to samples by ID."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike
from ships_cli.io.tables.reading import (
    MISSING_WORDS,
    Row,
    parse_numbers,
    read_rows,
    read_text,
    short_line,
    unquoted,
    usual_width,
)

_HEADER_DEPTH = 30
_FAMILY_NAMES = ("fid", "family", "familyid", "famid")
_SAMPLE_NAMES = ("iid", "individualid", "sampleid", "samplename", "sample", "individual", "id")
_ABSENT = MISSING_WORDS | {"-9"}


@dataclass(frozen=True)
class SampleTable:
    """The columns beside the IDs as text, a row per sample, None where absent or missing."""

    path: PathLike
    values: pd.DataFrame
    lines: np.ndarray  # the line that holds each sample; 0 when none does

    @property
    def matched(self) -> int:
        return int(np.count_nonzero(self.lines))

    def column(self, name: str | None = None) -> str:
        """The column of that name in any letter case; without a name, the first."""
        names = list(self.values.columns)
        if not names:
            raise InputError(f"{self.path} has IDs only. Add a column of values after them.")
        if name is None or name in names:
            return name or names[0]
        for candidate in names:
            if candidate.casefold() == name.casefold():
                return candidate
        raise InputError(f"{self.path} has no column {name!r}. Choose from: {', '.join(names)}.")

    def numbers(self, name: str) -> np.ndarray:
        numbers = parse_numbers(
            self.values[name].tolist(),
            lambda sample: f"{self.path}, line {self.lines[sample]}, column {name}",
        )
        return np.where(numbers == -9, np.nan, numbers)


@dataclass(frozen=True)
class _Layout:
    family: int | None
    sample: int
    header: list[str] | None
    rows: list[Row]

    def ids(self) -> list[tuple[str | None, str | None]]:
        def field(row: Row, column: int | None) -> str | None:
            return row.fields[column] if column is not None and column < len(row.fields) else None

        return [(field(row, self.family), field(row, self.sample)) for row in self.rows]


class _Roster:
    """The cohort's IDs, for look-up."""

    def __init__(self, samples: pd.DataFrame) -> None:
        written = list(zip(samples["FID"].tolist(), samples["IID"].tolist(), strict=True))
        self.ids = [(unquoted(family), unquoted(name)) for family, name in written]
        if len(set(self.ids)) < len(written):
            self.ids = written
        self.by_pair = {pair: sample for sample, pair in enumerate(self.ids)}
        self.by_name: dict[str | None, list[int]] = {}
        for sample, (_, name) in enumerate(self.ids):
            self.by_name.setdefault(name, []).append(sample)

    def rows_naming_anyone(self, rows: list[Row]) -> int:
        return sum(any(field in self.by_name for field in row.fields) for row in rows)


def read_sample_table(path: PathLike, samples: pd.DataFrame) -> SampleTable:
    """Match a table to `samples` (FID, IID); rows of other samples are passed over."""
    roster = _Roster(samples)
    layout = _find_layout(read_rows(path, roster.rows_naming_anyone), roster)
    matches = _match(path, layout, roster)
    width = len(layout.header or ()) or usual_width([row for row, _ in matches])
    if layout.header is None:
        width = max(width, min(layout.sample + 2, max(len(row.fields) for row, _ in matches)))
    cells = np.full((len(samples), width), None, object)
    lines = np.zeros(len(samples), np.int64)
    for row, sample in matches:
        fields = _fit(path, row, width, layout.sample)
        values = [None if field.lower() in _ABSENT else field for field in fields]
        if lines[sample] and values[layout.sample :] != cells[sample, layout.sample :].tolist():
            raise InputError(
                f"{path}, lines {lines[sample]} and {row.line}: sample "
                f"{fields[layout.sample]} has two different rows. Keep one."
            )
        cells[sample], lines[sample] = values, row.line
    columns = _value_columns(path, layout, cells)
    values = pd.DataFrame(cells[:, list(columns.values())], columns=list(columns), dtype=object)
    return SampleTable(path, values, lines)


def read_sample_list(path: PathLike, samples: pd.DataFrame) -> np.ndarray:
    """Which samples a keep or remove file names."""
    roster = _Roster(samples)
    layout = _find_layout(read_rows(path, roster.rows_naming_anyone), roster)
    named = np.zeros(len(samples), bool)
    if layout.rows:
        named[[sample for _, sample in _match(path, layout, roster)]] = True
    return named


def read_table_samples(path: PathLike) -> pd.DataFrame:
    """The samples (FID, IID) of a table that stands alone; FID is 0 where it has none."""
    rows = read_rows(path)
    layout = _headed_layout(rows)
    if layout is None:
        width = usual_width(rows)
        while rows and len(rows[0].fields) < width:
            rows = rows[1:]
        layout = _Layout(0, 1, None, rows) if width > 2 else _Layout(None, 0, None, rows)
    ids = dict.fromkeys((family or "0", name) for family, name in layout.ids() if name)
    if not ids:
        raise InputError(f"{path} lists no samples. Give a table with the columns FID IID LABEL.")
    return pd.DataFrame(list(ids), columns=["FID", "IID"], dtype=object)


def read_variant_list(path: PathLike, ids: pd.Series) -> np.ndarray:
    """Which variants an extract or exclude file names; every word in it counts, as in PLINK."""
    words = set(read_text(path).split())
    unknown = " ".join(words.difference(ids.tolist()))
    words.update(re.split(r'[ ,;"]+', unknown))
    words.discard(".")
    return np.array([name in words for name in ids.tolist()], bool)


def _plain(name: str) -> str:
    return re.sub(r"[#\s_.-]", "", name).casefold()


def _headed_layout(rows: list[Row]) -> _Layout | None:
    for names_of_id in (_SAMPLE_NAMES[:1], _SAMPLE_NAMES):
        for depth, row in enumerate(rows[:_HEADER_DEPTH]):
            names, body = [_plain(field) for field in row.fields], rows[depth + 1 :]
            sample = next((names.index(name) for name in names_of_id if name in names), None)
            if sample is None:
                continue
            family = next((names.index(name) for name in _FAMILY_NAMES if name in names), None)
            width = usual_width(body[:_HEADER_DEPTH])
            if names[sample] != "iid" and (len(names) != width or sample > (family is not None)):
                continue  # a title or a value that happens to say "sample"
            if width == len(names) + 1 and _are_row_names(body):
                body = [Row(line, fields[1:]) for line, fields in body]
            return _Layout(family, sample, row.fields, body)
    return None


def _are_row_names(rows: list[Row]) -> bool:
    """R's write.table numbers the rows in a first column that has no header."""
    firsts = {row.fields[0] for row in rows}
    numbered = len(firsts) == len(rows) and all(map(str.isdecimal, firsts))
    return numbered and any(row.fields[-1] for row in rows)


def _find_layout(rows: list[Row], roster: _Roster) -> _Layout:
    headed = _headed_layout(rows)
    if headed and not roster.rows_naming_anyone([Row(0, (headed.header or [])[:2])]):
        return headed
    paired, alone = _Layout(0, 1, None, rows), _Layout(None, 0, None, rows)
    by_pair = {sample for _, sample in _match_pairs(paired, roster)}
    by_name = {row.fields[0] for row in rows if row.fields[0] in roster.by_name}
    layout = paired if 2 * len(by_pair) >= len(by_name) and usual_width(rows) > 1 else alone
    # A first full row that names nobody and holds no number is a header in the user's own words.
    width = usual_width(rows)
    first = next((row for row in rows if len(row.fields) == width), None)
    if first is None or roster.rows_naming_anyone([first]):
        return layout
    words = pd.to_numeric(np.array(first.fields, object), errors="coerce")
    header = first.fields if pd.isna(words).all() else None
    return _Layout(layout.family, layout.sample, header, rows)


def _uninformative(ids: Iterable[tuple[str | None, str | None]]) -> bool:
    return all(family in ("0", "", None, name) for family, name in ids)


def _match_pairs(layout: _Layout, roster: _Roster) -> list[tuple[Row, int]]:
    """Match on FID and IID; on IID alone if that fails and one side has no real families."""
    ids = list(zip(layout.rows, layout.ids(), strict=True))
    pairs = [(row, roster.by_pair[pair]) for row, pair in ids if pair in roster.by_pair]
    named = [(row, pair) for row, pair in ids if len(roster.by_name.get(pair[1], ())) == 1]
    one_each = len({pair[1] for _, pair in named}) == len({pair for _, pair in named})
    no_families = _uninformative(roster.ids) or _uninformative(pair for _, pair in named)
    if len(named) > len(pairs) and one_each and no_families:
        return [(row, roster.by_name[name][0]) for row, (_, name) in named]
    return pairs


def _match(path: PathLike, layout: _Layout, roster: _Roster) -> list[tuple[Row, int]]:
    families = {family for family, _ in roster.ids}
    matches = []
    for row, (family, name) in zip(layout.rows, layout.ids(), strict=True):
        if name is None and (family in families or family in roster.by_name):
            raise short_line(path, row.line, len(row.fields), usual_width(layout.rows))
        if layout.family is None and name in roster.by_name:
            if len(roster.by_name[name]) > 1:
                raise InputError(
                    f"{path}, line {row.line}: several families have a sample {name}. "
                    "Give the table both ID columns, FID and IID."
                )
            matches.append((row, roster.by_name[name][0]))
    if layout.family is not None:
        matches = _match_pairs(layout, roster)
    if not matches:
        example = f"starts {' '.join(layout.rows[0].fields[:2])!r}" if layout.rows else "is empty"
        raise InputError(
            f"{path} has no sample ID in common with the samples: it {example}, and they start "
            f"{' '.join(roster.ids[0])!r}. Its first columns should be FID and IID, or IID alone."
        )
    return matches


def _fit(path: PathLike, row: Row, width: int, sample_column: int) -> list[str]:
    found = len(row.fields)
    only_value_is_empty = width == sample_column + 2
    if found < width and not only_value_is_empty:
        raise short_line(path, row.line, found, width)
    if any(row.fields[width:]):
        raise InputError(
            f"{path}, line {row.line}: {found} fields where {width} are expected. "
            "If a value holds a space or a comma, separate the columns with tabs."
        )
    return [*row.fields, ""][:width]


def _value_columns(path: PathLike, layout: _Layout, cells: np.ndarray) -> dict[str, int]:
    """The name and place of each column of values; without a header they are V1, V2, ..."""
    columns: dict[str, int] = {}
    for column in range(cells.shape[1]):
        name = layout.header[column] if layout.header else ""
        is_index = column < layout.sample and not name
        is_blank = not name and not any(cells[:, column])
        if column in (layout.family, layout.sample) or is_index or is_blank:
            continue
        name = name or f"V{len(columns) + 1}"
        if name in columns:
            raise InputError(f"{path} has two columns named {name!r}. Rename one.")
        columns[name] = column
    return columns
