import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.algebra.pca import fit_axes, local_regions, raw_scores
from ships_cli.algebra.products import standardise
from ships_cli.algebra.thinning import thin_by_ld
from ships_cli.genotypes.view import Genotypes
from ships_cli.runtime.parallel import SERIAL, Threads
from tests.helpers import random_calls
from tests.population.cohorts import populations


def standardised(calls, threads=SERIAL):
    return standardise(Genotypes.from_calls(calls), threads, "binomial")


@given(st.integers(3, 90), st.integers(5, 150), st.sampled_from([0, 0.2]), st.integers(0, 99))
def test_axes_are_those_of_the_dense_matrix(n, p, missing, seed):
    x = standardised(random_calls(p, n, missing, seed))
    axes, dense = fit_axes(x), x.rows().astype(float)
    values = np.linalg.svd(dense, compute_uv=False) ** 2 / p
    assert axes.eigenvalues == pytest.approx(values[: len(axes.eigenvalues)], rel=2e-3)
    assert len(axes.eigenvalues) == min(10, np.sum(values > 1e-5 * values[0]))
    assert axes.total_variance == pytest.approx(values.sum(), rel=1e-5)
    scores = raw_scores(x, axes.loadings, p)
    assert scores.T @ scores == pytest.approx(np.diag(axes.eigenvalues), abs=5e-3 * values[0])
    assert ((axes.shrinkage > 0) & (axes.shrinkage <= 1)).all()


@pytest.mark.parametrize("shape", [(1500, 600), (600, 1500)])
def test_a_start_from_some_variants_leads_to_the_same_axes(shape, monkeypatch):
    x = standardised(populations([shape[1] // 3] * 3, 0.02, shape[0])[0])
    cold = fit_axes(x)
    for name in "_WARM_CALLS", "_WARM_VARIANTS":
        monkeypatch.setattr(f"ships_cli.algebra.pca.{name}", 0)
    warm = fit_axes(x)
    assert (abs(warm.loadings.T @ cold.loadings).diagonal()[:2] > 0.9999).all()
    assert warm.noise_limit == pytest.approx(cold.noise_limit, rel=0.04)


@pytest.mark.parametrize("sizes", [[300], [150, 150], [100, 100, 60, 40]])
def test_one_component_fewer_than_populations_stands_above_the_noise(sizes):
    assert (
        fit_axes(standardised(populations(sizes, 0.02, 4000)[0])).above_noise.sum()
        == len(sizes) - 1
    )


def test_shrinkage_is_what_new_samples_suffer():
    calls = populations([700, 700], 0.003, 20_000)[0]
    fitted = np.arange(1400) % 7 == 0
    x = standardised(calls[:, fitted])
    axes = fit_axes(x)
    scores = ((calls.T - x.mean) * x.scale) @ axes.loadings[:, 0] * np.repeat([1, -1], 700)
    assert axes.shrinkage[0] < 0.6
    assert scores[~fitted].mean() / scores[fitted].mean() == pytest.approx(
        axes.shrinkage[0], rel=0.04
    )


def test_a_region_is_a_run_within_one_chromosome():
    loadings = np.random.default_rng(0).standard_normal((3000, 2))
    loadings[1200:1230, 1] = 8
    loadings /= np.linalg.norm(loadings, axis=0)
    wide, local = local_regions(loadings, np.array([0, 1000, 2000, 3000]))
    assert wide is None
    assert abs(local.start - 1200) < 5 > abs(local.stop - 1230)


def test_thinning_drops_copies_and_rare_variants_but_keeps_markers_of_ancestry():
    calls = populations([200, 200], 0.05, 1500)[0]
    calls[5::25] = np.repeat([0, 2], 200)  # r² = 1 through ancestry alone
    calls[200] = np.arange(400) == 7
    calls[301:305] = calls[300]
    kept = thin_by_ld(standardised(calls), np.arange(1500) // 500)
    assert np.isin(np.arange(5, 1500, 25), kept).all()
    assert np.isin([200, *range(300, 305)], kept).tolist() == [False, True] + [False] * 4
    assert len(kept) > 1400


def test_thinning_depends_neither_on_threads_nor_on_the_order_of_samples():
    rng = np.random.default_rng(0)
    calls = np.repeat(populations([400, 300], 0.05, 3000)[0], 2, axis=0)
    calls = np.where(rng.random(calls.shape) < 0.3, rng.permuted(calls, axis=1), calls)
    chromosomes = np.zeros(6000, int)
    kept = thin_by_ld(standardised(calls), chromosomes)
    assert 3000 < len(kept) < 5000
    other = standardised(calls[:, rng.permutation(700)], Threads(3))
    assert np.array_equal(thin_by_ld(other, chromosomes), kept)
