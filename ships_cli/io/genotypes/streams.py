"""VCF, BCF and BGEN files, each read once into a packed store."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from ships_cli.algebra.store import PackedStore, pack
from ships_cli.errors import InputError
from ships_cli.genotypes.dosages import encode_dosages
from ships_cli.genotypes.runs import parts
from ships_cli.genotypes.view import Source
from ships_cli.io.genotypes.batches import Batch, Header
from ships_cli.io.genotypes.names import Fileset
from ships_cli.io.genotypes.sample_files import stream_samples
from ships_cli.io.genotypes.sources import Opened, Stamp, sample_order
from ships_cli.io.genotypes.stream_workers import read_stream

_HELD_BYTES = 1 << 23  # of packed calls. More go to disk, so that memory stays as with a .bed.
_WORKER_BYTES = 120 << 20
_FILE_BYTES_PER_WORKER = 1 << 21  # less does not repay starting one
_MOST_WORKERS_PER_FILE = 8  # each of them unpacks the whole file


@dataclass(frozen=True)
class Streaming:
    """What reading may use, and whether dosages are wanted beside the calls."""

    threads: int
    memory: float
    dosages: bool
    progress: Callable[[float], None]

    def open(self, filesets: list[Fileset]) -> list[Opened]:
        _compare_samples(filesets)
        threads = int(max(min(self.threads, self.memory // _WORKER_BYTES), 1))
        sizes = np.array([max(fileset.genotypes.stat().st_size, 1) for fileset in filesets])
        done, stopped = np.zeros(len(filesets)), threading.Event()

        def open_one(index: int) -> Opened:
            def advance(share: float) -> None:
                if stopped.is_set():
                    raise InterruptedError
                done[index] = share
                self.progress(done @ sizes / sizes.sum())

            share = max(threads * sizes[index] // sizes.sum(), 1)
            workers = min(share, sizes[index] // _FILE_BYTES_PER_WORKER, _MOST_WORKERS_PER_FILE)
            if threads == 1 or workers == len(filesets) == 1:
                workers = 0
            return self._open(filesets[index], int(workers), _HELD_BYTES / len(filesets), advance)

        if len(filesets) == 1:
            return [open_one(0)]
        with ThreadPoolExecutor(threads) as pool:
            try:
                futures = [pool.submit(open_one, index) for index in range(len(filesets))]
                finished = wait(futures, return_when=FIRST_EXCEPTION).done
                return [future.result() for future in futures if future in finished]
            finally:
                stopped.set()
                pool.shutdown(cancel_futures=True)

    def _open(
        self, fileset: Fileset, workers: int, memory: float, advance: Callable[[float], None]
    ) -> Opened:
        path = fileset.genotypes
        stamp = Stamp.of(path) if path.resolve().is_file() else None  # a pipe has none
        if not stamp:
            workers = 0
        elif workers and path.is_relative_to("/dev"):
            path = path.resolve()  # /dev/fd/3 means nothing in another process
        tables, fractional, failed = [], [], 0
        with closing(read_stream(fileset.format, path, workers)) as reading:
            header = next(reading)
            assert isinstance(header, Header)
            samples = stream_samples(fileset, header)
            rows = _RowFile(header.n_samples) if self.dosages else None

            def packed() -> Iterator[np.ndarray]:
                nonlocal failed
                for batch in reading:
                    assert isinstance(batch, Batch)
                    advance(batch.progress)
                    tables.append(batch.variants | {"BP": np.array(batch.variants["BP"], np.int64)})
                    fractional.append(batch.fractional)
                    failed += batch.failed
                    if rows:
                        rows.append(batch.dosages)
                    yield pack(batch.calls)

            store = PackedStore.from_chunks(packed(), header.n_samples, memory)
        if stamp:
            stamp.check()
        marks = np.concatenate([np.empty(0, bool), *fractional])
        has_dosages, dosages = bool(marks.any()), None
        if rows and has_dosages:
            dosages = _StoredDosages(store, rows, np.where(marks, np.cumsum(marks) - 1, -1))
        variants = _variant_table(tables)
        return Opened(samples, variants, store, dosages, has_dosages, header.autosomes, failed)


def _compare_samples(filesets: list[Fileset]) -> None:
    """Refuse files of different samples before the long part. A pipe cannot be opened twice."""
    first = None
    for fileset in filesets if len(filesets) > 1 else ():
        if fileset.genotypes.is_file():
            with closing(read_stream(fileset.format, fileset.genotypes)) as reading:
                header = next(reading)
            assert isinstance(header, Header)
            own = stream_samples(fileset, header), fileset
            sample_order(*(first := first or own), *own)


def _variant_table(tables: list[dict]) -> pd.DataFrame:
    columns = {
        name: pd.Series(list(chain.from_iterable(t.pop(name) for t in tables)), dtype=object)
        for name in ("CHR", "ID", "A1", "A2")
    }
    variants = pd.DataFrame(columns, copy=False)
    variants.insert(2, "BP", np.concatenate([np.empty(0, np.int64), *(t["BP"] for t in tables)]))
    return variants


class _RowFile:
    """Rows of uint16 in a temporary file that has no name, and so cannot be left behind."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: np.ndarray) -> None:
        rest = rows.reshape(-1).view(np.uint8)
        try:
            while len(rest):
                rest = rest[self._file.write(rest.data) :]
        except OSError as error:
            raise InputError(
                f"The dosages do not fit in {tempfile.gettempdir()} ({error.strerror}); each takes "
                "two bytes. Set TMPDIR to a folder with more room."
            ) from error

    def read(self, rows: np.ndarray) -> np.ndarray:
        values = np.empty((len(rows), self._width), np.uint16)
        most = max((1 << 29) // self._width, 1)  # one call reads under 2 GiB
        starts = (np.diff(rows, prepend=-2) != 1) | (np.arange(len(rows)) % most == 0)
        for run in parts(np.append(np.flatnonzero(starts), len(rows))):
            os.preadv(self._file.fileno(), [values[run].data], 2 * self._width * rows[run.start])
        return values


@dataclass(frozen=True)
class _StoredDosages:
    """Reads uint16. `places` has each variant's row in `file`, or -1 if its calls tell all."""

    calls: Source
    file: _RowFile
    places: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.calls.shape

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        places = self.places[variants]
        stored = self.file.read(places[places >= 0])
        if not np.array_equal(samples, np.arange(self.shape[1])):
            stored = stored.take(samples, axis=1)
        if len(stored) == len(variants):
            return stored
        dosages = np.empty((len(variants), len(samples)), np.uint16)
        dosages[places >= 0] = stored
        dosages[places < 0] = encode_dosages(self.calls.read(variants[places < 0], samples))
        return dosages
