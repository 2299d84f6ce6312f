"""Updates of float32 rows (variants, samples) that touch only some of the samples."""

import numpy as np

from ships_cli.kernels.jit import kernel

_RIDGE = 1e-5  # for a covariate that only samples without a call have
_MAX_STEPS = 50


@kernel
def add_group_terms(
    rows: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    direction: np.ndarray,
    amounts: np.ndarray,
    out: np.ndarray,
) -> None:
    """out += amount x (row . u) u for each group, where u is `direction` on its members.

    Group g is members[starts[g]:starts[g + 1]], and `direction` follows `members`. `out` may be
    `rows`.
    """
    for index in range(rows.shape[0]):
        row, target = rows[index], out[index]
        for group in range(len(amounts)):
            total = np.float32(0)
            for i in range(starts[group], starts[group + 1]):
                total += direction[i] * row[members[i]]
            total *= amounts[group]
            for i in range(starts[group], starts[group + 1]):
                target[members[i]] += total * direction[i]


@kernel
def predict_gaps(
    basis: np.ndarray,
    projections: np.ndarray,
    samples: np.ndarray,
    starts: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """What each row's regression on `basis`, fitted where it has calls, predicts where it has none.

    Row r is 0 at samples[starts[r]:starts[r + 1]], and the zeroed out[0] follows `samples`. `basis`
    is orthonormal, (samples, k), and `projections` is rows @ basis. Conjugate gradients solve the
    normal equations (I - B'B) fit = projection, where B is the basis at the gaps. out[1] and
    `scratch`, (3, k), are work space.
    """
    k = basis.shape[1]
    residual, step, image = scratch[0], scratch[1], scratch[2]
    for row in range(len(projections)):
        first, stop = starts[row], starts[row + 1]
        size = 0.0
        for j in range(k):
            residual[j] = step[j] = projections[row, j]
            size += step[j] * step[j]
        enough = 1e-10 * size
        for _ in range(_MAX_STEPS):
            if not size > enough or first == stop:
                break
            for j in range(k):
                image[j] = (1 + _RIDGE) * step[j]
            for gap in range(first, stop):
                at, value = basis[samples[gap]], 0.0
                for j in range(k):
                    value += at[j] * step[j]
                for j in range(k):
                    image[j] -= value * at[j]
                out[1, gap] = value
            curvature = 0.0
            for j in range(k):
                curvature += step[j] * image[j]
            length, previous, size = size / curvature, size, 0.0
            for gap in range(first, stop):
                out[0, gap] += length * out[1, gap]
            for j in range(k):
                residual[j] -= length * image[j]
                size += residual[j] * residual[j]
            for j in range(k):
                step[j] = residual[j] + size / previous * step[j]
