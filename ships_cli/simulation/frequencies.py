"""Allele frequencies of populations, by Balding-Nichols drift from one ancestor."""

import numpy as np


def common(snps: int, rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(0.05, 0.95, snps)


def mostly_rare(snps: int, rng: np.random.Generator) -> np.ndarray:
    """Density 1/f, as under neutrality: 74% are below 0.05 and 43% below 0.01."""
    return np.exp(rng.uniform(np.log(0.001), np.log(0.2), snps))


def drift(ancestral: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    """Same mean, and a variance of amount x f x (1 - f)."""
    kept = np.clip(ancestral, 1e-9, 1 - 1e-9)
    size = (1 - amount) / amount
    return rng.beta(kept * size, (1 - kept) * size)


def star(ancestral: np.ndarray, count: int, fst: float, rng: np.random.Generator) -> np.ndarray:
    """Frequencies by variant and population; any two populations are `fst` apart."""
    if count == 1:
        return ancestral[:, None]
    return np.column_stack([drift(ancestral, fst, rng) for _ in range(count)])


def balanced_tree(
    ancestral: np.ndarray, count: int, amount: float, rng: np.random.Generator
) -> np.ndarray:
    """Frequencies at the leaves of a tree that halves `count`, with drift on every branch."""
    if count == 1:
        return ancestral[:, None]
    halves = (count - count // 2, count // 2)
    return np.hstack([balanced_tree(drift(ancestral, amount, rng), n, amount, rng) for n in halves])
