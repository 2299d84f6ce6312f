"""Each folder holds results as a release wrote them. They are never regenerated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ships_cli
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.results.files import load_results
from ships_cli.io.results.versions import FORMAT_VERSION
from ships_cli.simulation.cohort import SimulatedCohort
from tests.helpers import read_tsv


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_saved_results_still_open(tmp_path, version):
    old = Path(__file__).with_name(f"format{version}") / "old"
    clusters = ships_cli.cut(f"{old}.clusters", k=2).clusters
    assert clusters["CLUSTER"].tolist() == read_tsv(f"{old}.clusters.pruning.tsv")["K2"].tolist()
    blocks = ships_cli.cut(f"{old}.blocks").blocks
    assert blocks["BP2"].tolist() == read_tsv(f"{old}.blocks.tsv")["BP2"].tolist()
    assert {"tree", "manhattan"} <= ships_cli.write_report(old, tmp_path / "new").figures.keys()


def test_saved_sources_still_project():
    old = Path(__file__).with_name("format2") / "old"
    variants, p = read_tsv(f"{old}.admix.variants.tsv"), np.loadtxt(f"{old}.admix.P")
    samples = pd.DataFrame({"FID": "0", "IID": ["a", "b"], "SEX": 0, "PHENO": "NA"})
    calls = Genotypes.from_calls(2 * (p > p.mean(axis=1, keepdims=True)))
    cohort = SimulatedCohort(calls, samples, variants)
    assert ships_cli.admix(cohort, project=old).q[2].argmax(axis=1).tolist() == [0, 1]


def test_format_1_is_migrated_as_it_is_read(tmp_path):
    old = Path(__file__).with_name("format1") / "old"
    record = load_results(old, "assoc").record
    assert (record["format_version"], record["warnings"], record["mixed_model"]) == (2, [], None)
    ships_cli.cut(f"{old}.clusters", tmp_path / "new", k=2)
    ships_cli.cut(f"{old}.blocks", tmp_path / "new", k=5)
    assert len(ships_cli.cut(tmp_path / "new.blocks", k=7).blocks) == 2 * 7  # two chromosomes
    with pytest.raises(ships_cli.InputError, match="has no levels"):
        ships_cli.cut(tmp_path / "new.clusters", level="broad")
