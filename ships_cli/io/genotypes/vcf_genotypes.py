"""Calls and dosages from cyvcf2's records, as counts of any allele other than REF."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

import numpy as np

from ships_cli.errors import InputError
from ships_cli.genotypes.dosages import encode_dosages
from ships_cli.genotypes.view import MISSING
from ships_cli.io.genotypes.batches import Header, expected_alternates, polyploid, variants_in_batch
from ships_cli.runtime.parallel import spans

# BCF codes an allele as 2 * (its number + 1) + the phase. A haploid's second code is negative.
_UNCALLED, _NO_SECOND = 0, -2
_ROUNDING = 0.02  # of numbers written with two decimals


def decode_plain_calls(
    tails: Sequence[bytes], n_alleles: list[int], header: Header, place: Callable[[int], str]
) -> np.ndarray | None:
    """int8 calls if every line, from FORMAT on, is GT and then three characters for each sample.

    Most large files are like that, and are then a table of bytes that needs no parsing.
    """
    width = 2 + 4 * header.n_samples
    if any(len(tail) != width or not tail.startswith(b"GT\t") for tail in tails):
        return None
    cells = np.frombuffer(b"".join(tails), np.uint8).reshape(-1, width)[:, 2:].view("<u4")
    tabs, first, marks, second = ((cells >> bits).astype(np.int8) for bits in (0, 8, 16, 24))
    plain = (tabs == ord("\t")) & ((marks == ord("/")) | (marks == ord("|")))
    for allele in first, second:
        allele -= ord("0")  # "." becomes -2
        plain &= (allele.view(np.uint8) < 10) | (allele == -2)
    return _calls(first, second, n_alleles, place) if plain.all() else None


def dosage_field(fields: Container[str]) -> str | None:
    """The field of a FORMAT column that gives the dosages. DS needs GT for the ploidy."""
    for name in ("DS", "HDS", "GP") if "GT" in fields else ("HDS", "DS", "GP"):
        if name in fields:
            return name
    return None


def lacks_ploidy(fields: Container[str]) -> bool:
    return "GT" not in fields and dosage_field(fields) == "DS"


def decode_records(
    records: Iterator[Any], n_alleles: list[int], header: Header, place: Callable[[int], str]
) -> np.ndarray:
    """The next len(n_alleles) records as int8 calls, or as uint16 dosages if any has them."""

    def decode(run: slice) -> np.ndarray:
        return _decode_few(records, n_alleles[run], header, lambda row: place(run.start + row))

    parts = list(map(decode, spans(len(n_alleles), variants_in_batch(header.n_samples))))
    if any(part.dtype != np.int8 for part in parts):
        parts = [encode_dosages(part) if part.dtype == np.int8 else part for part in parts]
    return np.concatenate(parts)


def _decode_few(
    records: Iterator[Any], n_alleles: list[int], header: Header, place: Callable[[int], str]
) -> np.ndarray:
    codes = np.empty((len(n_alleles), header.n_samples, 2), np.int32)
    # Records of one field, number of alleles and width are decoded together.
    alike: dict[tuple[str, int, int], dict[int, np.ndarray]] = defaultdict(dict)
    depths = np.ones(codes.shape[:2], np.float32) if header.from_gatk else None
    for row, count in enumerate(n_alleles):
        try:
            record = next(records)
            fields = record.FORMAT
            # Five times as fast as record.genotype.array(), which decodes them one by one.
            found = record.format("GT", int) if "GT" in fields else np.full((1, 2), _UNCALLED)
            ploidy = found.shape[1]
            if depths is not None and "DP" in fields:
                depths[row] = record.format("DP")[:, 0]
        except Exception as error:  # cyvcf2 raises no narrower class
            raise InputError(
                f"{place(row)}: the genotypes cannot be read. Each must follow the FORMAT column, "
                "as in 0/1 or ./. for GT. Repair or remove the record."
            ) from error
        if ploidy > 2:
            raise polyploid(place(row), ploidy)
        codes[row, :, :ploidy], codes[row, :, ploidy:] = found, _NO_SECOND
        if count > 1 and (field := dosage_field(fields)):
            numbers = record.format(field)
            if numbers is not None and numbers.dtype.kind == "f":
                alike[field, count, numbers.shape[1]][row] = numbers
    np.maximum(codes, _NO_SECOND, out=codes)
    codes >>= 1
    first, second = (codes[..., copy].astype(np.int16) - 1 for copy in (0, 1))
    haploid = second < -1
    second += haploid * (first - second)  # a haploid call counts twice
    calls = _calls(first, second, n_alleles, place)
    if depths is not None:
        calls[(depths == 0) & (calls == 0)] = MISSING
    if not alike:
        return calls
    values = calls.astype(np.float32)
    for (field, count, width), group in alike.items():
        rows = list(group)
        if field != "GP" and width > (count - 1) * (2 if field == "HDS" else 1):
            raise InputError(
                f"{place(rows[0])}: {field} has {width} values for a sample. "
                "Write decimals with a point."
            )
        given = _dosages(field, np.array([*group.values()]), count, haploid[rows], calls[rows] >= 0)
        for row in np.flatnonzero(((given < 0) | (given > 2 + _ROUNDING)).any(axis=1))[:1]:
            raise InputError(
                f"{place(rows[row])}: {field} gives a dosage outside 0 to 2. Write . for a "
                "missing one; ploidy above two is not supported."
            )
        values[rows] = np.where(np.isnan(given), values[rows], given)
    return encode_dosages(values)


def _calls(
    first: np.ndarray, second: np.ndarray, n_alleles: list[int], place: Callable[[int], str]
) -> np.ndarray:
    """From each sample's two alleles. A call is missing if either is negative."""
    highest = np.maximum(first, second).max(axis=1)
    for row in np.flatnonzero(highest >= np.array(n_alleles))[:1].tolist():
        raise InputError(
            f"{place(row)}: a genotype has allele {highest[row]}, which ALT does not list. "
            "Repair or remove the record."
        )
    calls = (first > 0).view(np.int8) + (second > 0).view(np.int8)
    uncalled = ((first | second) < 0).view(np.int8)
    return calls * (1 - uncalled) + np.int8(MISSING) * uncalled


def _dosages(
    field: str, numbers: np.ndarray, n_alleles: int, haploid: np.ndarray, called: np.ndarray
) -> np.ndarray:
    """From float32 (records, samples, values); NaN for a sample that has none."""
    numbers[np.isnan(numbers)] = np.nan  # htslib's are signalling NaNs, which fmax does not skip
    planes = np.ascontiguousarray(numbers.transpose(2, 0, 1))
    if field == "GP":
        highest, lowest = np.fmax.reduce(planes), np.fmin.reduce(planes)
        # Up to VCF 4.2 they may be Phred-scaled. Equal ones mean that a sample has no reads.
        scaled = ((highest > 1 + _ROUNDING) | (lowest < 0)).any(axis=1, keepdims=True)
        usable = ~scaled & (highest - lowest > _ROUNDING)
        return np.where(usable, expected_alternates(planes, n_alleles), np.nan)
    total = sum((np.nan_to_num(plane) for plane in planes[1:]), planes[0])
    if field == "HDS":
        haploid = np.isnan(planes[n_alleles - 1 :]).all(axis=0)
    elif haploid.any():
        # A lone "." says nothing of ploidy, and some programs already count haploids twice.
        doubled = (haploid & (total > 1 + _ROUNDING)).any(axis=1, keepdims=True)
        haploid = haploid & (haploid & called).any(axis=1, keepdims=True) & ~doubled
    return total + total * haploid
