"""The reference of Gap(k): the same clustering on SNPs that were permuted independently."""

from itertools import pairwise

import numpy as np

from ships_cli.algebra.gap import GapCurve
from ships_cli.algebra.ld_band import Statistic, band_bytes, ld_band
from ships_cli.blocks.tree import dispersion
from ships_cli.blocks.ward import ward
from ships_cli.genotypes.map_order import Chromosome
from ships_cli.genotypes.runs import edges_of, ranks
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.ld.null import permute_snps
from ships_cli.runtime.parallel import Threads

NULL_SETS = 10
_FEWEST_SNPS, _MOST_SNPS = 64, 512
_RUN = 16  # SNPs are sampled in runs, since neighbours tend to have like frequencies
_MOST_CALLS = 1 << 25


def _sample_sizes(sizes: np.ndarray, n_samples: int) -> np.ndarray:
    """All sets together cost about as much as a short chromosome itself, or less."""
    wanted = (sizes // NULL_SETS).clip(_FEWEST_SNPS, _MOST_SNPS)
    runs = np.minimum(wanted, _MOST_CALLS // (NULL_SETS * n_samples)) // _RUN
    return np.minimum(sizes, np.maximum(runs, 1) * _RUN)


def _sampled_snps(edges: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Runs of SNPs, with what is skipped spread evenly between them."""
    rank, count = ranks(counts), np.repeat(counts, counts)
    skipped = np.repeat(np.diff(edges) - counts, counts)
    gaps = skipped * (2 * (rank // _RUN) + 1) * _RUN // (2 * count)
    return np.repeat(edges[:-1], counts) + rank + gaps


def null_bytes(edges: np.ndarray, n_samples: int, width: int) -> int:
    count = int(_sample_sizes(np.diff(edges), n_samples).sum())
    sets = band_bytes(NULL_SETS * count, n_samples, min(width, _MOST_SNPS))
    return (NULL_SETS + 1) * count * n_samples + sets


def _permuted(
    sample: Chromosome, counts: np.ndarray, seed: int
) -> tuple[Genotypes, np.ndarray | None]:
    """The null sets end to end. Haploid samples are permuted among themselves."""
    groups = [0, sample.genotypes.n_samples]
    if sample.haploid is not None:
        groups.insert(1, int((~sample.haploid).sum()))
        sample = sample.take_samples(np.argsort(sample.haploid, kind="stable"))
    calls = sample.genotypes.read()
    sets = np.empty((NULL_SETS, *calls.shape), np.int8)
    for first, stop in pairwise(groups):
        permute_snps(calls, ranks(counts), first, stop, np.uint64(seed % 2**64), sets)
    return Genotypes.from_calls(sets.reshape(-1, calls.shape[1])), sample.haploid


def permuted_null(
    chromosome: Chromosome, reach: np.ndarray, statistic: Statistic, seed: int, threads: Threads
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The null W_k and its error, as in `MergeTree.dispersion`; each chromosome's chance LD.

    The first two are for SNPs whose mean weight is 1.
    """
    sizes = np.diff(chromosome.edges)
    counts = _sample_sizes(sizes, chromosome.genotypes.n_samples)
    edges, snps = edges_of(counts), _sampled_snps(chromosome.edges, counts)
    sample = Chromosome(
        chromosome.genotypes.take(snps), chromosome.positions[snps], edges, chromosome.haploid
    )
    genotypes, haploid = _permuted(sample, counts, seed)
    limit = np.minimum(reach[snps], np.repeat(counts, counts) - 1 - ranks(counts))
    band = ld_band(
        genotypes, int(limit.max()), statistic,
        reach=np.tile(limit, NULL_SETS), haploid=haploid, threads=threads, annotate=False,
    )  # fmt: skip
    set_edges = edges_of(np.tile(counts, NULL_SETS))
    heights = ward(band.values, None, band.reach, set_edges, band.weights).height
    within = dispersion(heights.reshape(NULL_SETS, len(snps) - len(counts)), edges)
    within /= np.repeat(np.add.reduceat(band.weights[: len(snps)], edges[:-1]) / counts, counts)
    small = GapCurve.from_null_sets(within[0], within)

    neighbours = (
        band.values[:, :1].sum(axis=1, dtype=np.float64).reshape(NULL_SETS, -1).mean(axis=0)
    )
    pairs = np.add.reduceat(limit > 0, edges[:-1])
    chance_ld = np.add.reduceat(neighbours, edges[:-1]) / np.maximum(pairs, 1)

    widths = np.maximum.reduceat(reach, chromosome.edges[:-1])
    return *_stretched(small, counts, sizes, widths), chance_ld


def _stretched(
    sample: GapCurve, counts: np.ndarray, sizes: np.ndarray, widths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The null W_k and its error for chromosomes of `sizes`, from samples of `counts` SNPs.

    W_k of k equal clusters follows from the mean LD. What Ward gains on them is local, so it grows
    with the number of SNPs, and its error with the square root.
    """
    edges = edges_of(counts)
    partners = _partners(counts, widths)[edges[:-1]]
    mean_ld = (counts - 1 - sample.null[edges[:-1]]) / np.where(partners > 0, partners, 1)

    def equal_clusters(lengths: np.ndarray) -> np.ndarray:
        k, length = ranks(lengths) + 1, np.repeat(lengths, lengths)
        return length - k - k * np.repeat(mean_ld, lengths) * _partners(lengths, widths)

    stretch = np.repeat(np.maximum(sizes - 1, 1) / np.maximum(counts - 1, 1), sizes)
    place, first = ranks(sizes) / stretch, np.repeat(edges[:-1], sizes)
    below = place.astype(np.int64)
    above, share = np.minimum(below + 1, np.repeat(counts, sizes) - 1), place - below
    gain, error = (
        known[first + below] * (1 - share) + known[first + above] * share
        for known in (equal_clusters(counts) - sample.null, sample.error)
    )
    return equal_clusters(sizes) - gain * stretch, error * np.sqrt(stretch)


def _partners(sizes: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The mean number of SNPs in a SNP's cluster and band, for k = 1, 2, ... equal clusters."""
    length = np.repeat(sizes, sizes) / (ranks(sizes) + 1)
    lags = np.minimum(np.repeat(widths, sizes), length - 1)
    return 2 * lags - lags * (lags + 1) / length
