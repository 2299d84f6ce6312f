"""A command loads only what it needs."""

import sys

import pytest

from tests.helpers import TEST_DATA, run_tool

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
        "import sys; from ships_cli.cli.main import main\ntry: main()\nfinally: print(*sys.modules)"
    )

    def modules():
        return set(run_tool(sys.executable, "-c", program, *line).split())

    loaded = modules()
    if loaded & unwanted:  # that run may have compiled
        loaded = modules()
    assert needed in loaded
    assert not loaded & unwanted
