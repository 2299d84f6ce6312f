"""Traits and covariates, by PLINK's conventions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike
from ships_cli.io.tables.side_tables import SampleTable, read_sample_table

# A file, or values in memory with a row for each sample.
SampleValues: TypeAlias = PathLike | np.ndarray | pd.Series | pd.DataFrame

_CLUSTER_LABEL = re.compile(r"C\d+")
_NUMBER = re.compile(r"[-+−]?[\d.,]+([eE][-+]?\d+)?")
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


def open_table(source: SampleValues, samples: pd.DataFrame, role: str) -> SampleTable:
    if not isinstance(source, np.ndarray | pd.Series | pd.DataFrame):
        return read_sample_table(source, samples)
    frame = pd.DataFrame(source).reset_index(drop=True).rename(columns=str)
    if len(frame) != len(samples):
        raise InputError(
            f"{role} has {len(frame)} rows for {len(samples)} samples. Give one for each sample."
        )
    text = frame.astype(str).astype(object).where(frame.notna(), None)
    return SampleTable(role, text, np.arange(1, len(samples) + 1))


def fam_table(samples: pd.DataFrame) -> SampleTable:
    """The phenotype column of the fileset itself."""
    values = pd.DataFrame({"PHENO": samples["PHENO"]}, dtype=object)
    return SampleTable("the fileset's sample file", values, np.arange(1, len(samples) + 1))


def read_trait(table: SampleTable, name: str | None, zero_is_control: bool) -> Trait:
    """A column of only 0, 1 and 2 is missing, control and case; any other is quantitative."""
    name = table.column(name)
    texts = [text and text.lower() for text in table.values[name].tolist()]
    if _STATUS_WORDS.keys() & set(texts):
        zero_is_control = False
        recoded = pd.DataFrame({name: [_STATUS_WORDS.get(t, t) for t in texts]}, dtype=object)
        table = SampleTable(table.path, recoded, table.lines)
    values = table.numbers(name)
    seen = set(values[~np.isnan(values)].tolist())
    where = f"{table.path}, column {name}"
    if not seen or (seen == {0} and not zero_is_control):
        raise InputError(
            f"{where}: no sample has a phenotype (all are 0, -9, NA or absent). "
            "Name a trait with --pheno FILE --pheno-name NAME."
        )
    strays = seen - {0, 1, 2}
    if len(seen - strays) > 1 and 0 < len(strays) <= 2 and all(v < -2 or v >= 9 for v in strays):
        raise InputError(
            f"{where}, line {table.lines[values == min(strays)][0]}: {min(strays):g} stands among "
            "case/control codes, and may mean missing. Write NA for a missing value; if the trait "
            "is quantitative, add 0.5 to every value."
        )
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


def has_clusters(table: SampleTable, names: Sequence[str] = ()) -> bool:
    """Whether the columns, or the named ones, are labels or indicators from `cluster`."""
    columns = [table.column(name) for name in names] or list(table.values.columns)
    if "CLUSTER" in columns:
        return all(map(_CLUSTER_LABEL.fullmatch, table.values["CLUSTER"].dropna().unique()))
    return str(table.path).endswith(".clusters.covar.tsv") and not names


def read_covariates(table: SampleTable, names: Sequence[str] = ()) -> pd.DataFrame:
    """The named columns, or all: floats with NaN, or categories as text with None."""
    columns = [table.column(name) for name in names]
    if not columns:
        table.column()  # refuses a table of IDs only
        # Beside the label, OUT.clusters.tsv has notes on each sample that are no covariates.
        notes = ["RUNNER_UP", "MARGIN", "FLAG", "SUPPORT"] if has_clusters(table) else []
        columns = [name for name in table.values.columns if name not in notes]
    return pd.DataFrame({name: _covariate(table, name) for name in columns})


def _covariate(table: SampleTable, name: str) -> pd.Series:
    texts = table.values[name]
    levels = texts.dropna().unique().tolist()
    if not levels:
        raise InputError(
            f"{table.path}, column {name} is empty for every sample. Remove it, or choose the "
            "covariates with --covar-name."
        )
    numeric = sum(_NUMBER.fullmatch(level) is not None for level in levels)
    # Numbers with a stray word are a mistake, which `numbers` names; not a category each.
    if 2 * numeric > len(levels):
        return pd.Series(table.numbers(name))
    if len(levels) > max(2, texts.count() / 2):
        raise InputError(
            f"{table.path}, column {name}: {len(levels)} different words for {texts.count()} "
            "samples are no category. Choose the covariates with --covar-name."
        )
    return texts
