"""Every command, on any shape, works within --memory or refuses. None shows a traceback."""

import numpy as np
import pytest

from ships_cli.cli.main import COMMANDS as NAMES
from tests.odd_shapes import COMMANDS, MAPS, QUIRKS, arguments, run_measured, write_cohort

MEMORY = 280


def test_every_command_with_an_input_is_tried():
    assert {command.split()[0] for command in COMMANDS} >= {*NAMES} - {"simulate", "compare"}


@pytest.mark.parametrize("seed", range(len(QUIRKS) + 1))
def test_tiny_cohorts(ships, tmp_path, seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 3, 5, 13, 40, 65]), rng.choice([1, 2, 3, 17, 65, 300])
    quirk, map_ = QUIRKS[seed % len(QUIRKS)], list(MAPS)[seed % len(MAPS)]
    prefix = write_cohort(tmp_path / "g", *shape, quirk, map_, rng.choice([1, 2, 20]), seed=seed)
    for command in COMMANDS[: None if seed == 0 else -1]:  # a report takes a second
        done = ships.run(*arguments(command, prefix))
        assert done.stderr.count("Error:") == done.exit_code, (command, done.stderr)


SHAPES = {
    "long": {"n": 12, "p": 120_000},
    "tall": {"n": 30_000, "p": 30},
    "many groups": {"n": 1500, "p": 400, "groups": 700},
    "many covariates": {"n": 3000, "p": 100, "covariates": 500},
}


@pytest.fixture(scope="module")
def cohorts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    return {name: write_cohort(folder / name[-4:], **shape) for name, shape in SHAPES.items()}


@pytest.mark.parametrize(
    ("shape", "start"),
    [
        ("long", "cluster"),
        ("long", "ld-blocks"),
        ("tall", "pca"),
        ("tall", "assoc"),
        ("many groups", "cluster"),
        ("many covariates", "assoc"),
    ],
)
def test_peak_memory(cohorts, shape, start):
    command = [c for c in COMMANDS if c.startswith(f"{start} --bfile {{g}} --out")][-1]
    words = [*arguments(command, cohorts[shape]), "--memory", MEMORY, "--threads", 8]
    status, log, peak = run_measured(words)
    if peak > MEMORY:  # that run may have compiled
        status, log, peak = run_measured(words)
    assert status == 0 or (status == 1 and "MiB of memory" in log), log
    assert peak <= MEMORY


def test_a_list_of_variants_too_long_for_memory_is_refused_unread(ships, tmp_path):
    prefix = write_cohort(tmp_path / "g", 4, 1)
    (tmp_path / "g.bim").write_text("unreadable\n" * 500_000)
    message = ships.fails("cluster", "--bfile", prefix, "--memory", 300, "--out", prefix)
    assert "needs about 400 MiB" in message
