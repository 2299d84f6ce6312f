"""The tree and blocks of a chromosome, as a task that needs nothing but its fields to run."""

from dataclasses import dataclass, replace

import numpy as np

from ships_cli.algebra.gap import GapCurve
from ships_cli.algebra.ld_band import (
    COMPOSITE,
    Ancestry,
    Band,
    BandMemory,
    Statistic,
    band_bytes,
    ld_band,
)
from ships_cli.blocks.ancestry import AncestrySource, KnownLoadings
from ships_cli.blocks.band_width import Stretch, outrun_stretches
from ships_cli.blocks.cuts import (
    MEAN_DECIMALS,
    Cut,
    Linkage,
    cut_tree,
    default_rule,
    first_merges,
    linked_share,
)
from ships_cli.blocks.gap_table import GapRows, gap_rows
from ships_cli.blocks.linkage import haplotype_blocks, in_plain_ld
from ships_cli.blocks.null import null_bytes, permuted_null
from ships_cli.blocks.tree import MergeTree
from ships_cli.blocks.ward import ward
from ships_cli.genotypes.map_order import Chromosome
from ships_cli.genotypes.runs import parts
from ships_cli.runtime.parallel import Threads

_TREE_BYTES = 200  # for each SNP: Ward's working arrays, the tree and the gap curve


@dataclass(frozen=True)
class ChromosomeFit:
    """`starts` are the blocks' first SNPs."""

    tree: MergeTree
    linkage: Linkage
    gap: GapRows
    starts: np.ndarray
    outrun: list[Stretch]
    ancestry: KnownLoadings | None


@dataclass(frozen=True)
class TreeTask:
    chromosome: Chromosome
    reach: np.ndarray
    statistic: Statistic
    cut: Cut
    seed: int
    ancestry: AncestrySource | None
    bands: BandMemory

    @property
    def width(self) -> int:
        return int(self.reach.max())

    @property
    def memory(self) -> int:
        n_snps, n_samples = len(self.reach), self.chromosome.genotypes.n_samples
        real = band_bytes(n_snps, n_samples, self.width, self.statistic) + _TREE_BYTES * n_snps
        null = null_bytes(self.chromosome.edges, n_samples, self.width)
        return max(real, null + 4 * n_snps * self.width)  # the last band is still held

    def cluster(
        self, chromosome: Chromosome, ancestry: Ancestry | None, threads: Threads, annotate: bool
    ) -> tuple[Band, MergeTree]:
        """The band and tree of the task's SNPs, in the samples of `chromosome`."""
        band = ld_band(
            chromosome.genotypes, self.width, self.statistic, reach=self.reach,
            haploid=chromosome.haploid, ancestry=ancestry, threads=threads, annotate=annotate,
            memory=self.bands,
        )  # fmt: skip
        return band, ward(band.values, None, self.reach, chromosome.edges, band.weights)

    def run(self, threads: Threads) -> ChromosomeFit:
        chromosome, statistic = self.chromosome, self.statistic
        null, error, chance_ld = permuted_null(
            chromosome, self.reach, statistic, self.seed, threads
        )
        ancestry = self.ancestry.axes_of(chromosome) if self.ancestry else None
        band, tree = self.cluster(chromosome, ancestry, threads, annotate=True)
        weight = np.repeat(np.add.reduceat(band.weights, tree.edges[:-1]) / tree.sizes, tree.sizes)
        gap = GapCurve(tree.dispersion(), null * weight, error * weight)
        gap_k = np.array([gap.take(k).best_k() for k in parts(tree.edges)])
        if statistic == COMPOSITE:
            in_ld, linked = haplotype_blocks(tree, band)
        else:
            in_ld = in_plain_ld(tree, band, statistic, chance_ld, chromosome, threads)
            linked = in_ld & first_merges(tree, gap_k)
            in_ld &= linked_share(tree, linked) > 0
        linkage = Linkage(default_rule(statistic), in_ld, linked, gap_k)
        tree = replace(tree, mean=tree.mean.round(MEAN_DECIMALS))
        starts = cut_tree(tree, self.cut, (chromosome.positions, chromosome.positions), linkage)
        outrun = outrun_stretches(band, tree, starts, self.cut.select == "local")
        rows = gap_rows(gap, tree.sizes, gap_k)
        known = KnownLoadings(band.loadings, ancestry.inflation) if ancestry else None
        return ChromosomeFit(tree, linkage, rows, starts, outrun, known)
