"""Genotypes that the Python API is given in memory."""

from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.genotypes.dosages import DosageSource, encode_dosages
from ships_cli.genotypes.view import MISSING, ArraySource, Genotypes, JoinedSource
from ships_cli.io.genotypes.sources import Opened


@runtime_checkable
class Described(Protocol):
    """Genotypes with their tables, such as the result of `simulate`."""

    @property
    def genotypes(self) -> Genotypes: ...

    @property
    def samples(self) -> pd.DataFrame: ...

    @property
    def variants(self) -> pd.DataFrame: ...


InMemory = np.ndarray | Genotypes | Described


def open_in_memory(given: InMemory) -> Opened:
    if isinstance(given, Described):
        samples, variants = (
            table[list(names)].astype(names).reset_index(drop=True)
            for table, names in (
                (given.samples, {"FID": object, "IID": object, "SEX": int, "PHENO": object}),
                (
                    given.variants,
                    {"CHR": object, "ID": object, "BP": int, "A1": object, "A2": object},
                ),
            )
        )
        samples["PHENO"], variants["CHR"] = _as_text(samples["PHENO"]), _as_text(variants["CHR"])
        return Opened(samples, variants, JoinedSource([given.genotypes]))
    if isinstance(given, Genotypes):
        return Opened(*_numbered_tables(given.n_variants, given.n_samples), JoinedSource([given]))
    source = ArraySource(_values_of(given))
    if source.calls.dtype == np.int8:
        return Opened(*_numbered_tables(*source.shape), source)
    return Opened(*_numbered_tables(*source.shape), DosageSource(source), source, True)


def _as_text(column: pd.Series) -> pd.Series:
    return pd.Series([str(cell) for cell in column.tolist()], dtype=object)


def _values_of(array: np.ndarray) -> np.ndarray:
    """Calls or dosages, from samples by variants; NaN, masked or negative entries are missing."""
    if array.ndim != 2 or not array.size or array.dtype.kind not in "iufb":
        raise InputError("A genotype array must be numeric, of shape (samples, variants).")
    values, shown = np.ma.getdata(array), ~np.ma.getmaskarray(array)
    called = (values >= 0) & shown
    fractional = (values % 1 > 0) & shown if array.dtype.kind == "f" else np.False_
    if (called & (values > 2)).any() or (fractional & ~called).any():
        raise InputError(
            "A genotype array holds calls or dosages from 0 to 2, and NaN or a negative whole "
            "number for missing."
        )
    if fractional.any():
        return np.ascontiguousarray(encode_dosages(np.where(called, values, np.nan)).T)
    calls = np.full(array.shape[::-1], MISSING, np.int8)
    np.copyto(calls, values.T, casting="unsafe", where=called.T)
    return calls


def _numbered_tables(n_variants: int, n_samples: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Samples s1, s2, ..., and variants v1, v2, ... in order on one chromosome."""
    names = [f"s{sample + 1}" for sample in range(n_samples)]
    samples = pd.DataFrame({"FID": names, "IID": names, "PHENO": "NA"}, dtype=object)
    samples.insert(2, "SEX", 0)
    ids = [f"v{variant + 1}" for variant in range(n_variants)]
    variants = pd.DataFrame({"CHR": "1", "ID": ids, "A1": "1", "A2": "2"}, dtype=object)
    variants.insert(2, "BP", np.arange(1, n_variants + 1))
    return samples, variants
