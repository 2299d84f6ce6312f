"""The dosages of a stream, on disk: two bytes each, compressed variant by variant."""

import os
import sys
import tempfile
import weakref
from dataclasses import dataclass

import numpy as np

from ships_cli.errors import InputError
from ships_cli.genotypes.dosages import encode_dosages, fractional_rows
from ships_cli.genotypes.view import Source

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_LEVEL = -1  # no entropy coding, so that a row unpacks almost as fast as it is copied


def compress_rows(dosages: np.ndarray) -> list[bytes]:
    """Empty for a variant whose calls tell all. Imputed dosages are mostly 0, and shrink well."""
    compressor = zstd.ZstdCompressor(_LEVEL)
    return [
        compressor.compress(row.data, compressor.FLUSH_FRAME) if fractional else b""
        for row, fractional in zip(dosages, fractional_rows(dosages), strict=True)
    ]


class RowFile:
    """A temporary file that has no name, and so cannot be left behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: list[bytes]) -> None:
        rest = memoryview(b"".join(rows))
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise InputError(
                f"The dosages do not fit in {tempfile.gettempdir()} ({error.strerror}). "
                "Set TMPDIR to a folder with more room."
            ) from error

    def read(self, start: int, stop: int) -> np.ndarray:
        packed = os.pread(self._file.fileno(), stop - start, start)
        return np.frombuffer(zstd.decompress(packed), np.uint16)


@dataclass(frozen=True)
class StoredDosages:
    """Reads uint16. Variant i lies between bytes edges[i] and edges[i + 1] of `file`."""

    calls: Source
    file: RowFile
    edges: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.calls.shape

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        dosages = np.empty((len(variants), len(samples)), np.uint16)
        starts, stops = self.edges[variants], self.edges[variants + 1]
        if (whole := starts == stops).any():
            dosages[whole] = encode_dosages(self.calls.read(variants[whole], samples))
        everyone = np.array_equal(samples, np.arange(self.shape[1]))
        for row in np.flatnonzero(~whole).tolist():
            stored = self.file.read(starts[row], stops[row])
            dosages[row] = stored if everyone else stored.take(samples)
        return dosages
