"""In one region or a few, strangers share haplotypes as relatives do. They are not listed."""

from types import SimpleNamespace

import numpy as np
import pytest

import ships_cli
from scripts.accuracy import kinship as known
from ships_cli.algebra.kinship.short_genome import _chains
from tests.helpers import write_fileset

SAID = "few independently inherited stretches"


@pytest.fixture(scope="module")
def region():
    return known.haplotypes(np.random.default_rng(0), 600, 3000, 0.4)


def paired(haplotypes):
    return haplotypes[::2] + haplotypes[1::2]


@pytest.mark.parametrize("shuffled", [False, True])
def test_one_region_without_a_map(region, shuffled, caplog):
    calls = paired(region[:300])
    calls = np.random.default_rng(0).permutation(calls, axis=1) if shuffled else calls
    assert len(ships_cli.kinship(calls, estimator="king").pairs) > 500
    assert ships_cli.kinship(calls).pairs.empty and SAID in caplog.text


def test_a_region_cut_into_scaffolds(region, tmp_path, caplog):
    write_fileset(tmp_path / "g", paired(region[:300]).T, np.arange(3000) // 150 + 1)
    assert ships_cli.kinship(tmp_path / "g").pairs.empty and SAID in caplog.text


def test_one_region_of_inbred_lines(region, tmp_path, caplog):
    assert not ships_cli.kinship(2 * region[:200]).pairs["CERTAIN"].any() and SAID in caplog.text
    write_fileset(tmp_path / "g", 2 * region[:200].T, positions=10_000 * np.arange(1, 3001))
    assert ships_cli.kinship(tmp_path / "g").pairs.empty


def test_a_few_regions(caplog):
    calls, truth = known.strangers(np.random.default_rng(0), 120, 3000, 0.2, regions=2)
    pairs = ships_cli.kinship(calls).pairs
    assert len(pairs) <= len(truth) and not pairs["CERTAIN"].any() and SAID in caplog.text


@pytest.mark.parametrize("positions", [None, np.zeros(3000, int)], ids=["map", "no map"])
def test_copies_of_a_few_haplotypes_give_only_duplicates(positions, tmp_path, caplog):
    rng = np.random.default_rng(0)
    calls = paired(rng.integers(0, 2, (150, 3000), np.int8)[rng.integers(0, 150, 200)])
    write_fileset(tmp_path / "g", np.vstack([calls, calls[:1]]).T, positions=positions)
    assert set(ships_cli.kinship(tmp_path / "g").pairs["DEGREE"]) == {"duplicate"}
    assert "cannot tell a kinship below about 0.45" in caplog.text


def test_carriers_of_one_haplotype_are_no_cluster_and_no_relatives(tmp_path):
    rng = np.random.default_rng(0)
    calls = paired(rng.integers(0, 2, (250, 3000), np.int8)[rng.integers(0, 250, 600)])
    ships_cli.kinship(calls, tmp_path / "k")
    for saved in None, tmp_path / "k.kinship":
        found = ships_cli.cluster(calls, kinship=saved).clusters
        assert found["FINE"].nunique() == 1 and (found["FLAG"] == "relative").mean() < 0.1


def test_families_in_a_whole_genome_with_as_much_ld_are_kept(caplog):
    rng = np.random.default_rng(0)
    # Each of 22 chromosomes is a mosaic of eight founders', as in a heterogeneous stock.
    founders = rng.integers(0, 2, (8, 4400), np.int8)
    people = founders[rng.integers(0, 8, (130, 2, 220)).repeat(20, axis=2), np.arange(4400)]
    families = (known.three_generations(list(people[at : at + 4]), rng) for at in range(0, 32, 4))
    calls, truth = known.unmapped(known.gathered(list(people[32:].sum(axis=1)), families), rng)
    pairs = ships_cli.kinship(calls).pairs
    assert (pairs["DEGREE"] == "parent-child").sum() >= list(truth.values()).count("parent-child")
    assert pairs["CERTAIN"].any() and SAID not in caplog.text


def sibships(rng, n_snps):
    """Forty families of eight, from a stock of eight founders: LD as strong as in one region."""
    founders, blocks = rng.integers(0, 2, (8, 4400), np.int8), (40, 2, 2, 110)
    parents = founders[rng.integers(0, 8, blocks).repeat(40, axis=3), np.arange(4400)]
    calls = [known.gamete(a, rng) + known.gamete(b, rng) for a, b in parents for _ in range(8)]
    return np.array(calls, np.int8)[:, rng.permutation(4400)[:n_snps]]


@pytest.mark.parametrize("degree", [1, 3])
@pytest.mark.parametrize("n_snps", [350, 600])
def test_a_sparse_panel_lists_the_same_siblings_without_its_map(n_snps, degree, tmp_path):
    calls = sibships(np.random.default_rng(n_snps), n_snps)
    write_fileset(tmp_path / "g", calls.T, np.arange(n_snps) + 1)
    mapped = ships_cli.kinship(tmp_path / "g", degree=degree).pairs
    assert len(mapped) > 100
    assert ships_cli.kinship(calls, degree=degree).pairs["KINSHIP"].equals(mapped["KINSHIP"])


def test_rad_loci_are_a_whole_genome(tmp_path, caplog):
    rng = np.random.default_rng(0)
    people = rng.integers(0, 2, (80, 2, 400), np.int8)
    children = [known.gamete(people[i], rng) + known.gamete(people[i + 1], rng) for i in (0, 2)]
    calls = np.vstack([people.sum(axis=1), children]).repeat(3, axis=1)
    write_fileset(tmp_path / "g", calls.T, [f"locus{i // 3}" for i in range(1200)])
    pairs = ships_cli.kinship(tmp_path / "g").pairs
    assert pairs["DEGREE"].tolist() == ["parent-child"] * 4 and SAID not in caplog.text


def test_clusters_of_one_gene_come_with_a_warning(caplog):
    rng = np.random.default_rng(0)
    ships_cli.cluster(paired(known.haplotypes(rng, 400, 300, 0.005)))
    assert SAID in caplog.text


def test_chains_equal_those_of_the_matrix():
    rng = np.random.default_rng(0)
    kinship = np.triu(rng.random((40, 40)), 1)

    def pairs_above(least):
        return SimpleNamespace(
            samples=np.argwhere(kinship > least), kinship=kinship[kinship > least]
        )

    links, ends = _chains(pairs_above(0.8), pairs_above(0.3))
    linked = (kinship + kinship.T > 0.8).astype(int)
    paths = np.triu(linked @ linked, 1)
    assert len(links) == paths.sum()
    assert ends.sum() == pytest.approx((paths * kinship)[kinship > 0.3].sum())
    summed = (linked * (kinship + kinship.T)).sum(axis=1)
    assert links.sum() == pytest.approx(summed @ (linked.sum(axis=1) - 1) / 2)
