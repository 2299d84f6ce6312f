"""The reference of Gap(k): the same clustering on SNPs that were permuted independently."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ships_cli.blocks.band import Statistic, band_bytes, ld_band
from ships_cli.blocks.ward import full_reach, ward
from ships_cli.gap import GapCurve
from ships_cli.genotypes import Genotypes
from ships_cli.kernels.ld_null import permute_snps
from ships_cli.parallel import SERIAL, Threads

NULL_SETS = 10
_MOST_SNPS = 512
_RUN = 16  # SNPs are sampled in runs, since neighbours tend to have like frequencies
_MOST_CALLS = 1 << 25
_BARRIER = -1e30  # a similarity that keeps two null sets apart until each is one cluster


@dataclass(frozen=True)
class Null:
    """Ward on a sample of SNPs without LD: its dispersions, and the mean LD that chance gives."""

    sample: GapCurve
    chance_ld: float

    def curve(self, within: np.ndarray) -> GapCurve:
        """Gap(k) for a chromosome. Null heights are local, so a sample's serve any length."""
        merges, sampled = len(within) - 1, len(self.sample.null) - 1
        if merges == sampled:
            return GapCurve(within, self.sample.null, self.sample.error)
        known, wanted = np.arange(sampled + 1), np.linspace(0, sampled, merges + 1)
        return GapCurve(
            within,
            np.interp(wanted, known, self.sample.null * (merges / sampled)),
            np.interp(wanted, known, self.sample.error * np.sqrt(merges / sampled)),
        )


def _sample_size(n_snps: int, n_samples: int) -> int:
    runs = min(_MOST_SNPS, _MOST_CALLS // (NULL_SETS * n_samples)) // _RUN
    return min(n_snps, max(runs, 1) * _RUN)


def _sampled_snps(n_snps: int, n_samples: int) -> np.ndarray:
    count = _sample_size(n_snps, n_samples)
    runs = count // _RUN
    if count == n_snps:
        return np.arange(n_snps)
    starts = (2 * np.arange(runs) + 1) * n_snps // (2 * runs) - _RUN // 2
    return (starts[:, None] + np.arange(_RUN)).ravel()


def null_bytes(n_snps: int, n_samples: int) -> int:
    count = _sample_size(n_snps, n_samples)
    return (NULL_SETS + 1) * count * n_samples + band_bytes(NULL_SETS * count, n_samples, count)


def permuted_null(
    genotypes: Genotypes,
    reach: np.ndarray,
    statistic: Statistic,
    haploid: np.ndarray | None,
    seed: int,
    threads: Threads = SERIAL,
) -> Null:
    """Cluster all null sets as one chromosome. Haploid samples are permuted among themselves."""
    snps = _sampled_snps(genotypes.n_variants, genotypes.n_samples)
    count, calls = len(snps), genotypes.read(snps)
    edges = [0, genotypes.n_samples]
    if haploid is not None:
        order = np.argsort(haploid, kind="stable")
        calls, haploid = calls.take(order, axis=1), haploid[order]
        edges.insert(1, int((~haploid).sum()))
    sets = np.empty((NULL_SETS, *calls.shape), np.int8)
    for first, stop in pairwise(edges):
        permute_snps(calls, first, stop, np.uint64(seed % 2**64), sets)

    limit = np.minimum(reach[snps], full_reach(count, count))
    band = ld_band(
        Genotypes.from_calls(sets.reshape(NULL_SETS * count, -1)),
        max(1, int(limit.max())),
        statistic,
        reach=np.concatenate([limit] * NULL_SETS),
        haploid=haploid,
        threads=threads,
    )
    chance_ld = band.values[:, 0].sum(dtype=np.float64) / max(1, np.count_nonzero(band.reach))
    last_rows = slice(count - 1, -1, count)
    band.values[last_rows, 0], band.reach[last_rows] = _BARRIER, 1
    tree = ward(band.values, reach=band.reach)

    inner = NULL_SETS * (count - 1)
    by_set = np.argsort(tree.boundary[:inner] // count, kind="stable")
    within = np.zeros((NULL_SETS, count))
    tree.height[by_set].reshape(NULL_SETS, -1).cumsum(axis=1, out=within[:, 1:])
    return Null(GapCurve.from_null_sets(within[0], within[:, ::-1]), float(chance_ld))
