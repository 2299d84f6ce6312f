"""Genotypes without LD."""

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
