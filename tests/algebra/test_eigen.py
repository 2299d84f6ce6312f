import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.algebra.eigen import leading_eigenpairs


@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from([1, 4, 16]), st.booleans())
def test_eigenpairs_equal_lapacks(n, rank, width, single):
    rng = np.random.default_rng(n)
    factor = rng.normal(size=(n, rank))
    matrix, count = factor @ factor.T, min(4, rank, n)
    start = rng.normal(size=(n, width)).astype(np.float32 if single else float)
    values, vectors = leading_eigenpairs(lambda block: matrix @ block, start, count, 1e-6)
    assert values == pytest.approx(np.linalg.eigvalsh(matrix)[::-1][:count], rel=1e-4)
    assert np.allclose(matrix @ vectors, vectors * values, atol=1e-4 * values[0])
    assert np.allclose(vectors.T @ vectors, np.eye(count), atol=1e-5)


def test_a_start_of_zeros_gives_nothing():
    values, vectors = leading_eigenpairs(lambda block: block, np.zeros((5, 2)), 2)
    assert values.shape == (0,)
    assert vectors.shape == (5, 0)


def test_patience_ends_the_wait_for_a_crowd_but_not_for_a_value_just_above_it():
    values = np.r_[50, 1.12, np.linspace(1, 0, 20_000)][:, None]
    start, steps = np.random.default_rng(0).standard_normal((len(values), 16)), []

    def apply(block):
        steps.append(block)
        return values * block

    vectors = leading_eigenpairs(apply, start, 10, patience=8)[1]
    assert abs(vectors[1, 1]) > 0.9999
    assert len(steps) < 20
