"""Standardised dosages X, variants by samples, formed and multiplied a tile at a time."""

from typing import TYPE_CHECKING

import numpy as np

from ships_cli.genotypes.dosages import ONE_ALLELE, read_dosages
from ships_cli.genotypes.view import Genotypes, Index
from ships_cli.kernels.products.dosages import sum_dosages
from ships_cli.kernels.products.packing import standardise_rows
from ships_cli.runtime.parallel import Threads, spans

if TYPE_CHECKING:
    from ships_cli.algebra.products import Standardised

_TILE_DOSAGES = 1 << 19  # as floats, they stay in the cache
_FEWEST_IN_TILE = 16  # variants
_TILES_IN_TASK = 8


def _tiles(n_variants: int, n_samples: int) -> list[slice]:
    return spans(n_variants, max(_TILE_DOSAGES // max(n_samples, 1), _FEWEST_IN_TILE))


def dosage_moments(
    genotypes: Genotypes, threads: Threads
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each variant: the tally of nearest calls, the mean, and the squares about the mean."""
    sums = np.empty((genotypes.n_variants, 5), np.int64)
    tiles = _tiles(genotypes.n_variants, genotypes.n_samples)
    threads.run(lambda tile: sum_dosages(read_dosages(genotypes, tile), sums[tile]), tiles)
    counts = np.column_stack([genotypes.n_samples - sums[:, :3].sum(axis=1), sums[:, :3]])
    called = np.maximum(genotypes.n_samples - counts[:, 3], 1)
    # Whole numbers as far as they go, so that a constant variant has exactly no spread.
    floor, rest = np.divmod(sums[:, 3], called)
    squares = sums[:, 4] - floor * (sums[:, 3] + rest) - rest * rest / called
    return counts, sums[:, 3] / called / ONE_ALLELE, squares / ONE_ALLELE**2


def dosage_rows(
    genotypes: Genotypes, mean: np.ndarray, scale: np.ndarray, variants: Index
) -> np.ndarray:
    dosages = read_dosages(genotypes, variants)
    rows = np.empty(dosages.shape, np.float32)
    standardise_rows(dosages, ONE_ALLELE, mean[variants].copy(), scale[variants].copy(), rows)
    return rows


def times_by_tile(x: "Standardised", by_sample: np.ndarray, threads: Threads) -> np.ndarray:
    # X has centred rows, so centring changes nothing but the rounding error.
    factor = (by_sample - by_sample.mean(axis=0)).astype(np.float32)
    out = np.empty((x.shape[0], *factor.shape[1:]))

    def multiply(tile: slice) -> None:
        out[tile] = x.rows(tile) @ factor

    threads.run(multiply, _tiles(*x.shape))
    return out


def transposed_times_by_tile(
    x: "Standardised", by_variant: np.ndarray, threads: Threads
) -> np.ndarray:
    factor, tiles = by_variant.astype(np.float32), _tiles(*x.shape)
    zeros = np.zeros((x.shape[1], *factor.shape[1:]))

    def multiply(task: slice) -> np.ndarray:
        return sum((x.rows(tile).T @ factor[tile] for tile in tiles[task]), zeros)

    return sum(threads.map(multiply, spans(len(tiles), _TILES_IN_TASK)), zeros)
