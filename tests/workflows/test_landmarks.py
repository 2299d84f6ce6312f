import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import ships_cli
from ships_cli.io.genotypes.filesets import open_cohort
from ships_cli.simulation.scenarios import simulate_cohort
from tests.helpers import TEST_DATA, read_tsv, write_fileset
from tests.population.cohorts import ari


def by_landmarks(genotypes, landmarks=100, **options):
    return ships_cli.cluster(genotypes, route="landmarks", landmarks=landmarks, **options)


def test_a_population_too_small_to_be_drawn_survives():
    cohort = simulate_cohort("M3", 1, samples=6000)
    kept = np.flatnonzero((cohort.labels != "P3") | (np.cumsum(cohort.labels == "P3") <= 15))
    result = by_landmarks(cohort.genotypes.take(samples=kept).read().T)
    assert adjusted_rand_score(cohort.labels[kept], result.clusters["CLUSTER"]) == 1
    assert result.summary["N"].tolist() == [2000, 2000, 15]


@pytest.mark.parametrize("scenario", ["M1", "relatives", "batch", "inversion"])
def test_one_population_stays_one(scenario):
    assert by_landmarks(simulate_cohort(scenario, 1, samples=600).genotypes.read().T, 200).k == 1


def test_the_tables_agree_with_the_exact_route():
    calls = simulate_cohort("M10", 1).genotypes.read().T
    exact, large = ships_cli.cluster(calls), by_landmarks(calls)
    assert ari(large.clusters["CLUSTER"], exact.clusters["CLUSTER"]) == 1
    np.testing.assert_allclose(large.clusters["MARGIN"], exact.clusters["MARGIN"], atol=2e-3)
    np.testing.assert_allclose(large.gap["W"][[0, 9]], exact.gap["W"][[0, 9]], rtol=1e-5)
    for k in range(2, len(large.gap) + 1):
        assert (large.pruning.groupby(f"K{k}")[f"K{k - 1}"].nunique() == 1).sum() == k
    assert abs(np.corrcoef(large.pcs["PC1"], exact.pcs["PC1"])[0, 1]) > 0.98
    for options, k in ({"k": 3}, 3), ({"k": 14}, 14), ({"max_k": 4}, 4):
        assert by_landmarks(calls, **options).clusters["CLUSTER"].nunique() == k


def test_threads_and_the_order_of_samples_change_nothing(tmp_path):
    cohort = open_cohort(TEST_DATA / "kg")
    first = by_landmarks(TEST_DATA / "kg", 200, threads=1)
    assert by_landmarks(TEST_DATA / "kg", 200, threads=3).pruning.equals(first.pruning)
    variants = cohort.variants
    calls = 2 - cohort.genotypes.read()[:, ::-1]
    bfile = write_fileset(tmp_path / "x", calls, variants["CHR"], variants["BP"])
    lines = (TEST_DATA / "kg.fam").read_text().splitlines(True)
    (tmp_path / "x.fam").write_text("".join(lines[::-1]))
    turned = by_landmarks(bfile, 200).clusters["CLUSTER"][::-1]
    assert adjusted_rand_score(first.clusters["CLUSTER"], turned) == 1


def test_a_large_cohort_takes_the_route_by_itself(ships, tmp_path):
    x = tmp_path / "x"
    ships("simulate", "M3", "--samples", 20_001, "--snps", 2000, "--out", x)
    done = ships("cluster", "--bfile", x, "--landmarks", 500, "--memory", 600, "--out", x)
    assert "Route: landmarks" in done.stderr
    assert read_tsv(f"{x}.clusters.summary.tsv")["N"].tolist() == [6667] * 3
