"""The work on a chromosome, as tasks that need nothing but their fields to run."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ships_cli.algebra.gap import GapCurve
from ships_cli.algebra.ld_band import Statistic, band_bytes, band_tiles, ld_band, tile_rows
from ships_cli.blocks.band_width import overreaching
from ships_cli.blocks.cuts import Cut, cut_tree, first_merges
from ships_cli.blocks.independent import RegionPlan, Regions, find_regions
from ships_cli.blocks.linkage import above_background, linked_merges
from ships_cli.blocks.null import null_bytes, permuted_null
from ships_cli.blocks.tree import MergeTree
from ships_cli.blocks.ward import ward
from ships_cli.genotypes.map_order import Chromosome
from ships_cli.genotypes.runs import full_reach, parts
from ships_cli.runtime.parallel import Threads

_TREE_BYTES = 200  # for each SNP: Ward's working arrays, the tree and the gap curve


@dataclass(frozen=True)
class ChromosomeFit:
    """`linked` marks the merges within the `gap_k` clusters of the gap rule that hold real LD."""

    tree: MergeTree
    gap: GapCurve
    gap_k: np.ndarray
    linked: np.ndarray
    starts: np.ndarray
    overreach: list[tuple[int, int]]


@dataclass(frozen=True)
class TreeTask:
    chromosome: Chromosome
    reach: np.ndarray
    statistic: Statistic
    cut: Cut
    seed: int

    @property
    def width(self) -> int:
        return int(self.reach.max())

    @property
    def memory(self) -> int:
        n_snps, n_samples = len(self.reach), self.chromosome.genotypes.n_samples
        real = band_bytes(n_snps, n_samples, self.width) + _TREE_BYTES * n_snps
        return max(real, null_bytes(self.chromosome.edges, n_samples, self.width))

    def run(self, threads: Threads) -> ChromosomeFit:
        chromosome, reach, statistic = self.chromosome, self.reach, self.statistic
        null, error, chance_ld = permuted_null(chromosome, reach, statistic, self.seed, threads)
        band = ld_band(
            chromosome.genotypes, self.width, statistic,
            reach=reach, haploid=chromosome.haploid, threads=threads,
        )  # fmt: skip
        tree = ward(band.values, reach=reach, edges=chromosome.edges)
        gap = GapCurve(tree.dispersion(), null, error)
        gap_k = np.array(
            [GapCurve(gap.within[k], null[k], error[k]).best_k() for k in parts(tree.edges)]
        )
        linked = first_merges(tree, gap_k) & linked_merges(tree, band, statistic, chance_ld)
        if statistic != "dprime":
            linked &= above_background(tree, chromosome, threads)
        starts = cut_tree(tree, self.cut, chromosome.positions, linked)
        return ChromosomeFit(tree, gap, gap_k, linked, starts, overreaching(band, tree.edges))


@dataclass(frozen=True)
class RegionTask:
    chromosome: Chromosome
    plan: RegionPlan
    statistic: Statistic

    @property
    def memory(self) -> int:
        width = self.plan.band
        rows = min(self.plan.n_snps, tile_rows(width) + width)
        return 2 * band_bytes(rows, self.chromosome.genotypes.n_samples, width) + 8 * width**2

    def run(self, threads: Threads) -> tuple[Regions, np.ndarray]:
        """The regions and their mean LD. The band is not kept, so their ends are done twice."""
        genotypes, haploid = self.chromosome.genotypes, self.chromosome.haploid
        width, row_sums = self.plan.band, []

        def tiles() -> Iterator[np.ndarray]:
            for tile in band_tiles(genotypes, width, self.statistic, haploid, threads):
                row_sums.append(tile.sum(axis=1))
                yield tile

        regions = find_regions(tiles(), self.plan)
        within = np.concatenate(row_sums, dtype=np.float64)
        reach = full_reach(self.plan.n_snps, width)
        for start, stop in pairwise(regions.starts.tolist()):
            rows = slice(max(start, stop - width), stop)
            end = ld_band(
                genotypes.take(rows), rows.stop - rows.start - 1, self.statistic,
                haploid=haploid, threads=threads, annotate=False,
            )  # fmt: skip
            within[rows], reach[rows] = end.values.sum(axis=1), end.reach
        pairs = np.add.reduceat(reach, regions.starts, dtype=np.int64)
        return regions, np.add.reduceat(within, regions.starts) / np.where(pairs, pairs, np.nan)
