import numpy as np
import pytest

from tests.helpers import ROOT, TEST_DATA, random_calls, read_record, read_tsv, write_fileset

INDEPENDENT = "ld-blocks", "--select", "independent"


def test_costs_equal_bigsnprs(ships, tmp_path):
    limits = "--band", 125, "--r2-floor", 0.107, "--min-size", 20, "--max-size", 150, "--k", 9
    ships(*INDEPENDENT, "--bfile", TEST_DATA / "hapmap_chr22", *limits, "--out", tmp_path / "o")

    expected = read_tsv(ROOT / "tests/blocks/expected/ldsplit.tsv").set_index("K").COST
    costs = read_tsv(tmp_path / "o.blocks.costs.tsv").set_index("K")
    np.testing.assert_allclose(costs.COST[expected.index], expected, rtol=1e-5)
    assert costs.index[costs.SELECTED == 1].tolist() == [9]
    assert read_tsv(tmp_path / "o.blocks.tsv").NSNPS.between(20, 150).tolist() == [True] * 9


def test_cost_and_mean_ld_are_those_of_the_regions_written(ships, tmp_path):
    rng = np.random.default_rng(0)
    founders = random_calls(40, 200)[np.sort(rng.integers(40, size=400))]
    calls = np.where(rng.random(founders.shape) < 0.7, founders, random_calls(400, 200, seed=1))
    chromosomes = [1] * 396 + ["scaffold"] * 3 + ["single"]
    fileset = write_fileset(tmp_path / "x", calls, chromosomes, 20_000 * np.arange(1, 401))

    ships(*INDEPENDENT, "--bfile", fileset, "--out", tmp_path / "o")

    record = read_record(tmp_path / "o.blocks")
    limits, regions = record["limits"]["1"], read_tsv(tmp_path / "o.blocks.tsv")
    assert regions.NSNPS.tolist()[-2:] == [3, 1]
    region = np.repeat(np.arange(len(regions) - 2), regions.NSNPS[:-2])
    left, right = np.triu_indices(396, 1)
    r2 = np.corrcoef(calls[:396])[left, right] ** 2
    banded, apart = right - left <= limits["band"], region[left] != region[right]
    cost = r2[banded & apart & (r2 >= limits["r2_floor"])].sum()
    assert record["cost"] == pytest.approx(cost, abs=1e-4)
    means = [r2[banded & ~apart & (region[left] == i)].mean() for i in range(len(regions) - 2)]
    np.testing.assert_allclose(regions.MEAN_LD[:-2], means, atol=1e-5)
