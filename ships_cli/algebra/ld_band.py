"""LD between each SNP of a chromosome and the SNPs that follow it, streamed from the genotypes."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from ships_cli.algebra.store import pack
from ships_cli.genotypes.runs import full_reach
from ships_cli.genotypes.view import CHUNK_CALLS, MISSING, Genotypes
from ships_cli.kernels.ld import band as filling
from ships_cli.kernels.ld.counting import COUNT_SCRATCH, PACK_ROWS
from ships_cli.kernels.ld.planes import (
    N_PLANES,
    N_TOTALS,
    finish_planes,
    groups_in_pack,
    lay_out,
    recode_carriers,
)
from ships_cli.kernels.ld.statistics import FIRST_AXIS
from ships_cli.kernels.ld.vectors import OFFSET
from ships_cli.kernels.simd import LANES, aligned_zeros
from ships_cli.runtime.parallel import SERIAL, Threads, spans

Statistic = Literal["composite-dprime", "r2", "hap-r2", "dprime", "carrier-r2"]
COMPOSITE: Statistic = "composite-dprime"
FORMULAS = {
    COMPOSITE: filling.COMPOSITE_D_PRIME,
    "r2": filling.GENOTYPE_R2,
    "hap-r2": filling.HAPLOTYPE_R2,
    "dprime": filling.D_PRIME,
    "carrier-r2": filling.GENOTYPE_R2,
}

_WINDOW_WORDS = 1 << 20  # of one plane, besides the SNPs that the band overlaps
_THREAD_WORDS = 1 << 16  # of a window for each thread, so that its planes stay in the cache
_READ_CALLS = CHUNK_CALLS // 8  # packed while still in the cache
_FEWEST_READ = 64  # SNPs: each read also has a cost for every sample
_TASK_WORD_PAIRS = 1 << 26
_TILE_VALUES = 1 << 23
WEIGHT_STEP = 2.0**-10  # so that sums of weights are exact
_LEAST_UNEXPLAINED = 0.02
_COMPOSITE_BYTES = 240  # for each SNP: its loadings, in the band and for the kernel


class Ancestry(Protocol):
    """Axes along which the samples' ancestry varies."""

    @property
    def n_axes(self) -> int: ...

    @property
    def inflation(self) -> np.ndarray:
        """For each SNP, how many times kinship beyond the axes raises its chance r²."""

    def loadings(self, snps: slice, calls: np.ndarray) -> np.ndarray:
        """(SNPs, axes): the correlation with each axis of `snps`, whose genotypes are `calls`."""


@dataclass(frozen=True)
class Band:
    """values[i, d - 1] is the LD of SNPs i and i + d for d up to reach[i], and 0 beyond.

    Whatever the statistic, `evidence` holds a chi-square against independence for the first few
    lags, in the same layout, and `outruns` marks rows with strong genotype r² in their last lags.

    The rest is for the composite D' alone. `weights` say how much each SNP tells of recombination:
    sqrt(4pq), in whole WEIGHT_STEPs. `loadings` (SNPs, axes) are the SNPs' correlations with
    ancestry. `adjusted` holds the LD beyond it, as `kernels.ld.evidence.adjusted_across` reads it,
    and `inflation` is that of `Ancestry`.
    """

    values: np.ndarray
    reach: np.ndarray
    evidence: np.ndarray
    outruns: np.ndarray
    weights: np.ndarray
    loadings: np.ndarray
    adjusted: np.ndarray
    inflation: np.ndarray


class BandMemory(threading.local):
    """Room for one band after another in each thread. Fresh memory costs a fifth of filling it."""

    def __init__(self, most_values: int) -> None:
        self._most_values = most_values

    @cached_property
    def _held(self) -> np.ndarray:
        return np.empty(self._most_values, np.float32)  # pages cost nothing until they are used

    def take(self, n_snps: int, width: int) -> np.ndarray:
        return self._held[: n_snps * width].reshape(n_snps, width)

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return BandMemory, (self._most_values,)


