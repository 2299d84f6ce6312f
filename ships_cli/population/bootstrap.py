"""Support for clusters, from resampled segments of the genome."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ships_cli.algebra.bootstrap import FULL_SCALE, SCALES, resample_sizes, support_from_counts
from ships_cli.algebra.sharing import sharing_counts, sharing_from_counts
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.sharing.submatrix import add_weighted
from ships_cli.population.calibrated.genome_wide import GenomeWide, genome_wide_bytes
from ships_cli.population.calibrated.populations import find_populations
from ships_cli.population.calibrated.relatives import ClosePairs, without_small_families
from ships_cli.population.calibrated.splitting import Splitter
from ships_cli.population.clustering import ClusterSettings, find_clusters, grow_tree
from ships_cli.population.completion import fill_unknown
from ships_cli.population.matrices import canonical_order
from ships_cli.runtime.parallel import SERIAL, Threads, Workers, spans

Outcome = tuple[np.ndarray, np.ndarray]
Replicator = Callable[[np.ndarray], Outcome]

SEGMENTS = 50  # each far longer than LD reaches, yet enough of them to resample
# Among hundreds of members one always changes sides, so a cluster need not come back exactly.
SAME_CLUSTER = 0.9  # Jaccard index


@dataclass(frozen=True)
class ClusterSupport:
    bp: np.ndarray  # for each cluster
    au: np.ndarray
    stability: np.ndarray  # for each sample: how often it stayed with its cluster


def bootstrap_bytes(n_samples: int, n_variants: int, threads: int) -> int:
    per_pair = SEGMENTS * _count_type(n_variants).itemsize + 16 * (threads + 1)
    return n_samples**2 * per_pair + threads * genome_wide_bytes(n_samples)


def bootstrap_clusters(
    genotypes: Genotypes,
    chromosomes: np.ndarray,
    relatives: ClosePairs,
    labels: np.ndarray,
    settings: ClusterSettings,
    replicates: int,
    threads: Threads,
    workers: Workers,
    progress: Callable[[int, int], object],
) -> ClusterSupport:
    """Cluster `replicates` resamples at each scale into as many clusters as `labels` has."""
    k, n_segments = labels.max() + 1, min(SEGMENTS, genotypes.n_variants)
    rng = np.random.default_rng(settings.seed)
    even = np.full(n_segments, 1 / n_segments)
    draws = np.concatenate(
        [rng.multinomial(size, even, replicates) for size in resample_sizes(n_segments)]
    )
    fixed = replace(settings, k=int(k), max_k=int(k))
    prepare = partial(_replicator, genotypes, chromosomes, relatives, labels, fixed)
    if workers is threads:
        # One copy of the segments' counts serves all threads.
        outcomes = threads.map(prepare(threads), draws)
    else:
        shares = [draws[span] for span in spans(len(draws), -(-len(draws) // workers.count))]
        batches = workers.map(partial(_batch, prepare), shares)
        outcomes = (outcome for batch in batches for outcome in batch)
    found, stayed = np.zeros((len(SCALES), k), np.int64), np.zeros(len(labels))
    for done, (recovered, kept) in enumerate(outcomes):
        found[done // replicates] += recovered
        stayed += kept * (done // replicates == FULL_SCALE)
        progress(done + 1, len(draws))
    support = support_from_counts(found, replicates, n_segments)
    return ClusterSupport(support.bp, support.au, stayed / replicates)


def _count_type(n_variants: int) -> np.dtype:
    return np.min_scalar_type(2 * -(-n_variants // SEGMENTS))


def _replicator(
    genotypes: Genotypes,
    chromosomes: np.ndarray,
    relatives: ClosePairs,
    labels: np.ndarray,
    settings: ClusterSettings,
    threads: Threads,
) -> Replicator:
    """Counts add up over segments, so a resample is a weighted sum of theirs."""
    n, p = genotypes.n_samples, genotypes.n_variants
    runs = np.array_split(np.arange(p), min(SEGMENTS, p))
    segments = np.empty((len(runs), n, n), _count_type(p))

    def count(segment: int) -> None:
        segments[segment] = sharing_counts(genotypes.take(runs[segment]))

    threads.run(count, range(len(runs)))
    genome_wide = GenomeWide(genotypes, SERIAL, chromosomes, asked_often=True)
    return partial(_replicate, segments, genome_wide, relatives, labels, settings)


def _batch(prepare: Callable[[Threads], Replicator], draws: np.ndarray) -> list[Outcome]:
    return list(map(prepare(SERIAL), draws))


def _replicate(
    segments: np.ndarray,
    genome_wide: GenomeWide,
    relatives: ClosePairs,
    labels: np.ndarray,
    settings: ClusterSettings,
    times: np.ndarray,
) -> Outcome:
    """Which clusters are a node of this resample's tree, and which samples stayed with theirs."""
    n, k = len(labels), labels.max() + 1
    counts = np.zeros((n, n), np.int32)
    add_weighted(segments, times, counts)
    similarity = sharing_from_counts(counts)
    fill_unknown(similarity)
    # A segment drawn twice adds no information: this many variants give the same noise.
    per_segment = genome_wide.genotypes.n_variants / len(times)
    n_snps = max(round(per_segment * times.sum() ** 2 / (times @ times)), 1)
    if settings.method == "paper":
        tree = find_clusters(similarity, settings).tree
    else:
        order = canonical_order(similarity)
        core = without_small_families(relatives, order)
        split = Splitter(similarity, SERIAL, n_snps, is_genome_wide=genome_wide)
        tree = grow_tree(find_populations(split, order, core), settings).tree
    leaves, leaf = np.unique(tree.leaf_of, return_inverse=True)
    overlap = np.zeros((len(leaves), k))
    np.add.at(overlap, (leaf, labels), 1)
    overlap = tree.totals(overlap, leaves)
    jaccard = overlap / (tree.size[:, None] + overlap[0] - overlap)
    nodes = tree.nodes_at(k)
    candidates = np.unique(nodes)
    successor = candidates[jaccard[candidates].argmax(axis=0)]
    return jaccard.max(axis=0) >= SAME_CLUSTER, nodes == successor[labels]
