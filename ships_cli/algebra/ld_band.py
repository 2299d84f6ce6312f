"""LD between each SNP of a chromosome and the SNPs that follow it, streamed from the genotypes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ships_cli.genotypes.runs import full_reach
from ships_cli.genotypes.view import CHUNK_CALLS, MISSING, Genotypes
from ships_cli.kernels.ld import band as counting
from ships_cli.kernels.ld.planes import N_PLANES, count_planes, pack, recode_carriers
from ships_cli.kernels.simd import LANES
from ships_cli.runtime.parallel import SERIAL, Threads, spans

Statistic = Literal["r2", "hap-r2", "dprime", "carrier-r2"]
FORMULAS = {
    "r2": counting.GENOTYPE_R2,
    "hap-r2": counting.HAPLOTYPE_R2,
    "dprime": counting.D_PRIME,
    "carrier-r2": counting.GENOTYPE_R2,
}

_WINDOW_WORDS = 1 << 21  # of one plane, besides the SNPs that the band overlaps
_READ_CALLS = CHUNK_CALLS // 8  # packed while still in the cache
_FEWEST_READ = 64  # SNPs: each read also has a cost for every sample
_TASK_WORD_PAIRS = 1 << 24
_TILE_VALUES = 1 << 23


@dataclass(frozen=True)
class Band:
    """values[i, d - 1] is the LD of SNPs i and i + d for d up to reach[i], and 0 beyond.

    Whatever the statistic, `evidence` holds a chi-square against independence for the first few
    lags, in the same layout, and `edge` marks rows with strong genotype r² in their last lags.
    """

    values: np.ndarray
    reach: np.ndarray
    evidence: np.ndarray
    edge: np.ndarray


def _groups(n_snps: int) -> int:
    return -(-n_snps // LANES)


def _words(n_samples: int) -> int:
    return -(-n_samples // 64)


def _window(n_words: int, width: int) -> int:
    """Rows filled between two rounds of reading."""
    return LANES * _groups(max(_WINDOW_WORDS // n_words, width // 4, 1))


def band_bytes(n_snps: int, n_samples: int, width: int) -> int:
    """The memory that `ld_band` needs."""
    n_words = _words(n_samples)
    held = min(n_snps, _window(n_words, width) + width)
    streamed = held * n_words * (8 * N_PLANES + 4) + 2 * min(n_snps, _FEWEST_READ) * n_samples
    return 4 * n_snps * (width + counting.NEAR_LAGS + 2) + streamed


def _weigh_haploids(calls: np.ndarray, haploid: np.ndarray) -> np.ndarray:
    """List diploid samples twice, so that a haploid one weighs as one haplotype of their two."""
    single, double = calls.compress(haploid, axis=1), calls.compress(~haploid, axis=1)
    single[single == 1] = MISSING
    return np.concatenate([single, double, double], axis=1)


def ld_band(
    genotypes: Genotypes,
    width: int,
    statistic: Statistic = "r2",
    *,
    reach: np.ndarray | None = None,
    haploid: np.ndarray | None = None,
    threads: Threads = SERIAL,
    annotate: bool = True,
) -> Band:
    """LD over the jointly called samples of each pair of SNPs at most `width` apart.

    `reach` limits each row further. `haploid` marks the samples with one copy of the chromosome.
    Without `annotate`, `evidence` and `edge` are empty.
    """
    n_snps, n_samples = genotypes.n_variants, genotypes.n_samples
    n_columns = n_samples if haploid is None else 2 * n_samples - int(haploid.sum())
    n_words = _words(n_columns)
    limit = full_reach(n_snps, width)
    band = Band(
        np.zeros((n_snps, width), np.float32),
        limit if reach is None else np.minimum(limit, reach).astype(np.int32),
        np.zeros((n_snps * annotate, counting.NEAR_LAGS), np.float32),
        np.zeros(n_snps * annotate, np.bool_),
    )

    # A ring holds the planes of one window of rows and of the SNPs that they reach.
    window, overlap = _window(n_words, width), LANES * _groups(width)
    n_groups = _groups(min(n_snps, window + overlap))
    planes = np.zeros((n_groups, N_PLANES, n_words, LANES), np.int64)
    totals = np.zeros((n_groups, N_PLANES, LANES))
    holes = np.zeros((n_groups * LANES, n_words), np.int32)

    def load(snps: slice) -> None:
        calls = genotypes.read(snps)
        if haploid is not None:
            calls = _weigh_haploids(calls, haploid)
        if statistic == "carrier-r2":
            recode_carriers(calls)
        pack(calls, snps.start // LANES, planes, holes)
        count_planes(planes, snps.start // LANES, _groups(len(calls)), totals)

    def fill(rows: slice) -> None:
        scratch = np.empty(counting.COUNT_SCRATCH, np.int64), np.empty(counting.LANE_SCRATCH)
        counting.fill_band(
            planes, totals, holes, n_columns, FORMULAS[statistic], rows.start, rows.stop,
            band.reach, band.values, band.evidence, band.edge, *scratch,
        )  # fmt: skip

    loaded = 0
    for rows in spans(n_snps, window):
        needed = min(rows.stop + overlap, n_snps)
        threads.run(load, _pieces(loaded, needed, max(_READ_CALLS // n_samples, _FEWEST_READ)))
        loaded = needed
        threads.run(fill, _pieces(rows.start, rows.stop, _TASK_WORD_PAIRS // (n_words * width + 1)))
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
    """Slices that cover start..stop in whole groups of about `size` SNPs."""
    whole = spans(stop - start, LANES * _groups(max(size, 1)))
    return [slice(start + piece.start, start + piece.stop) for piece in whole]
