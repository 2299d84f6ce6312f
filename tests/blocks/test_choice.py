"""What the defaults choose: the number of blocks, which clusters count, and the band."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from ships_cli.algebra.ld_band import FORMULAS
from ships_cli.blocks import null
from ships_cli.simulation.scenarios import simulate_cohort
from ships_cli.workflows.ld_blocks.function import ld_blocks
from tests.blocks.reference import linked_calls
from tests.helpers import TEST_DATA, random_calls, read_record


@pytest.mark.parametrize("statistic", FORMULAS)
def test_planted_blocks_are_recovered(statistic):
    cohort = simulate_cohort("blocks", 3)
    found = ld_blocks(cohort.genotypes.read().T, ld=statistic).snps.BLOCK
    assert adjusted_rand_score(cohort.variants.BLOCK, found) >= 0.95


@pytest.mark.parametrize("statistic", FORMULAS)
@pytest.mark.parametrize("n_samples", [12, 100, 1000])
@pytest.mark.parametrize("rare", [False, True])
def test_without_ld_every_snp_is_its_own_block(statistic, n_samples, rare, caplog):
    calls = random_calls(2000, n_samples, missing=0.05)
    if rare:
        rng = np.random.default_rng(0)
        calls = rng.binomial(2, rng.beta(0.3, 8, (2000, 1)), calls.shape)
    result = ld_blocks(calls.T, ld=statistic)
    assert len(result.blocks) == 2000
    assert result.gap.K[result.gap.SELECTED == 1].tolist() == [2000]
    assert "past the band" not in caplog.text


@pytest.mark.parametrize("statistic", FORMULAS)
def test_runs_of_unlinked_snps_between_blocks_stay_single(statistic):
    sizes = [8, *[1] * 25, 3, 15, 1, 1, 1, 6] * 20
    found = ld_blocks(linked_calls(sizes, 400).T, ld=statistic).blocks
    assert found.NSNPS.tolist() == sizes


@pytest.mark.parametrize("statistic", ["composite-dprime", "r2", "dprime"])
@pytest.mark.parametrize("select", ["gap", "slope", "broken-stick"])
def test_no_rule_joins_unlinked_snps(statistic, select):
    unlinked = ld_blocks(random_calls(500, 150).T, ld=statistic, select=select)
    assert len(unlinked.blocks) == 500
    sizes = [8, *[1] * 25, 15, 1, 1, 1, 6] * 8
    found = ld_blocks(linked_calls(sizes, 400).T, ld=statistic, select=select).blocks
    assert found.NSNPS.tolist() == sizes


@pytest.mark.parametrize(("select", "by_adjclust"), [("broken-stick", 33), ("slope", 12)])
def test_the_plain_counts_are_recorded(tmp_path, select, by_adjclust):
    ld_blocks(TEST_DATA / "hapmap_chr22", tmp_path / "o", ld="r2", band=100, select=select)
    assert read_record(tmp_path / "o.blocks")["plain_counts"] == {"22": by_adjclust}


@pytest.mark.parametrize("n_samples", [2, 3, 4, 6])
def test_a_handful_of_samples_show_no_false_block(n_samples):
    assert len(ld_blocks(random_calls(2000, n_samples).T).blocks) == 2000


def test_ld_from_population_structure_makes_no_blocks():
    calls = simulate_cohort("M3", 1, samples=2000, snps=1000, fst=0.05).genotypes.read()
    assert (ld_blocks(calls.T, ld="r2").blocks.NSNPS == 1).mean() > 0.99


@pytest.mark.parametrize(("ld", "error"), [("r2", 2), ("composite-dprime", 6)])
def test_a_sample_of_snps_stands_for_the_whole_null(monkeypatch, ld, error):
    calls = linked_calls([10] * 200, 100).T
    sampled = ld_blocks(calls, ld=ld, band=30).gap
    monkeypatch.setattr(null, "_FEWEST_SNPS", 2000)
    monkeypatch.setattr(null, "_MOST_SNPS", 2000)
    whole = ld_blocks(calls, ld=ld, band=30).gap
    np.testing.assert_allclose(sampled.W_NULL, whole.W_NULL, atol=error)
    assert 0.5 < (sampled.SE / whole.SE)[100:1000].median() < 2
    assert abs(sampled.GAP_RULE.argmax() - whole.GAP_RULE.argmax()) <= (ld != "r2")


def test_the_band_widens_until_ld_has_decayed(caplog):
    caplog.set_level("INFO", "ships_cli")
    for size, width in (10, 100), (250, 300), (2000, 1000):
        caplog.clear()
        ld_blocks(linked_calls([size] * (4000 // size), 100).T)
        assert f"in a band of {width}." in caplog.text
