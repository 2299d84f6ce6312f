import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.algebra.products import standardise
from ships_cli.genotypes.dosages import DosageSource, encode_dosages, nearest_calls
from ships_cli.genotypes.view import MISSING, ArraySource, Genotypes
from ships_cli.runtime.parallel import Threads
from tests.helpers import random_calls


def view_of(values):
    return Genotypes.of(DosageSource(ArraySource(encode_dosages(values))))


def test_the_nearest_call_does_not_depend_on_which_allele_is_counted():
    values = np.array([0, 0.49, 0.5, 0.51, 1, 1.49, 1.5, 2])
    assert nearest_calls(encode_dosages(values)).tolist() == [0, 0, 0, 1, 1, 1, 2, 2]
    assert nearest_calls(encode_dosages(2 - values)).tolist() == [2, 2, 2, 1, 1, 1, 0, 0]
    assert nearest_calls(encode_dosages(np.array([np.nan, -9]))).tolist() == [MISSING] * 2


@given(
    st.sampled_from([(2, 1), (5, 33), (1030, 70), (90, 12900)]),
    st.sampled_from([0, 0.3]),
    st.sampled_from([(), (3,)]),
)
def test_products_equal_numpys(shape, missing, k):
    rng = np.random.default_rng(0)
    values = np.rint(rng.uniform(0, 2, shape) * 1024) / 1024
    values[0] = 0.3  # constant
    values[:, 1:][rng.random((shape[0], shape[1] - 1)) < missing] = np.nan
    rows = rng.permutation(shape[0])
    x, values = standardise(view_of(values).take(rows, slice(None, None, -1))), values[rows, ::-1]
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    spread = centred.std(axis=1, keepdims=True)
    expected = centred / np.where(spread > 1e-9, spread, np.inf)
    u, v = rng.normal(3, 1, (shape[1], *k)), rng.normal(size=(shape[0], *k))
    assert x.scale[rows == 0] == 0
    assert np.array_equal(x.missing(), np.isnan(values))
    assert np.array_equal(x.counts[:, :3].T, [(np.rint(values) == c).sum(1) for c in range(3)])
    assert np.allclose(x.rows(), expected, atol=1e-5)
    assert np.allclose(x.times(u), expected @ u, atol=1e-3)
    assert np.allclose(x.transposed_times(v), expected.T @ v, atol=1e-3)
    assert np.allclose(x.take(slice(0, None, 2)).times(u), expected[::2] @ u, atol=1e-3)


@pytest.mark.parametrize("scaling", ["sample", "binomial", "none"])
def test_whole_dosages_are_standardised_as_calls(scaling):
    calls = random_calls(50, 70, 0.1)
    hard, soft = (
        standardise(g, scaling=scaling) for g in (Genotypes.from_calls(calls), view_of(calls))
    )
    assert np.array_equal(soft.counts, hard.counts)
    assert np.allclose(soft.rows(), hard.rows(), atol=1e-6)


def test_threads_change_no_bit():
    rng = np.random.default_rng(0)
    view = view_of(rng.uniform(0, 2, (1000, 9000)))
    u, v = rng.normal(size=(9000, 2)), rng.normal(size=(1000, 2))
    one, three = standardise(view), standardise(view, Threads(3))
    assert np.array_equal(one.times(u), three.times(u))
    assert np.array_equal(one.transposed_times(v), three.transposed_times(v))
