"""What every workflow shares: resources, the cohort, staged outputs and the run's record."""

import logging
import math
import os
import shlex
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from threadpoolctl import threadpool_limits

from ships_cli import __version__
from ships_cli.errors import InputError
from ships_cli.io.genotypes.chromosomes import classify_chromosomes
from ships_cli.io.genotypes.filesets import Cohort, GenotypeInput, locate, open_cohort
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import Outputs
from ships_cli.io.tables.writing import write_table
from ships_cli.runtime import machine
from ships_cli.runtime.parallel import SERIAL, Threads, Workers
from ships_cli.workflows.options import Shared
from ships_cli.workflows.steps.filters import Filtering, recorded_filters

Item = TypeVar("Item")

log = logging.getLogger("ships_cli")
command_line: ContextVar[list[str] | None] = ContextVar("command_line", default=None)

DEFAULT_SEED = 1
_RANGES = {
    **{"maf": (0, 0.5), "geno": (0, 1), "mind": (0, 1), "seed": (0, math.inf)},
    **dict.fromkeys(("threads", "memory", "chr_set"), (1, math.inf)),
}
_INTERPRETER_BYTES = 200 * machine.MIB  # Python with numpy, pandas and numba loaded


class Run:
    def __init__(self, shared: Shared, outputs: Outputs | None) -> None:
        self.shared = shared
        self.outputs = outputs
        self.seed = shared.get("seed", DEFAULT_SEED)
        self.threads = Threads(shared.get("threads") or machine.available_threads())
        self.workers: Workers = self.threads
        asked = (shared.get("memory") or math.inf) * machine.MIB
        self.memory = int(min(asked, machine.available_memory()))
        self.record: dict[str, Any] = {}
        self.stage_seconds: dict[str, float] = {}

    @property
    def spare_memory(self) -> int:
        """Bytes that the analysis may allocate."""
        return self.memory - _INTERPRETER_BYTES

    def outer_and_inner(self) -> tuple[Workers, Threads]:
        """For a few large tasks: spread over Dask, or else one at a time with all threads."""
        return (SERIAL, self.threads) if self.workers is self.threads else (self.workers, SERIAL)

    def require_memory(self, size: float, remedy: str) -> None:
        if size > self.spare_memory:
            need = math.ceil((size + _INTERPRETER_BYTES) / machine.MIB)
            raise InputError(
                f"This job needs about {need:,} MiB of memory, and has "
                f"{self.memory // machine.MIB:,} MiB (--memory, or the job's limit). {remedy}"
            )

    def protect(self, *inputs: PathLike | None) -> None:
        for path in inputs:
            if self.outputs and path is not None:
                self.outputs.protect(path)

    def read_cohort(
        self, genotypes: GenotypeInput, filters: Shared | None = None, role: str = "counts"
    ) -> Cohort:
        """Open and filter genotypes; the counts go to the record under `role`."""
        filters = self.shared if filters is None else filters
        with self.stage("read tables"):
            filesets = locate(genotypes)
            self.protect(*(file for files in filesets for file in files))
            self.protect(filters.get("keep"), filters.get("remove"))
            self.protect(filters.get("extract"), filters.get("exclude"))
            whole = open_cohort(genotypes, self.threads.count)
            whole = classify_chromosomes(whole, filters.get("chr_set"))
            log.info("Read %d samples and %d variants.", len(whole.samples), len(whole.variants))
        filtering = Filtering(whole)
        with self.stage("filters"):
            filtering.apply(filters, self.threads)
        cohort = filtering.cohort
        if filters is self.shared:
            self.record["filters"] = recorded_filters(filters)
        self.record[role] = {
            "filesets": [os.fspath(files[0].absolute()) for files in filesets],
            "samples_read": len(whole.samples),
            "variants_read": len(whole.variants),
            "samples_kept": len(cohort.samples),
            "variants_kept": len(cohort.variants),
            "dropped": filtering.dropped,
        }
        return cohort

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a step, less the stages inside it."""
        start = time.perf_counter() - sum(self.stage_seconds.values())
        yield
        spent = time.perf_counter() - sum(self.stage_seconds.values()) - start
        self.stage_seconds[name] = self.stage_seconds.get(name, 0) + spent

    def track(self, items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
        for done, item in enumerate(items, 1):
            self.progress(label, done, total)
            yield item

    def progress(self, label: str, done: int, total: int) -> None:
        log.debug("%s", label, extra={"progress": done / max(total, 1)})

    def write(self, suffix: str, writer: Callable[[Path], object], bare: bool = False) -> None:
        """Stage OUT.<analysis><suffix>, or OUT<suffix> if `bare`."""
        if self.outputs is None:
            return
        ending = suffix if bare else f".{self.outputs.analysis}{suffix}"
        try:
            with self.stage("write"):
                writer(self.outputs.stage(ending))
        except OSError as error:
            raise InputError(
                f"Cannot write {self.outputs.prefix}{ending} ({error.strerror or error}). "
                "Free some space, or choose another --out. Earlier results are untouched."
            ) from error

    def write_table(self, suffix: str, frame: pd.DataFrame, header: bool = True) -> None:
        self.write(suffix, lambda path: write_table(path, frame, header))


@contextmanager
def start_run(analysis: str, out: PathLike | None, shared: Shared) -> Iterator[Run]:
    """Check the options and `out`; when the body succeeds, put its files in place."""
    _check_options(shared)
    start = time.perf_counter()
    with ExitStack() as stack:
        run = Run(shared, None if out is None else stack.enter_context(Outputs(out, analysis)))
        # Our own threads share the work in fixed tiles, so sums never depend on their number.
        stack.enter_context(threadpool_limits(1, user_api="blas"))
        # Arrow-backed strings cannot hold IDs whose bytes are not UTF-8.
        stack.enter_context(pd.option_context("mode.string_storage", "python"))
        if scheduler := shared.get("scheduler"):
            from ships_cli.runtime.distributed import connect

            run.workers = stack.enter_context(connect(scheduler))
        yield run
        if run.outputs is None:
            return
        arguments = command_line.get()
        seconds = time.perf_counter() - start
        paths = run.outputs.commit(
            {
                "program_version": __version__,
                "analysis": analysis,
                "command": shlex.join(["ships", *arguments]) if arguments else "Python API",
                "seed": run.seed,
                **run.record,
                "threads": run.threads.count,
                "seconds": round(seconds, 3),
                "stage_seconds": {name: round(s, 3) for name, s in run.stage_seconds.items()},
                "peak_memory_mib": machine.peak_memory() // machine.MIB,
            }
        )
        log.info("Wrote %s and %d more files in %.1f s.", paths[0], len(paths) - 1, seconds)


def _check_options(shared: Shared) -> None:
    if unknown := shared.keys() - Shared.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    values: dict[str, Any] = dict(shared)
    for name, (low, high) in _RANGES.items():
        if values.get(name) is not None and not low <= values[name] <= high:
            allowed = f"at least {low}" if high == math.inf else f"between {low} and {high}"
            raise InputError(f"--{name.replace('_', '-')} must be {allowed}, not {values[name]}.")
