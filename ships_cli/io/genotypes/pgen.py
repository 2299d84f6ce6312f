"""PLINK 2's .pgen behind the `Source` interface."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ships_cli.errors import InputError
from ships_cli.genotypes.dosages import NO_DOSAGE, ONE_ALLELE, encode_dosages
from ships_cli.genotypes.runs import edges_of
from ships_cli.genotypes.view import MISSING
from ships_cli.io.genotypes.sources import Stamp

_FIXED_WIDTH_DOSAGES, _VARIABLE_WIDTH = (0x03, 0x04), (0x10, 0x11)
_BLOCK = 1 << 16  # variants
_DOSAGE_BITS = 0x60


@dataclass(frozen=True)
class PgenSource:
    """Counts of any allele other than REF: int8 hard calls, or uint16 if `dosages`."""

    stamp: Stamp
    shape: tuple[int, int]
    multiallelic: dict[int, int]  # the number of alleles of each variant that has over two
    dosages: bool = False

    @property
    def path(self) -> Path:
        return self.stamp.path

    def check(self) -> None:
        with self._reader() as reader:
            found = reader.get_variant_ct(), reader.get_raw_sample_ct()
        if found != self.shape:
            raise InputError(
                f"{self.path} holds {found[1]} samples and {found[0]} variants, but its .psam and "
                f".pvar list {self.shape[1]} and {self.shape[0]}. Check that they belong together."
            )
        self.read(np.array([self.shape[0] - 1]), np.array([0]))  # is the end there?

    def has_dosages(self) -> bool:
        """From the types of the records, in the header. pgenlib does not tell."""
        with self.path.open("rb") as file:
            start = file.read(12)
            if start[2] not in _VARIABLE_WIDTH:
                return start[2] in _FIXED_WIDTH_DOSAGES or start[2] >= 0x20
            control, blocks = start[11], range(0, self.shape[0], _BLOCK)
            if not 4 <= control & 15 < 8:  # the other layouts have no room for the dosage bits
                return False
            file.seek(8 * len(blocks), os.SEEK_CUR)
            for first in blocks:
                size = min(self.shape[0] - first, _BLOCK)
                if (np.frombuffer(file.read(size), np.uint8) & _DOSAGE_BITS).any():
                    return True
                lengths, allele_counts = (control & 3) + 1, control >> 4 & 3
                flags = -(-size // 8) * (control >> 6 == 3)
                file.seek(size * (lengths + allele_counts) + flags, os.SEEK_CUR)
        return False

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        distinct, order = np.unique(samples, return_inverse=True)
        shape = len(variants), len(distinct)
        references = np.empty(shape, np.float32 if self.dosages else np.int8)
        if references.size:
            with self._reader() as reader:
                reader.change_sample_subset(distinct.astype(np.uint32))
                read = reader.read_dosages_list if self.dosages else reader.read_list
                read(variants.astype(np.uint32), references, allele_idx=0)
        if self.dosages:
            values = encode_dosages(references)
            values += (values != NO_DOSAGE) * (2 * ONE_ALLELE - 2 * values)
        else:
            values = np.where(references < 0, np.int8(MISSING), 2 - references)
        return values if np.array_equal(distinct, samples) else values.take(order, axis=1)

    @cached_property
    def _idle_readers(self) -> list[Any]:
        """A reader serves one thread at a time."""
        return []

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        try:
            import pgenlib
        except ImportError as error:
            raise InputError("--pfile needs pgenlib: install ships-cli[pgen].") from error
        try:
            with self.stamp.unchanged():
                try:
                    reader = self._idle_readers.pop()
                except IndexError:
                    path, offsets = os.fsencode(self.path), self._allele_offsets()
                    reader = pgenlib.PgenReader(
                        path, self.shape[1], self.shape[0], allele_idx_offsets=offsets
                    )
                yield reader
        except RuntimeError as error:
            cause = os.fsdecode(error.args[0]).strip()
            raise InputError(
                f"{self.path} is cut short, damaged, or not the one that its .pvar and .psam "
                f"describe ({cause}). Check that the three files belong together and "
                "were copied whole."
            ) from error
        self._idle_readers.append(reader)

    def _allele_offsets(self) -> np.ndarray | None:
        if not self.multiallelic:
            return None
        counts = np.full(self.shape[0], 2)
        counts[list(self.multiallelic)] = list(self.multiallelic.values())
        return edges_of(counts).astype(np.uintp)

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))  # without the readers
