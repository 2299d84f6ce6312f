"""Saddlepoint tail probabilities, as normal deviates z: the upper tail is 1 - Phi(z)."""

import numpy as np

from ships_cli.kernels.jit import helper, kernel

_SERIES_RANGE = 0.25  # of the exponent, within which four cumulants stand for a sample's law


@helper
def _deviate(point: float, rate: float, second: float) -> float:
    """Barndorff-Nielsen's r*, from the saddlepoint t, t x - K(t) and K''(t)."""
    root = np.copysign(np.sqrt(2 * rate), point)
    return root + np.log(point * np.sqrt(second) / root) / root


@kernel
def quadratic_deviates(
    eigenvalues: np.ndarray, statistics: np.ndarray, freedom: int, out: np.ndarray
) -> None:
    """Tail of sum(eigenvalue x e^2) / mean(e^2) for `freedom` independent normals e.

    Each row of `eigenvalues` falls and has at most `freedom` entries; the others are 0. The ratio
    exceeds x when a mixture of chi-squares with weights eigenvalue - x / freedom exceeds 0.
    """
    size = eigenvalues.shape[1]
    zeros = freedom - size
    for block in range(len(statistics)):
        values = eigenvalues[block]
        level = min(statistics[block] / freedom, values[0] * (1 - 1e-7))
        smallest = (0.0 if zeros else values[size - 1]) - level
        if not smallest < 0:
            out[block] = -np.inf
            continue
        low, high, point = 0.5 / smallest, 0.5 / (values[0] - level), 0.0
        for _ in range(200):
            point = 0.5 * (low + high)
            first = -zeros * level / (1 + 2 * point * level)
            for j in range(size):
                first += (values[j] - level) / (1 - 2 * point * (values[j] - level))
            if first > 0:
                high = point
            else:
                low = point
            if high - low < 1e-12 * abs(point):
                break
        rate = second = third = 0.0
        for j in range(size + (zeros > 0)):
            count, weight = (1, values[j] - level) if j < size else (zeros, -level)
            tilted = weight / (1 - 2 * point * weight)
            rate += 0.5 * count * np.log1p(-2 * point * weight)
            second += 2 * count * tilted * tilted
            third += 8 * count * tilted * tilted * tilted
        if rate < 1e-7:  # at the mean, r* tends to a sixth of the skewness
            out[block] = third / (6 * second * np.sqrt(second))
        else:
            out[block] = _deviate(point, rate, second)


@kernel
def linear_deviate(
    direction: np.ndarray,
    counts: np.ndarray,
    observed: float,
    atoms: np.ndarray,
    chances: np.ndarray,
    cumulants: np.ndarray,
) -> tuple[float, float]:
    """Tail of sum(direction x e) beyond `observed` > 0, and the log of Chernoff's bound on it.

    The e are independent with mean 0. Sample i takes the rising values atoms[i] with chances[i],
    and has second to fourth cumulants[i]. Tables with one row hold for every sample. Entry i of
    `direction` stands for counts[i] samples.
    """
    last = atoms.shape[1] - 1
    low, high, point = 0.0, np.inf, min(observed, 1.0)
    rate = second = 0.0
    for _ in range(60):
        value = first = second = 0.0
        for i in range(len(direction)):
            law = min(i, len(atoms) - 1)
            weight, count = direction[i], counts[i]
            x = point * weight
            if abs(x) * (atoms[law, last] - atoms[law, 0]) < _SERIES_RANGE:
                k2, k3, k4 = cumulants[law, 0], cumulants[law, 1] * x, cumulants[law, 2] * x * x
                value += count * x * x * (k2 * 0.5 + k3 * (1 / 6) + k4 * (1 / 24))
                first += count * weight * x * (k2 + k3 * 0.5 + k4 * (1 / 6))
                second += count * weight * weight * (k2 + k3 + k4 * 0.5)
                continue
            top = atoms[law, last if x > 0 else 0]  # measured from here, nothing overflows
            mass = mean = square = 0.0
            for a in range(last + 1):
                offset = atoms[law, a] - top
                tilted = chances[law, a] * np.exp(x * offset)
                mass += tilted
                mean += tilted * offset
                square += tilted * offset * offset
            mean /= mass
            value += count * (x * top + np.log(mass))
            first += count * weight * (top + mean)
            second += count * weight * weight * (square / mass - mean * mean)
        rate = point * observed - value
        if abs(first - observed) < 0.01 * np.sqrt(second) or high - low < 1e-6 * point:
            break
        if first > observed:
            high = point
        else:
            low = point
        proposal = min(point + (observed - first) / second, 3 * point)
        point = proposal if low < proposal < high else min(0.5 * (low + high), 3 * point)
        if rate > observed * observed + 20:  # far beyond the normal tail, or beyond the support
            return np.inf, -rate
    return _deviate(point, rate, second), -rate
