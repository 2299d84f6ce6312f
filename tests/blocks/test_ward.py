import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.algebra.ld_band import ld_band
from ships_cli.blocks import ward as ward_module
from ships_cli.blocks.cuts import Cut, block_means, cut_tree
from ships_cli.blocks.ward import ward
from ships_cli.errors import InputError
from ships_cli.genotypes.runs import full_reach
from ships_cli.io.genotypes.filesets import open_cohort
from tests.blocks.reference import replay, square
from tests.helpers import ROOT, TEST_DATA, read_tsv


def random_band(n_items, width, seed):
    values = np.random.default_rng(seed).random((n_items, width), np.float32) ** 3
    return values * (np.arange(width) < full_reach(n_items, width)[:, None])


bands = st.builds(random_band, st.integers(1, 70), st.integers(1, 40), st.integers(0, 1000))


def blocks_of(starts, n_items):
    return list(zip(starts, [*starts[1:], n_items], strict=True))


@given(bands, st.booleans())
def test_each_merge_is_the_cheapest(values, any_scale):
    diagonal = np.ones(len(values))
    if any_scale:
        values = (values - np.float32(0.2)) * 50
        diagonal = np.random.default_rng(0).normal(20, 10, len(values))
    tree = ward(values, diagonal)
    heights, lowest = replay(square(values, diagonal), tree.boundary)
    np.testing.assert_allclose(tree.height, heights, atol=1e-8)
    np.testing.assert_allclose(tree.height, lowest, atol=1e-8)


@given(bands)
def test_dispersion_and_means_follow_their_definitions(values):
    tree, matrix, n_items = ward(values), square(values), len(values)
    for k in {1, 1 + n_items // 4, n_items}:
        starts = cut_tree(tree, Cut(k=k))
        parts = [matrix[a:b, a:b] for a, b in blocks_of(starts, n_items)]
        assert len(parts) == k
        within = n_items - sum(part.sum() / len(part) for part in parts)
        assert tree.dispersion()[k - 1] == pytest.approx(within, abs=1e-9)
        pairs = [
            np.concatenate([part.diagonal(lag + 1) for lag in range(values.shape[1])])
            for part in parts
        ]
        means = [pair.mean() if len(pair) else np.nan for pair in pairs]
        np.testing.assert_allclose(block_means(tree, starts), means)


def test_ties_go_to_the_leftmost():
    assert ward(np.ones((30, 29), np.float32)).boundary.tolist() == list(range(1, 30))


def test_chromosomes_end_to_end_get_their_own_trees(monkeypatch):
    parts = [random_band(n_items, 6, n_items) for n_items in (1, 20, 1, 1, 2, 33, 1)]
    alone = [ward(part) for part in parts]
    monkeypatch.setattr(ward_module, "_STEPS_PER_CALL", 7)
    edges = np.cumsum([0, *map(len, parts)])
    reach = np.concatenate([full_reach(len(part), 6) for part in parts])
    forest = ward(np.concatenate(parts), reach=reach, edges=edges)
    boundaries = [tree.boundary + at for tree, at in zip(alone, edges, strict=False)]
    np.testing.assert_array_equal(forest.boundary, np.concatenate(boundaries))
    np.testing.assert_array_equal(
        forest.dispersion(), np.concatenate([tree.dispersion() for tree in alone])
    )


@given(bands, st.floats(0.01, 0.9), st.integers(1, 20))
def test_limits_give_the_coarsest_cut_that_meets_them(values, min_ld, max_size):
    tree, positions = ward(values), 500 * np.arange(1, len(values) + 1)
    starts = cut_tree(
        tree, Cut(min_ld=min_ld, max_size=max_size, max_kb=4.001), (positions, positions)
    )
    meets = (tree.mean >= min_ld) & (tree.stop - tree.start <= min(max_size, 9))
    clusters = set(zip(tree.start[meets], tree.stop[meets], strict=True))
    blocks = blocks_of(starts, len(values))
    assert all(block in clusters or block[1] - block[0] == 1 for block in blocks)
    assert all(any(a <= start and stop <= b for a, b in blocks) for start, stop in clusters)


@pytest.mark.parametrize(
    "options",
    [
        {"k": 0},
        {"k": 2, "fraction": 0.5},
        {"select": "slope", "k": 2},
        {"select": "elbow"},
        {"fraction": 0},
        {"min_ld": float("nan")},
        {"max_kb": -1},
        {"max_size": 0},
    ],
)
def test_impossible_cuts_are_refused(options):
    with pytest.raises(InputError, match=f"--{next(iter(options)).replace('_', '-')}"):
        Cut(**options).of_snps("r2")


@pytest.mark.parametrize(
    ("statistic", "by_stick", "by_slope"), [("r2", 33, 12), ("hap-r2", 37, 12), ("dprime", 32, 35)]
)
def test_agrees_with_adjclust(statistic, by_stick, by_slope):
    expected = read_tsv(ROOT / f"tests/blocks/expected/ld_ceph.{statistic}.h100.tsv")
    values = ld_band(open_cohort(TEST_DATA / "hapmap_chr22").genotypes, 100, statistic).values
    heights, lowest = replay(square(values), expected.BOUNDARY)
    np.testing.assert_allclose(heights, expected.HEIGHT, atol=1e-5)
    np.testing.assert_allclose(heights, lowest, atol=1e-6)

    tree = ward(values)
    assert len(cut_tree(tree, Cut("broken-stick"))) == by_stick
    assert len(cut_tree(tree, Cut("slope"))) == by_slope
    # Most neighbours have D' = 1, and adjclust breaks those ties in another order.
    for k in (2, 5, 10) if statistic == "dprime" else (2, 5, 10, 20, 50, 100, 200):
        assert set(cut_tree(tree, Cut(k=k))[1:]) == set(expected.BOUNDARY[1 - k :])
