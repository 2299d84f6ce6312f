"""A command loads only what it needs."""

import subprocess
import sys

import pytest

from tests.helpers import ROOT, TEST_DATA

LABELS = TEST_DATA / "kg.labels.tsv"
SMALL = ["--bfile", TEST_DATA / "hapmap_chr22", "--out", "{out}"]
SLOW = {"scipy.sparse", "scipy.special", "matplotlib", "distributed", "cyvcf2", "numpy.f2py.rules"}


@pytest.mark.parametrize(
    ("arguments", "needed", "unwanted"),
    [
        (["--help"], "click", {"numpy"}),
        (["compare", LABELS, LABELS], "pandas", {"numba", *SLOW}),
        (["similarity", *SMALL], "numba.core", SLOW),
        (["ld-blocks", *SMALL], "numba.core", SLOW),
    ],
)
def test_imports(tmp_path, arguments, needed, unwanted):
    line = [str(word).format(out=tmp_path / "o") for word in arguments]
    program = (
        "import sys; from ships_cli.cli.main import main\n"
        "try: main()\n"
        "finally: print(*sys.modules, file=sys.stderr)"
    )
    subprocess.run(
        [sys.executable, "-c", program, *line], cwd=ROOT, capture_output=True
    )  # compiles
    done = subprocess.run(
        [sys.executable, "-c", program, *line], cwd=ROOT, capture_output=True, text=True, check=True
    )
    loaded = set(done.stderr.split())
    assert needed in loaded
    assert not loaded & unwanted
