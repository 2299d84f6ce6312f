"""Calls and dosages from cyvcf2's records, as counts of any allele other than REF."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ships_cli.errors import InputError
from ships_cli.genotypes.dosages import encode_dosages
from ships_cli.genotypes.view import MISSING
from ships_cli.io.genotypes.batches import expected_alternates, polyploid

DOSAGE_FIELDS = ("DS", "HDS", "GP")  # the first that a record has is used
_UNCALLED, _NO_SECOND = -1, -2  # cyvcf2's codes of an allele
_ROUNDING = 0.02  # of numbers written with two decimals


def decode_records(
    records: Iterator[Any], n_alleles: list[int], n_samples: int, place: Callable[[int], str]
) -> np.ndarray:
    """The next len(n_alleles) records as int8 calls, or as uint16 dosages if any has them."""
    alleles = np.empty((len(n_alleles), n_samples, 3), np.int16)  # two, and the phase
    dosages: dict[int, np.ndarray] = {}
    for row in range(len(n_alleles)):
        try:
            record = next(records)
            fields = record.FORMAT
            found = record.genotype.array() if "GT" in fields else None
        except Exception as error:  # cyvcf2 raises no narrower class
            raise InputError(
                f"{place(row)}: the genotypes cannot be read. Each must follow the FORMAT column, "
                "as in 0/1 or ./. for GT. Repair or remove the record."
            ) from error
        if found is None:
            alleles[row] = _UNCALLED
        elif found.shape[1] == 3:
            alleles[row] = found
        else:
            alleles[row, :, :2] = _two_alleles(found, place(row))
        if fields != ["GT"] and n_alleles[row] > 1:
            try:
                given = _dosages(record, fields, alleles[row], n_alleles[row])
            except InputError as error:
                raise InputError(f"{place(row)}: {error}") from None
            if given is not None:
                dosages[row] = given
    calls = _calls(alleles, np.array(n_alleles), place)
    if not dosages:
        return calls
    values = calls.astype(np.float32)
    for row, given in dosages.items():
        np.copyto(values[row], given, where=given >= 0)
    return encode_dosages(values)


def _two_alleles(found: np.ndarray, place: str) -> np.ndarray:
    ploidy = found.shape[1] - 1
    if ploidy > 2:
        raise polyploid(place, ploidy)
    found[:, 1] = _NO_SECOND
    return found


def _calls(alleles: np.ndarray, n_alleles: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    """A haploid call counts twice, and a call that lacks one of its alleles is missing."""
    first, second = alleles[:, :, 0].copy(), alleles[:, :, 1].copy()
    np.copyto(second, first, where=second == _NO_SECOND)
    highest = np.maximum(first, second).max(axis=1)
    for row in np.flatnonzero(highest >= n_alleles)[:1].tolist():
        raise InputError(
            f"{place(row)}: a genotype has allele {highest[row]}, which ALT does not list. "
            "Repair or remove the record."
        )
    calls = (first > 0).view(np.int8) + (second > 0).view(np.int8)
    uncalled = ((first | second) < 0).view(np.int8)
    return calls * (1 - uncalled) + np.int8(MISSING) * uncalled


def _dosages(
    record: Any, fields: list[str], alleles: np.ndarray, n_alleles: int
) -> np.ndarray | None:
    """NaN for a sample that has none, and None if the record has none."""
    field = next((name for name in DOSAGE_FIELDS if name in fields), None)
    values = record.format(field) if field else None
    if values is None or values.dtype.kind != "f":
        return None
    values[np.isnan(values)] = np.nan  # htslib's are signalling NaNs, which fmax does not skip
    if field == "GP":
        return _from_probabilities(values, n_alleles)
    total, width = values[:, 0], values.shape[1]
    if width > (n_alleles - 1) * (2 if field == "HDS" else 1):
        raise InputError(f"{field} has {width} values for a sample. Write decimals with a point.")
    if width > 1:
        total = total + np.nan_to_num(np.ascontiguousarray(values.T[1:])).sum(axis=0)
    if field == "HDS":
        total = total * (1 + np.isnan(values[:, n_alleles - 1 :]).all(axis=1))
    elif (haploid := alleles[:, 1] == _NO_SECOND).any():
        # A lone "." says nothing of ploidy, and some programs already count haploids twice.
        doubled = (total[haploid] > 1 + _ROUNDING).any()
        if (alleles[haploid, 0] >= 0).any() and not doubled:
            total = total * (1 + haploid)
    if np.fmin.reduce(total) < 0 or np.fmax.reduce(total) > 2 + _ROUNDING:
        raise InputError(
            f"{field} gives a dosage outside 0 to 2. Write . for a missing one; "
            "ploidy above two is not supported."
        )
    return total


def _from_probabilities(values: np.ndarray, n_alleles: int) -> np.ndarray | None:
    columns = np.ascontiguousarray(values.T)
    highest, lowest = np.fmax.reduce(columns), np.fmin.reduce(columns)
    if (highest > 1 + _ROUNDING).any() or (lowest < 0).any():
        return None  # Phred-scaled, as up to VCF 4.2, or logarithms
    # Equal probabilities are how callers write that a sample has no reads.
    return np.where(highest - lowest > _ROUNDING, expected_alternates(values, n_alleles), np.nan)
