import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.genotypes import view as genotypes
from ships_cli.io.genotypes.fileset_writer import bed_rows, write_bed
from ships_cli.simulation.scenarios import SCENARIOS, simulate_cohort
from tests.helpers import needs, random_calls, read_tsv, run_tool, write_fileset


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".json"}


@given(variants=st.integers(1, 9), samples=st.integers(1, 19), seed=st.integers(0, 99))
def test_bed_reader_reads_back_what_is_written(tmp_path, variants, samples, seed):
    calls = random_calls(variants, samples, missing=0.2, seed=seed)
    write_bed(tmp_path / "x.bed", map(bed_rows, np.array_split(calls, 2)))
    read = open_bed(tmp_path / "x.bed", samples, variants).read(dtype="int8")
    assert (calls == read.T).all()


def test_the_files_hold_the_cohort_and_its_truth(ships, tmp_path):
    options = {"samples": 41, "snps": 200, "populations": 2, "missing": 0.1}
    arguments = [word for name, value in options.items() for word in (f"--{name}", value)]
    ships("simulate", "blocks", *arguments, "--trait", "case-control", "--out", tmp_path / "x")
    cohort = simulate_cohort("blocks", 1, trait="case-control", **options)
    bed = open_bed(tmp_path / "x.bed")
    assert (cohort.genotypes.read() == bed.read(dtype="int8").T).all()
    assert list(read_tsv(tmp_path / "x.labels.tsv").POPULATION) == list(cohort.labels)
    assert list(read_tsv(tmp_path / "x.pheno.tsv").TRAIT) == list(map(int, bed.pheno))
    truth = read_tsv(tmp_path / "x.truth.tsv")
    assert list(truth) == ["CHR", "ID", "BP", "BLOCK", "EFFECT"]
    assert list(truth.BLOCK) == list(cohort.variants.BLOCK)


@needs("plink1.9")
def test_plink_finds_the_simulated_sexes(ships, tmp_path):
    out = tmp_path / "x"
    ships("simulate", "sexes", "--samples", 60, "--out", out)
    run_tool("plink1.9", "--bfile", out, "--check-sex", "--out", out, "--threads", 1)
    assert set(pd.read_csv(f"{out}.sexcheck", sep=r"\s+").STATUS) == {"OK"}


def test_threads_and_chunks_change_no_byte(ships, tmp_path, monkeypatch):
    arguments = ("simulate", "sibships", "--snps", 900, "--missing", 0.02, "--out", tmp_path / "x")
    ships(*arguments, "--threads", 1)
    first = contents(tmp_path)
    monkeypatch.setattr(genotypes, "CHUNK_CALLS", 7000)
    ships(*arguments, "--threads", 3)
    assert contents(tmp_path) == first


@pytest.mark.parametrize("simulated_before", [False, True])
def test_a_fileset_of_the_user_is_never_replaced(ships, tmp_path, simulated_before):
    if simulated_before:
        ships("simulate", "M1", "--out", tmp_path / "x")
    write_fileset(tmp_path / "x", random_calls(10, 10))
    before = contents(tmp_path)
    assert "x.bed exists" in ships.fails("simulate", "M1", "--out", tmp_path / "x")
    assert contents(tmp_path) == before


def test_its_own_files_are_replaced_even_if_one_is_gone(ships, tmp_path):
    ships("simulate", "blocks", "--trait", "quantitative", "--out", tmp_path / "x")
    (tmp_path / "x.bed").unlink()
    ships("simulate", "M1", "--out", tmp_path / "x")
    assert set(contents(tmp_path)) == {"x.bed", "x.bim", "x.fam", "x.labels.tsv"}


def test_the_help_lists_every_scenario(ships):
    assert set(SCENARIOS) <= set(ships("simulate", "--help").stdout.split())
