"""PLINK 1's .bed behind the `Source` interface."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ships_cli.errors import InputError
from ships_cli.io.genotypes.sources import Stamp

_BED_MAGIC = b"\x6c\x1b"
_SAMPLE_MAJOR, _VARIANT_MAJOR = b"\x00", b"\x01"
_PROBES = 200


@dataclass(frozen=True)
class BedSource:
    stamp: Stamp
    shape: tuple[int, int]
    threads: int

    @property
    def path(self) -> Path:
        return self.stamp.path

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
            wider = BedSource(self.stamp, (records, calls + 1), 1)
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
        with self.stamp.unchanged():
            return self._reader.read(index, dtype="int8", order="F", num_threads=self.threads).T
