"""Genotype files behind the `Source` interface."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from ships_cli.errors import InputError
from ships_cli.genotypes.view import MISSING, Source

_BED_MAGIC = b"\x6c\x1b"
_SAMPLE_MAJOR, _VARIANT_MAJOR = b"\x00", b"\x01"
_PROBES = 200
_PGEN_LOCK = Lock()  # a pgenlib reader serves one thread at a time


@dataclass(frozen=True)
class BedSource:
    path: Path
    shape: tuple[int, int]
    threads: int

    def check(self) -> None:
        """Refuse a file that is not a .bed, or not the one that its tables describe."""
        with self.path.open("rb") as file:
            magic, mode = file.read(2), file.read(1)
        if magic != _BED_MAGIC or mode not in (_SAMPLE_MAJOR, _VARIANT_MAJOR):
            raise InputError(
                f"{self.path} is not a PLINK 1 .bed file: its magic number is "
                f"{(magic + mode).hex(' ') or 'absent'}, not 6c 1b 01. "
                "Make one with plink2 --make-bed."
            )
        records, calls = self.shape if mode == _VARIANT_MAJOR else self.shape[::-1]
        expected, found = 3 + records * -(-calls // 4), self.path.stat().st_size
        if found != expected:
            raise InputError(
                f"{self.path} has {found} bytes, but the {self.shape[1]} samples of its .fam and "
                f"{self.shape[0]} variants of its .bim need {expected}. Check that the three files "
                "belong together and were copied whole."
            )
        if mode == _VARIANT_MAJOR and calls % 4:
            # A .fam that lost a line can still fit the size, but the padding then holds genotypes.
            wider = BedSource(self.path, (records, calls + 1), 1)
            padding = wider.read(np.arange(0, records, -(-records // _PROBES)), np.array([calls]))
            if len(np.unique(padding)) > 2:
                raise InputError(
                    f"{self.path} holds genotypes for more than the {calls} samples of its .fam. "
                    "Restore the lost lines of the .fam; to leave samples out, use --remove."
                )

    @cached_property
    def _reader(self) -> Any:
        from bed_reader import open_bed  # slow to load, and `cut` and `compare` never need it

        return open_bed(self.path, iid_count=self.shape[1], sid_count=self.shape[0])

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        # Variants by samples in C order is bed-reader's fast Fortran order, transposed.
        index = (samples, variants)
        return self._reader.read(index, dtype="int8", order="F", num_threads=self.threads).T


@dataclass(frozen=True)
class PgenSource:
    """Hard calls, as counts of any allele other than REF."""

    path: Path
    shape: tuple[int, int]

    def check(self) -> None:
        try:
            found = self._reader.get_variant_ct(), self._reader.get_raw_sample_ct()
        except ImportError as error:
            raise InputError("--pfile needs pgenlib: install ships-cli[pgen].") from error
        except RuntimeError as error:
            raise InputError(
                f"{self.path} cannot be read ({str(error).strip()}). Check that the .pgen, .pvar "
                "and .psam belong together and were copied whole."
            ) from error
        if found != self.shape:
            raise InputError(
                f"{self.path} holds {found[1]} samples and {found[0]} variants, but its .psam and "
                f".pvar list {self.shape[1]} and {self.shape[0]}. Check that they belong together."
            )

    @cached_property
    def _reader(self) -> Any:
        import pgenlib

        alleles = pgenlib.PvarReader(os.fsencode(self.path.with_suffix(".pvar")))
        return pgenlib.PgenReader(os.fsencode(self.path), self.shape[1], pvar=alleles)

    def __reduce__(self) -> tuple[Any, ...]:
        return PgenSource, (self.path, self.shape)

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        distinct, order = np.unique(samples, return_inverse=True)
        references = np.empty((len(variants), len(distinct)), np.int8)
        if references.size:
            with _PGEN_LOCK:
                self._reader.change_sample_subset(distinct.astype(np.uint32))
                self._reader.read_list(variants.astype(np.uint32), references, allele_idx=0)
        calls = np.where(references < 0, np.int8(MISSING), 2 - references)
        return calls if np.array_equal(distinct, samples) else calls.take(order, axis=1)


@dataclass(frozen=True)
class JoinedSource:
    """Filesets of the same samples, end to end. `orders` finds each sample in each part."""

    parts: list[Source]
    orders: list[np.ndarray]

    @property
    def shape(self) -> tuple[int, int]:
        return sum(part.shape[0] for part in self.parts), len(self.orders[0])

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        starts = np.cumsum([0] + [part.shape[0] for part in self.parts])
        homes = np.searchsorted(starts, variants, side="right") - 1
        calls = np.empty((len(variants), len(samples)), np.int8)
        for home in np.unique(homes).tolist():
            rows = homes == home
            part = self.parts[home].read(variants[rows] - starts[home], self.orders[home][samples])
            if len(part) == len(calls):
                return part
            calls[rows] = part
        return calls
