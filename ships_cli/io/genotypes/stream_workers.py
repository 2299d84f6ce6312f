"""Read a stream here, or in other processes: cyvcf2 and bgen hold the GIL for much of the work."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import cycle
from pathlib import Path

from ships_cli.errors import InputError
from ships_cli.io.genotypes.batches import Reading, Share


def read_stream(format: str, path: Path, workers: int = 0) -> Reading:
    """The header and batches of a file, in order whatever the number of worker processes."""
    if not workers:
        yield from _read(format, path, Share())
        return
    with ExitStack() as stack:
        processes = [_start(stack, format, path, Share(i, workers)) for i in range(workers)]
        parts = [_received(process, path) for process in processes]
        headers = [next(part) for part in parts]
        yield headers[0]
        for part in cycle(parts):
            if (batch := next(part, None)) is None:
                return
            yield batch


def _read(format: str, path: Path, share: Share) -> Reading:
    if format == "vcf":
        from ships_cli.io.genotypes.vcf import read_vcf

        return read_vcf(path, share)
    from ships_cli.io.genotypes.bgen_file import read_bgen

    return read_bgen(path, share)


def _start(stack: ExitStack, format: str, path: Path, share: Share) -> subprocess.Popen:
    """Not multiprocessing, which would run the caller's script again, or fork its threads.

    If this process is killed, the worker's next write fails and ends it.
    """
    arguments = format, path, str(share.first), str(share.count)
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
    )
    stack.enter_context(process)
    stack.callback(process.kill)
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


def _work(format: str, path: str, first: str, count: str) -> None:
    def send(item: object) -> None:
        pickle.dump(item, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()

    try:
        with closing(_read(format, Path(path), Share(int(first), int(count)))) as reading:
            for item in reading:
                send(item)
    except Exception as error:
        send(error)
    send(None)


if __name__ == "__main__":
    _work(*sys.argv[1:])
