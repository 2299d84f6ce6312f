import numpy as np
import pandas as pd
import pytest

import ships_cli
from ships_cli.genotypes.view import MISSING
from tests.helpers import TEST_DATA, needs, read_record, read_tsv, run_tool, write_fileset
from tests.population.cohorts import populations

KG = TEST_DATA / "kg"


def scores_of(table):
    return table.filter(regex=r"^PC\d").to_numpy()


def correlations(first, second):
    return np.array([abs(np.corrcoef(a, b)[0, 1]) for a, b in zip(first.T, second.T, strict=True)])


def children(first, second, rng):
    return (rng.binomial(1, first / 2) + rng.binomial(1, second / 2)).astype(np.int8)


@needs("plink2")
@pytest.mark.parametrize("missing", [0, 0.3])
def test_plain_components_are_plinks(ships, tmp_path, missing):
    rng = np.random.default_rng(0)
    calls = populations([120, 80, 50, 30], 0.03, 3000)[0]
    calls[rng.random(calls.shape) < missing * rng.random(280)] = MISSING
    calls[5] = 0
    prefix = write_fileset(tmp_path / "g", calls)
    ships("pca", "--bfile", prefix, "--plain", "--pcs", 3, "--out", prefix)
    run_tool("plink2", "--bfile", prefix, "--pca", 3, "--out", prefix)
    ours, theirs = read_tsv(f"{prefix}.pca.tsv"), read_tsv(f"{prefix}.eigenvec")
    assert (correlations(scores_of(ours), scores_of(theirs)) > 0.9999).all()
    values = read_tsv(f"{prefix}.pca.eigenvalues.tsv")["EIGENVALUE"].to_numpy()
    assert values == pytest.approx(np.loadtxt(f"{prefix}.eigenval"), rel=1e-3)


def test_relatives_and_poorly_called_samples_lie_with_their_population():
    rng = np.random.default_rng(0)
    founders = populations([160, 160], 0.01, 20_000)[0]
    couples = np.r_[0:80:2, 160:240:2]
    family = [children(founders[:, couples], founders[:, couples + 1], rng) for _ in range(2)]
    calls = np.hstack([founders, *family])
    side = np.r_[np.repeat([1, -1], 160), np.tile(np.repeat([1, -1], 40), 2)]
    poor = np.isin(np.arange(480), np.r_[120:160, 280:320])
    calls[(rng.random(calls.shape) < 0.7) & poor] = MISSING
    found = ships_cli.pca(calls.T)
    fitted = found.samples["FITTED"].to_numpy(bool)
    assert not fitted[poor].any()
    assert fitted.sum() == 240
    assert found.eigenvalues["ABOVE_NOISE"].tolist() == [1] + [0] * 9
    assert found.eigenvalues["SHRINKAGE"][0] < 0.9
    along = found.pcs["PC1"].to_numpy() * side
    for group in (poor, ~fitted & ~poor):
        assert along[group].mean() / along[fitted].mean() == pytest.approx(1, abs=0.02)


