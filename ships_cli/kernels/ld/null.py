"""Genotypes without LD, and the evidence of LD inside clusters."""

import math
from typing import Any

import numpy as np

from ships_cli.kernels.draws import scramble
from ships_cli.kernels.jit import helper, kernel


@helper
def _below(state: Any, limit: int) -> Any:
    return np.int64((scramble(state) >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32))


@kernel
def permute_snps(
    calls: np.ndarray, ranks: np.ndarray, first: int, stop: int, key: Any, sets: np.ndarray
) -> None:
    """Fill columns first..stop of each of `sets` with every SNP's calls in a random order.

    Each SNP is shuffled once, in place, and turned round by a new random amount for each set.
    The draws depend on its rank in its chromosome, not on what else is in `calls`.
    """
    count = stop - first
    for snp in range(len(calls)):
        state = scramble(key + np.uint64(ranks[snp] * calls.shape[1] + first))
        row = calls[snp, first:stop]
        for i in range(count - 1, 0, -1):
            j = _below(state + np.uint64(i), i + 1)
            row[i], row[j] = row[j], row[i]
        for null_set in range(len(sets)):
            turn = _below(state + np.uint64(count + null_set), count)
            head, tail = sets[null_set, snp, first:], sets[null_set, snp, stop - turn :]
            rest = row[turn:]
            for i in range(count - turn):
                head[i] = rest[i]
            for i in range(turn):
                tail[i] = row[i]


@kernel
def surprise_within(
    evidence: np.ndarray,
    reach: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    running: np.ndarray,
    surprise: np.ndarray,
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
        surprise[node] = (
            (total - pairs - pairs * math.log(total / pairs)) / 2 if beyond_chance else 0
        )
