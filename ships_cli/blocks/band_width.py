"""How far the band reaches: as asked, or as far as LD does; and where that was not far enough."""

from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

import numpy as np

from ships_cli.algebra.ld_band import COMPOSITE, Band, Statistic, band_bytes, ld_band
from ships_cli.blocks.tree import MergeTree
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import Chromosome
from ships_cli.genotypes.runs import parts, ranks
from ships_cli.genotypes.view import Genotypes
from ships_cli.runtime.parallel import Threads

AUTOMATIC_WIDTHS = (100, 150, 200, 300, 500, 700, 1000)
_WHOLE_SNPS = 300  # up to here, all pairs cost less than measuring the decay would
_DECAYED = 0.05  # of the LD between near neighbours
_PROBES, _PROBE_RUN, PROBE_SAMPLES = 256, 4, 1024
_HELD_SNPS = 8192
_MOST_BACKGROUND = 0.02

_LEAST_STRONG_SNPS = 10
_LONG_BLOCK_SHARE = 0.1


@dataclass(frozen=True)
class BandSettings:
    statistic: Statistic = COMPOSITE
    snps: int | None = None
    kb: float | None = None

    def __post_init__(self) -> None:
        if self.statistic not in get_args(Statistic):
            choices = ", ".join(get_args(Statistic))
            raise InputError(f"--ld {self.statistic} is unknown. Choose from {choices}.")
        if self.snps is not None and self.snps < 1:
            raise InputError(f"--band must be at least 1, not {self.snps}.")
        if self.kb is not None and not self.kb > 0:
            raise InputError(f"--band-kb must be above 0, not {self.kb}.")


@dataclass(frozen=True)
class ReachTask:
    """Finds the number of following SNPs that each SNP is compared with."""

    chromosome: Chromosome
    settings: BandSettings

    @property
    def memory(self) -> int:
        probe = band_bytes(2 * _PROBE_RUN * _PROBES, PROBE_SAMPLES, 2 * _PROBE_RUN)
        return probe + _HELD_SNPS * PROBE_SAMPLES

    def run(self, threads: Threads) -> np.ndarray:
        chromosome, settings = self.chromosome, self.settings
        sizes = np.diff(chromosome.edges)
        widths = np.minimum(sizes - 1, min(settings.snps or sizes.max(), sizes.max()))
        if settings.snps is None and settings.kb is None:
            for index in np.flatnonzero(sizes > _WHOLE_SNPS).tolist():
                one = chromosome.take_chromosomes(index, index + 1)
                widths[index] = _automatic_width(one, threads)
        reach = reach_within(sizes, widths)
        if settings.kb is not None:
            for snps in parts(chromosome.edges):
                positions = chromosome.positions[snps]
                furthest = positions + int(min(settings.kb * 1000 + 1e-6, positions[-1]))
                within = positions.searchsorted(furthest, "right") - 1 - np.arange(len(positions))
                reach[snps] = np.minimum(reach[snps], within)
        return reach.astype(np.int32)


def reach_within(sizes: np.ndarray, widths: np.ndarray | int) -> np.ndarray:
    """The lags of each row of a band that stays inside runs of `sizes` SNPs, each with a width."""
    to_end = np.repeat(sizes - 1, sizes) - ranks(sizes)
    return np.minimum(np.repeat(np.broadcast_to(widths, sizes.shape), sizes), to_end)


def chromosome_lengths(chromosome: Chromosome) -> np.ndarray:
    """The base pairs from the first SNP of each to its last."""
    edges, positions = chromosome.edges, chromosome.positions
    return positions[edges[1:] - 1] - positions[edges[:-1]]