def test_an_inversion_makes_no_component(tmp_path):
    rng = np.random.default_rng(1)
    calls = populations([200, 200], 0.02, 6000)[0]
    inverted = rng.binomial(2, 0.4, 400)
    # Each variant tags the inversion too weakly for thinning to drop it.
    calls[2100:2400] = rng.binomial(inverted, 0.65, (300, 400)) + rng.binomial(
        2 - inverted, 0.3, (300, 400)
    )
    prefix = write_fileset(tmp_path / "g", calls, chromosomes=np.arange(6000) // 1000 + 1)
    plain, found = ships_cli.pca(prefix, plain=True), ships_cli.pca(prefix)
    tags = np.tile(inverted[:, None], 10)
    assert correlations(scores_of(plain.pcs), tags).max() > 0.9
    assert correlations(scores_of(found.pcs), tags).max() < 0.25
    (region,) = found.regions.itertuples()
    assert (region.CHR, round(region.BP1, -5), round(region.BP2, -5)) == ("3", 2_100_000, 2_400_000)


def test_projection_across_swapped_alleles_and_absent_variants(ships, tmp_path):
    calls, side = populations([300, 300], 0.02, 10_000)[0], np.repeat([1, -1], 300)
    known = np.arange(600) % 3 == 0
    reference = write_fileset(tmp_path / "reference", calls[:, known])
    ships("pca", "--bfile", reference, "--out", reference)
    # The new samples have the reference's names, but are strangers.
    swapped = np.arange(6000) % 2 == 0
    new = np.where(swapped[:, None], 2 - calls[:6000, ~known], calls[:6000, ~known])
    cohort = write_fileset(tmp_path / "new", new, alleles=np.where(swapped, "GA", "AG"))
    ships("pca", "--bfile", cohort, "--project", f"{reference}.pca", "--pcs", 2, "--out", cohort)
    fitted, placed = read_tsv(f"{reference}.pca.tsv"), read_tsv(f"{cohort}.pca.tsv")
    assert list(placed) == ["FID", "IID", "PC1", "PC2"]
    ratio = (placed["PC1"] @ side[~known] / 400) / (fitted["PC1"] @ side[known] / 200)
    assert ratio == pytest.approx(1, abs=0.03)
    assert read_tsv(f"{reference}.pca.eigenvalues.tsv")["SHRINKAGE"][0] < 0.85

    again = ships_cli.pca(reference, project=reference).pcs
    assert scores_of(again) == pytest.approx(scores_of(fitted), abs=1e-4)
    assert "itself a projection" in ships.fails(
        "pca", "--bfile", cohort, "--project", cohort, "--out", tmp_path / "x"
    )
    assert "share only 0" in ships.fails(
        "pca", "--bfile", KG, "--project", reference, "--out", tmp_path / "x"
    )
    ships("report", cohort)
    assert "400 samples placed" in (tmp_path / "new.report.html").read_text()


def test_projection_finds_relatives_and_renamed_samples_of_the_reference(tmp_path, caplog):
    rng = np.random.default_rng(0)
    calls, side = populations([120, 120], 0.008, 12_000)[0], np.repeat([1, -1], 120)
    reference = write_fileset(tmp_path / "reference", calls)
    fitted = ships_cli.pca(reference, reference, pcs=3)
    assert fitted.eigenvalues["SHRINKAGE"][0] < 0.7
    new = np.hstack([calls[:, ::-6], children(calls[:, ::2], calls[:, 1::2], rng)])
    swapped = np.arange(12_000) % 2 == 0
    new, alleles = np.where(swapped[:, None], 2 - new, new), np.where(swapped, "GA", "AG")
    cohort = write_fileset(tmp_path / "new", new, alleles=alleles)
    found = ships_cli.pca(cohort, project=reference)
    assert (found.samples["RELATIVES"] >= np.repeat([1, 2], [40, 120])).all()
    placed, known = scores_of(found.pcs), scores_of(fitted.pcs)
    assert placed[:40] == pytest.approx(known[::-6], abs=1e-4)
    assert placed[40:, 0] @ side[::2] * 2 / (known[:, 0] @ side) == pytest.approx(1, abs=0.03)

    (tmp_path / "reference.bed").unlink()
    again = ships_cli.pca(write_fileset(tmp_path / "same", calls), project=reference).pcs
    assert scores_of(again) == pytest.approx(known, abs=1e-4)
    assert "cannot tell who is related" in caplog.text


def test_results_depend_on_neither_order_nor_threads_nor_the_number_of_components():
    calls = populations([300, 200, 100], 0.02, 2500)[0].T
    order = np.random.default_rng(0).permutation(600)
    first = ships_cli.pca(calls, threads=1).pcs
    pd.testing.assert_frame_equal(ships_cli.pca(calls, threads=2, pcs=2).pcs, first.iloc[:, :4])
    for other, rows in (ships_cli.pca(calls[order]), order), (ships_cli.pca(calls, pcs=30), ...):
        assert scores_of(other.pcs)[:, :2] == pytest.approx(scores_of(first)[rows][:, :2], abs=1e-4)


def test_files_report_and_saved_relatives(ships, tmp_path):
    out = tmp_path / "kg"
    ships("kinship", "--bfile", KG, "--out", out)
    said = ships("pca", "--bfile", KG, "--kinship", f"{out}.kinship", "--out", out).stderr
    assert "stand above the noise" in said
    table = read_tsv(f"{out}.pca.tsv")
    assert scores_of(table) == pytest.approx(scores_of(ships_cli.pca(KG).pcs), abs=1e-6)
    record = read_record(tmp_path / "kg.pca")
    assert record["variants_used"] == len(read_tsv(f"{out}.pca.loadings.tsv"))
    ships("report", out, "--labels", f"{KG}.labels.tsv")
    assert (tmp_path / "kg.report.pca.png").is_file()


@pytest.mark.parametrize(
    ("calls", "options", "words"),
    [
        (np.ones((20, 50)), {}, "variants that vary"),
        (np.eye(2, 50), {"plain": True}, "at least 3 samples"),
        (np.eye(20, 50), {"pcs": 0}, "--pcs must be"),
        (np.eye(20, 50), {"plain": True, "project": "x"}, "do not go together"),
    ],
)
def test_refusals(calls, options, words):
    with pytest.raises(ships_cli.InputError, match=words):
        ships_cli.pca(calls, **options)


@pytest.mark.parametrize("plain", [False, True])
def test_a_sample_with_no_calls_gets_no_scores(plain):
    calls = populations([30, 30], 0.1, 500)[0]
    calls[:, 3] = MISSING
    absent = np.isnan(scores_of(ships_cli.pca(calls.T, plain=plain).pcs))
    assert np.flatnonzero(absent.any(axis=1)).tolist() == [3]
