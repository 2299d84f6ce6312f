"""Recompute every merge height of an `ld-blocks --ld r2 --band N` run in double precision.

    python scripts/accuracy/heights.py BFILE OUT

The fileset must be one sorted chromosome without missing calls. NumPy alone does the arithmetic.
"""

import sys

import numpy as np

from ships_cli.io.genotypes.filesets import open_cohort
from ships_cli.io.results.files import load_results

ROWS = 500


def r2_tile(calls, width):
    """r² of the first ROWS SNPs with those that follow, zero outside the band."""
    counts, n_samples = calls.astype(np.float32), calls.shape[1]  # whole numbers, so still exact
    sums = counts.sum(axis=1, dtype=np.float64)
    variances = n_samples * (counts**2).sum(axis=1, dtype=np.float64) - sums**2
    variances[variances == 0] = np.inf
    products = (counts[:ROWS] @ counts.T).astype(np.float64)
    r2 = (n_samples * products - np.outer(sums[:ROWS], sums)) ** 2
    return np.tril(np.triu(r2 / np.outer(variances[:ROWS], variances), 1), width)


def pair_sums(genotypes, width, start, stop):
    """The summed r² inside each range: that of its rows, less what passes its right end."""
    rows, beyond = np.zeros(genotypes.n_variants + 1, np.longdouble), np.zeros(len(start))
    order = stop.argsort()
    ends = stop[order]
    for first in range(0, genotypes.n_variants, ROWS):
        r2 = r2_tile(genotypes.read(slice(first, first + ROWS + width)), width)
        rows[first + 1 : first + ROWS + 1] = r2.sum(axis=1)
        corner = np.pad(r2[:, ::-1].cumsum(axis=1)[:, ::-1].cumsum(axis=0), ((1, 0), (0, 1)))
        near = order[slice(*ends.searchsorted([first + 1, first + r2.shape[1]]))]
        top, bottom = ((edge[near] - first).clip(0, len(r2)) for edge in (start, stop))
        beyond[near] += corner[bottom, stop[near] - first] - corner[top, stop[near] - first]
    rows = rows.cumsum()
    return (rows[stop] - rows[start]).astype(np.float64) - beyond


def main(bfile, out):
    saved = load_results(out, "blocks")
    merges, (width,) = saved.table(".merges.tsv"), saved.record["band"].values()
    left, middle, right = merges.FROM - 1, merges.BOUNDARY, merges.TO
    start, stop = np.concatenate([left, middle, left]), np.concatenate([middle, right, right])
    sums = pair_sums(open_cohort(bfile).genotypes, width, start, stop)
    first, second, both = (1 + 2 * sums / (stop - start)).reshape(3, -1)
    error = np.abs(first + second - both - merges.HEIGHT.to_numpy())
    print(f"{len(error)} heights; the largest error is {error.max():.2g}")


if __name__ == "__main__":
    main(*sys.argv[1:])
