"""Blocks of variants as floats, a batch at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from ships_cli.genotypes.runs import edges_of
from ships_cli.runtime.parallel import SERIAL, Threads

Result = TypeVar("Result")

BATCH_CALLS = 1 << 20
MIN_BATCH_SNPS = 64
_RANK_TOLERANCE = 1e-6  # of a block's largest eigenvalue; float32 products resolve no less


class Rows(Protocol):
    """Standardised genotypes, (variants, samples), with the covariates taken out."""

    @property
    def scale(self) -> np.ndarray: ...

    def rows(self, variants: np.ndarray) -> np.ndarray: ...

    def times(self, columns: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Batch:
    """Some blocks, and their variants block after block."""

    blocks: np.ndarray
    sizes: np.ndarray
    variants: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    def by_size(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Places of equally large blocks, and of their variants: one call does their algebra."""
        starts = self.starts
        for size in np.unique(self.sizes):
            alike = np.flatnonzero(self.sizes == size)
            yield alike, starts[alike, None] + np.arange(size)


def batch_snps(n_samples: int) -> int:
    return max(MIN_BATCH_SNPS, BATCH_CALLS // n_samples)


def batches(sizes: np.ndarray, blocks: np.ndarray, n_samples: int) -> list[Batch]:
    """Of the given blocks, in order. They depend on no resource, so no sum does."""
    if not len(blocks):
        return []
    firsts, places = edges_of(sizes)[blocks], edges_of(sizes[blocks])
    variants = np.arange(places[-1]) + np.repeat(firsts - places[:-1], sizes[blocks])
    cuts = np.flatnonzero(np.diff(places[:-1] // batch_snps(n_samples))) + 1
    parts = np.split(blocks, cuts), np.split(variants, places[cuts])
    return [Batch(part, sizes[part], rows) for part, rows in zip(*parts, strict=True)]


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


@dataclass(frozen=True)
class Panel:
    """Genotypes whose first rows are consecutive blocks of the given sizes."""

    genotypes: Rows
    sizes: np.ndarray
    n_samples: int
    threads: Threads = SERIAL
    weights: np.ndarray | None = None  # of each block's penalty, if not the root of its size

    @property
    def penalty_weights(self) -> np.ndarray:
        return np.sqrt(self.sizes) if self.weights is None else self.weights

    @property
    def starts(self) -> np.ndarray:
        return edges_of(self.sizes)[:-1]

    def map(
        self, task: Callable[[Batch, np.ndarray], Result], wanted: np.ndarray
    ) -> Iterator[Result]:
        """Run `task` on the blocks that the mask marks, with their rows."""
        return self.threads.map(
            lambda batch: task(batch, self.genotypes.rows(batch.variants)),
            batches(self.sizes, np.flatnonzero(wanted), self.n_samples),
        )

    def block_scores(self, columns: np.ndarray) -> np.ndarray:
        """(blocks, columns): the length of each block's rows @ columns, over its penalty weight."""
        products = self.genotypes.times(columns)[: self.sizes.sum()]
        return np.sqrt(np.add.reduceat(products**2, self.starts)) / self.penalty_weights[:, None]
