"""Small cohorts with a known truth, made without the product's simulator."""

import numpy as np

from ships_cli.algebra.sharing import allele_sharing
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.clustering import ClusterSettings, find_clusters
from ships_cli.population.compare import compare_labels


def drifted(ancestral, fst, count, rng):
    """Populations by variants."""
    size = (1 - fst) / fst
    return rng.beta(ancestral * size, (1 - ancestral) * size, (count, len(ancestral)))


def draw(frequencies, rng):
    """Calls for the samples whose frequencies are the rows."""
    return (rng.random((2, *frequencies.T.shape)) < frequencies.T).sum(axis=0, dtype=np.int8)


def populations(sizes, fst=0.03, snps=3000, seed=0):
    """Calls, true labels and each population's frequencies."""
    rng = np.random.default_rng(seed)
    frequencies = drifted(rng.uniform(0.05, 0.95, snps), fst, len(sizes), rng)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return draw(frequencies[truth], rng), truth, frequencies


def sibship(frequencies, size, rng):
    parents = rng.random((2, 2, len(frequencies), 1)) < frequencies[:, None]
    first = rng.random((2, len(frequencies), size)) < 0.5
    return np.where(first, parents[:, 0], parents[:, 1]).sum(axis=0, dtype=np.int8)


def sharing(calls):
    return allele_sharing(Genotypes.from_calls(calls))


def cluster(calls, matrix_only=False, chromosomes=None, **settings):
    genotypes = None if matrix_only else Genotypes.from_calls(calls)
    return find_clusters(
        sharing(calls), ClusterSettings(**settings), genotypes=genotypes, chromosomes=chromosomes
    )


def ari(first, second):
    return compare_labels(np.asarray(first), np.asarray(second)).ari
