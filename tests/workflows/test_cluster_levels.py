"""Levels, kinds of structure and artefacts, as `ships cluster` reports them."""

import numpy as np
import pandas as pd
import pytest

import ships_cli
from tests.helpers import TEST_DATA, read_record, write_fileset
from tests.population.cohorts import ari, draw, drifted, populations, sibship

ROUTES = [{}, {"route": "landmarks", "landmarks": 100}]
LEVELS = ["BROAD", "CLUSTER", "FINE"]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def clustered(calls, **options):
    return ships_cli.cluster(calls.T, threads=1, **options)


def three_levels(rng):
    """Two continents of two populations of 80, and a sibship of 16 in the first population."""
    continents = drifted(rng.uniform(0.2, 0.8, 3000), 0.15, 2, rng).clip(0.02, 0.98)
    frequencies = np.vstack([drifted(continent, 0.03, 2, rng) for continent in continents])
    truth = np.repeat(np.arange(4), 80)
    calls = np.hstack([draw(frequencies[truth], rng), sibship(frequencies[0], 16, rng)])
    return calls, [np.r_[truth // 2, [0] * 16], np.r_[truth, [0] * 16], np.r_[truth, [4] * 16]]


@pytest.mark.parametrize("route", ROUTES)
def test_continents_populations_and_a_family_are_three_levels(route, rng):
    calls, truths = three_levels(rng)
    found = clustered(calls, labels=truths[0].astype(str).tolist(), **route)
    assert [ari(found.clusters[name], y) for name, y in zip(LEVELS, truths, strict=True)] == [1] * 3
    assert [found.gap["K"][found.gap[name] == 1].item() for name in ("BROAD", "FINE")] == [2, 5]
    assert found.summary["NFINE"].tolist() == [2, 1, 1, 1]
    assert found.level_ari["BROAD"] == 1 > found.level_ari["CLUSTER"]


def test_cut_takes_a_level_and_keeps_the_others_nested(tmp_path, rng):
    calls, truths = three_levels(rng)
    clustered(calls, out=tmp_path / "o")
    for level, truth in zip(LEVELS, truths, strict=True):
        assert (
            ari(ships_cli.cut(tmp_path / "o", level=level.lower()).clusters["CLUSTER"], truth) == 1
        )
    assert ships_cli.cut(tmp_path / "o", k=7).clusters[LEVELS].nunique().tolist() == [2, 7, 7]
    with pytest.raises(ships_cli.InputError, match="one of them"):
        ships_cli.cut(tmp_path / "o", k=2, level="fine")


@pytest.mark.parametrize("sizes", [[40] * 6, [150, 40, 15, 10]])
def test_populations_that_are_equally_far_apart_have_one_level(sizes):
    found = clustered(populations(sizes, fst=0.05)[0])
    assert found.clusters[LEVELS].nunique().tolist() == [len(sizes)] * 3


def test_the_broad_level_of_the_bundled_panel_is_near_its_continents():
    found = ships_cli.cluster(TEST_DATA / "kg", labels=TEST_DATA / "kg.labels.tsv", threads=1)
    assert found.clusters["BROAD"].nunique() == 5
    assert found.level_ari["BROAD"] > 0.85


def test_large_families_are_clusters_where_there_is_nothing_else(rng):
    frequencies = rng.uniform(0.1, 0.9, 3000)
    found = clustered(np.hstack([sibship(frequencies, 30, rng) for _ in range(3)]))
    assert found.summary[["N", "KIND"]].to_numpy().tolist() == [[30, "family"]] * 3


def test_crosses_with_a_common_parent_are_clusters(rng):
    """Each line is a mosaic of a few long stretches from its two inbred parents."""
    parents = 2 * (rng.random((13, 1500)) < rng.uniform(0.1, 0.9, 1500))
    truth = np.repeat(np.arange(12), 40)
    from_common = np.cumsum(rng.random((480, 1500)) < 0.015, axis=1) + rng.integers(0, 2, (480, 1))
    calls = np.where(from_common % 2, parents[12], parents[truth]).T
    found = clustered(calls)
    # A line that is mostly the common parent can be nearer to its like in other crosses.
    typical = (from_common % 2).mean(axis=1) < 0.65
    assert ari(found.clusters["CLUSTER"][typical], truth[typical]) > 0.98
    assert found.summary["KIND"][:12].tolist() == ["family"] * 12


@pytest.mark.parametrize("copies", [8, 30])
def test_clones_with_a_few_errors_stay_whole(copies, rng):
    calls = populations([1] * 4, fst=0.3)[0].repeat(copies, axis=1)
    found = clustered(np.where(rng.random(calls.shape) < 0.005, 1, calls))
    assert found.summary[["N", "KIND", "NFINE"]].to_numpy().tolist() == [[copies, "clone", 1]] * 4


def test_many_small_isolates_are_not_taken_for_families():
    found = clustered(populations([6] * 80, fst=0.25)[0])
    assert (found.k, set(found.summary["KIND"])) == (80, {"population"})


def test_one_long_cloud_is_called_a_continuum(tmp_path, rng):
    first, second = drifted(rng.uniform(0.05, 0.95, 4000), 0.2, 2, rng)
    share = rng.laplace(0.5, 0.08, (300, 1)).clip(0, 1)
    found = clustered(draw(share * first + (1 - share) * second, rng), out=tmp_path / "o")
    assert found.k == 1
    assert read_record(tmp_path / "o.clusters")["continuum"]


def test_an_even_cline_is_called_a_continuum_although_it_is_cut(caplog):
    with caplog.at_level("INFO", "ships_cli"):
        found = ships_cli.cluster(ships_cli.simulate("cline", snps=8000, seed=1), threads=1)
    assert set(found.summary["KIND"]) == {"cline"}
    assert "Found a continuum, and cut it into" in caplog.text


def with_inversion(calls, chosen, rng):
    arrangements = drifted(rng.uniform(0.1, 0.9, len(chosen)), 0.6, 2, rng)
    carried = arrangements[(rng.random((2, calls.shape[1])) < 0.4).astype(int)]
    calls[chosen] = (rng.random(carried.shape) < carried).sum(axis=0).T


def with_flipped_batch(calls, chosen, rng):
    batch = np.ix_(chosen, np.flatnonzero(rng.random(calls.shape[1]) < 0.4))
    calls[batch] = 2 - calls[batch]


def with_sex_chromosomes(calls, chosen, rng):
    one_copy = np.arange(calls.shape[1]) % 2 == 0
    calls[chosen[::2]] = one_copy
    cells = np.ix_(chosen[1::2], np.flatnonzero(one_copy))
    calls[cells] = 2 * rng.binomial(1, calls[cells] / 2)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(with_inversion, "linked"), (with_flipped_batch, "strand"), (with_sex_chromosomes, "sex")],
)
def test_scattered_artefacts_are_named_and_make_no_cluster(spoil, cause, route, tmp_path, rng):
    calls, truth, _ = populations([100, 100])
    chosen = np.sort(rng.permutation(len(calls))[:150])
    spoil(calls, chosen, rng)
    alleles = np.tile(np.array(["A", "G"], object), (len(calls), 1))
    alleles[chosen, 1] = "T" if cause == "strand" else "G"
    unmapped = np.zeros(len(calls), int)
    bfile = write_fileset(tmp_path / "x", calls, unmapped, unmapped, None, alleles)
    found = ships_cli.cluster(bfile, threads=1, **route)
    assert ari(found.clusters["FINE"], truth) == 1
    assert found.discounted["CAUSE"].mode().item() == cause
    ids = pd.read_csv(f"{bfile}.bim", sep=r"\s+", header=None)[1]
    assert found.discounted["ID"].isin(ids[chosen]).mean() > 0.9


