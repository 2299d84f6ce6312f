"""The independent regions of a chromosome, or of some short ones, as a task."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ships_cli.algebra.ld_band import Statistic, band_bytes, band_tiles, ld_band, tile_rows
from ships_cli.blocks.band_width import reach_within
from ships_cli.blocks.independent import RegionPlan, Regions, find_regions, one_region
from ships_cli.genotypes.map_order import Chromosome
from ships_cli.genotypes.runs import full_reach, parts
from ships_cli.runtime.parallel import Threads

Found = tuple[Regions, np.ndarray]  # with the mean LD of each region


@dataclass(frozen=True)
class RegionTask:
    """`plans` has one for each chromosome."""

    chromosome: Chromosome
    plans: list[RegionPlan]
    statistic: Statistic

    @property
    def memory(self) -> int:
        width = max(plan.band for plan in self.plans)
        rows = min(len(self.chromosome.positions), tile_rows(width) + width)
        return 2 * band_bytes(rows, self.chromosome.genotypes.n_samples, width) + 8 * width**2

    def run(self, threads: Threads) -> list[Found]:
        return [self._streamed(threads)] if len(self.plans) == 1 else self._together(threads)

    def _band(self, snps: slice, reach: np.ndarray, threads: Threads) -> np.ndarray:
        return ld_band(
            self.chromosome.genotypes.take(snps), int(reach.max()), self.statistic,
            reach=reach, haploid=self.chromosome.haploid, threads=threads, annotate=False,
        ).values  # fmt: skip

    def _streamed(self, threads: Threads) -> Found:
        """The band is not kept, so the ends of the regions are measured twice."""
        chromosome, (plan,) = self.chromosome, self.plans
        return _split(
            band_tiles(
                chromosome.genotypes, plan.band, self.statistic, chromosome.haploid, threads
            ),
            plan,
            lambda snps: self._band(snps, full_reach(snps.stop - snps.start, plan.band), threads),
        )

    def _together(self, threads: Threads) -> list[Found]:
        """Short chromosomes share one band. Most are one region, and need only its sums."""
        edges, sizes = self.chromosome.edges, np.diff(self.chromosome.edges)
        reach = reach_within(sizes, np.array([plan.band for plan in self.plans]))
        band = self._band(slice(None), reach, threads)
        counted = band.sum(axis=1, dtype=float, where=band >= np.float32(self.plans[0].r2_floor))
        totals = np.add.reduceat(counted, edges[:-1]).tolist()
        means = _means(band.sum(axis=1, dtype=float), reach, edges[:-1])[:, None]
        return [
            (one_region(total), mean) if plan.is_whole else _split_held(band[snps], plan)
            for plan, snps, total, mean in zip(self.plans, parts(edges), totals, means, strict=True)
        ]


def _split_held(band: np.ndarray, plan: RegionPlan) -> Found:
    band = np.ascontiguousarray(band[:, : plan.band])

    def inside(snps: slice) -> np.ndarray:
        reach = full_reach(snps.stop - snps.start, plan.band)
        return band[snps] * (np.arange(plan.band) < reach[:, None])

    return _split([band], plan, inside)


def _split(
    tiles: Iterable[np.ndarray], plan: RegionPlan, inside: Callable[[slice], np.ndarray]
) -> Found:
    """`tiles` are the band's rows, and `inside` gives the band of some SNPs among themselves."""
    row_sums = []

    def summed() -> Iterator[np.ndarray]:
        for tile in tiles:
            row_sums.append(tile.sum(axis=1, dtype=float))
            yield tile

    regions = find_regions(summed(), plan)
    within = np.concatenate(row_sums)
    for start, stop in pairwise(regions.starts.tolist()):
        end = slice(max(start, stop - plan.band), stop)
        within[end] = inside(end).sum(axis=1, dtype=float)
    sizes = np.diff(regions.starts, append=plan.n_snps)
    return regions, _means(within, reach_within(sizes, plan.band), regions.starts)


def _means(row_sums: np.ndarray, reach: np.ndarray, starts: np.ndarray) -> np.ndarray:
    pairs = np.add.reduceat(reach, starts, dtype=np.int64)
    return np.add.reduceat(row_sums, starts) / np.where(pairs, pairs, np.nan)
