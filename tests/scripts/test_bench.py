"""The benchmarks stay runnable, and judge their targets rightly."""

import re
import shlex
import sys

import click
import pytest

from scripts.bench.__main__ import select, verdicts
from scripts.bench.case import Case
from scripts.bench.inputs import PANELS, SIMULATED, Inputs, UnavailableError
from scripts.bench.measure import Bench, FailedError, Outcome, Timing
from ships_cli.cli.main import ships
from tests.helpers import ROOT


def test_every_case_uses_options_and_inputs_that_exist():
    known = {*SIMULATED, *PANELS, "out", "threads", "python", "bigsnpr", "here"}
    for case in select(["*"]):
        for template in filter(None, (case.command, case.against, case.check, *case.setup)):
            assert set(re.findall(r"{(\w+)}", template)) <= known
            for script in re.findall(r"{here}/(\S+)", template):
                assert (ROOT / "scripts/bench" / script).is_file()
            program, name, *arguments = shlex.split(re.sub(r"{\w+}", "1", template))
            if program == "ships" and name != "--help":
                ships.get_command(click.Context(ships), name).make_context(name, arguments)


def test_targets_are_met_or_missed():
    outcome = Outcome(Timing(2, 500, {}, ""), Timing(7, 10, {}, ""), "")
    easy = Case("x", "", "", times_faster=3, times_slower=1, seconds=3, megabytes=600)
    hard = Case("x", "", "", times_faster=4, times_slower=0.2, seconds=1, megabytes=400)
    assert [met for _, met in verdicts(easy, outcome)] == [True] * 4
    assert [met for _, met in verdicts(hard, outcome)] == [False] * 4


def test_a_failed_command_is_never_timed_and_an_absent_one_is_skipped(tmp_path):
    bench = Bench(Inputs(tmp_path, None, 1), threads=1, repeats=1, bigsnpr="Rscript")
    python = shlex.quote(sys.executable)
    assert bench.measure(Case("x", f"{python} -c 'print(6 * 7)'")).ours.output == "42\n"
    with pytest.raises(FailedError, match="status 3"):
        bench.measure(Case("x", f"{python} -c 'raise SystemExit(3)'"))
    for command in ("no-such-program", f"{python} {{kg_phase3}}"):
        with pytest.raises(UnavailableError):
            bench.measure(Case("x", command))