def distant_r2(chromosome: Chromosome, threads: Threads) -> np.ndarray:
    """The r² of a few thousand pairs of SNPs that lie half a chromosome apart."""
    return _probe(_fewer_samples(chromosome), len(chromosome.positions) // 2, threads)


def _fewer_samples(chromosome: Chromosome) -> Chromosome:
    step = -(-chromosome.genotypes.n_samples // PROBE_SAMPLES)
    return chromosome.take_samples(slice(None, None, step))


def _automatic_width(chromosome: Chromosome, threads: Threads) -> int:
    """The first width at which mean r² has nearly fallen to that of distant SNPs."""
    n_snps, widest = len(chromosome.positions), AUTOMATIC_WIDTHS[-1]
    chromosome = _fewer_samples(chromosome)
    if n_snps <= _HELD_SNPS:  # the probes would read most of it several times
        chromosome = replace(
            chromosome, genotypes=Genotypes.from_calls(chromosome.genotypes.read())
        )
    # Population structure and kinship raise r² at any distance.
    background = distant_r2(chromosome, threads).mean()
    if n_snps < 4 * widest:  # too short to be sure that its halves are unlinked
        background = min(background, 1 / chromosome.genotypes.n_samples + _MOST_BACKGROUND)
    near = _probe(chromosome, _PROBE_RUN, threads).mean() - background
    for width in AUTOMATIC_WIDTHS[:-1]:
        if width + 2 * _PROBE_RUN > n_snps:
            return width
        found = _probe(chromosome, width, threads).mean(axis=(1, 2))
        noise = 3 * found.std() / np.sqrt(len(found))
        if found.mean() - background <= max(_DECAYED * near, noise):
            return width
    return widest


def _probe(chromosome: Chromosome, lag: int, threads: Threads) -> np.ndarray:
    """The r² between two short runs of SNPs `lag` apart, at places along the chromosome."""
    last = len(chromosome.positions) - lag - _PROBE_RUN
    places = np.linspace(0, last, min(_PROBES, 1 + last // _PROBE_RUN)).astype(int)
    run = np.arange(_PROBE_RUN)
    snps = places[:, None] + np.concatenate([run, run + lag])
    width = 2 * _PROBE_RUN - 1
    probed = chromosome.genotypes.take(snps.ravel())
    band = ld_band(probed, width, haploid=chromosome.haploid, threads=threads, annotate=False)
    lags = _PROBE_RUN - 1 + run - run[:, None]
    return band.values.reshape(len(places), -1, width)[:, run[:, None], lags]


class Stretch(NamedTuple):
    """SNPs `first` to `last`, where strong LD outruns the band."""

    first: int
    last: int
    matters: bool  # a wider band is likely to change its blocks


def outrun_stretches(band: Band, tree: MergeTree, starts: np.ndarray, local: bool) -> list[Stretch]:
    """Where many SNPs have strong LD with the last ones that the band compares them with.

    `starts` are the blocks, and `local` says whether the local rule cut them.
    """
    rows, edges = np.flatnonzero(band.outruns), tree.edges
    rows = rows[rows + band.reach[rows] < edges[edges.searchsorted(rows, "right")] - 1]
    if len(rows) < _LEAST_STRONG_SNPS:
        return []
    ends = rows + band.reach[rows]
    if local:  # it reads nothing into a band's end; but Ward does, if many blocks are that long
        sizes, first = np.diff(starts, append=tree.n_items), starts.searchsorted(edges[:-1])
        long = np.add.reduceat(sizes > band.reach[starts] + 1, first, dtype=np.int64)
        narrow = long > _LONG_BLOCK_SHARE * np.add.reduceat(sizes > 1, first, dtype=np.int64)
        felt = narrow[edges.searchsorted(rows, "right") - 1]
    else:  # LD that jumps over whole blocks cannot join them, and within one has nothing to join
        felt = starts.searchsorted(ends, "right") - starts.searchsorted(rows, "right") == 1
    stretches = np.split(np.arange(len(rows)), np.flatnonzero(rows[1:] > ends[:-1]) + 1)
    return [
        Stretch(int(rows[s[0]]), int(ends[s[-1]]), bool(felt[s].sum() >= _LEAST_STRONG_SNPS))
        for s in stretches
        if len(s) >= _LEAST_STRONG_SNPS
    ]
