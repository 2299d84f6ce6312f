"""How often blocks and their boundaries come back when individuals are resampled."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ships_cli.algebra.bootstrap import FULL_SCALE, SCALES, resample_sizes, support_from_counts
from ships_cli.blocks.ancestry import KnownLoadings
from ships_cli.blocks.cuts import Linkage, cut_tree, first_merges, largest_clusters
from ships_cli.blocks.linkage import haplotype_blocks
from ships_cli.blocks.tasks import ChromosomeFit, TreeTask
from ships_cli.blocks.tree import MergeTree
from ships_cli.genotypes.map_order import Chromosome
from ships_cli.genotypes.view import Genotypes
from ships_cli.runtime.parallel import Threads, spans

_REPLICATES_PER_TASK = 20
_CALLS_PER_TASK = 1 << 27  # keeps a task short, for the progress bar and Ctrl-C


@dataclass(frozen=True)
class Recoveries:
    """For each block: the replicates whose tree held it, and whose cut kept its right edge."""

    scale: int
    blocks: np.ndarray
    boundaries: np.ndarray


@dataclass(frozen=True)
class ReplicateTask:
    """A replicate draws the same individuals on every chromosome, in whichever task it falls."""

    original: TreeTask
    starts: np.ndarray
    ancestry: KnownLoadings | None
    scale: int
    replicates: range

    @property
    def memory(self) -> int:
        held = 2 * _calls(self.original) if len(self.replicates) > 1 else 0
        return held + self.original.memory

    def run(self, threads: Threads) -> Recoveries:
        chromosome = self.original.chromosome
        if len(self.replicates) > 1:  # decode the file once for all of them
            calls = Genotypes.from_calls(chromosome.genotypes.read())
            chromosome = replace(chromosome, genotypes=calls)
        found = [self._recovered(chromosome, replicate, threads) for replicate in self.replicates]
        return Recoveries(self.scale, *np.sum(found, axis=0))

    def _recovered(self, chromosome: Chromosome, replicate: int, threads: Threads) -> np.ndarray:
        task, n_samples = self.original, chromosome.genotypes.n_samples
        rng = np.random.default_rng([task.seed, self.scale, replicate])
        drawn = rng.integers(n_samples, size=resample_sizes(n_samples)[self.scale])
        resampled = chromosome.take_samples(np.sort(drawn))
        # The local rule's boundaries are not the tree's highest, so a count cannot stand for it.
        local = task.cut.select == "local" and self.scale == FULL_SCALE
        band, tree = task.cluster(resampled, self.ancestry, threads, annotate=local)
        found = recovered(tree, self.starts)
        if local:
            linkage = Linkage("local", *haplotype_blocks(tree, band), gap_k=tree.sizes)
            kept = cut_tree(tree, task.cut, (chromosome.positions, chromosome.positions), linkage)
            found[1] = np.isin(np.append(self.starts[1:], 0), kept)
        return found


def _calls(task: TreeTask) -> int:
    return task.chromosome.genotypes.n_variants * task.chromosome.genotypes.n_samples


def recovered(tree: MergeTree, starts: np.ndarray) -> np.ndarray:
    """Which blocks are clusters of the tree; and which end where it is cut into as many blocks."""
    n_merges = len(tree.boundary)
    step = np.full(tree.n_items + 1, n_merges)  # at which the boundary left of an item goes
    step[tree.boundary] = np.arange(n_merges)
    left, right = step[starts], step[np.append(starts[1:], tree.n_items)]
    step[starts] = -1
    completed = np.maximum.reduceat(step[:-1], starts)
    removed = np.append(first_merges(tree, tree.block_counts(starts)), False)
    return np.array([completed < np.minimum(left, right), ~removed[right]])


def replicate_tasks(task: TreeTask, fit: ChromosomeFit, replicates: int) -> list[ReplicateTask]:
    """`replicates` at each scale; none where no block could be supported."""
    if not _holds_ld(fit).any():
        return []
    batch = min(_REPLICATES_PER_TASK, max(1, _CALLS_PER_TASK // _calls(task)))
    return [
        ReplicateTask(task, fit.starts, fit.ancestry, scale, range(replicates)[span])
        for scale in range(len(SCALES))
        for span in spans(replicates, batch)
    ]


def block_support(
    task: TreeTask, fit: ChromosomeFit, replicates: int, results: Iterable[Recoveries]
) -> dict[str, np.ndarray]:
    """The columns that the results of `replicate_tasks` add to the block table."""
    blocks, boundaries = np.zeros((2, len(SCALES), len(fit.starts)), np.int64)
    for result in results:
        blocks[result.scale] += result.blocks
        boundaries[result.scale] += result.boundaries
    # Resampling takes the sample for the truth, chance LD included, so Ward finds the same chance
    # groups again. Only a block with LD beyond chance is credited, and only the edges of one.
    real = _holds_ld(fit)
    support = support_from_counts(blocks * real, replicates, task.chromosome.genotypes.n_samples)
    edges = boundaries[FULL_SCALE] * (real | np.roll(real, -1)) / replicates
    stops = np.append(fit.starts[1:], fit.tree.n_items)
    single = stops - fit.starts == 1
    return {
        "BP": np.where(single, np.nan, support.bp),
        "AU": np.where(single, np.nan, support.au.round(4)),
        "BOUNDARY_SUPPORT": np.where(np.isin(stops, fit.tree.edges), np.nan, edges),
    }


def _holds_ld(fit: ChromosomeFit) -> np.ndarray:
    """Which blocks share two SNPs or more with a linked cluster."""
    joined = np.ones(fit.tree.n_items, bool)
    joined[largest_clusters(fit.tree, fit.linkage.linked)] = False
    joined[fit.starts] = False
    return np.logical_or.reduceat(joined, fit.starts)
