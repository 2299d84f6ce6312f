"""Genotypes that the Python API is given in memory."""

from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.genotypes.dosages import DosageSource, encode_dosages
from ships_cli.genotypes.view import MISSING, ArraySource, Genotypes, JoinedSource
from ships_cli.io.genotypes.sources import Opened
from ships_cli.runtime.parallel import spans

_RUN_VALUES, _LEAST_RUN = 1 << 18, 64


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
    # Runs of variants keep every temporary array small, and in the cache.
    runs = spans(array.shape[1], max(_RUN_VALUES // len(array), _LEAST_RUN))
    has_dosages = sum(_has_fractions(array[:, run]) for run in runs) > 0
    found = np.empty(array.shape[::-1], np.uint16 if has_dosages else np.int8)
    for run in runs:
        values = np.ma.filled(array[:, run], 0)
        called = (values >= 0) & ~np.ma.getmaskarray(array[:, run])
        if has_dosages:
            found[run] = encode_dosages(np.where(called, values, np.nan)).T
        else:
            found[run] = np.where(called, values, np.int8(MISSING)).T
    return found


def _has_fractions(array: np.ndarray) -> bool:
    """Refuses values that are no genotypes."""
    values = np.ma.filled(array, 0)
    fractional = values % 1 > 0 if array.dtype.kind == "f" else np.False_
    if (values > 2).any() or (fractional.any() and (fractional & (values < 0)).any()):
        raise InputError(
            "A genotype array holds calls or dosages from 0 to 2, and NaN or a negative whole "
            "number for missing."
        )
    return bool(fractional.any())


def _numbered_tables(n_variants: int, n_samples: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Samples s1, s2, ..., and variants v1, v2, ... in order on one chromosome."""
    names = [f"s{sample + 1}" for sample in range(n_samples)]
    samples = pd.DataFrame({"FID": names, "IID": names, "PHENO": "NA"}, dtype=object)
    samples.insert(2, "SEX", 0)
    ids = [f"v{variant + 1}" for variant in range(n_variants)]
    variants = pd.DataFrame({"CHR": "1", "ID": ids, "A1": "1", "A2": "2"}, dtype=object)
    variants.insert(2, "BP", np.arange(1, n_variants + 1))
    return samples, variants
