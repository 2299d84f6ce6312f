"""VCF, BCF and BGEN files, each read once into a packed store."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from ships_cli.algebra.store import PackedStore, pack
from ships_cli.genotypes.dosages import DosageSource
from ships_cli.genotypes.runs import edges_of
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.batches import Batch, Header
from ships_cli.io.genotypes.dosage_store import RowFile, StoredDosages
from ships_cli.io.genotypes.haploid_dosages import with_haploids_doubled
from ships_cli.io.genotypes.names import Fileset
from ships_cli.io.genotypes.sample_files import stream_samples
from ships_cli.io.genotypes.sources import Opened, Stamp, sample_order
from ships_cli.io.genotypes.stream_workers import Decoded, Stream

_HELD_BYTES = 1 << 23  # of packed calls. More go to disk, so that memory stays as with a .bed.
_WORKER_BYTES, _WORKER_BYTES_PER_SAMPLE = 80 << 20, 1500
_FILE_BYTES_PER_WORKER = 1 << 21  # less does not repay starting one
_MOST_WORKERS_PER_FILE = 8  # each of them unpacks the whole file


@dataclass(frozen=True)
class Streaming:
    """What reading may use, and whether dosages are wanted beside the calls."""

    threads: int
    memory: float
    dosages: bool
    progress: Callable[[float, int], None]

    def open(self, filesets: list[Fileset]) -> list[Opened]:
        each = _WORKER_BYTES + _WORKER_BYTES_PER_SAMPLE * _common_samples(filesets)
        threads = int(max(min(self.threads, self.memory / each), 1))
        sizes = np.array([max(fileset.genotypes.stat().st_size, 1) for fileset in filesets])
        done, counts = np.zeros((2, len(filesets)))
        stopped = threading.Event()

        def open_one(index: int) -> Opened:
            def advance(batch: Batch) -> None:
                if stopped.is_set():
                    raise InterruptedError
                done[index] = batch.progress
                counts[index] += len(batch.values)
                self.progress(done @ sizes / sizes.sum(), int(counts.sum()))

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
        self, fileset: Fileset, workers: int, memory: float, advance: Callable[[Batch], None]
    ) -> Opened:
        path = fileset.genotypes
        stamp = Stamp.of(path) if path.resolve().is_file() else None  # a pipe has none
        if not stamp:
            workers = 0
        elif workers and path.is_relative_to("/dev"):
            path = path.resolve()  # /dev/fd/3 means nothing in another process
        tables, sizes, failed, has_dosages = [], [np.empty(0, np.int64)], 0, False
        rows, count = None, 0
        no_ploidy: list[int] = []
        with closing(Stream(fileset.format, path, self.dosages).read(workers)) as reading:
            header = next(reading)
            assert isinstance(header, Header)
            samples = stream_samples(fileset, header)

            def packed() -> Iterator[np.ndarray]:
                nonlocal failed, has_dosages, rows, count
                for decoded in reading:
                    assert isinstance(decoded, Decoded)
                    advance(batch := decoded.batch)
                    tables.append(batch.variants | {"BP": np.array(batch.variants["BP"], np.int64)})
                    failed += batch.failed
                    has_dosages |= decoded.has_dosages
                    no_ploidy.extend(count + row for row in batch.no_ploidy)
                    count += len(batch.values)
                    stored = decoded.dosages or [b""] * len(batch.values)
                    sizes.append(np.fromiter(map(len, stored), np.int64))
                    if decoded.dosages:
                        (rows := rows or RowFile()).append(stored)
                    yield pack(batch.values)

            store = PackedStore.from_chunks(packed(), header.n_samples, memory)
        if stamp:
            stamp.check()
        variants, dosages = _variant_table(tables), None
        if rows:
            written = StoredDosages(store, rows, edges_of(np.concatenate(sizes)))
            values = with_haploids_doubled(path, written, variants, np.array(no_ploidy, int))
            if values is not written:
                calls = Genotypes.of(DosageSource(values)).chunks()
                chunks = (pack(chunk) for _, chunk in calls)
                store = PackedStore.from_chunks(chunks, header.n_samples, memory)
            dosages = values if self.dosages and has_dosages else None
        facts = has_dosages, header.autosomes, failed, header.from_gatk
        return Opened(samples, variants, store, dosages, *facts)


def _common_samples(filesets: list[Fileset]) -> int:
    """Their number. Files that differ are refused before the long part; a pipe has to wait."""
    first, count = None, 0
    for fileset in filesets:
        if fileset.genotypes.is_file() and not fileset.genotypes.is_relative_to("/dev"):
            with closing(Stream(fileset.format, fileset.genotypes).read()) as reading:
                header = next(reading)
            assert isinstance(header, Header)
            count = header.n_samples
            if len(filesets) > 1:
                own = stream_samples(fileset, header), fileset
                sample_order(*(first := first or own), *own)
    return count


def _variant_table(tables: list[dict]) -> pd.DataFrame:
    columns = {
        name: pd.Series(list(chain.from_iterable(t.pop(name) for t in tables)), dtype=object)
        for name in ("CHR", "ID", "A1", "A2")
    }
    variants = pd.DataFrame(columns, copy=False)
    variants.insert(2, "BP", np.concatenate([np.empty(0, np.int64), *(t["BP"] for t in tables)]))
    return variants
