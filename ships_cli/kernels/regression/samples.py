"""Updates of float32 rows (variants, samples) that touch only some of the samples."""

import numpy as np

from ships_cli.kernels.jit import kernel
from ships_cli.kernels.simd import LANES, load, multiply_add, splat, store, total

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
    rows: np.ndarray,
    missing: np.ndarray,
    basis: np.ndarray,
    projections: np.ndarray,
    values: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    sums: np.ndarray,
) -> None:
    """Where a row is `missing` and 0, put what its regression on `basis` elsewhere predicts.

    `basis` is orthonormal, (samples, k), with k filled up to whole vectors by zeros; `projections`
    is rows @ basis. Conjugate gradients solve the normal equations (I - B'B) fit = projection,
    where B is the basis at the gaps. `sums`, (2, rows), gets those of the `values` at the gaps, and
    of their squares. `scratch` is (3, k), and a float and an index for each sample.
    """
    k = basis.shape[1]
    vectors, along, gaps = scratch
    residual, step, image = vectors[0], vectors[1], vectors[2]
    for index in range(len(rows)):
        row, count, size, first, second = rows[index], 0, 0.0, 0.0, 0.0
        for sample in range(len(row)):
            gaps[count] = sample
            count += missing[index, sample]
        for gap in range(count):
            first += values[gaps[gap]]
            second += values[gaps[gap]] * values[gaps[gap]]
        sums[0, index], sums[1, index] = first, second
        for j in range(k):
            residual[j] = step[j] = projections[index, j]
            size += step[j] * step[j]
        enough = 1e-10 * size
        for _ in range(_MAX_STEPS):
            if not size > enough or not count:
                break
            for gap in range(count):
                dot, at = splat(0.0), np.int64(gaps[gap]) * k
                for j in range(0, k, LANES):
                    dot = multiply_add(load(basis, at + j), load(step, j), dot)
                along[gap] = total(dot)
            curvature = 0.0
            for j in range(0, k, LANES):
                part = load(step, j) * (1 + _RIDGE)
                for gap in range(count):
                    part = multiply_add(load(basis, np.int64(gaps[gap]) * k + j), -along[gap], part)
                store(image, j, part)
                curvature += total(part * load(step, j))
            length, previous, size = size / curvature, size, 0.0
            for gap in range(count):
                row[gaps[gap]] += length * along[gap]
            for j in range(k):
                residual[j] -= length * image[j]
                size += residual[j] * residual[j]
            for j in range(k):
                step[j] = residual[j] + size / previous * step[j]
