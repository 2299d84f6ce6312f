"""Dosages: expected counts of allele A1, held as uint16 in PLINK 2's units of 1/16384."""

from dataclasses import dataclass

import numpy as np

from ships_cli.genotypes.view import Genotypes, Index, Source

ONE_ALLELE = 1 << 14
NO_DOSAGE = 0xFFFF


def encode_dosages(counts: np.ndarray) -> np.ndarray:
    """From numbers between 0 and 2; NaN or a negative number is missing."""
    scaled = np.rint(counts * np.float32(ONE_ALLELE))
    with np.errstate(invalid="ignore"):
        dosages = np.minimum(scaled.astype(np.int32).astype(np.uint16), 2 * ONE_ALLELE)
    return dosages | ~(counts >= 0) * np.uint16(NO_DOSAGE)


def nearest_calls(dosages: np.ndarray) -> np.ndarray:
    """int8 calls. 0.5 becomes 0 and 1.5 becomes 2, so it matters not which allele is counted."""
    calls = (dosages > ONE_ALLELE // 2).view(np.int8) + (dosages >= 3 * ONE_ALLELE // 2)
    return calls + (dosages == NO_DOSAGE) * np.int8(127)  # 2 + 127 wraps round to MISSING


def fractional_rows(dosages: np.ndarray) -> np.ndarray:
    """Which variants hold more than their calls tell."""
    return ((dosages & ONE_ALLELE - 1 != 0) & (dosages != NO_DOSAGE)).any(axis=1)


@dataclass(frozen=True)
class DosageSource:
    """A `Source` of the nearest calls, whose dosages `read_dosages` gives."""

    values: Source  # reads uint16

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        return nearest_calls(self.values.read(variants, samples))


@dataclass(frozen=True)
class CallsAsDosages:
    """Reads hard calls as uint16 dosages."""

    calls: Source

    @property
    def shape(self) -> tuple[int, int]:
        return self.calls.shape

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        return encode_dosages(self.calls.read(variants, samples))


def read_dosages(genotypes: Genotypes, variants: Index = slice(None)) -> np.ndarray:
    """C-ordered uint16 (variants, samples), from a view of a `DosageSource`."""
    assert isinstance(genotypes.source, DosageSource)
    return genotypes.source.values.read(genotypes.variants[variants], genotypes.samples)
