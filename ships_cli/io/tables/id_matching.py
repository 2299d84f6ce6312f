"""Which columns of a table hold the IDs, and which sample each of its rows belongs to."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike
from ships_cli.io.tables.reading import Row, short_line, unquoted, usual_width

_HEADER_DEPTH = 30
_FAMILY_NAMES = ("fid", "family", "familyid", "famid")
_SAMPLE_NAMES = ("iid", "individualid", "sampleid", "samplename", "sample", "individual", "id")


@dataclass(frozen=True)
class Layout:
    """The places of the ID columns, and the rows below the header."""

    family: int | None
    sample: int
    header: Sequence[str] | None
    rows: list[Row]

    def ids(self) -> list[tuple[str | None, str | None]]:
        return list(zip(self._column(self.family), self._column(self.sample), strict=True))

    def _column(self, place: int | None) -> list[str | None]:
        if place is None:
            return [None] * len(self.rows)
        return [fields[place] if place < len(fields) else None for _, fields in self.rows]


class Roster:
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


def _plain(name: str) -> str:
    return re.sub(r"[#\s_.-]", "", name).casefold()


def id_columns(header: Sequence[str]) -> tuple[int | None, int | None]:
    """The places of the family's and the sample's ID, by their usual names."""
    names = [_plain(field) for field in header]

    def place(known: Sequence[str]) -> int | None:
        return next((names.index(name) for name in known if name in names), None)

    return place(_FAMILY_NAMES), place(_SAMPLE_NAMES)


def headed_layout(rows: list[Row]) -> Layout | None:
    for only_iid in (True, False):
        for depth, row in enumerate(rows[:_HEADER_DEPTH]):
            names, body = [_plain(field) for field in row.fields], rows[depth + 1 :]
            family, sample = id_columns(names)
            if sample is None or only_iid != (names[sample] == "iid"):
                continue
            width = usual_width(body[:_HEADER_DEPTH])
            if not only_iid and (len(names) != width or sample > (family is not None)):
                continue  # a title or a value that happens to say "sample"
            if width == len(names) + 1 and _are_row_names(body):
                body = [Row(line, fields[1:]) for line, fields in body]
            return Layout(family, sample, row.fields, body)
    return None


def _are_row_names(rows: list[Row]) -> bool:
    """R's write.table numbers the rows in a first column that has no header."""
    firsts = {row.fields[0] for row in rows}
    numbered = len(firsts) == len(rows) and all(map(str.isdecimal, firsts))
    return numbered and any(row.fields[-1] for row in rows)


def find_layout(rows: list[Row], roster: Roster) -> Layout:
    headed = headed_layout(rows)
    if headed and not roster.rows_naming_anyone([Row(0, (headed.header or [])[:2])]):
        return headed
    paired, alone = Layout(0, 1, None, rows), Layout(None, 0, None, rows)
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
    return Layout(layout.family, layout.sample, header, rows)


def _uninformative(ids: Iterable[tuple[str | None, str | None]]) -> bool:
    return all(family in ("0", "", None, name) for family, name in ids)


def _match_pairs(layout: Layout, roster: Roster) -> list[tuple[Row, int]]:
    """Match on FID and IID; on IID alone if that fails and one side has no real families."""
    ids = list(zip(layout.rows, layout.ids(), strict=True))
    pairs = [(row, roster.by_pair[pair]) for row, pair in ids if pair in roster.by_pair]
    if len(pairs) == len(ids):
        return pairs
    named = [(row, pair) for row, pair in ids if len(roster.by_name.get(pair[1], ())) == 1]
    one_each = len({pair[1] for _, pair in named}) == len({pair for _, pair in named})
    no_families = _uninformative(roster.ids) or _uninformative(pair for _, pair in named)
    if len(named) > len(pairs) and one_each and no_families:
        return [(row, roster.by_name[name][0]) for row, (_, name) in named]
    return pairs


def match_rows(path: PathLike, layout: Layout, roster: Roster) -> list[tuple[Row, int]]:
    """Each row that names a sample, with that sample's number."""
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
