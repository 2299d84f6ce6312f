"""Genotype counts over a whole cohort, in one streamed pass."""

from collections.abc import Iterator

import numpy as np

from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.counts import count_by_sample, count_by_variant
from ships_cli.runtime.parallel import SERIAL, Threads


def tally_calls(calls: np.ndarray) -> np.ndarray:
    """For each row of calls: its numbers of genotypes 0, 1, 2 and of missing calls."""
    return tally_runs(calls, np.array([0, calls.shape[1]]))[:, 0]


def tally_runs(calls: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """[variant, run, 4], for the runs of samples between successive `edges`."""
    counts = np.empty((len(calls), len(edges) - 1, 4), np.int64)
    count_by_variant(calls, edges, counts)
    return counts


def tally_groups(
    genotypes: Genotypes, labels: np.ndarray, threads: Threads = SERIAL
) -> Iterator[np.ndarray]:
    """`tally_calls` in each of groups 0, 1, ...: an array [variant, group, 4] for each span.

    Samples with a negative label are left out.
    """
    order = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
    edges = np.searchsorted(labels[order], np.arange(labels.max() + 2))
    grouped = genotypes.take(samples=order)
    return threads.map(lambda span: tally_runs(grouped.read(span), edges), genotypes.spans())


def tally_variants(genotypes: Genotypes, threads: Threads = SERIAL) -> np.ndarray:
    """`tally_calls` for every variant."""
    runs = genotypes.spans(threads.count)
    parts = threads.map(lambda span: tally_calls(genotypes.read(span)), runs)
    return np.concatenate([np.empty((0, 4), np.int64), *parts])


def tally_columns(calls: np.ndarray) -> np.ndarray:
    """Two rows: each sample's number of heterozygous calls, and of missing calls."""
    counts = np.zeros((2, calls.shape[1]), np.int32)
    count_by_sample(calls, counts[0], counts[1])
    return counts


def tally_samples(genotypes: Genotypes, threads: Threads = SERIAL) -> np.ndarray:
    """`tally_columns` over every variant."""
    total, runs = np.zeros((2, genotypes.n_samples), np.int32), genotypes.spans(threads.count)
    for part in threads.map(lambda span: tally_columns(genotypes.read(span)), runs):
        total += part
    return total.astype(np.int64)


def minor_copies(counts: np.ndarray) -> np.ndarray:
    """The copies of the rarer allele, from a tally of variants."""
    return counts[:, 1] + 2 * np.minimum(counts[:, 0], counts[:, 2])


def allele_frequencies(counts: np.ndarray) -> np.ndarray:
    """The frequency of A1 from a tally of variants; 0 where nobody is called."""
    called = counts[..., 0] + counts[..., 1] + counts[..., 2]  # five times as fast as a sum
    return (counts[..., 1] + 2 * counts[..., 2]) / np.maximum(2 * called, 1)
