"""Read a stream here, or in other processes: cyvcf2 and bgen hold the GIL for much of the work."""

import os
import pickle
import subprocess
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np

from ships_cli.errors import InputError
from ships_cli.genotypes.dosages import fractional_rows, nearest_calls
from ships_cli.io.genotypes.batches import Batch, Header, Share
from ships_cli.io.genotypes.dosage_store import compress_rows


@dataclass(frozen=True)
class Decoded:
    """A batch whose values are calls, and any dosages as `compress_rows` gives them."""

    batch: Batch
    has_dosages: bool = False
    dosages: list[bytes] | None = None


@dataclass(frozen=True)
class Stream:
    format: str
    path: Path
    keep_dosages: bool = False

    def read(self, workers: int = 0) -> Generator[Header | Decoded, None, None]:
        """The header and then the batches, in order whatever the number of worker processes."""
        if not workers:
            yield from self.read_share(Share())
            return
        with ExitStack() as stack:
            processes = [_start(stack, self, Share(first, workers)) for first in range(workers)]
            parts = [_received(process, self.path) for process in processes]
            headers = [next(part) for part in parts]
            yield headers[0]
            for part in cycle(parts):
                if (decoded := next(part, None)) is None:
                    return
                yield decoded

    def read_share(self, share: Share) -> Generator[Header | Decoded, None, None]:
        if self.format == "vcf":
            from ships_cli.io.genotypes.vcf import read_vcf as read
        else:
            from ships_cli.io.genotypes.bgen_file import read_bgen as read
        with closing(read(self.path, share)) as reading:
            for item in reading:
                yield item if isinstance(item, Header) else self._decoded(item)

    def _decoded(self, batch: Batch) -> Decoded:
        if (values := batch.values).dtype == np.int8:
            return Decoded(batch)
        return Decoded(
            replace(batch, values=nearest_calls(values)),
            bool(fractional_rows(values).any()),
            compress_rows(values) if self.keep_dosages or batch.no_ploidy else None,
        )


def _start(stack: ExitStack, stream: Stream, share: Share) -> subprocess.Popen:
    """Not multiprocessing, which would run the caller's script again, or fork its threads.

    If this process is killed, the worker's next write fails and ends it.
    """
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import work; work()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
    )
    stack.enter_context(process)
    stack.callback(process.kill)
    assert process.stdin
    with process.stdin:
        pickle.dump((stream, share), process.stdin)
    return process


def _received(process: subprocess.Popen, path: Path) -> Iterator:
    assert process.stdout
    try:
        while (item := pickle.load(process.stdout)) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
    except (EOFError, pickle.UnpicklingError) as error:
        raise InputError(
            f"The process that read {path} ended early (status {process.wait()}). "
            "The file may be damaged, or the job out of memory: try --threads 1."
        ) from error


def work() -> None:
    """The whole life of a worker process."""

    def send(item: object) -> None:
        pickle.dump(item, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()

    stream, share = pickle.load(sys.stdin.buffer)
    try:
        for item in stream.read_share(share):
            send(item)
    except Exception as error:
        send(error)
    send(None)