def _groups(n_snps: int) -> int:
    return -(-n_snps // LANES)


def _whole_packs(n_snps: int) -> int:
    return PACK_ROWS * -(-n_snps // PACK_ROWS)


def _words(n_samples: int) -> int:
    return -(-n_samples // 64)


def _window(n_words: int, width: int, n_threads: int = 1) -> int:
    """Rows filled between two rounds of reading."""
    wanted = max(_THREAD_WORDS // n_words, 2 * _FEWEST_READ) * n_threads
    rows = min(wanted, _WINDOW_WORDS // n_words)
    return _whole_packs(max(rows, width // 4, 1))


def band_bytes(n_snps: int, n_samples: int, width: int, statistic: Statistic = "r2") -> int:
    """The memory that `ld_band` needs. Further threads bring their own allowance."""
    n_words = _words(n_samples)
    held = min(n_snps, _window(n_words, width) + width)
    streamed = held * n_words * (16 * N_PLANES + 16) + 2 * min(n_snps, _FEWEST_READ) * n_samples
    adjusted = (width + _COMPOSITE_BYTES) * (statistic == COMPOSITE)
    return n_snps * (4 * (width + filling.NEAR_LAGS + 4) + adjusted) + streamed


def _weigh_haploids(calls: np.ndarray, haploid: np.ndarray) -> np.ndarray:
    """List diploid samples twice, so that a haploid one weighs as one haplotype of their two."""
    single, double = calls.compress(haploid, axis=1), calls.compress(~haploid, axis=1)
    single[single == 1] = MISSING
    return np.concatenate([single, double, double], axis=1)


def unexplained_share(loadings: np.ndarray) -> np.ndarray:
    """Of each SNP's variance, by ancestry."""
    return np.maximum(1 - np.square(loadings, dtype=float).sum(axis=1), _LEAST_UNEXPLAINED)


def _snp_traits(
    totals: np.ndarray, n_samples: int, loadings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `traits`, as (SNPs, rows), and the weights. `totals` is (SNPs, 3)."""
    squares, summed, missing = (totals - OFFSET).T
    called = np.maximum(n_samples - missing, 1)
    mean, square = summed / called, squares / called
    variance = np.maximum(square - mean**2, 0)
    skewness = mean * (1 - 3 * square + 2 * mean**2) / np.maximum(variance**1.5, 1e-12)
    unexplained = unexplained_share(loadings)
    weights = np.sqrt(1 - mean**2) * (variance > 0)
    weights = np.maximum(np.rint(weights / WEIGHT_STEP), 1) * WEIGHT_STEP
    return np.column_stack([1 / unexplained, skewness / unexplained, loadings]), weights


def ld_band(
    genotypes: Genotypes,
    width: int,
    statistic: Statistic = "r2",
    *,
    reach: np.ndarray | None = None,
    haploid: np.ndarray | None = None,
    ancestry: Ancestry | None = None,
    threads: Threads = SERIAL,
    annotate: bool = True,
    memory: BandMemory | None = None,
) -> Band:
    """LD over the jointly called samples of each pair of SNPs at most `width` apart.

    `reach` limits each row further. `haploid` marks the samples with one copy of the chromosome.
    `ancestry` is for the composite D'. Without `annotate`, `evidence` and `outruns` are
    empty. In `memory`, values beyond the reach are undefined, and all last until its next use.
    """
    n_snps, n_samples = genotypes.n_variants, genotypes.n_samples
    n_columns = n_samples if haploid is None else 2 * n_samples - int(haploid.sum())
    n_words, limit = _words(n_columns), full_reach(n_snps, width)
    composite, n_axes = statistic == COMPOSITE, ancestry.n_axes if ancestry else 0
    band = Band(
        memory.take(n_snps, width) if memory else np.zeros((n_snps, width), np.float32),
        limit if reach is None else np.minimum(limit, reach).astype(np.int32),
        np.zeros((n_snps * annotate, filling.NEAR_LAGS), np.float32),
        np.zeros(n_snps * annotate, np.bool_),
        np.ones(n_snps),
        np.zeros((n_snps, n_axes), np.float32),
        np.zeros((n_snps * composite, LANES * (_groups(width) + 1)), np.uint8),
        ancestry.inflation if ancestry else np.ones(n_snps),
    )
    # In few samples, much of the LD inside a block would not reach the usual limit.
    least_chi2 = min(filling.BEYOND_CHANCE, n_samples**0.5) * n_columns / n_samples

    # A ring holds the planes of one window of rows and of the SNPs that they reach.
    window, overlap = _window(n_words, width, threads.count), _whole_packs(width)
    n_groups, size = _whole_packs(min(n_snps, window + overlap)) // LANES, groups_in_pack(n_columns)
    planes = aligned_zeros((n_groups, N_PLANES, n_words, LANES), np.int64)
    packs = aligned_zeros((n_groups // size, N_PLANES, n_words * size, LANES), np.int64)
    totals = aligned_zeros((n_groups, N_TOTALS, LANES), np.float64)
    traits = aligned_zeros((n_groups * composite, FIRST_AXIS + n_axes, LANES), np.float64)
    holes = np.zeros((n_groups * LANES, n_words * size + 1), np.int32)

    present = pack(np.ones((1, n_columns), np.int8))

    def load(snps: slice) -> None:
        calls = genotypes.read(snps)
        if ancestry and n_axes:
            band.loadings[snps] = ancestry.loadings(snps, calls)
        if haploid is not None:
            calls = _weigh_haploids(calls, haploid)
        if statistic == "carrier-r2":
            recode_carriers(calls)
        lay_out(pack(calls), present, snps.start // LANES, planes, holes)
        finish_planes(planes, snps.start // LANES, _groups(len(calls)), totals, packs)
        if composite:
            group, lane = np.divmod(np.arange(snps.start, snps.stop) % (n_groups * LANES), LANES)
            traits[group, :, lane], band.weights[snps] = _snp_traits(
                totals[group, :, lane], n_columns, band.loadings[snps]
            )

    def fill_rows(rows: slice) -> None:
        filling.band_filler(FORMULAS[statistic])(
            planes, packs, totals, holes, traits, n_columns, least_chi2,
            rows.start, rows.stop, band.reach, band.values, band.evidence, band.outruns,
            band.adjusted, aligned_zeros((COUNT_SCRATCH,), np.int64),
            np.zeros(filling.LANE_SCRATCH),
        )  # fmt: skip

    loaded = 0
    for rows in spans(n_snps, window):
        needed = min(rows.stop + overlap, n_snps)
        threads.run(load, _pieces(loaded, needed, max(_READ_CALLS // n_samples, _FEWEST_READ)))
        loaded = needed
        # Few tasks, since each one's end waits for Python's lock.
        share = -(-(rows.stop - rows.start) // (2 * threads.count - 1))
        most = min(_TASK_WORD_PAIRS // (n_words * width + 1), share)
        threads.run(fill_rows, _pieces(rows.start, rows.stop, most))
    if haploid is not None:
        np.multiply(band.evidence, n_samples / n_columns, out=band.evidence)
    return band


def tile_rows(width: int) -> int:
    return max(_TILE_VALUES // width, 2 * width)


def band_tiles(
    genotypes: Genotypes,
    width: int,
    statistic: Statistic,
    haploid: np.ndarray | None,
    threads: Threads,
) -> Iterator[np.ndarray]:
    """The values of the band, some rows at a time, for users that never look back."""
    for rows in spans(genotypes.n_variants, tile_rows(width)):
        part, count = genotypes.take(slice(rows.start, rows.stop + width)), rows.stop - rows.start
        reach = np.where(np.arange(part.n_variants) < count, width, 0)
        band = ld_band(
            part, width, statistic, reach=reach, haploid=haploid, threads=threads, annotate=False
        )
        yield band.values[:count]


def _pieces(start: int, stop: int, size: int) -> list[slice]:
    """Slices that cover start..stop in whole packs of about `size` SNPs."""
    whole = spans(stop - start, _whole_packs(max(size, 1)))
    return [slice(start + piece.start, start + piece.stop) for piece in whole]
