"""`ships assoc` on relatives, with several traits, and on awkward data."""

import functools

import numpy as np
import pytest

import ships_cli
from ships_cli.association.mixed.fit import MixedSettings
from ships_cli.genotypes.view import MISSING
from ships_cli.workflows.assoc import function
from tests.helpers import random_calls, read_record, read_tsv, sample_ids, write_fileset

FAMILIES, SIBLINGS, VARIANTS, CAUSAL = 60, 6, 1800, 150
N = FAMILIES * SIBLINGS
FAMILY = np.arange(N) // SIBLINGS
CHROMOSOMES = 1 + np.arange(VARIANTS) // 300
IDS = sample_ids(N)


class Sibships:
    """A trait with a locus on chromosome 1, a background on odd ones, and family environment."""

    def __init__(self, folder):
        rng = np.random.default_rng(0)
        parents = rng.random((VARIANTS, FAMILIES, 2, 2)) < rng.uniform(
            0.2, 0.8, (VARIANTS, 1, 1, 1)
        )
        passed = rng.random((VARIANTS // 10, N, 2)).repeat(10, axis=0) < 0.5
        both = parents[:, FAMILY]
        self.calls = np.where(passed, both[..., 0], both[..., 1]).sum(axis=2).astype(np.int8)
        background = (rng.normal(size=VARIANTS) * (CHROMOSOMES % 2)) @ self.calls
        self.trait = background / background.std() + 1.2 * self.calls[CAUSAL]
        self.trait += 0.8 * rng.normal(size=FAMILIES)[FAMILY] + 0.7 * rng.normal(size=N)
        self.folder, self.bfile = folder, write_fileset(folder / "x", self.calls, CHROMOSOMES)
        self.result = self.assoc(self.trait, out=folder / "whole")

    def assoc(self, trait, **options):
        return ships_cli.assoc(self.bfile, pheno=trait, threads=1, **options)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Sibships(tmp_path_factory.mktemp("sibships"))


def share_on_even_chromosomes(result):
    return np.mean(result.variants["p_value"][CHROMOSOMES % 2 == 0] < 0.05)


def test_relatives_give_no_false_findings_unless_the_model_is_plain(study):
    result, blocks = study.result, study.result.blocks
    assert 0.03 < share_on_even_chromosomes(result) < 0.07
    assert share_on_even_chromosomes(study.assoc(study.trait, model="plain")) > 0.12
    assert set(blocks["CHR"][(blocks["P_ADJ"] < 0.05) | (blocks["SELECTED"] == 1)]) == {"1"}
    lead = result.variants.loc[CAUSAL]
    assert abs(lead["beta"] - 1.2) < 3 * lead["standard_error"] < 0.5
    assert result.mixed_model["predictor_variants"] >= 1
    assert result.mixed_model["variance"]["residual"] < 0.4
    assert (result.samples["FOLD"].groupby(FAMILY).nunique() == 1).all()


def test_the_variants_file_is_gwas_ssf(study):
    table = read_tsv(study.folder / "whole.assoc.variants.tsv")
    leading = "chromosome base_pair_location effect_allele other_allele beta standard_error"
    leading += " effect_allele_frequency p_value n ID BLOCK"
    assert list(table.columns[:11]) == leading.split()
    np.testing.assert_allclose(table["effect_allele_frequency"], study.calls.mean(1) / 2, 1e-6)
    best = table.groupby("BLOCK")["p_value"].agg(["min", "size"]).query("min < 1e-5")
    blocks = study.result.blocks.set_index("BLOCK").loc[best.index]
    assert (blocks["P"] <= 2.01 * best["size"] * best["min"]).all()


def test_the_order_of_samples_and_the_threads_change_no_bit(study, tmp_path):
    order = np.random.default_rng(1).permutation(N)
    bfile = write_fileset(tmp_path / "y", study.calls[:, order], CHROMOSOMES)
    (tmp_path / "y.fam").write_text("".join(f"f{i} s{i} 0 0 0 -9\n" for i in order))
    found = ships_cli.assoc(bfile, pheno=study.trait[order], threads=3)
    assert found.blocks.equals(study.result.blocks)
    assert found.variants.equals(study.result.variants)
    assert found.samples.equals(study.result.samples.iloc[order].reset_index(drop=True))


def test_each_of_several_traits_has_the_result_of_its_own_run(study, ships, tmp_path):
    status = np.where(np.arange(N) % 7, 1 + (study.trait > np.median(study.trait)), np.nan)
    table = IDS.assign(**{"size (cm)": study.trait, "ill": status, "flat": 3.5})
    table.to_csv(tmp_path / "traits", sep="\t", index=False, na_rep="NA", float_format="%.17g")
    files = "--bfile", study.bfile, "--pheno", tmp_path / "traits", "--out", tmp_path / "o"
    assert "is constant" in ships.fails("assoc", *files, "--pheno-name", "ill,flat")
    ships("assoc", *files, "--all-pheno")
    listed = read_tsv(tmp_path / "o.assoc.traits.tsv")
    assert listed[["FILE", "SAMPLES"]].to_numpy().tolist() == [["size__cm_", N], ["ill", 308]]
    for name, alone in (("size__cm_", study.result), ("ill", study.assoc(status))):
        found = read_tsv(tmp_path / f"o.{name}.assoc.tsv")
        np.testing.assert_allclose(found["LOG10_P"], alone.blocks["LOG10_P"], atol=1e-4)
        warnings = read_record(tmp_path / f"o.{name}.assoc")["warnings"]
        assert any("Skipping a trait. flat" in warning for warning in warnings)


def test_traits_side_by_side_give_the_files_and_log_of_one_after_another(study, tmp_path, caplog):
    table, logs = IDS.assign(a=study.trait, b=study.trait[::-1], c=-(study.trait**2)), []
    caplog.set_level("INFO", "ships_cli")
    for threads in (1, 2):
        caplog.clear()
        out = tmp_path / str(threads)
        ships_cli.assoc(study.bfile, out, pheno=table, all_pheno=True, max_snps=1, threads=threads)
        logs.append([line for line in caplog.messages if not line.startswith("Wrote")])
    assert logs[0] == logs[1]
    for name in "abc":
        one, two = (read_record(tmp_path / f"{i}.{name}.assoc") for i in (1, 2))
        assert (one["files"], one["warnings"]) == (two["files"], two["warnings"])
        assert any("The lasso path ends early" in warning for warning in one["warnings"])


@pytest.mark.parametrize("binary", [False, True])
def test_a_job_reuses_an_exact_fit_unless_the_genotypes_changed(study, tmp_path, caplog, binary):
    caplog.set_level("INFO", "ships_cli")
    trait = 1.0 + (study.trait > np.median(study.trait)) if binary else study.trait.copy()
    trait[::9] = np.nan
    bfile = write_fileset(tmp_path / "all", study.calls, CHROMOSOMES)
    whole = ships_cli.assoc(bfile, tmp_path / "fit", pheno=trait)
    caplog.clear()
    job = study.assoc(trait, chr=2, structure=tmp_path / "fit.assoc")
    assert "Using the mixed model saved" in caplog.text
    assert "Relatives" not in caplog.text
    assert job.mixed_model == whole.mixed_model
    found, expected = (result.variants["neg_log_10_p_value"] for result in (job, whole))
    np.testing.assert_allclose(found, expected[300:600], atol=1e-3)
    if not binary:
        write_fileset(tmp_path / "all", study.calls[:1500], CHROMOSOMES[:1500])
        job = study.assoc(trait, chr=2, structure=tmp_path / "fit.assoc")
        assert "fitting anew" in caplog.text
        assert job.mixed_model != whole.mixed_model


def test_numbered_categories_are_adjusted_for_as_words_are(study):
    site = np.arange(N) % 4 + 1
    options = {"trait": study.trait + 5 * (site == 2), "no_structure": True}
    numbers = study.assoc(covar=IDS.assign(site=site), cat_covar_name="site", **options)
    words = study.assoc(covar=IDS.assign(site=np.array(list("_abcd"))[site]), **options)
    assert numbers.blocks.equals(words.blocks)


def test_a_job_reuses_a_matrix_free_fit_without_the_other_chromosomes(study, tmp_path, monkeypatch):
    settings = functools.partial(MixedSettings, always_exact=0, exact_if_needed=0)
    monkeypatch.setattr(function, "MixedSettings", settings)
    bfile = write_fileset(tmp_path / "all", study.calls, CHROMOSOMES)
    whole = ships_cli.assoc(bfile, tmp_path / "fit", pheno=study.trait)
    assert whole.mixed_model["route"] == "matrix-free"
    strengths = [result.variants["neg_log_10_p_value"] for result in (whole, study.result)]
    assert np.corrcoef(strengths)[0, 1] > 0.99

    (tmp_path / "all.bed").unlink()
    job = study.assoc(study.trait, chr=1, structure=tmp_path / "fit.assoc")
    np.testing.assert_allclose(job.variants["neg_log_10_p_value"], strengths[0][:300], atol=1e-3)
    with pytest.raises(ships_cli.InputError, match="needs the genotypes behind"):
        study.assoc(-(study.trait**2), chr=1, structure=tmp_path / "fit.assoc")


@pytest.mark.parametrize("model", ["mixed", "plain"])
def test_gaps_in_the_cases_of_one_population_make_no_finding(tmp_path, model):
    calls = np.hstack([random_calls(600, 200, seed=seed) for seed in (1, 2)])
    status = np.random.default_rng(3).integers(1, 3, 400)
    calls[::20, (np.arange(400) < 200) & (status == 2)] = MISSING
    calls[:, 7] = MISSING
    bfile = write_fileset(tmp_path / "x", calls, 1 + np.arange(600) // 100)
    result = ships_cli.assoc(bfile, pheno=status, model=model)
    assert result.variants["p_value"][::20].min() > 1e-3
    assert "s7" not in set(result.samples["IID"])


def test_samples_typed_twice_count_once(tmp_path):
    calls, trait = random_calls(3000, 150), np.random.default_rng(4).normal(size=150)
    bfile = write_fileset(tmp_path / "x", np.tile(calls, 2), 1 + np.arange(3000) // 500)
    p = ships_cli.assoc(bfile, pheno=np.tile(trait, 2)).variants["p_value"]
    assert 0.03 < np.mean(p < 0.05) < 0.065


def test_a_trait_that_is_nearly_always_zero_makes_no_finding(tmp_path):
    rng = np.random.default_rng(5)
    calls = rng.binomial(2, np.geomspace(0.001, 0.3, 2000)[:, None], (2000, 1000)).astype(np.int8)
    trait = 5.0 * (np.arange(1000) < 5)
    result = ships_cli.assoc(write_fileset(tmp_path / "x", calls), pheno=trait, no_structure=True)
    assert result.blocks["P_ADJ"].min() > 0.05


def test_cases_that_are_one_population_are_refused(tmp_path):
    calls = np.hstack([random_calls(600, 60, seed=seed) for seed in (1, 2)])
    bfile = write_fileset(tmp_path / "x", calls, 1 + np.arange(600) // 100)
    with pytest.raises(ships_cli.InputError, match="varies within populations"):
        ships_cli.assoc(bfile, pheno=np.repeat([1, 2], 60))


@pytest.mark.parametrize("mapped", [0, 300])
def test_without_a_map_each_variant_is_tested_as_a_block(study, tmp_path, caplog, mapped):
    calls, chromosomes = study.calls.copy(), CHROMOSOMES.copy()
    chromosomes[: VARIANTS - mapped] = 0
    calls[700] = calls[CAUSAL]
    bfile = write_fileset(tmp_path / "x", calls, chromosomes)
    caplog.set_level("INFO", "ships_cli")
    result = ships_cli.assoc(bfile, tmp_path / "o", pheno=study.trait)
    assert 0.03 < share_on_even_chromosomes(result) < 0.07
    hits = result.blocks[result.blocks["P_ADJ"] < 1e-4]
    assert hits["BLOCK"].tolist() == [f"0_V{CAUSAL + 1}", "0_V701"]
    assert hits["SELECTED"].all()
    assert result.loci.empty
    assert "Significant variants in no locus: rs" in caplog.text
    again = ships_cli.assoc(bfile, pheno=study.trait, structure=tmp_path / "o.assoc")
    assert again.variants["beta"].to_numpy() == pytest.approx(result.variants["beta"], abs=1e-3)


def test_few_unrelated_samples_cannot_tell_the_genetic_share(study, tmp_path, caplog):
    caplog.set_level("INFO", "ships_cli")
    bfile = write_fileset(tmp_path / "x", random_calls(VARIANTS, 40), CHROMOSOMES)
    traits = IDS[:40].assign(y=study.trait[:40])
    ships_cli.assoc(bfile, tmp_path / "o", pheno=traits, all_pheno=True)
    (row,) = read_tsv(tmp_path / "o.assoc.traits.tsv").itertuples()
    assert np.isnan(row.GENETIC)
    assert row.GENETIC_SE > 0.5
    assert "cannot tell how much of the variance is genetic" in caplog.text
    assert study.result.mixed_model["variance_is_known"]


def test_a_covariate_of_one_family_does_not_upset_cross_validation(study):
    covariates = IDS.assign(**{f"pen{pen}": 1.0 * (pen == FAMILY) for pen in range(6)})
    result = study.assoc(study.trait, covar=covariates)
    assert result.path["CV_ERROR"].max() < 2 * study.trait.var()
    assert result.blocks["SELECTED"].any()


def test_missing_calls_put_no_block_into_the_first_step_of_the_path(study, tmp_path):
    rng = np.random.default_rng(0)
    calls = np.where(rng.random(study.calls.shape) < 0.2, MISSING, study.calls)
    traits = IDS.assign(**{name: rng.normal(size=N) for name in "abcdef"})
    bfile = write_fileset(tmp_path / "x", calls, CHROMOSOMES)
    for result in ships_cli.assoc(bfile, pheno=traits, all_pheno=True).values():
        assert result.path["NBLOCKS"][0] == result.blocks["SELECTED"].sum() == 0


def test_a_job_without_the_saved_runs_covariates_warns(study, tmp_path, caplog):
    study.assoc(study.trait, out=tmp_path / "o", covar=IDS.assign(age=np.arange(N) % 11.0))
    study.assoc(study.trait, chr=1, structure=tmp_path / "o.assoc", model="plain")
    assert "was adjusted for age, and this run is not" in caplog.text
