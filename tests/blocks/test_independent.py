import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ships_cli.blocks.independent import RegionLimits, find_regions, plan_regions
from ships_cli.blocks.independent_search import cheapest_splits
from ships_cli.errors import InputError


def random_band(rng, n_snps, width, power=4):
    band = (rng.random((n_snps, width)) ** power).astype(np.float32)
    band[np.arange(n_snps)[:, None] + np.arange(1, width + 1) >= n_snps] = 0
    return band


def upper_triangle(band, floor):
    n_snps, width = band.shape
    matrix = np.zeros((n_snps, n_snps + width))
    for i, row in enumerate(band):
        matrix[i, i + 1 : i + 1 + width] = np.where(row >= np.float32(floor), row, 0)
    return matrix[:, :n_snps]


def between(matrix, starts):
    region = np.searchsorted(starts, np.arange(len(matrix)), side="right")
    return matrix[region[:, None] != region].sum()


def reference_costs(matrix, sizes):
    """The textbook recursion over every start; entry k is the least cost of k regions."""
    n_snps = len(matrix)
    best = np.full((n_snps + 1, n_snps + 1), np.inf)
    best[0, 0] = 0
    for end, size in itertools.product(range(1, n_snps + 1), sizes):
        if size <= end:
            charge = matrix[end - size : end, end:].sum()
            best[end, 1:] = np.minimum(best[end, 1:], best[end - size, :-1] + charge)
    return best[n_snps]


@settings(max_examples=250)
@given(st.integers(0, 2**32 - 1), st.integers(1, 70), st.integers(1, 30), st.data())
def test_every_split_is_the_optimum_and_costs_what_it_says(seed, n_snps, width, data):
    rng = np.random.default_rng(seed)
    band = random_band(rng, n_snps, width, data.draw(st.sampled_from([1, 4, 40])))
    floor = data.draw(st.sampled_from([0, 0.1, 1]))
    smallest = data.draw(st.integers(1, min(n_snps, 12)))
    sizes = range(smallest, smallest + data.draw(st.integers(1, 40)))
    matrix = upper_triangle(band, floor)
    expected = reference_costs(matrix, sizes)
    possible = np.flatnonzero(np.isfinite(expected)).tolist()
    if not possible:
        return
    first, last = sorted(data.draw(st.sampled_from(possible)) for _ in range(2))
    tiles = np.array_split(band, data.draw(st.integers(1, n_snps)))

    splits = cheapest_splits(tiles, n_snps, width, floor, sizes, range(first, last + 1))

    np.testing.assert_allclose(splits.costs, expected[first : last + 1], atol=1e-9)
    assert splits.total == pytest.approx(matrix.sum())
    crossings = splits.sum_at_boundaries(splits.crossing)
    for k, cost, crossing in zip(splits.counts, splits.costs, crossings, strict=True):
        starts = splits.starts(k)
        assert crossing == pytest.approx(sum(matrix[:at, at:].sum() for at in starts))
        assert starts[0] == 0
        assert set(np.diff(starts, append=n_snps)) <= set(sizes)
        assert between(matrix, starts) == pytest.approx(cost, abs=1e-9)


def plan(n_snps, spacing=2000, n_samples=500, **limits):
    positions = {"1": np.arange(1, n_snps + 1) * spacing}
    return plan_regions(positions, n_samples, RegionLimits(**limits))["1"]


def test_defaults_find_planted_independent_regions():
    rng = np.random.default_rng(1)
    sizes = rng.integers(40, 200, 25)
    region = np.repeat(np.arange(25), sizes)
    chosen = plan(len(region), spacing=20_000)
    band = random_band(rng, len(region), chosen.band)
    partner = np.minimum(np.arange(len(band))[:, None] + 1 + np.arange(chosen.band), len(band) - 1)
    band[region[partner] != region[:, None]] *= 0.03

    found = find_regions([band], chosen)

    assert found.starts.tolist() == (np.cumsum(sizes) - sizes).tolist()
    assert found.costs["K"][found.costs["SELECTED"] == 1].tolist() == [25]


def test_ld_at_every_distance_does_not_pile_up_boundaries():
    """Population structure: every cut is costly, and two close ones share much of the cost."""
    chosen = plan(5000, spacing=20_000)
    band = random_band(np.random.default_rng(2), 5000, chosen.band, power=1)
    sizes = np.diff(find_regions([band], chosen).starts, append=5000)
    assert np.median(sizes) > 4 * chosen.min_size


def test_defaults_follow_density_and_sample_size():
    chosen = plan(20_000)
    assert (chosen.band, chosen.min_size, chosen.max_size) == (1000, 250, 2500)
    assert chosen.r2_floor == 0.0217
    assert plan(20_000, n_samples=100_000).r2_floor == 0.01


def test_a_centromere_does_not_change_the_sizes():
    positions = np.arange(1, 20_001) * 2000
    positions[10_000:] += 30_000_000
    assert plan_regions({"1": positions}, 500, RegionLimits())["1"] == plan(20_000)


@pytest.mark.parametrize("n_snps", [1, 2, 7, 251, 499, 3000])
@pytest.mark.parametrize("spacing", [0, 1, 2000, 10_000_000])
def test_one_option_alone_is_always_possible(n_snps, spacing):
    for value in {1, min(2, n_snps), n_snps // 2 + 1, n_snps}:
        for option in ("k", "min_size", "max_size"):
            assert plan(n_snps, spacing, **{option: value}).solved_counts


def test_a_scaffold_under_the_minimum_size_is_one_region():
    positions = {"1": np.arange(1, 1000), "scaffold": np.array([5]), "other": np.arange(1, 9)}
    plans = plan_regions(positions, 100, RegionLimits(min_size=100))
    for name in ("scaffold", "other"):
        band = random_band(np.random.default_rng(0), len(positions[name]), plans[name].band)
        found = find_regions([band], plans[name])
        assert (found.starts.tolist(), found.cost) == ([0], 0)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"min_size": 200, "max_size": 100}, "--min-size 200 is above --max-size 100"),
        ({"min_size": 2000}, "more than the 1000 SNPs"),
        ({"min_size": 400, "max_size": 450}, "cannot be cut into regions of 400 to 450"),
        ({"min_size": 100, "max_size": 200, "k": 4}, "from 5 to 10, or raise --max-size"),
        ({"min_size": 100, "max_size": 200, "k": 11}, "from 5 to 10, or lower --min-size"),
        ({"k": 1001}, "to 1000"),
        ({"r2_floor": 2}, "between 0 and 1"),
    ],
)
def test_impossible_limits_are_refused(limits, message):
    with pytest.raises(InputError, match=message):
        plan(1000, **limits)


def test_the_counts_solved_stay_bounded_and_include_the_one_asked_for():
    assert plan(1_000_000, min_size=100, max_size=1500).solved_counts == range(667, 1167)
    assert plan(1_000_000, min_size=100, max_size=1500, k=5000).solved_counts == range(4501, 5001)
