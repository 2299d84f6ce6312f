"""How often a chromosome's blocks and boundaries come back when individuals are resampled."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ships_cli.blocks.band import Statistic, band_bytes, ld_band
from ships_cli.blocks.cuts import largest_clusters
from ships_cli.blocks.fit import Fit
from ships_cli.blocks.jobs import Job
from ships_cli.blocks.layout import Chromosome
from ships_cli.blocks.tree import Tree
from ships_cli.blocks.ward import ward
from ships_cli.genotypes import Genotypes
from ships_cli.parallel import Threads, spans
from ships_cli.support import FULL_SCALE, SCALES, resample_sizes, support_from_counts

_TREE_BYTES = 150  # for each SNP
_REPLICATES_PER_JOB = 20
_CALLS_PER_JOB = 1 << 28  # keeps a job short, for the progress bar and Ctrl-C


@dataclass(frozen=True)
class Recoveries:
    """For each block: the replicates whose tree held it, and whose cut kept its right edge."""

    scale: int
    blocks: np.ndarray
    boundaries: np.ndarray


def bootstrap_jobs(
    chromosome: Chromosome,
    reach: np.ndarray,
    statistic: Statistic,
    fit: Fit,
    replicates: int,
    seed: int,
) -> list[Job[Recoveries]]:
    """`replicates` at each scale; none where no block could be supported."""
    if not _holds_ld(fit).any():
        return []
    n_snps, n_samples = len(reach), chromosome.genotypes.n_samples
    batch = min(_REPLICATES_PER_JOB, max(1, _CALLS_PER_JOB // (n_snps * n_samples)))
    memory = band_bytes(n_snps, int(resample_sizes(n_samples)[-1]), fit.width)
    memory += n_snps * (_TREE_BYTES + 2 * n_samples * (batch > 1))
    work = partial(_replicate, reach=reach, statistic=statistic, starts=fit.starts, seed=seed)
    return [
        Job(chromosome, partial(work, scale=scale, replicates=range(replicates)[span]), memory)
        for scale in range(len(SCALES))
        for span in spans(replicates, batch)
    ]


def _replicate(
    chromosome: Chromosome,
    threads: Threads,
    reach: np.ndarray,
    statistic: Statistic,
    starts: np.ndarray,
    seed: int,
    scale: int,
    replicates: range,
) -> Recoveries:
    """A replicate draws the same individuals on every chromosome, in whichever job it falls."""
    if len(replicates) > 1:  # decode the file once for all of them
        calls = Genotypes.from_calls(chromosome.genotypes.read())
        chromosome = replace(chromosome, genotypes=calls)
    n_samples = chromosome.genotypes.n_samples

    def tree_of(replicate: int) -> Tree:
        rng = np.random.default_rng([seed, scale, replicate])
        drawn = rng.integers(n_samples, size=resample_sizes(n_samples)[scale])
        resampled = chromosome.take_samples(np.sort(drawn))
        band = ld_band(
            resampled.genotypes, int(reach.max()), statistic,
            reach=reach, haploid=resampled.haploid, threads=threads,
        )  # fmt: skip
        return ward(band.values, reach=band.reach)

    found = [recovered(tree_of(replicate), starts) for replicate in replicates]
    return Recoveries(scale, *np.sum(found, axis=0))


def recovered(tree: Tree, starts: np.ndarray) -> np.ndarray:
    """Two rows: which blocks are clusters of the tree, and which end at a boundary of its cut
    into as many blocks."""
    step = np.full(tree.n_items + 1, tree.n_items)
    step[tree.boundary] = np.arange(tree.n_items - 1)
    left, right = step[starts], step[np.append(starts[1:], tree.n_items)]
    step[starts] = -1
    completed = np.maximum.reduceat(step[:-1], starts)
    return np.array([completed < np.minimum(left, right), right >= tree.n_items - len(starts)])


def block_support(
    fit: Fit, n_samples: int, replicates: int, results: Iterable[Recoveries]
) -> dict[str, np.ndarray]:
    """The columns that the results of `bootstrap_jobs` add to the block table."""
    blocks, boundaries = np.zeros((2, len(SCALES), len(fit.starts)), np.int64)
    for result in results:
        blocks[result.scale] += result.blocks
        boundaries[result.scale] += result.boundaries
    # Resampling takes the sample for the truth, chance LD included, so Ward finds the same chance
    # groups again. Only a block with LD beyond chance is credited, and only the edges of one.
    real = _holds_ld(fit)
    support = support_from_counts(blocks * real, replicates, n_samples)
    edges = boundaries[FULL_SCALE, :-1] * (real[:-1] | real[1:]) / replicates
    single = np.diff(fit.starts, append=fit.tree.n_items) == 1
    return {
        "BP": np.where(single, np.nan, support.bp),
        "AU": np.where(single, np.nan, support.au.round(4)),
        "BOUNDARY_SUPPORT": np.append(edges, np.nan),
    }


def _holds_ld(fit: Fit) -> np.ndarray:
    """Which blocks overlap a linked cluster in two SNPs or more."""
    inside = np.ones(fit.tree.n_items, bool)
    inside[largest_clusters(fit.tree, fit.linked)] = False
    inside[fit.starts] = False
    return np.logical_or.reduceat(inside, fit.starts)
