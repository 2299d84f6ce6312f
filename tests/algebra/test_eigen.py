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