def test_an_inversion_is_named_by_its_ends_in_any_order_of_variants(tmp_path, rng):
    calls, truth, _ = populations([100, 100])
    with_inversion(calls, np.arange(1200, 1400), rng)
    order = rng.permutation(len(calls))
    bfile = write_fileset(tmp_path / "x", calls[order], 1 + order // 1000, 1 + order)
    found = ships_cli.cluster(bfile, threads=1)
    assert ari(found.clusters["FINE"], truth) == 1
    (region,) = found.discounted["REGION"].unique()
    assert region.startswith("2:")
    assert list(map(int, region[2:].split("-"))) == pytest.approx([1201, 1400], abs=15)


def test_chromosome_x_gives_populations_and_not_sexes(tmp_path, rng):
    calls, truth, _ = populations([80] * 3, fst=0.04)
    calls[:, ::2] = 2 * rng.binomial(1, calls[:, ::2] / 2)
    bfile = write_fileset(tmp_path / "x", calls, ["X"] * len(calls))
    assert ari(ships_cli.cluster(bfile, chr="X", threads=1).clusters["FINE"], truth) == 1
    with pytest.raises(ships_cli.InputError, match="No autosomal"):
        ships_cli.cluster(bfile)


def test_components_found_beside_the_search_are_the_same():
    calls = populations([50, 50])[0].T
    in_turn, beside = (ships_cli.cluster(calls, threads=threads) for threads in (1, 2))
    assert beside.pcs.equals(in_turn.pcs) and beside.clusters.equals(in_turn.clusters)


def test_relatives_are_flagged_from_a_matrix_too(tmp_path, rng):
    calls, _, frequencies = populations([50, 50])
    ships_cli.similarity(np.hstack([calls, sibship(frequencies[0], 4, rng)]).T, tmp_path / "s")
    flags = ships_cli.cluster(similarity=tmp_path / "s.similarity.tsv").clusters["FLAG"]
    assert np.flatnonzero(flags == "relative").tolist() == [100, 101, 102, 103]


def test_saved_relatives_and_the_components_are_those_of_their_commands(tmp_path, rng):
    calls, _, frequencies = populations([50, 50])
    bfile = write_fileset(tmp_path / "x", np.hstack([calls, sibship(frequencies[0], 4, rng)]))
    ships_cli.kinship(bfile, tmp_path / "k")
    found = ships_cli.cluster(bfile, kinship=tmp_path / "k.kinship")
    assert found.clusters.equals(ships_cli.cluster(bfile).clusters)
    assert np.flatnonzero(found.clusters["FLAG"] == "relative").tolist() == [100, 101, 102, 103]
    np.testing.assert_allclose(found.pcs["PC1"], ships_cli.pca(bfile).pcs["PC1"])


def test_too_many_groups_for_the_memory_are_refused_by_name():
    with pytest.raises(ships_cli.InputError, match="1,200 groups"):
        clustered(populations([1200], snps=300)[0], max_k=1200, memory=400)


@pytest.mark.parametrize(("k", "route"), [(1, {}), (3, {"route": "landmarks", "landmarks": 1000})])
def test_shared_haplotypes_make_no_cluster_where_samples_outnumber_blocks(k, route):
    design = {"populations": k, "fst": 0.05} if k > 1 else {}
    cohort = ships_cli.simulate(
        "blocks", samples=1500 * k, snps=3000, chromosomes=10, seed=21, **design
    )
    found = ships_cli.cluster(cohort, threads=1, **route)
    assert found.clusters[LEVELS].nunique().tolist() == [k] * 3


def mosaics(founders, n, rng):
    """Calls of samples whose haplotypes switch between founders every 40 variants or so."""
    stretch = np.cumsum(rng.random((2, n, founders.shape[1])) < 1 / 40, axis=2)
    copied = np.take_along_axis(rng.integers(len(founders), size=stretch.shape), stretch, 2)
    return founders[copied, np.arange(founders.shape[1])].sum(axis=0, dtype=np.int8).T


@pytest.mark.parametrize("shuffled", [False, True])
def test_long_haplotypes_make_no_cluster_and_no_inversion_in_any_order(shuffled, rng, caplog):
    calls = mosaics(rng.random((4, 1200)) < 0.5, 500, rng)
    with caplog.at_level("INFO", "ships_cli"):
        found = clustered(rng.permutation(calls) if shuffled else calls)
    assert (found.clusters["FINE"].nunique(), found.discounted) == (1, None)
    assert "no split holds on both halves" in caplog.text


def test_a_lone_weak_split_stays_where_samples_outnumber_loci():
    calls, truth, _ = populations([500, 500], fst=0.015, snps=400)
    found = clustered(calls)
    assert found.k == 2
    assert ari(found.clusters["CLUSTER"], truth) > 0.7


def test_one_short_region_is_said_to_be_too_little(tmp_path, caplog):
    calls = populations([40, 40], fst=0.1, snps=500)[0]
    bfile = write_fileset(tmp_path / "x", calls, [1] * 500, 2000 * np.arange(1, 501))
    with caplog.at_level("INFO", "ships_cli"):
        ships_cli.cluster(bfile, threads=1)
    assert "1 Mb of genome cannot tell" in caplog.text
