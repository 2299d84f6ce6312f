"""The jobs of an array, joined, give what one run over the genome gives."""

import numpy as np
import pandas as pd
import pytest

import ships_cli
from ships_cli.io.results.files import load_results
from tests.helpers import random_calls, read_tsv, write_fileset

CHROMOSOMES = ["1", "2", "3", "10"]


@pytest.fixture(scope="module")
def array(tmp_path_factory):
    """Loci on 2 and 10, and on 3 an effect that is significant only among its own job's blocks."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("join")
    calls = random_calls(400, 300)
    calls[[150, 250, 350]] = rng.binomial(2, 0.4, (3, 300))
    places = np.arange(400)
    bfile = write_fileset(
        folder / "x", calls, np.repeat(CHROMOSOMES, 100), 1000 * (1 + places % 100)
    )
    trait = 0.8 * calls[150] + 1.1 * calls[350] + rng.standard_normal(300)
    weak = calls[250] - calls[250].mean()
    trait += (0.215 * trait.std() / weak.std() - trait @ weak / (weak @ weak)) * weak
    (folder / "genes").write_text("2\t49000\t52000\tNA\n10\t90000\t91000\t007\n")
    options = {"pheno": trait, "genes": folder / "genes", "no_structure": True}
    ships_cli.assoc(bfile, folder / "whole", **options)
    for name in CHROMOSOMES:
        ships_cli.assoc(bfile, folder / f"chr{name}", chr=name, **options)
    ships_cli.assoc(bfile, folder / "other", chr=1, **options | {"pheno": -trait})
    return folder


def test_joined_jobs_are_the_whole_run(ships, array, tmp_path):
    assert len(read_tsv(array / "chr3.assoc.loci.tsv")) == 1
    log = ships("join", *sorted(array.glob("chr*.json")), "--report", "--out", tmp_path / "all")
    joined, whole = load_results(tmp_path / "all", "assoc"), load_results(array / "whole", "assoc")
    assert joined.table(".loci.tsv")["GENES"].tolist() == ["007", "NA"]
    of_each_job = ["SELECTED", "ORDER", "LAMBDA", "NORM", "PROXY_OF", "PIP"]
    for suffix in ".tsv", ".variants.tsv", ".loci.tsv", ".credible.tsv", ".genes.tsv":
        tables = (
            one.table(suffix).drop(columns=of_each_job, errors="ignore") for one in (joined, whole)
        )
        pd.testing.assert_frame_equal(*tables, rtol=1e-3, atol=1e-5)
    assert joined.record["inflation"] == pytest.approx(whole.record["inflation"], abs=1e-3)
    assert "No run has chromosome 4, 5, 6, 7, 8, 9." in log.stderr
    assert "no LD" not in log.stderr
    assert (tmp_path / "all.report.locus-L2.png").is_file()


def test_jobs_without_a_locus_and_joined_results_join_too(array, tmp_path):
    assert ships_cli.join([array / "chr1"], tmp_path / "one").loci.empty
    again = ships_cli.join([array / "chr2.assoc", tmp_path / "one"])
    assert again.blocks["CHR"].unique().tolist() == ["1", "2"]
    assert again.loci["LEAD"].tolist() == ["rs150"]


@pytest.mark.parametrize(
    ("names", "out", "words"),
    [
        ("chr1 whole", "new", "both have the block 1_B1"),
        ("chr2 other", "new", "different traits"),
        ("chr1 chr4", "new", "chr4.assoc.json does not exist"),
        ("chr1 chr2", "chr1", "is an input"),
    ],
)
def test_refusals(ships, array, names, out, words):
    runs = [array / f"{name}.assoc" for name in names.split()]
    assert words in ships.fails("join", *runs, "--out", array / out)
    assert not list(array.glob("new*"))
