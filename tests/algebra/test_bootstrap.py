import numpy as np
import pytest
from scipy.special import ndtr

from ships_cli.algebra.bootstrap import FULL_SCALE, SCALES, resample_sizes, support_from_counts


def test_the_full_scale_draws_as_many_units_as_there_are():
    assert resample_sizes(90).tolist() == [36, 90, 180]
    assert resample_sizes(37)[FULL_SCALE] == 37
    assert resample_sizes(1).min() == 1


@pytest.mark.parametrize(("distance", "curvature"), [(-2, 0.3), (-0.5, 1), (0, 0), (1, -0.4)])
def test_exact_counts_give_back_distance_and_curvature(distance, curvature):
    shares = ndtr(-(distance * np.sqrt(SCALES) + curvature / np.sqrt(SCALES)))
    support = support_from_counts(np.rint(shares * 10**6)[:, None], 10**6, 1000)
    assert support.bp[0] == pytest.approx(ndtr(-distance - curvature), abs=1e-5)
    assert support.au[0] == pytest.approx(ndtr(curvature - distance), abs=1e-4)


def test_au_is_uniform_on_the_edge_of_a_curved_region_and_bp_is_not():
    """The region is a ball in 4 dimensions, and the truth lies on its surface."""
    rng = np.random.default_rng(0)
    observed = np.array([4.0, 0, 0, 0]) + rng.normal(size=(400, 1, 4))
    counts = np.array(
        [
            (np.linalg.norm(observed + rng.normal(size=(400, 400, 4)) / r**0.5, axis=2) < 4).sum(1)
            for r in SCALES
        ]
    )
    support = support_from_counts(counts, 400, 1000)
    assert support.au.mean() == pytest.approx(0.5, abs=0.04)
    assert support.bp.mean() < 0.35


def test_a_stray_replicate_does_not_move_au():
    counts = np.tile([100, 0, 100, 0], (len(SCALES), 1))
    counts[-1, 2:] = 99, 1
    assert support_from_counts(counts, 100, 500).au.tolist() == [1, 0, 1, 0]
