"""Genotype counts by variant and by sample."""

import numpy as np

from ships_cli.kernels.jit import kernel

_BYTE_RUN = 192  # counts over a run fit a byte, so a vector handles the most calls at once


@kernel
def count_by_variant(calls: np.ndarray, edges: np.ndarray, counts: np.ndarray) -> None:
    """Fill counts[variant, group] with the numbers of genotypes 0, 1, 2 and of missing calls.

    A group is the samples between two successive `edges`.
    """
    for variant in range(calls.shape[0]):
        for group in range(len(edges) - 1):
            ones = twos = missing = 0
            for start in range(edges[group], edges[group + 1], _BYTE_RUN):
                run = calls[variant, start : min(start + _BYTE_RUN, edges[group + 1])]
                run_ones = run_twos = run_missing = np.uint8(0)
                for sample in range(len(run)):
                    run_ones = np.uint8(run_ones + (run[sample] == 1))
                    run_twos = np.uint8(run_twos + (run[sample] == 2))
                    run_missing = np.uint8(run_missing + (run[sample] < 0))
                ones += int(run_ones)
                twos += int(run_twos)
                missing += int(run_missing)
            counts[variant, group, 0] = edges[group + 1] - edges[group] - ones - twos - missing
            counts[variant, group, 1] = ones
            counts[variant, group, 2] = twos
            counts[variant, group, 3] = missing


@kernel
def count_by_sample(calls: np.ndarray, heterozygous: np.ndarray, missing: np.ndarray) -> None:
    """Add each sample's heterozygous and missing calls to its totals."""
    last = len(calls) - 1
    for first in range(0, len(calls), 4):  # four variants are summed in bytes, which is cheaper
        a, b = calls[first], calls[min(first + 1, last)]
        c, d = calls[min(first + 2, last)], calls[min(first + 3, last)]
        has_b, has_c, has_d = first + 1 <= last, first + 2 <= last, first + 3 <= last
        for i in range(len(a)):
            ones = (a[i] == 1) + (has_b & (b[i] == 1)) + (has_c & (c[i] == 1))
            gaps = (a[i] < 0) + (has_b & (b[i] < 0)) + (has_c & (c[i] < 0))
            heterozygous[i] += np.uint8(ones + (has_d & (d[i] == 1)))
            missing[i] += np.uint8(gaps + (has_d & (d[i] < 0)))
