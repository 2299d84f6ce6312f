"""`ships assoc` against GEMMA and PLINK 2."""

import numpy as np
import pytest

import ships_cli
from ships_cli.genotypes.view import MISSING
from ships_cli.simulation.scenarios import simulate_cohort
from tests.helpers import needs, read_tsv, run_tool, sample_ids, write_fileset

SAMPLES, VARIANTS, CHROMOSOMES = 400, 3000, 10


@pytest.fixture(scope="module")
def study():
    """Three populations with LD; a heritable trait with one large effect, and a covariate."""
    cohort = simulate_cohort("blocks", 1, samples=SAMPLES, snps=VARIANTS, populations=3, fst=0.05)
    calls, rng = cohort.genotypes.read(), np.random.default_rng(0)
    rows = (calls - calls.mean(axis=1, keepdims=True)) / calls.std(axis=1, keepdims=True).clip(1e-9)
    background, age = rng.standard_normal(VARIANTS) @ rows, rng.standard_normal(SAMPLES)
    trait = (
        background / background.std() + 0.4 * rows[100] + 0.3 * age + rng.uniform(-2, 2, SAMPLES)
    )
    table = sample_ids(SAMPLES)
    return calls, rows, table.assign(y=trait), table.assign(age=age)


@needs("gemma")
def test_the_exact_route_gives_gemmas_p_values_and_effects(study, tmp_path):
    calls, rows, trait, covariates = study
    chromosomes = 1 + np.arange(VARIANTS) * CHROMOSOMES // VARIANTS
    prefix = write_fileset(tmp_path / "x", calls, chromosomes)
    result = ships_cli.assoc(prefix, pheno=trait, covar=covariates, model="textbook")
    assert result.mixed_model["route"] == "exact"
    assert result.mixed_model["variance"]["genetic"] > 0.15

    fixed = covariates[["age"]].assign(one=1)
    others = rows[(chromosomes != 1) & (abs(calls.mean(axis=1) - 1) <= 0.98)]
    inputs = {"-k": others.T @ others / len(others), "-c": fixed, "-p": trait["y"]}
    for option, values in inputs.items():
        np.savetxt(tmp_path / option, values)
    (tmp_path / "snps").write_text("".join(f"rs{j}\n" for j in np.flatnonzero(chromosomes == 1)))
    files = [word for option in inputs for word in (option, tmp_path / option)]
    run_tool(
        *("gemma", "-bfile", prefix, *files, "-snps", tmp_path / "snps"),
        *("-lmm", 4, "-outdir", tmp_path, "-o", "peer"),
    )
    peer = read_tsv(tmp_path / "peer.assoc.txt")
    ours = result.variants.set_index("ID").loc[peer["rs"]]
    strengths = ours["neg_log_10_p_value"].to_numpy(), -np.log10(peer["p_wald"].to_numpy())
    assert strengths[1].max() > 5
    assert np.corrcoef(*strengths)[0, 1] > 0.99999
    assert strengths[0].sum() == pytest.approx(strengths[1].sum(), rel=0.002)
    assert (abs(ours["beta"].to_numpy() - peer["beta"]) < 0.01 * peer["se"]).all()
    assert ours["standard_error"].to_numpy() == pytest.approx(peer["se"].to_numpy(), rel=0.01)


@needs("plink2")
@pytest.mark.parametrize("missing", [0, 0.05])
def test_the_plain_model_gives_plinks_effects(study, tmp_path, missing):
    calls, _, trait, covariates = study
    calls = calls[:300].copy()
    calls[np.random.default_rng(1).random(calls.shape) < missing] = MISSING
    prefix = write_fileset(tmp_path / "x", calls)
    trait.to_csv(tmp_path / "trait", sep="\t", index=False)
    covariates.to_csv(tmp_path / "covar", sep="\t", index=False)
    options = {"pheno": tmp_path / "trait", "covar": tmp_path / "covar"}
    result = ships_cli.assoc(prefix, model="plain", no_structure=True, **options)
    run_tool(
        *("plink2", "--bfile", prefix, "--pheno", options["pheno"], "--covar", options["covar"]),
        *("--glm", "hide-covar", "omit-ref", "--out", tmp_path / "peer"),
    )
    peer = read_tsv(tmp_path / "peer.y.glm.linear").dropna(subset="BETA")
    ours = result.variants.set_index("ID").loc[peer["ID"]]
    assert len(peer) > 290
    assert ours["effect_allele"].tolist() == peer["A1"].tolist()
    assert ours["n"].tolist() == peer["OBS_CT"].tolist()
    assert ours["beta"].to_numpy() == pytest.approx(peer["BETA"].to_numpy(), rel=1e-4, abs=1e-5)
    assert ours["standard_error"].to_numpy() == pytest.approx(peer["SE"].to_numpy(), rel=1e-3)
