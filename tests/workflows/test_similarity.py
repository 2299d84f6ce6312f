import json
from unittest.mock import Mock

import numpy as np
import pytest

from ships_cli.algebra.sharing import sharing_panels
from ships_cli.genotypes.view import MISSING
from ships_cli.workflows.steps import sharing as steps
from tests.helpers import TEST_DATA, needs, random_calls, read_tsv, run_tool, write_fileset


@needs("plink1.9")
@pytest.mark.parametrize("missing", [0, 0.1])
def test_every_format_equals_plink(ships, tmp_path, missing):
    bfile, out = write_fileset(tmp_path / "x", random_calls(3000, 61, missing)), tmp_path / "o"
    run_tool(
        "plink1.9",
        "--bfile",
        bfile,
        *["--distance", "square", "bin", "ibs", "flat-missing", "--out"],
        out,
    )
    expected = np.fromfile(f"{out}.mibs.bin").reshape(61, 61)
    for name in ("tsv", "npy", "plink"):
        ships("similarity", "--bfile", bfile, "--format", name, "--out", out)
    for found in (
        read_tsv(f"{out}.similarity.tsv"),
        np.load(f"{out}.similarity.npy"),
        np.fromfile(f"{out}.similarity.mibs.bin", np.float32).reshape(61, 61),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-6, rtol=0)
    assert (tmp_path / "o.similarity.mibs.id").read_text() == (tmp_path / "o.mibs.id").read_text()


def test_a_small_memory_gives_the_same_file(ships, tmp_path, monkeypatch):
    bfile = write_fileset(tmp_path / "x", random_calls(60, 3000, 0.05))
    common, files = ("similarity", "--bfile", bfile, "--format", "npy", "--threads", 1), []
    monkeypatch.setattr(steps, "sharing_panels", in_panels := Mock(wraps=sharing_panels))
    for memory in (5000, 260):
        out = tmp_path / str(memory)
        ships(*common, "--memory", memory, "--out", out)
        files.append(json.loads(out.with_suffix(".similarity.json").read_text()))
    assert in_panels.call_count == 1
    assert files[0]["content"] == files[1]["content"]  # or other formats would count as stale
    assert files[0]["files"] == files[1]["files"]


def test_a_stale_matrix_in_another_format_is_removed(ships, tmp_path):
    common = "similarity", "--bfile", TEST_DATA / "hapmap_chr22", "--out", tmp_path / "o"
    ships(*common, "--format", "npy")
    ships(*common, "--maf", 0.2)
    assert not (tmp_path / "o.similarity.npy").exists()


def test_a_pair_without_a_common_call_is_na(ships, tmp_path):
    calls = np.array([[0, MISSING, 1], [MISSING, 2, 2]], np.int8)
    ships("similarity", "--bfile", write_fileset(tmp_path / "x", calls), "--out", tmp_path / "o")
    lines = (tmp_path / "o.similarity.tsv").read_text().splitlines()
    assert lines[:2] == ["s0\ts1\ts2", "1\tNA\t0.5"]
