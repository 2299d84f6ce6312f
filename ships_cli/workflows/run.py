"""What every workflow shares: resources, staged outputs and the run's record."""

import logging
import math
import shlex
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from threadpoolctl import threadpool_limits

from ships_cli import __version__
from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike, TableInput, is_path
from ships_cli.io.results.files import Outputs
from ships_cli.io.tables.writing import write_table
from ships_cli.runtime import machine
from ships_cli.runtime.parallel import SERIAL, Threads, Workers
from ships_cli.workflows.options import Resources, check_options

Item = TypeVar("Item")

log = logging.getLogger("ships_cli")
command_line: ContextVar[list[str] | None] = ContextVar("command_line", default=None)

DEFAULT_SEED = 1
_HEADROOM = 1.2


class Run:
    def __init__(self, resources: Resources, outputs: Outputs | None) -> None:
        self.outputs = outputs
        self.seed = resources.get("seed", DEFAULT_SEED)
        asked = resources.get("threads")
        threads, self.memory = machine.allowance(asked, resources.get("memory"))
        if asked and threads < asked:
            log.info(
                "Using %d of %d threads: there are no CPUs or memory for more.", threads, asked
            )
        self.threads = Threads(threads)
        self.workers: Workers = self.threads
        self._held = machine.INTERPRETER_BYTES
        self._warnings = _Warnings()
        self._record: dict[str, Any] = {}
        self.stage_seconds: dict[str, float] = {}

    @property
    def spare_memory(self) -> int:
        """Bytes that the analysis may allocate."""
        return self.memory - self._held

    def hold(self, size: int) -> None:
        """Count bytes that stay allocated against `spare_memory`; a negative size frees them."""
        self._held += int(size)

    def outer_and_inner(self) -> tuple[Workers, Threads]:
        """For a few large tasks: spread over Dask, or else one at a time with all threads."""
        return (SERIAL, self.threads) if self.workers is self.threads else (self.workers, SERIAL)

    def require_memory(self, size: float, remedy: str) -> None:
        if size > self.spare_memory:
            # Later steps may need more, and a batch job is slow to try again.
            need = 100 * math.ceil(_HEADROOM * (size + self._held) / machine.MIB / 100)
            raise InputError(
                f"This job needs about {need:,} MiB of memory, and has "
                f"{self.memory // machine.MIB:,} MiB (--memory, or the job's limit). {remedy}"
            )

    def protect(self, *inputs: TableInput | None) -> None:
        for path in inputs:
            if self.outputs and is_path(path):
                self.outputs.protect(path)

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

    def describe(self, *records: Mapping[str, object]) -> None:
        """Set the analysis's own keys of the JSON, from the records that its steps returned."""
        self._record = {key: value for record in records for key, value in record.items()}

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
        self.write(suffix, lambda path: write_table(path, frame, header, self.threads))

    def write_tables(self, result: object, main: str) -> None:
        """Each table of a result as .<name>.tsv, and the one called `main` as .tsv."""
        for name, table in vars(result).items():
            if isinstance(table, pd.DataFrame):
                self.write_table(".tsv" if name == main else f".{name}.tsv", table)


class _Warnings(logging.Handler):
    """Keeps a run's warnings for its record, and so for its report."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread = threading.get_ident()  # runs in other threads share the logger

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append(record.getMessage())
        if log.handlers == [self] and not logging.root.handlers and logging.lastResort:
            logging.lastResort.handle(record)  # as if this handler were not there


@contextmanager
def start_run(
    analysis: str, out: PathLike | None, resources: Resources, within: Run | None = None
) -> Iterator[Run]:
    """Check the options and `out`; when the body succeeds, put its files in place.

    A run `within` another has its own files, and starts with the other's inputs and warnings.
    """
    check_options(resources, Resources)
    start = time.perf_counter()
    with ExitStack() as stack:
        run = Run(resources, None if out is None else stack.enter_context(Outputs(out, analysis)))
        # Our own threads share the work in fixed tiles, so sums never depend on their number.
        stack.enter_context(threadpool_limits(1, user_api="blas"))
        # Arrow-backed strings cannot hold IDs whose bytes are not UTF-8.
        stack.enter_context(pd.option_context("mode.string_storage", "python"))
        if scheduler := resources.get("scheduler"):
            from ships_cli.runtime.distributed import connect

            run.workers = stack.enter_context(connect(scheduler))
        log.addHandler(warnings := run._warnings)
        stack.callback(log.removeHandler, warnings)
        if within:
            run.threads, run.memory, run._held = within.threads, within.memory, within._held
            run.protect(*(within.outputs.inputs if within.outputs else ()))
            warnings.messages += within._warnings.messages
            log.removeHandler(within._warnings)
            stack.callback(log.addHandler, within._warnings)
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
                **run._record,
                "warnings": warnings.messages,
                "threads": run.threads.count,
                "seconds": round(seconds, 3),
                "stage_seconds": {name: round(s, 3) for name, s in run.stage_seconds.items()},
                "peak_memory_mib": machine.peak_memory() // machine.MIB,
            },
            run.threads,
        )
        others = paths[1] if len(paths) == 2 else f"{len(paths) - 1} more files"
        log.info("Wrote %s and %s in %.1f s.", paths[0], others, seconds)
