import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.algebra.products import standardise
from ships_cli.algebra.store import PackedStore, pack
from ships_cli.genotypes.view import Genotypes
from ships_cli.runtime.parallel import Threads
from tests.helpers import random_calls


def stored(calls, memory=np.inf):
    return Genotypes.of(PackedStore.fill(Genotypes.from_calls(calls), memory=memory))


def reference(calls, scaling):
    called = calls >= 0
    mean = (calls * called).sum(axis=1) / np.maximum(called.sum(axis=1), 1)
    centred = (calls - mean[:, None]) * called
    squares = (centred**2).mean(axis=1)
    variance = {"sample": squares, "binomial": mean * (1 - mean / 2), "none": 1}[scaling]
    return centred / np.sqrt(np.where(squares > 0, variance, np.inf))[:, None]


@given(st.integers(1, 70), st.integers(1, 900), st.sampled_from([0, np.inf]), st.integers(0, 99))
def test_a_store_gives_back_its_calls(p, n, memory, seed):
    calls, rng = random_calls(p, n, 0.1, seed), np.random.default_rng(seed)
    view = stored(calls, memory)
    assert (view.source.held_bytes == 0) == (memory == 0)
    assert np.array_equal(view.read(), calls)
    rows, columns = rng.integers(0, p, 9), rng.integers(0, n, 40)
    assert np.array_equal(view.take(rows, columns).read(), calls[np.ix_(rows, columns)])
    assert np.array_equal(view.take(rows, columns[:2]).read(), calls[np.ix_(rows, columns[:2])])
    assert np.array_equal(pickle.loads(pickle.dumps(view.take(rows))).read(), calls[rows])


def test_a_stream_moves_to_disk_when_it_outgrows_memory():
    calls = random_calls(90, 50, 0.1)
    for memory, held in (700, 0), (1440, 1440):
        store = PackedStore.from_chunks(map(pack, np.split(calls, 9)), 50, memory)
        assert store.held_bytes == held
        assert np.array_equal(Genotypes.of(pickle.loads(pickle.dumps(store))).read(), calls)


@given(
    st.sampled_from([(1, 1), (5, 33), (1030, 70), (40, 1290), (1100, 300)]),
    st.sampled_from([0, 0.01, 0.4]),
    st.sampled_from(["sample", "binomial", "none"]),
    st.sampled_from([1, 16, 19]),
    st.sampled_from([1, 0.7, 0.05]),
)
def test_products_equal_numpys(shape, missing, scaling, k, share):
    calls, rng = random_calls(*shape, missing), np.random.default_rng(k)
    rows, columns = (rng.permutation(size)[: 1 + int(share * size)] for size in shape)
    x, calls = (
        standardise(stored(calls).take(rows, columns), scaling=scaling),
        calls[rows][:, columns],
    )
    expected = reference(calls, scaling)
    u, v = rng.normal(3, 1, (len(columns), k)), rng.normal(size=(len(rows), k))
    assert np.array_equal(x.counts.T, [(calls == code).sum(axis=1) for code in (0, 1, 2, -127)])
    assert x.rows() == pytest.approx(expected, abs=1e-5)
    assert np.allclose(x.times(u), expected @ u, atol=2e-4)
    assert np.allclose(x.transposed_times(v), expected.T @ v, atol=2e-4)
    assert np.allclose(x.take(slice(0, None, 2)).times(u[:, 0]), expected[::2] @ u[:, 0], atol=2e-4)


def test_threads_and_disk_change_no_bit():
    calls, rng = np.tile(random_calls(430, 830, 0.06), (10, 10)), np.random.default_rng(0)
    u, v = rng.normal(size=(8300, 2)), rng.normal(size=(4300, 2))
    plain, other = standardise(stored(calls)), standardise(stored(calls, 0), Threads(3))
    assert np.array_equal(plain.times(u), other.times(u))
    assert np.array_equal(plain.transposed_times(v), other.transposed_times(v))
    assert np.vdot(plain.times(u), v) == pytest.approx(np.vdot(u, plain.transposed_times(v)), 1e-4)
