"""The analysis of one chromosome. It needs nothing but its arguments, so any worker can do it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from ships_cli.blocks.band import Statistic, band_bytes, band_tiles, ld_band, tile_rows
from ships_cli.blocks.band_width import overreaching
from ships_cli.blocks.cuts import Cut, cut_tree
from ships_cli.blocks.independent import RegionPlan, Regions, find_regions
from ships_cli.blocks.jobs import Job
from ships_cli.blocks.layout import Chromosome
from ships_cli.blocks.linkage import linked_merges
from ships_cli.blocks.null import null_bytes, permuted_null
from ships_cli.blocks.tree import Tree
from ships_cli.blocks.ward import full_reach, ward
from ships_cli.gap import GapCurve
from ships_cli.parallel import Threads

_TREE_BYTES = 200  # for each SNP: Ward's working arrays, the tree and the gap curve


@dataclass(frozen=True)
class Fit:
    """`linked` marks the merges within the `gap_k` clusters of the gap rule that hold real LD."""

    tree: Tree
    gap: GapCurve
    gap_k: int
    linked: np.ndarray
    starts: np.ndarray
    width: int
    overreach: list[tuple[int, int]]


def fit_blocks(
    chromosome: Chromosome,
    threads: Threads,
    reach: np.ndarray,
    statistic: Statistic,
    cut: Cut,
    seed: int,
) -> Fit:
    genotypes, haploid, width = chromosome.genotypes, chromosome.haploid, int(reach.max())
    null = permuted_null(genotypes, reach, statistic, haploid, seed, threads)
    band = ld_band(genotypes, width, statistic, reach=reach, haploid=haploid, threads=threads)
    tree = ward(band.values, reach=band.reach)
    gap = null.curve(tree.dispersion())
    gap_k = gap.best_k()
    linked = linked_merges(tree, band, statistic, null.chance_ld)
    linked[tree.n_items - gap_k :] = False
    starts = cut_tree(tree, cut, chromosome.positions, linked)
    return Fit(tree, gap, gap_k, linked, starts, width, overreaching(band))


def blocks_job(
    chromosome: Chromosome, reach: np.ndarray, statistic: Statistic, cut: Cut, seed: int
) -> Job[Fit]:
    n_snps, n_samples = len(reach), chromosome.genotypes.n_samples
    memory = band_bytes(n_snps, n_samples, int(reach.max())) + _TREE_BYTES * n_snps
    work = partial(fit_blocks, reach=reach, statistic=statistic, cut=cut, seed=seed)
    return Job(chromosome, work, max(memory, null_bytes(n_snps, n_samples)))


def _fit_regions(
    chromosome: Chromosome, threads: Threads, plan: RegionPlan, statistic: Statistic
) -> tuple[Regions, np.ndarray]:
    """The regions and their mean LD, which takes the whole band's sum and a pass over the edges."""
    genotypes, haploid, width = chromosome.genotypes, chromosome.haploid, plan.band
    row_sums = []

    def tiles() -> Iterator[np.ndarray]:
        for tile in band_tiles(genotypes, width, statistic, haploid, threads):
            row_sums.append(tile.sum(axis=1))
            yield tile

    regions = find_regions(tiles(), plan)
    within, reach = np.concatenate(row_sums, dtype=np.float64), full_reach(plan.n_snps, width)
    for start, stop in pairwise(regions.starts.tolist()):
        rows = slice(max(start, stop - width), stop)
        edge = ld_band(genotypes.take(rows), width, statistic, haploid=haploid, threads=threads)
        within[rows], reach[rows] = edge.values.sum(axis=1), edge.reach
    pairs = np.add.reduceat(reach, regions.starts, dtype=np.int64)
    return regions, np.add.reduceat(within, regions.starts) / np.where(pairs, pairs, np.nan)


def regions_job(
    chromosome: Chromosome, plan: RegionPlan, statistic: Statistic
) -> Job[tuple[Regions, np.ndarray]]:
    rows = min(plan.n_snps, tile_rows(plan.band) + plan.band)
    memory = 2 * band_bytes(rows, chromosome.genotypes.n_samples, plan.band) + 8 * plan.band**2
    return Job(chromosome, partial(_fit_regions, plan=plan, statistic=statistic), memory)
