"""Each folder holds results as a release wrote them. They are never regenerated."""

from pathlib import Path

import pytest

import ships_cli
from ships_cli.io.results.files import FORMAT_VERSION
from tests.helpers import read_tsv


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_saved_results_still_open(tmp_path, version):
    old = Path(__file__).with_name(f"format{version}") / "old"
    clusters = ships_cli.cut(f"{old}.clusters", k=2).clusters
    assert clusters["CLUSTER"].tolist() == read_tsv(f"{old}.clusters.pruning.tsv")["K2"].tolist()
    blocks = ships_cli.cut(f"{old}.blocks").blocks
    assert blocks["BP2"].tolist() == read_tsv(f"{old}.blocks.tsv")["BP2"].tolist()
    assert {"tree", "manhattan"} <= ships_cli.write_report(old, tmp_path / "new").figures.keys()
