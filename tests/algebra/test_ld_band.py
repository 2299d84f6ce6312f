import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.algebra import ld_band as band_module
from ships_cli.algebra.ld_band import FORMULAS, band_tiles, ld_band
from ships_cli.genotypes.view import MISSING, Genotypes
from ships_cli.io.genotypes.filesets import open_cohort
from ships_cli.runtime.parallel import Threads
from tests.blocks.reference import linked_calls, pair_values, square
from tests.helpers import TEST_DATA, needs, random_calls, run_tool

HAPMAP = TEST_DATA / "hapmap_chr22"


def band_of(calls, *arguments, **options):
    return ld_band(Genotypes.from_calls(calls), *arguments, **options).values


def assert_matches_reference(calls, width, statistic, haploid=None):
    values = band_of(calls, width, statistic, haploid=haploid)
    for (row, lag), value in np.ndenumerate(values):
        right = [0]
        if row + lag + 1 < len(calls):
            right = pair_values(calls[row], calls[row + lag + 1], statistic, haploid)
        assert np.abs(np.subtract(right, value)).min() < 1e-6, (row, lag, value, right)


@pytest.mark.parametrize("statistic", FORMULAS)
@given(
    n_samples=st.sampled_from([1, 2, 5, 20, 63, 64, 65, 200]),
    missing=st.sampled_from([0, 0.01, 0.3, 0.9]),
    flip=st.sampled_from([0, 0.05, 0.5]),
    on_x=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_every_statistic_equals_its_definition(statistic, n_samples, missing, flip, on_x, seed):
    calls = linked_calls([4, 1, 5], n_samples, flip, missing, seed, frequencies=(0, 1))
    haploid = np.random.default_rng(seed).random(n_samples) < 0.5 if on_x else None
    assert_matches_reference(calls, 2, statistic, haploid)


@pytest.mark.parametrize("statistic", ["hap-r2", "dprime"])
def test_the_higher_of_two_likelihood_maxima_is_taken(statistic):
    calls = np.random.default_rng(1).choice(3, (40, 14), p=[0.15, 0.7, 0.15]).astype(np.int8)
    assert_matches_reference(calls, 5, statistic)


@pytest.mark.parametrize("missing", [0, 0.005, 0.2])
def test_many_samples_stream_through_a_small_window(monkeypatch, missing):
    calls = linked_calls([9, 30, 14], 7001, missing=missing)
    monkeypatch.setattr(band_module, "_WINDOW_WORDS", 1)
    assert_matches_reference(calls, 11, "r2")


@pytest.mark.parametrize(
    ("n_snps", "n_samples", "width"), [(301, 130, 75), (70, 65_535, 20), (70, 70_000, 20)]
)
def test_any_number_of_missing_calls_fits_its_field(monkeypatch, n_snps, n_samples, width):
    rng = np.random.default_rng(2)
    missing = rng.choice([0, 0.002, 0.03, 0.07, 0.97, 1], (n_snps, 1))
    calls = rng.choice(np.int8([0, 1, 2]), (n_snps, n_samples), p=[0.005, 0.005, 0.99])
    calls[rng.random(calls.shape) < missing] = MISSING
    x, called = np.maximum(calls, 0).astype(float), (calls >= 0).astype(float)
    n, total = called @ called.T, x @ called.T
    variance = n * (x**2 @ called.T) - total**2
    r2 = (n * (x @ x.T) - total * total.T) ** 2 / np.maximum(variance * variance.T, 1)
    monkeypatch.setattr(band_module, "_WINDOW_WORDS", 1)
    values = band_of(calls, width)
    for lag in range(1, width + 1):
        np.testing.assert_allclose(values[:-lag, lag - 1], r2.diagonal(lag), rtol=1e-6)


@pytest.mark.parametrize("statistic", FORMULAS)
def test_threads_tiles_and_allele_order_change_nothing(monkeypatch, statistic):
    calls = linked_calls([7] * 40, 130, missing=0.02)
    whole = band_of(calls, 37, statistic)
    swapped = np.where((np.arange(len(calls))[:, None] % 3 == 0) & (calls >= 0), 2 - calls, calls)
    np.testing.assert_allclose(band_of(swapped, 37, statistic), whole, atol=1e-7)
    for name in ("_WINDOW_WORDS", "_READ_CALLS", "_TASK_WORD_PAIRS", "_TILE_VALUES"):
        monkeypatch.setattr(band_module, name, 1)
    tiles = list(band_tiles(Genotypes.from_calls(calls), 37, statistic, None, Threads(3)))
    assert len(tiles) > 1
    np.testing.assert_array_equal(np.concatenate(tiles), whole)


def test_reach_limits_each_row():
    calls = linked_calls([60], 50)
    reach = np.random.default_rng(0).integers(0, 40, 60)
    expected = band_of(calls, 40) * (np.arange(40) < reach[:, None])
    np.testing.assert_array_equal(band_of(calls, 40, reach=reach), expected)


@pytest.mark.parametrize("statistic", FORMULAS)
def test_undefined_ld_is_zero(statistic):
    m = MISSING
    calls = np.array(
        [[0, 0, 0, 0], [0, 1, 2, 1], [m, m, m, m], [2, 2, 0, m], [0, 1, m, 2]], np.int8
    )
    values = band_of(calls, 1, statistic)
    assert not values.any()


def test_a_male_is_one_haplotype():
    males = np.array([[0, 0, 2, 2], [0, 2, 2, 2]], np.int8)
    females = np.array([[2, 0], [2, 0]], np.int8)
    haplotypes = np.hstack([males, females, females])
    value = band_of(np.hstack([males, females]), 1, "hap-r2", haploid=np.arange(6) < 4)[0, 0]
    assert value == pytest.approx(np.corrcoef(haplotypes)[0, 1] ** 2)


def test_resampled_individuals_may_repeat():
    calls, drawn = random_calls(30, 40, missing=0.1), np.random.default_rng(0).integers(40, size=55)
    resampled = ld_band(Genotypes.from_calls(calls).take(samples=drawn), 9).values
    np.testing.assert_array_equal(resampled, band_of(calls[:, drawn], 9))


@needs("plink1.9")
def test_r2_equals_plink(tmp_path):
    window = ["--ld-window", 51, "--ld-window-kb", 100000, "--ld-window-r2", 0]
    run_tool("plink1.9", "--bfile", HAPMAP, "--r2", *window, "--out", tmp_path / "p")
    cohort, pairs = open_cohort(HAPMAP), pd.read_csv(tmp_path / "p.ld", sep=r"\s+")
    first, second = (pd.Index(cohort.variants.ID).get_indexer(pairs[c]) for c in ("SNP_A", "SNP_B"))
    expected = np.zeros((len(cohort.variants), 50))
    expected[first, second - first - 1] = pairs.R2.fillna(0)
    np.testing.assert_allclose(ld_band(cohort.genotypes, 50).values, expected, atol=1e-6)


@needs("Rscript")
def test_haplotype_statistics_equal_snpstats(tmp_path):
    script = """
        if (!requireNamespace("snpStats", quietly = TRUE)) quit()
        paths <- commandArgs(TRUE)
        calls <- snpStats::read.plink(paths[1])$genotypes
        found <- snpStats::ld(calls, depth = 100, stats = c("R.squared", "D.prime"))
        writeBin(c(as.matrix(found$R.squared), as.matrix(found$D.prime)), paths[2])
    """
    (tmp_path / "ld.R").write_text(script)
    run_tool("Rscript", tmp_path / "ld.R", HAPMAP, tmp_path / "ld.bin")
    if not (tmp_path / "ld.bin").exists():
        pytest.skip("snpStats is not installed")
    genotypes = open_cohort(HAPMAP).genotypes
    matrices = np.nan_to_num(np.fromfile(tmp_path / "ld.bin")).reshape(2, genotypes.n_variants, -1)
    for statistic, expected in zip(["hap-r2", "dprime"], matrices, strict=True):
        found = np.tril(square(ld_band(genotypes, 100, statistic).values), -1)
        np.testing.assert_allclose(found, expected, atol=1e-6)
