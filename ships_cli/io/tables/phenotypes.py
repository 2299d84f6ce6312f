"""Traits and covariates, by PLINK's conventions."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike
from ships_cli.io.tables.reading import NUMBER
from ships_cli.io.tables.side_tables import SampleTable

log = logging.getLogger("ships_cli")


_SHARE = re.compile(r"Q\d+")
_CLUSTER_LABEL = re.compile(r"C\d+")
# Beside the label, OUT.clusters.tsv has notes on each sample that are no covariates.
_CLUSTER_NOTES = ("RUNNER_UP", "MARGIN", "FLAG", "SUPPORT", "BROAD", "FINE")
_JUDGED_LEVELS = 1000
_WITH_UNIT = re.compile(
    rf"(?P<sign>[$€£¥<>≤≥~]?) ?(?P<number>{NUMBER.pattern})"
    r"(?!st$|nd$|rd$|th$)\s?(?P<unit>(?:[^\W\d_]|[%°$€£])[^\d]*[23]?)?"
)
# What surveys and instruments write for no value: -1, 99, -999, -999.9, 8888, -1000, ...
_MISSING_CODE = re.compile(r"-1|-10{2,}|-?(9+\.?9+|88+|77+)")
_CODE_DISTANCE = 3  # standard deviations beyond every other value
_STATUS_WORDS = {"control": "1", "case": "2", "unaffected": "1", "affected": "2"}
_STATUS_WORDS |= {"false": "1", "true": "2", "no": "1", "yes": "2"}


@dataclass(frozen=True)
class Trait:
    """NaN where missing; if `binary`, 1 for a case and 0 for a control."""

    name: str
    source: PathLike
    values: np.ndarray
    binary: bool
    caveat: str | None = None  # values that PLINK's conventions drop, but that may be real

    def __str__(self) -> str:
        return f"{self.name} ({self.source})"


def column_names(names: str | Sequence[str] | None) -> list[str]:
    """From "A,B", or a list of such."""
    listed = names if isinstance(names, str) else ",".join(() if names is None else names)
    return [name.strip() for name in listed.split(",") if name.strip()]


def fam_table(samples: pd.DataFrame) -> SampleTable:
    """The phenotype column of the fileset itself."""
    return SampleTable.of("the fileset's sample file", "PHENO", samples["PHENO"].tolist())


def read_traits(
    table: SampleTable, names: Sequence[str], all_columns: bool, zero_is_control: bool
) -> list[Trait]:
    """The named columns; or all that hold a trait; or else the first."""
    columns = table.columns(names)
    if all_columns and not columns:
        columns = [name for name in table.data_columns() if _holds_trait(table.text(name))]
        others = [name for name in table.data_columns() if name not in columns]
        if columns and others:
            log.warning("Not testing columns that hold no numbers: %s.", ", ".join(others))
    return [read_trait(table, name, zero_is_control) for name in columns or [table.column()]]


def _holds_trait(texts: list[str | None]) -> bool:
    levels = set(filter(None, texts))
    return any(_WITH_UNIT.fullmatch(level) or level.lower() in _STATUS_WORDS for level in levels)


def read_trait(table: SampleTable, name: str | None, zero_is_control: bool) -> Trait:
    """A column of only 0, 1 and 2 is missing, control and case; any other is quantitative."""
    name = table.column(name)
    texts = [(text or "").lower() for text in table.text(name)]
    if _STATUS_WORDS.keys() & set(texts):
        zero_is_control = False
        table = replace(table, cells={name: "\0".join(_STATUS_WORDS.get(t, t) for t in texts)})
    values = table.numbers(name)
    seen = set(values[~np.isnan(values)].tolist())
    where = f"{table.path}, column {name}"
    if not seen or (seen == {0} and not zero_is_control):
        raise InputError(
            f"{where}: no sample has a phenotype (all are 0, -9, NA or absent). "
            "Name a trait with --pheno FILE --pheno-name NAME."
        )
    strays = seen - {0, 1, 2}
    like_codes = all(v == -1 or (v.is_integer() and not -2 <= v < 9) for v in strays)
    if len(seen - strays) > 1 and 0 < len(strays) <= 2 and like_codes:
        raise InputError(
            f"{where}, line {table.lines[values == min(strays)][0]}: {min(strays):g} stands among "
            "case/control codes, and may mean missing. Write NA for a missing value; if the trait "
            "is quantitative, add 0.5 to every value."
        )
    _refuse_missing_codes(table, name, values)
    if zero_is_control:
        if 2 in seen and seen <= {0, 1, 2}:
            raise InputError(f"{where} holds a 2, but --1 means 0 control, 1 case. Leave --1 out.")
        return Trait(name, table.path, values, seen <= {0, 1})
    if seen == {0, 1}:
        raise InputError(
            f"{where} has one class only: by PLINK's convention 1 is a control, 2 a case and 0 "
            "missing, and there is no 2. If 0 is a control and 1 a case, add --1."
        )
    caveat = None
    if not strays:
        if 0 in seen:
            caveat = (
                f"{where}: {np.count_nonzero(values == 0)} values of 0 count as missing, as in "
                "PLINK. If this is a score of 0, 1 or 2, add 1 to every value."
            )
        return Trait(name, table.path, np.where(values == 0, np.nan, values - 1), True, caveat)
    if min(seen) < -9 < max(seen) and all(value.is_integer() for value in seen):
        caveat = f"{where}: -9 lies within the trait's range, but counts as missing, as in PLINK."
    return Trait(name, table.path, values, False, caveat)


def _refuse_missing_codes(table: SampleTable, name: str, values: np.ndarray) -> None:
    """A usual code for no value, lying apart from all the measurements, is no measurement."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_code = np.zeros(len(levels), bool)
    for end in (range(len(levels)), range(len(levels))[::-1]):
        for i in takewhile(lambda i: _MISSING_CODE.fullmatch(f"{levels[i]:.15g}"), end):
            is_code[i] = True
    others = values[np.isin(values, levels[~is_code])]
    if np.count_nonzero(~is_code) < 2:
        return
    for code, count in zip(levels[is_code], counts[is_code], strict=True):
        far = np.abs(others - code).min() > _CODE_DISTANCE * others.std()
        only_negative = code < 0 < others.min() and count > 1
        if far or only_negative:
            raise InputError(
                f"{table.place(name, int(np.argmax(values == code)))}: {code:g} ({count} times) "
                f"lies apart from the other values, {others.min():g} to {others.max():g}, and may "
                "mean missing. Write NA for a missing value; if it is real, add 0.5 to every value."
            )


