"""The second process that compiles for a first run of `ships assoc`."""

import subprocess
import sys

import pytest
from numba.core import event

from ships_cli.workflows.assoc import first_run
from ships_cli.workflows.run import start_run
from tests.helpers import TEST_DATA, run_tool

LIST_KERNELS = """
import runpy, sys
from ships_cli.kernels.jit import _SafeCache
load = _SafeCache.load_overload
_SafeCache.load_overload = lambda *given: print(given[0]._file(given[1]).name) or load(*given)
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def test_it_compiles_the_late_kernels_of_a_real_run_and_no_others(tmp_path):
    kg, listing = TEST_DATA / "kg", [sys.executable, "-c", LIST_KERNELS]
    options = "--bfile", kg, "--pheno", f"{kg}.pheno.tsv", "--chr", "10-11", "--threads", 1
    real = run_tool(*listing, "ships_cli", "assoc", *options, "--out", tmp_path / "x").split()
    ahead = run_tool(*listing, first_run.__name__).split()
    assert set(ahead) <= set(real)
    assert {name for name in real if "fill_band" in name or "sweep_blocks" in name} < set(ahead)


@pytest.mark.parametrize(
    ("threads", "memory", "compiled", "expected"),
    [(2, 3000, 2, 1), (2, 3000, 0, 0), (1, 3000, 2, 0), (2, 1000, 2, 0)],
)
def test_it_starts_once_with_room_and_need_and_ends_with_the_run(
    monkeypatch, threads, memory, compiled, expected
):
    started, start = [], subprocess.Popen

    def sleeper(*_, **__):
        started.append(start(["sleep", "600"]))
        return started[-1]

    with start_run("test", None, {"threads": threads}) as run:
        run.memory = memory << 20
        monkeypatch.setattr(subprocess, "Popen", sleeper)
        with first_run.shared_compiling(run):
            for _ in range(compiled):
                event.start_event("numba:compile")
    assert [process.returncode for process in started] == [-9] * expected
