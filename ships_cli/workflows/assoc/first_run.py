"""A first run shares its compiling with a second process, since numba compiles on one core.

While the run finds the structure, that process tests a few random genotypes without any. This
leaves the later steps' kernels in the cache. If it fails or is late, the run compiles them itself.
"""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
from numba.core import event

import ships_cli
from ships_cli.io.tables.writing import format_table
from ships_cli.workflows.run import Run

_AMPLE_MEMORY = 2 << 30  # the other process takes 300 MiB, for a few seconds


class _SecondProcess(event.Listener):
    """Starts when the first kernel is missing from the cache."""

    process: subprocess.Popen[bytes] | None = None

    def on_start(self, _: event.Event) -> None:
        if self.process is None:
            command, null = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
            with suppress(OSError):
                self.process = subprocess.Popen(command, stdin=null, stdout=null, stderr=null)

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def shared_compiling(run: Run) -> Iterator[None]:
    if run.threads.count == 1 or run.spare_memory < _AMPLE_MEMORY:
        yield
        return
    second = _SecondProcess()
    try:
        with event.install_listener("numba:compile", second):
            yield
    finally:
        if second.process:
            second.process.kill()
            second.process.wait()


def _rehearse() -> None:
    list(format_table(pd.DataFrame([0])))  # meanwhile the run compiles the kernels that both need
    rng = np.random.default_rng(0)
    for n_blocks in (64, 128):  # only a longer chromosome has its band's width measured
        calls = rng.integers(3, size=(64, n_blocks)).repeat(4, axis=1)
        trait = calls[:, 0] + rng.exponential(size=len(calls))
        ships_cli.assoc(calls, pheno=trait, no_structure=True, threads=1)


if __name__ == "__main__":
    gc.disable()  # kernels/jit.py collects after each kernel, which is enough
    _rehearse()
