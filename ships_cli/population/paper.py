"""SHIPS as published: Bouaziz, Paccard, Guedj and Ambroise (2012), PLoS ONE 7(10): e45685."""

import heapq
from functools import partial

import numpy as np

from ships_cli.algebra.eigen import leading_eigenpair
from ships_cli.algebra.gap import GapCurve
from ships_cli.population.dispersion import within_dispersion
from ships_cli.population.matrices import block, row_bands
from ships_cli.population.mixture import mixture_split
from ships_cli.population.tree import Tree, prune
from ships_cli.runtime.parallel import SERIAL, Threads, Workers

# Moments of |x - y| / 2 for x and y uniform on {0, 1, 2}: the mean, the variance of the part that
# depends on x alone, and the variance of the part that needs both.
_NULL_MEAN = 4 / 9
_NULL_SAMPLE_VARIANCE = 1 / 162
_NULL_PAIR_VARIANCE = 10 / 81
# Larger null sets are rescaled from this many samples for each cluster.
_NULL_SAMPLES_PER_CLUSTER = 20
_LEAST_NULL_SAMPLES = 1000


def laplacian_angles(weights: np.ndarray) -> np.ndarray:
    """Row-normalised, the Laplacian's two first eigenvectors lie on a circle: give the angles.

    `weights` has a zero diagonal.
    """
    n = len(weights)
    degree = np.maximum(weights.sum(axis=1, dtype=np.float64), np.finfo(np.float32).tiny)
    scale = degree**-0.5
    first = np.sqrt(degree / degree.sum())
    # The known first eigenvector is moved to the mean of the other eigenvalues, out of the way.
    shift = 1 + 1 / (n - 1)

    def apply(vector: np.ndarray) -> np.ndarray:
        along = first @ vector
        rest = (scale * (vector - along * first)).astype(np.float32)
        return scale * (weights @ rest) + (1 - shift) * along * first

    second = leading_eigenpair(apply, n)[1]
    return np.arctan2(second, first)


def _split(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """One side of a node, and the sum of squared similarities across the split."""
    np.fill_diagonal(weights, 0)
    side = mixture_split(laplacian_angles(weights)) if len(weights) > 2 else np.array([False, True])
    chosen = side.astype(np.float32)
    across = sum(
        float((np.square(weights[band]) @ chosen)[~side[band]].sum(dtype=np.float64))
        for band in row_bands(*weights.shape)
    )
    return side, across


def paper_tree(
    similarity: np.ndarray, order: np.ndarray, max_k: int, threads: Threads = SERIAL
) -> Tree:
    """The last `max_k` partitions of reduced-error pruning.

    No split among m samples has a quality above m**2 / 4 times the largest squared similarity,
    so branches that would be pruned before those partitions are never grown.
    """
    peak = float(max(similarity.max(), -similarity.min())) ** 2
    parent, quality = [-1], [np.nan]
    leaf_of = np.zeros(len(order), np.intp)
    waiting = [(-len(order), 0, order)]
    best = [0.0] * max(max_k - 1, 1)  # a heap of the largest qualities so far
    while waiting and len(waiting[0][2]) > 1 and peak * len(waiting[0][2]) ** 2 / 4 >= best[0]:
        _, node, members = heapq.heappop(waiting)
        side, across = _split(block(similarity, members, threads))
        if side.all() or not side.any():
            continue
        quality[node] = across
        heapq.heappushpop(best, across)
        for half in members[~side], members[side]:
            heapq.heappush(waiting, (-len(half), len(parent), half))
            leaf_of[half] = len(parent)
            parent.append(node)
            quality.append(np.nan)
    return prune(np.array(parent), leaf_of, np.array(quality), max_k)[0]


def null_similarity(n: int, n_snps: int, random: np.random.Generator) -> np.ndarray:
    """Allele sharing among uniform random genotypes, drawn from its Gaussian limit."""
    pairs = np.triu(random.standard_normal((n, n), np.float32), 1)
    pairs *= (_NULL_PAIR_VARIANCE / n_snps) ** 0.5
    own = random.standard_normal(n, np.float32) * (_NULL_SAMPLE_VARIANCE / n_snps) ** 0.5
    similarity = (1 - _NULL_MEAN) + (pairs + pairs.T) + (own[:, None] + own)
    np.fill_diagonal(similarity, 1)
    return np.clip(similarity, 0, 1, out=similarity)


def _null_curve(n: int, max_k: int, n_snps: int, seed: int, index: int) -> np.ndarray:
    """W_k of one null set."""
    drawn = min(n, max(_LEAST_NULL_SAMPLES, _NULL_SAMPLES_PER_CLUSTER * max_k))
    null = null_similarity(drawn, n_snps, np.random.default_rng([seed, index]))
    within = within_dispersion(null, paper_tree(null, np.arange(drawn), max_k), squared=True)
    within = np.pad(within, (0, max_k - len(within)), "edge")
    k = np.arange(1, max_k + 1)
    half_square = (_NULL_MEAN**2 + (2 * _NULL_SAMPLE_VARIANCE + _NULL_PAIR_VARIANCE) / n_snps) / 2
    beyond_blind = within - half_square * (drawn - k)
    # A set's chance total shifts all its W_k alike; it says nothing on k, but would swell the SE.
    beyond_blind -= beyond_blind[0]
    # What a fitted partition gains over a blind one grows as the root of the sample count.
    return half_square * (n - k) + beyond_blind * (n / drawn) ** 0.5


def paper_gap(
    similarity: np.ndarray, tree: Tree, n_snps: int, null_sets: int, seed: int, workers: Workers
) -> GapCurve:
    """Gap(k) without logarithm, against uniform genotypes clustered in the same way."""
    null_curve = partial(_null_curve, len(similarity), tree.max_k, n_snps, seed)
    curves = np.array(list(workers.map(null_curve, range(null_sets))))
    return GapCurve.from_null_sets(within_dispersion(similarity, tree, squared=True), curves)
