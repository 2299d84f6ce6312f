"""The evidence of LD inside the clusters of a tree, and between their two parts."""

import math

import numpy as np

from ships_cli.kernels.jit import kernel
from ships_cli.kernels.simd import LANES

SIGNIFICANT = 128


@kernel
def log_p_within(
    evidence: np.ndarray,
    reach: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    running: np.ndarray,
    log_p: np.ndarray,
) -> None:
    """Chernoff's bound on -log P of the summed chi-squares inside each range of SNPs.

    `running` is scratch of shape (SNPs + 1, 2), and starts as zeros.
    """
    lags = evidence.shape[1]
    for row in range(len(evidence)):
        running[row + 1, 0] = running[row, 0]
        for lag in range(lags):
            running[row + 1, 0] += evidence[row, lag]
        running[row + 1, 1] = running[row, 1] + min(lags, reach[row])
    for node in range(len(start)):
        whole = max(start[node], stop[node] - lags)
        total = running[whole, 0] - running[start[node], 0]
        pairs = running[whole, 1] - running[start[node], 1]
        for row in range(whole, stop[node]):
            for lag in range(min(stop[node] - row - 1, reach[row])):
                total += evidence[row, lag]
                pairs += 1
        beyond_chance = total > pairs > 0
        log_p[node] = (total - pairs - pairs * math.log(total / pairs)) / 2 if beyond_chance else 0


@kernel
def adjusted_across(
    adjusted: np.ndarray,
    reach: np.ndarray,
    weights: np.ndarray,
    ranges: np.ndarray,
    averaged: bool,
    significant: np.ndarray,
    mean: np.ndarray,
) -> None:
    """Between the two parts of each merge: whether a pair is significant, and the mean |D'|.

    `ranges` is (merges, 3): start, boundary and stop. The byte of SNPs i and j is
    adjusted[i, j - i + i % 8]: 127 times their |D'| beyond ancestry, plus SIGNIFICANT if it is.
    Unless `averaged`, the search ends at the first such pair, and `mean` is not to be used.
    """
    for merge in range(len(ranges)):
        start, boundary, stop = ranges[merge, 0], ranges[merge, 1], ranges[merge, 2]
        seen, summed, pairs, row = 0, 0.0, 0.0, boundary - 1
        while row >= max(start, boundary - adjusted.shape[1]) and (averaged or seen < SIGNIFICANT):
            origin, in_row, partners = row - row % LANES, 0, 0
            for column in range(boundary, min(stop, row + 1 + reach[row])):
                byte = int(adjusted[np.uint64(row), np.uint64(column - origin)])
                seen |= byte
                in_row += (byte & SIGNIFICANT - 1) * weights[np.uint64(column)]
                partners += weights[np.uint64(column)]
            summed += float(in_row) * weights[row]
            pairs += float(partners) * weights[row]
            row -= 1
        significant[merge], mean[merge] = seen >= SIGNIFICANT, summed / pairs / (SIGNIFICANT - 1)
