"""Runs a case's commands in turn, and measures each whole process.

This module imports nothing large: a child's peak memory starts from its parent's.
"""

import json
import os
import shlex
import shutil
import statistics
import string
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from scripts.bench.case import Case
from scripts.bench.inputs import Inputs, UnavailableError, program

ROOT = Path(__file__).parents[2]
_SKIP_STATUS = 77  # from a peer's script: its library is not installed
_LONG_SECONDS = 10  # runs longer than this vary little, and are not repeated
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class FailedError(Exception):
    """A command ended with an error."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    stages: dict[str, float]
    output: str


@dataclass(frozen=True)
class Outcome:
    ours: Timing
    against: Timing | None
    check: str


@dataclass(frozen=True)
class Bench:
    inputs: Inputs
    threads: int
    repeats: int
    bigsnpr: str

    def arguments(self, template: str, out: Path) -> list[str]:
        values = {
            "out": out,
            "threads": self.threads,
            "python": sys.executable,
            "bigsnpr": self.bigsnpr,
            "here": Path(__file__).parent,
        }
        for _, name, _, _ in string.Formatter().parse(template):
            if name and name not in values:
                values[name] = self.inputs.prefix(name)
                _read_ahead(values[name])
        first, *rest = (word.format(**values) for word in shlex.split(template))
        return [program(first), *rest]

    def prepare(self, case: Case) -> None:
        """Find the case's programs and make its inputs."""
        for template in (case.against, case.command, *case.setup):
            if template:
                self.arguments(template, Path())

    def output(self, case: Case) -> str:
        return self._warm(case.command, self.inputs.work / "out", case.environment).output

    def measure(self, case: Case) -> Outcome:
        self.prepare(case)
        with tempfile.TemporaryDirectory(dir=self.inputs.work) as folder:
            out = Path(folder, "out")
            for template in case.setup:
                self._run(template, out, case.environment)
            ours, against = [], []
            for repeat in range(self.repeats):
                if repeat == 0 or ours[0].seconds < _LONG_SECONDS:
                    ours.append(self._ours(case, out))
                if case.against and (repeat == 0 or against[0].seconds < _LONG_SECONDS):
                    against.append(self._warm(case.against, out, {}))
            check = self._run(case.check, out, {}).output if case.check else ""
        return Outcome(_median(ours), _median(against) if against else None, check)

    def _ours(self, case: Case, out: Path) -> Timing:
        if not case.cold:
            return self._warm(case.command, out, case.environment)
        empty = out.with_name("compiled")
        shutil.rmtree(empty, ignore_errors=True)
        return self._run(case.command, out, {"NUMBA_CACHE_DIR": str(empty)})

    def _warm(self, template: str, out: Path, environment: dict[str, str]) -> Timing:
        """A run that had to compile something is done again."""
        cache = self.inputs.work / "compiled"
        before = set(cache.rglob("*"))
        timing = self._run(template, out, environment)
        return timing if set(cache.rglob("*")) == before else self._run(template, out, environment)

    def _run(self, template: str, out: Path, environment: dict[str, str]) -> Timing:
        arguments = self.arguments(template, out)
        variables = {
            **os.environ,
            **dict.fromkeys(_THREAD_VARIABLES, str(self.threads)),
            "NUMBA_CACHE_DIR": str(self.inputs.work / "compiled"),
            **environment,
        }
        earlier = _records(out)
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            start = time.perf_counter()
            child = subprocess.Popen(arguments, stdout=log, stderr=log, env=variables, cwd=ROOT)
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            child.returncode = os.waitstatus_to_exitcode(status)
            log.seek(0)
            output = log.read()
        if child.returncode == _SKIP_STATUS:
            raise UnavailableError(output.strip())
        if child.returncode:
            raise FailedError(
                f"status {child.returncode}: {shlex.join(arguments)}\n{output[-800:]}"
            )
        stages = {}
        for path, _ in _records(out) - earlier:
            stages |= json.loads(path.read_text()).get("stage_seconds", {})
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Timing(seconds, peak_bytes / 1e6, stages, output)


def _read_ahead(prefix: Path) -> None:
    """So that the program which runs first does not pay for the disk."""
    with Path(f"{prefix}.bed").open("rb") as file:
        while file.read(1 << 20):
            pass


def _records(out: Path) -> set[tuple[Path, int]]:
    return {(path, path.stat().st_mtime_ns) for path in out.parent.glob("*.json")}


def _median(timings: list[Timing]) -> Timing:
    """The run of median time, with the largest peak memory of any."""
    seconds = statistics.median_low(timing.seconds for timing in timings)
    middle = next(timing for timing in timings if timing.seconds == seconds)
    return replace(middle, megabytes=max(timing.megabytes for timing in timings))
