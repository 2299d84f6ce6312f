"""`ships assoc` as users run it."""

from pathlib import Path

import numpy as np
import pytest

from ships_cli import assoc, ld_blocks
from tests.association.problems import linked_calls
from tests.helpers import (
    TEST_DATA,
    needs,
    read_record,
    read_tsv,
    run_tool,
    sample_ids,
    write_fileset,
)

N, SIZES, CAUSAL = 300, np.full(300, 4), 41
CHROMOSOMES = np.repeat(np.arange(1, 7), 200)


def write_table(path, **columns):
    sample_ids(N).assign(**columns).to_csv(path, sep="\t", index=False, na_rep="NA")
    return path


class Study:
    """Two populations whose trait means differ, and one causal SNP."""

    def __init__(self, ships, folder):
        rng = np.random.default_rng(0)
        self.ships, self.folder = ships, folder
        self.calls = np.hstack([linked_calls(rng, SIZES, N // 2, 0.01) for _ in range(2)])
        self.bfile = write_fileset(folder / "cohort", self.calls, CHROMOSOMES)
        self.age = rng.normal(50, 10, N)
        shift = np.repeat([0, 3], N // 2)
        self.trait = 1.2 * self.calls[CAUSAL].clip(0) + shift + self.age / 10 + rng.normal(size=N)
        self.status = 1 + (self.trait - shift > np.median(self.trait - shift))
        self.pheno = write_table(folder / "pheno", height=self.trait, status=self.status)
        self.saved = folder / "saved"
        ships("ld-blocks", "--bfile", self.bfile, "--out", self.saved)
        ships("cluster", "--bfile", self.bfile, "--out", self.saved)
        self.log = ships("assoc", "--bfile", self.bfile, "--pheno", self.pheno, "--out", self.saved)

    def arguments(self, options):
        return "assoc", "--bfile", self.bfile, "--out", self.folder / "new", *options

    def run(self, *options):
        self.ships(*self.arguments(options))
        return read_tsv(self.folder / "new.assoc.tsv")

    def quick(self, *options):
        return self.run("--blocks", self.saved, "--no-structure", *options)

    def fails(self, *options):
        return self.ships.fails(*self.arguments(options))

    def record(self):
        return read_record(self.folder / "new.assoc")


@pytest.fixture(scope="module")
def study(ships, tmp_path_factory):
    return Study(ships, tmp_path_factory.mktemp("assoc"))


def causal_only(blocks):
    causal = (blocks["BP1"] <= 1000 * (CAUSAL + 1)) & (blocks["BP2"] >= 1000 * (CAUSAL + 1))
    return (blocks["SELECTED"] == causal).all() and ((blocks["P_ADJ"] < 0.05) == causal).all()


def test_defaults_find_the_locus_and_not_the_populations(study):
    blocks = read_tsv(f"{study.saved}.assoc.tsv")
    leading = ["BLOCK", "CHR", "BP1", "BP2", "NSNPS", "SELECTED", "P", "P_ADJ"]
    assert list(blocks.columns[:8]) == leading
    assert blocks.iloc[:, :5].equals(read_tsv(f"{study.saved}.blocks.tsv").iloc[:, :5])
    assert causal_only(blocks)
    assert blocks.loc[blocks["SELECTED"] == 1, "ORDER"].tolist() == [1]
    assert "Mixed model (exact)" in study.log.stderr
    effects = read_tsv(f"{study.saved}.assoc.effects.tsv").set_index("ID")["BETA"]
    assert effects.idxmax() == f"rs{CAUSAL}"


def test_without_the_adjustment_populations_give_false_findings(study):
    assert (study.quick("--pheno", study.pheno)["P_ADJ"] < 0.05).sum() > 10
    assert study.record()["inflation"] > 2


def test_saved_blocks_and_threads_change_no_byte(study):
    study.run("--pheno", study.pheno, "--blocks", f"{study.saved}.blocks", "--threads", 3)
    for path in study.folder.glob("saved.assoc*.tsv"):
        assert path.read_bytes() == path.with_name(f"new{path.name[5:]}").read_bytes()


def test_real_genotypes_give_the_planted_locus(ships, tmp_path):
    kg = TEST_DATA / "kg"
    ships("assoc", "--bfile", kg, "--pheno", f"{kg}.pheno.tsv", "--out", tmp_path / "kg")
    blocks = read_tsv(tmp_path / "kg.assoc.tsv")
    hits = blocks[(blocks["P_ADJ"] < 0.05) | (blocks["SELECTED"] == 1)]
    assert blocks.loc[blocks["ORDER"] == 1, "P_ADJ"].item() < 1e-6
    assert ((hits["CHR"] == 11) & ((hits["BP1"] - 63_900_000).abs() < 1e6)).all()


def test_one_chromosome_needs_saved_structure(study):
    one = "--pheno", study.pheno, "--chr", 1
    assert all(option in study.fails(*one) for option in ("--structure", "--no-structure"))
    whole = read_tsv(f"{study.saved}.assoc.tsv").query("CHR == 1")
    again = study.run(*one, "--structure", f"{study.saved}.assoc")
    np.testing.assert_allclose(again["LOG10_P"], whole["LOG10_P"], atol=1e-3)
    by_clusters = study.run(*one, "--structure", f"{study.saved}.clusters")
    assert causal_only(by_clusters)
    for table in (".clusters.tsv", ".clusters.covar.tsv"):
        found = study.run(*one, "--covar", f"{study.saved}{table}")
        np.testing.assert_allclose(found["LOG10_P"], by_clusters["LOG10_P"], atol=1e-3)


def test_structure_is_adjusted_for_beside_other_covariates(study, tmp_path):
    covar = write_table(tmp_path / "covar", age=study.age, sex=["F", "M", None] * 100, study=1)
    assert causal_only(study.run("--pheno", study.pheno, "--covar", covar))
    record = study.record()
    assert (record["samples"], record["covariates"]) == (200, ["age", "sex"])
    study.quick("--pheno", study.pheno, "--covar", covar, "--covar-name", "AGE,study")
    assert (study.record()["samples"], study.record()["covariates"]) == (N, ["age"])
    assert causal_only(study.run("--pheno", study.pheno, "--covar", f"{study.saved}.clusters.tsv"))


def test_every_coding_of_cases_gives_one_result(study, tmp_path):
    status = study.status.astype(object)
    status[:4] = [0, -9, "NA", "-9.0"]
    expected = study.quick("--pheno", write_table(tmp_path / "plink", status=status))
    assert (study.record()["model"], study.record()["samples"]) == ("logistic", N - 4)
    for codes, options in ((["Control", "case"], []), ([0, 1], ["--1"])):
        recoded = [None] * 4 + [codes[value - 1] for value in study.status[4:]]
        found = study.quick("--pheno", write_table(tmp_path / "other", status=recoded), *options)
        assert found.equals(expected)
    bfile = write_fileset(tmp_path / "own", study.calls, CHROMOSOMES)
    Path(f"{bfile}.fam").write_text("".join(f"f s{i} 0 0 0 {s}\n" for i, s in enumerate(status)))
    found = assoc(bfile, blocks=study.saved, no_structure=True).blocks
    np.testing.assert_allclose(found["P"], expected["P"], rtol=1e-6)


def test_saved_blocks_fit_a_reordered_part_of_the_fileset(study, tmp_path):
    bfile = write_fileset(tmp_path / "part", study.calls[199::-1], ["chr1"] * 200)
    lines = Path(f"{study.bfile}.bim").read_text().splitlines(keepends=True)
    Path(f"{bfile}.bim").write_text("".join("chr" + line for line in lines[199::-1]))
    found = assoc(bfile, pheno=study.trait, blocks=study.saved, no_structure=True).blocks
    expected = study.quick("--pheno", study.pheno).query("CHR == 1")
    assert found["BLOCK"].tolist() == expected["BLOCK"].tolist()
    np.testing.assert_allclose(found["LOG10_P"], expected["LOG10_P"], atol=1e-3)


def test_blocks_of_another_build_are_refused(study, ships, tmp_path):
    bfile = write_fileset(tmp_path / "moved", study.calls, CHROMOSOMES, np.arange(1200) * 1000 + 7)
    options = "--pheno", study.pheno, "--blocks", study.saved, "--out", tmp_path / "x"
    assert "does not belong to this fileset" in ships.fails("assoc", "--bfile", bfile, *options)


def test_a_block_that_holds_a_copy_of_the_selected_signal_is_selected_too(study, tmp_path):
    calls = study.calls.copy()
    calls[8] = calls[60] = calls[61] = calls[62] = calls[63] = calls[9]
    trait = 2 * calls[60].clip(0) + np.random.default_rng(1).normal(size=N)
    bfile = write_fileset(tmp_path / "copies", calls, CHROMOSOMES)
    ld_blocks(study.bfile, tmp_path / "fours", ld="r2")
    blocks = assoc(bfile, pheno=trait, blocks=tmp_path / "fours", no_structure=True).blocks
    proxy, leader = blocks[blocks["SELECTED"] == 1].itertuples()
    assert (proxy.BP1, proxy.NORM, proxy.PROXY_OF) == (9000, 0, leader.BLOCK)


NOISE = np.random.default_rng(5).normal(size=N)


@pytest.mark.parametrize(
    ("trait", "covariates", "cause"),
    [
        (3.5, {}, "is constant"),
        (2, {}, "one class only"),
        ([0, 1] * 150, {}, "add --1"),
        (-9, {}, "no sample has a phenotype"),
        ([2, 2] + [1] * 298, {}, "2 cases"),
        ([1.5] * 5 + [None] * 295, {}, "Only 5 samples"),
        ([*NOISE[:-1], "tall"], {}, "line 301, column y: 'tall' is not a number"),
        (NOISE, {"a": np.arange(N), "b": NOISE**2, "c": 3 - 2 * np.arange(N)}, "c follows from a."),
        (NOISE, {"sex": ["F", "M"] * 150, "male": [0, 1] * 150}, "male follows from sex=M"),
        (NOISE, {"copy": 2 * NOISE}, "fully explained by the covariates (copy)"),
        (1 + (NOISE > 0), {"score": np.sign(NOISE) + NOISE}, "fully explained"),
        (NOISE, {"age": [*range(N - 1), "old"]}, "line 301, column age: 'old' is not a number"),
        (NOISE, {"name": [f"n{i}" for i in range(N)]}, "no category"),
        (NOISE, {"empty": None}, "column empty is empty"),
    ],
)
def test_bad_input_names_its_cause(study, tmp_path, trait, covariates, cause):
    options = ["--pheno", write_table(tmp_path / "pheno", y=trait)]
    if covariates:
        options += ["--covar", write_table(tmp_path / "covar", **covariates)]
    assert cause in study.fails(*options)


def test_tables_that_do_not_fit_are_refused(study, tmp_path):
    (tmp_path / "strangers").write_text("FID IID y\na b 1\nc d 2\n")
    assert "ID" in study.fails("--pheno", tmp_path / "strangers")
    assert "height, status" in study.fails("--pheno", study.pheno, "--pheno-name", "weight")
    assert "--pheno FILE" in study.fails()


def test_constant_genotypes_are_refused(study, ships, tmp_path):
    bfile = write_fileset(tmp_path / "flat", study.calls * 0, CHROMOSOMES)
    options = "assoc", "--bfile", bfile, "--pheno", study.pheno, "--out", tmp_path / "x"
    assert "Too few SNPs vary" in ships.fails(*options)
    assert "No SNP varies" in ships.fails(*options, "--no-structure")


@needs("plink2")
def test_single_snp_blocks_agree_with_plink(study, ships, tmp_path):
    bfile = write_fileset(tmp_path / "full", study.calls[:200].clip(0))
    covar = write_table(tmp_path / "covar", age=study.age, half=["A"] * 150 + ["B"] * 150)
    files = "--bfile", bfile, "--out", tmp_path / "x"
    tables = "--pheno", study.pheno, "--pheno-name", "height", "--covar", covar
    ships("ld-blocks", *files, "--k", 200)
    ships("assoc", *files, *tables, "--blocks", tmp_path / "x", "--no-structure")
    run_tool("plink2", *files, *tables, "--glm", "hide-covar", "--threads", 1)
    expected = -np.log10(read_tsv(tmp_path / "x.height.glm.linear")["P"])
    found = read_tsv(tmp_path / "x.assoc.tsv")["LOG10_P"]
    np.testing.assert_allclose(found, expected, rtol=0.1, atol=0.03)
