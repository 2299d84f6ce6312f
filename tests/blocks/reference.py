"""Slow, plain versions of the LD statistics and of Ward."""

import numpy as np

from ships_cli.genotypes.view import MISSING


def linked_calls(sizes, n_samples, flip=0.05, missing=0.0, seed=0, frequencies=(0.15, 0.85)):
    """Independent blocks of SNPs, each a noisy copy of its block's two haplotypes."""
    rng = np.random.default_rng(seed)
    alleles = rng.random((len(sizes), 2, n_samples)) < rng.uniform(*frequencies, (len(sizes), 1, 1))
    alleles = np.repeat(alleles, sizes, axis=0)
    calls = (alleles ^ (rng.random(alleles.shape) < flip)).sum(axis=1).astype(np.int8)
    calls[rng.random(calls.shape) < missing] = MISSING
    return calls


def squared_correlation(x, y, weights):
    if len(set(x)) < 2 or len(set(y)) < 2:
        return 0.0
    covariance = np.cov(x, y, aweights=weights, ddof=0)
    return covariance[0, 1] ** 2 / (covariance[0, 0] * covariance[1, 1])


def haplotype_values(x, y, weights, statistic):
    """The statistic at each highest point of the likelihood."""
    table = np.zeros((3, 3))
    np.add.at(table, (x, y), weights)
    if not table.any():
        return [0.0]
    p, q = (table.sum(axis=axis) @ [0, 1, 2] / (2 * table.sum()) for axis in (1, 0))
    if not (0 < p < 1 and 0 < q < 1):
        return [0.0]
    f = np.polynomial.Polynomial([0, 1])
    frequencies = {(1, 1): f, (1, 0): p - f, (0, 1): q - f, (0, 0): 1 - p - q + f}
    chances = {}
    for (a, b), first in frequencies.items():
        for (c, d), second in frequencies.items():
            chances[a + c, b + d] = chances.get((a + c, b + d), 0) + first * second
    coupled = frequencies[1, 1] * frequencies[0, 0] * 2
    known = 2 * table[2, 2] + table[2, 1] + table[1, 2]
    fixed_point = (2 * table.sum() * f - known) * chances[1, 1] - table[1, 1] * coupled
    ends = max(0, p + q - 1), min(p, q)
    candidates = np.append(ends, fixed_point.roots().real.clip(*ends))
    likelihood = sum(
        table[cell] * np.log(np.maximum(chance(candidates), 1e-300))
        for cell, chance in chances.items()
    )
    d = candidates[likelihood > likelihood.max() - 1e-9] - p * q
    if statistic == "hap-r2":
        return d**2 / (p * (1 - p) * q * (1 - q))
    return abs(d) / np.where(d > 0, min(p * (1 - q), q * (1 - p)), min(p * q, (1 - p) * (1 - q)))


def composite_d_prime(x, y, weights):
    """The genotypes' correlation over the largest, of its sign, that their frequencies allow."""
    if not (r2 := squared_correlation(x, y, weights)):
        return 0.0
    p, q = (np.average(snp, weights=weights) / 2 for snp in (x, y))
    q = q if np.cov(x, y, aweights=weights, ddof=0)[0, 1] > 0 else 1 - q
    return min(1, np.sqrt(r2 * p * (1 - p) * q * (1 - q)) / min(p * (1 - q), q * (1 - p)))


def carriers(snp, weights):
    called = snp[snp >= 0]
    excess = weights[snp >= 0] @ (called - 1)
    homozygotes = [*called[called != 1], 2]
    major = homozygotes[0] if excess == 0 else 2 * (excess > 0)
    return np.where(snp < 0, MISSING, snp != major)


def pair_values(x, y, statistic, haploid=None):
    """The right value of one pair of SNPs, or several where the likelihood ties."""
    weights = np.ones(len(x))
    if haploid is not None:
        order = np.argsort(~haploid, kind="stable")
        weights[haploid] = 0.5
        x, y = (np.where(haploid & (snp == 1), MISSING, snp)[order] for snp in (x, y))
        weights = weights[order]
    if statistic == "carrier-r2":
        x, y = carriers(x, weights), carriers(y, weights)
    both = (x >= 0) & (y >= 0)
    if statistic in ("r2", "carrier-r2"):
        return [squared_correlation(x[both], y[both], weights[both])]
    if statistic == "composite-dprime":
        return [composite_d_prime(x[both], y[both], weights[both])]
    return haplotype_values(x[both], y[both], weights[both], statistic)


def square(values, diagonal=1.0):
    n_items = len(values)
    matrix = np.zeros((n_items, n_items))
    for lag in range(1, min(values.shape[1] + 1, n_items)):
        rows = np.arange(n_items - lag)
        matrix[rows, rows + lag] = matrix[rows + lag, rows] = values[: n_items - lag, lag - 1]
    np.fill_diagonal(matrix, diagonal)
    return matrix


def replay(matrix, boundaries):
    """The height of each given merge, and the lowest that any merge had at that step."""
    sums = np.pad(matrix.cumsum(axis=0).cumsum(axis=1), (1, 0))
    edges, heights, lowest = np.arange(len(matrix) + 1), [], []

    def cohesion(start, stop):
        return (sums[stop, stop] - 2 * sums[start, stop] + sums[start, start]) / (stop - start)

    for boundary in boundaries:
        left, middle, right = edges[:-2], edges[1:-1], edges[2:]
        increments = cohesion(left, middle) + cohesion(middle, right) - cohesion(left, right)
        heights.append(increments[middle == boundary].item())
        lowest.append(increments.min())
        edges = edges[edges != boundary]
    return np.array(heights), np.array(lowest)
