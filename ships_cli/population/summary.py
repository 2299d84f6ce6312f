"""What describes clusters: missingness, heterozygosity, Fst, and coordinates to draw them with."""

from dataclasses import dataclass

import numpy as np

from ships_cli.algebra.eigen import leading_eigenpairs
from ships_cli.genotypes.tallies import allele_frequencies, tally_groups
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.calibrated.thresholds import (
    CROSS_BETWEEN,
    CROSS_FIXED,
    CROSS_HALF,
    CROSS_SIZE,
    CROSS_STRAY,
)
from ships_cli.population.matrices import times
from ships_cli.runtime.parallel import SERIAL, Threads

N_COMPONENTS = 10
_SUMMARY_CALLS, _SUMMARY_VARIANTS, _SUMMARY_MEMBERS = 1 << 26, 5000, 2000
_SKETCH_SAMPLES = 200
_BLOCK_WIDTH, _MOST_STEPS = 16, 6


@dataclass(frozen=True)
class Diversity:
    missing: np.ndarray
    heterozygosity: np.ndarray
    fst: np.ndarray  # clusters by clusters
    biparental: np.ndarray  # a mask of clusters: nearly every allele is fixed, or at one half
    n_variants: int


def measure_diversity(
    genotypes: Genotypes, labels: np.ndarray, threads: Threads = SERIAL
) -> Diversity:
    """Fst is Hudson's, as a ratio of sums. Large inputs are thinned, evenly."""
    k, labels = labels.max() + 1, labels.copy()
    for members in (np.flatnonzero(labels == label) for label in range(k)):
        labels[np.delete(members, np.s_[:: -(-len(members) // _SUMMARY_MEMBERS)])] = -1
    n_samples = np.count_nonzero(labels >= 0)
    genotypes = genotypes.thinned(max(_SUMMARY_CALLS // int(n_samples), _SUMMARY_VARIANTS))
    totals, within, between = np.zeros((k, 4)), np.zeros((k, k)), np.zeros((k, k))
    diversity, uneven, fixed = np.zeros((3, k))
    for counts in tally_groups(genotypes, labels, threads):
        totals += np.einsum("vgc->gc", counts)
        alleles = 2.0 * (counts[..., 0] + counts[..., 1] + counts[..., 2])
        p, called = allele_frequencies(counts), (alleles > 0).astype(float)
        within += (p * (1 - p) * alleles / np.maximum(alleles - 1, 1)).T @ called
        between += p.T @ (called - p)
        minor = np.minimum(p, 1 - p)
        minor[minor < CROSS_STRAY] = 0
        diversity += minor.sum(axis=0)
        uneven += (minor * (minor < CROSS_HALF)).sum(axis=0)
        fixed += (minor == 0).sum(axis=0) / genotypes.n_variants
    with np.errstate(invalid="ignore", divide="ignore"):
        fst = 1 - (within + within.T) / (between + between.T)
        heterozygosity = totals[:, 1] / totals[:, :3].sum(axis=1)
    large = np.bincount(labels[labels >= 0]) >= CROSS_SIZE
    cross = large & (uneven < CROSS_BETWEEN * diversity) & (fixed > CROSS_FIXED)
    return Diversity(
        totals[:, 3] / totals.sum(axis=1), heterozygosity, fst, cross, genotypes.n_variants
    )


def nearest_clusters(fst: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's nearest other (-1 if none), and the Fst to it."""
    others = np.where(np.isnan(fst) | np.eye(len(fst), dtype=bool), np.inf, fst)
    least = others.min(axis=1)
    known = np.isfinite(least)
    return np.where(known, others.argmin(axis=1), -1), np.where(known, least, np.nan)


def representatives(labels: np.ndarray, order: np.ndarray) -> np.ndarray:
    """A few hundred samples, evenly spaced along `order`, with some of every cluster."""
    spaced = np.zeros(len(order), bool)
    spaced[np.linspace(0, len(order) - 1, min(len(order), _SKETCH_SAMPLES)).astype(int)] = True
    spaced[np.unique(labels[order], return_index=True)[1]] = True
    return order[spaced]


def principal_coordinates(similarity: np.ndarray, threads: Threads = SERIAL) -> np.ndarray:
    """(samples, N_COMPONENTS): the leading axes of a matrix that came without genotypes."""
    n = len(similarity)
    # A sample's likeness to itself says nothing of ancestry: a near neighbour's stands in for it.
    rows = similarity[:: -(-n // _SKETCH_SAMPLES)]
    rank = max(len(rows) - 3, 0)
    excess = similarity.diagonal() - np.partition(rows, rank, axis=0)[rank]

    def apply(vectors: np.ndarray) -> np.ndarray:
        vectors = vectors - vectors.mean(axis=0)
        image = times(similarity, vectors, threads) - excess[:, None] * vectors
        return image - image.mean(axis=0)

    start = np.random.default_rng(0).standard_normal((n, _BLOCK_WIDTH), np.float32)
    values, vectors = leading_eigenpairs(apply, start, N_COMPONENTS, max_steps=_MOST_STEPS)
    coordinates = np.zeros((n, N_COMPONENTS))
    coordinates[:, : len(values)] = vectors * np.sqrt(np.where(values > 1e-6, values, 0))
    return coordinates
