"""Standardised genotypes, streamed in tiles of equally large blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.products.hard_calls import pack_dosages, unpack_dosages
from ships_cli.runtime.parallel import SERIAL, Threads, spans

Result = TypeVar("Result")

TILE_CALLS = 1 << 20
MIN_TILE_SNPS = 64
_RANK_TOLERANCE = 1e-6  # of a block's largest eigenvalue; float32 products resolve no less


@dataclass(frozen=True)
class Tile:
    """Blocks of one size, so that their linear algebra is a single batched call."""

    blocks: np.ndarray
    packed: np.ndarray  # (blocks, size, bytes)
    moments: np.ndarray  # (blocks, size, 2): mean and 1 / sd
    n_samples: int

    def take(self, chosen: np.ndarray) -> "Tile":
        return Tile(self.blocks[chosen], self.packed[chosen], self.moments[chosen], self.n_samples)

    def rows(self, sample_scale: np.ndarray | None = None) -> np.ndarray:
        """Float32 (SNPs, samples) with mean 0 and variance 1; a missing call is the mean."""
        if sample_scale is None:
            sample_scale = np.ones(self.n_samples, np.float32)
        moments = self.moments.reshape(-1, 2)
        rows = np.empty((len(moments), self.n_samples), np.float32)
        unpack_dosages(self.packed.reshape(len(rows), -1), moments, sample_scale, rows)
        return rows

    def adjusted(self, basis: np.ndarray, sample_scale: np.ndarray | None = None) -> np.ndarray:
        """(blocks, size, samples): the rows less their projection on the orthonormal `basis`."""
        rows = self.rows(sample_scale)
        rows -= (rows @ basis) @ basis.T
        return rows.reshape(len(self.blocks), -1, self.n_samples)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    return (rows / np.where(lengths > 0, lengths, 1)).astype(np.float32)


def principal_axes(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each block's axes, as columns, and the falling sums of squares on them; 0 past its rank."""
    if blocks.shape[1] > blocks.shape[2]:
        axes, singular, _ = np.linalg.svd(blocks, full_matrices=False)
        eigenvalues = np.square(singular, dtype=float)
    else:
        eigenvalues, axes = np.linalg.eigh((blocks @ blocks.mT).astype(float))
        eigenvalues, axes = eigenvalues[:, ::-1], axes[:, :, ::-1].astype(np.float32)
    return axes, np.where(eigenvalues > _RANK_TOLERANCE * eigenvalues[:, :1], eigenvalues, 0)


class Panel:
    """Genotypes whose rows are consecutive blocks of the given sizes.

    The two-bit calls stay in memory if they fit in `cache_bytes`, and are otherwise read again in
    each pass. Tiles depend on neither that nor the threads, so no sum does.
    """

    def __init__(
        self,
        genotypes: Genotypes,
        sizes: np.ndarray,
        threads: Threads = SERIAL,
        cache_bytes: float = np.inf,
    ) -> None:
        self.genotypes, self.sizes, self.threads = genotypes, sizes, threads
        self.n_samples, self.n_blocks = genotypes.n_samples, len(sizes)
        self.starts = np.cumsum(sizes) - sizes
        tile_snps = max(MIN_TILE_SNPS, TILE_CALLS // self.n_samples)
        self._tiling = []
        for size in np.unique(sizes)[::-1]:
            alike = np.flatnonzero(sizes == size)
            self._tiling += [alike[span] for span in spans(len(alike), max(1, tile_snps // size))]
        packed_bytes = genotypes.n_variants * -(-self.n_samples // 4)
        self.cached_bytes = packed_bytes if packed_bytes <= cache_bytes else 0
        self._cache = list(threads.map(self._read, self._tiling)) if self.cached_bytes else None

    def variants_of(self, blocks: np.ndarray) -> np.ndarray:
        """(blocks, size): the rows of the genotypes that a tile covers."""
        return self.starts[blocks, None] + np.arange(self.sizes[blocks[0]])

    def _read(self, blocks: np.ndarray) -> Tile:
        variants = self.variants_of(blocks)
        packed = np.zeros((variants.size, -(-self.n_samples // 4)), np.uint8)
        moments = np.empty((variants.size, 2), np.float32)
        pack_dosages(self.genotypes.read(variants.ravel()), packed, moments)
        shape = (*variants.shape, -1)
        return Tile(blocks, packed.reshape(shape), moments.reshape(shape), self.n_samples)

    def map(
        self, task: Callable[[Tile], Result], wanted: np.ndarray | None = None
    ) -> Iterator[Result]:
        """Run `task` on every tile, or on the parts of them that a mask over blocks marks."""

        def run(index: int) -> Result:
            blocks = self._tiling[index]
            if wanted is None:
                return task(self._cache[index] if self._cache else self._read(blocks))
            chosen = wanted[blocks]
            return task(
                self._cache[index].take(chosen) if self._cache else self._read(blocks[chosen])
            )

        needed = [i for i, ids in enumerate(self._tiling) if wanted is None or wanted[ids].any()]
        return self.threads.map(run, needed)

    def per_block(self, task: Callable[[Tile], np.ndarray]) -> np.ndarray:
        """Gather a task's row for each block of each tile, in block order."""
        results = np.concatenate(list(self.map(task)))
        return results[np.argsort(np.concatenate(self._tiling))]