def has_clusters(table: SampleTable, names: Sequence[str] = ()) -> bool:
    """Whether the columns, or the named ones, are labels or indicators from `cluster`."""
    columns = table.columns(names) or list(table.cells)
    if "CLUSTER" in columns:
        return all(map(_CLUSTER_LABEL.fullmatch, set(filter(None, table.text("CLUSTER")))))
    return str(table.path).endswith(".clusters.covar.tsv") and not names


def read_covariates(
    table: SampleTable, names: Sequence[str] = (), categorical: Sequence[str] = ()
) -> pd.DataFrame:
    """The named columns, or all: floats with NaN, or categories as text with None.

    The `categorical` ones are used too, and are categories even if they hold numbers.
    """
    columns = table.columns(names)
    categories = table.columns(categorical)
    if not columns:
        notes = _CLUSTER_NOTES if has_clusters(table) else ()
        columns = [name for name in table.data_columns(with_sex=True) if name not in notes]
        shares = [name for name in columns if _SHARE.fullmatch(name) and _are_numbers(table, name)]
        # The ancestry shares of `admix` sum to one, so the last follows from the others.
        if len(shares) > 1 and not np.any(abs(sum(map(table.numbers, shares)) - 1) > 1e-3):
            columns.remove(shares[-1])
    return pd.DataFrame(
        {name: _covariate(table, name, name in categories) for name in [*columns, *categories]}
    )


def _are_numbers(table: SampleTable, name: str) -> bool:
    return all(map(NUMBER.fullmatch, filter(None, table.text(name))))


def _covariate(table: SampleTable, name: str, is_category: bool) -> pd.Series:
    texts = table.text(name)
    levels = list(filter(None, dict.fromkeys(texts)))
    if not levels:
        raise InputError(
            f"{table.path}, column {name} is empty for every sample. Remove it, or choose the "
            "covariates with --covar-name."
        )
    if not is_category:
        # Numbers with a stray word are a mistake, which `numbers` names; not a category each.
        some = levels[:: len(levels) // _JUDGED_LEVELS + 1]
        if 2 * sum(NUMBER.fullmatch(level) is not None for level in some) > len(some):
            values = table.numbers(name)
            _refuse_missing_codes(table, name, values)
            return pd.Series(values)
        if example := _number_with_unit(levels):
            raise InputError(
                f"{table.place(name, texts.index(example))}: {example!r} looks like a number with "
                "a unit. Remove the units; if these are categories, name the column with "
                "--cat-covar-name."
            )
    if pair := spelled_twice(levels):
        raise InputError(
            f"{table.place(name, texts.index(pair[1]))}: {pair[1]!r} differs from {pair[0]!r} "
            "only in letter case or spaces. Spell them alike, or give them distinct names."
        )
    count = len(texts) - texts.count(None)
    if len(levels) > max(2, count / 2):
        raise InputError(
            f"{table.path}, column {name}: {len(levels)} different words for {count} "
            "samples are no category. Choose the covariates with --covar-name."
        )
    return pd.Series(texts, dtype=object)


def _number_with_unit(levels: list[str]) -> str | None:
    """An example, if most levels are numbers that share their units, unlike stages 1A, 1B, 2A."""
    found = list(filter(None, map(_WITH_UNIT.fullmatch, levels)))
    numbers = {match["number"] for match in found}
    units = {match["unit"] for match in found}
    if 2 * len(found) <= len(levels) or len(numbers) <= max(len(units), 2):
        return None
    return next((match[0] for match in found if match["unit"] or match["sign"]), None)


def spelled_twice(levels: Iterable[str]) -> tuple[str, str] | None:
    """Two levels that differ only in letter case or spaces."""
    first: dict[str, str] = {}
    for level in levels:
        if (earlier := first.setdefault("".join(level.casefold().split()), level)) != level:
            return earlier, level
    return None
