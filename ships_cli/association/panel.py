"""Blocks of variants as floats, a batch at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import Protocol, TypeVar

import numpy as np

from ships_cli.algebra.products import WIDTH
from ships_cli.association.long_rows import FEW_ROWS, LONG, dots
from ships_cli.genotypes.runs import edges_of, ranks
from ships_cli.kernels.regression.group_descent import add_block_squares
from ships_cli.runtime.parallel import SERIAL, Threads, spans

Result = TypeVar("Result")

# A batch has so many calls. It grows to hold more blocks, since each has a cost in Python; but
# beyond the most it would leave the cache, and take fresh pages from the system each time.
_BATCH_CALLS, _MOST_BATCH_CALLS = 1 << 20, 1 << 22
_BATCH_SNPS, _FEWEST_BATCH_SNPS = 64, 8
_SCORED_AT_ONCE = 1 << 17  # variants
_CORRECTED = 16
_RANK_TOLERANCE = 1e-6  # of a block's largest eigenvalue; float32 products resolve no less


class Rows(Protocol):
    """Standardised genotypes, (variants, samples), with the covariates taken out."""

    @property
    def scale(self) -> np.ndarray: ...

    def rows(self, variants: np.ndarray) -> np.ndarray: ...

    def times(self, columns: np.ndarray, variants: slice) -> np.ndarray: ...


@dataclass(frozen=True)
class Batch:
    """Some blocks, and their variants block after block."""

    blocks: np.ndarray
    sizes: np.ndarray
    variants: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return edges_of(self.sizes)[:-1]

    def by_size(self, n_samples: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Places of blocks whose algebra one call does, and (blocks, size) of their variants.

        Those are equally large. But a batch of long rows has few blocks, so its small ones go
        together, and -1 fills their places up.
        """
        starts, widths = self.starts, self.sizes.copy()
        if n_samples >= LONG and (small := (widths > 1) & (widths <= FEW_ROWS)).any():
            widths[small] = widths[small].max()
        for width in np.unique(widths):
            alike, within = np.flatnonzero(widths == width), np.arange(width)
            is_real = within < self.sizes[alike, None]
            yield alike, np.where(is_real, starts[alike, None] + within, -1)


def batch_snps(n_samples: int) -> int:
    usual = max(_BATCH_SNPS, _BATCH_CALLS // n_samples)
    return max(min(usual, _MOST_BATCH_CALLS // n_samples), _FEWEST_BATCH_SNPS)


def batches(sizes: np.ndarray, blocks: np.ndarray, n_samples: int) -> list[Batch]:
    """Of the given blocks, in order. They depend on no resource, so no sum does."""
    if not len(blocks):
        return []
    firsts, places = edges_of(sizes)[blocks], edges_of(sizes[blocks])
    variants = np.repeat(firsts, sizes[blocks]) + ranks(sizes[blocks])
    cuts = np.flatnonzero(np.diff(places[:-1] // batch_snps(n_samples))) + 1
    parts = np.split(blocks, cuts), np.split(variants, places[cuts])
    return [Batch(part, sizes[part], rows) for part, rows in zip(*parts, strict=True)]


def unit_rows(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    return (rows / np.where(lengths > 0, lengths, 1)).astype(np.float32)


def principal_axes(rows: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each block's axes, as columns, and the falling sums of squares on them; 0 past its rank.

    `places` are from `Batch.by_size`.
    """
    if places.shape[1] > rows.shape[1]:
        axes, singular, _ = np.linalg.svd(rows[places], full_matrices=False)
        eigenvalues = np.square(singular, dtype=float)
    else:
        eigenvalues, axes = np.linalg.eigh(_lower_products(rows, places))
        eigenvalues, axes = eigenvalues[:, ::-1], axes[:, :, ::-1].astype(np.float32)
    return axes, np.where(eigenvalues > _RANK_TOLERANCE * eigenvalues[:, :1], eigenvalues, 0)


def _lower_products(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Of each block's rows with each other, (blocks, size, size): at least the lower triangles."""
    count, size = places.shape
    if rows.shape[1] < LONG or size > FEW_ROWS:
        blocks = rows[places] if count > 1 else rows[None, places[0, 0] : places[0, -1] + 1]
        return (blocks @ blocks.mT).astype(float)
    block, i, j = np.nonzero((places >= 0)[:, :, None] & np.tri(size, dtype=bool))
    products = np.zeros((count, size, size))
    products[block, i, j] = dots(rows, rows, places[block, i], places[block, j])
    return products


@dataclass(frozen=True)
class Panel:
    """Genotypes whose first rows are consecutive blocks of the given sizes."""

    genotypes: Rows
    sizes: np.ndarray
    n_samples: int
    threads: Threads = SERIAL
    weights: np.ndarray | None = None  # of each block's penalty, if not the root of its size
    incomplete: np.ndarray | None = None  # the blocks that have a variant with many missing calls

    @cached_property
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

    def correct_highest(self, scores: np.ndarray, columns: np.ndarray) -> None:
        """`block_scores` takes a missing call as the mean, which can double a score by chance.
        Put the true scores in for the incomplete blocks that have the highest."""
        if self.incomplete is None:
            return
        highest = np.argsort(-scores.max(axis=1), kind="stable")[:_CORRECTED]
        wanted = np.isin(np.arange(len(scores)), highest) & self.incomplete

        def lengths(batch: Batch, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return batch.blocks, np.add.reduceat((rows @ columns) ** 2, batch.starts) ** 0.5

        for blocks, found in self.map(lengths, wanted):
            scores[blocks] = found / self.penalty_weights[blocks, None]

    def block_scores(self, columns: np.ndarray) -> np.ndarray:
        """(blocks, columns): the length of each block's rows @ columns, over its penalty weight."""
        edges, scores = edges_of(self.sizes), np.empty((len(self.sizes), columns.shape[1]))
        cuts = np.flatnonzero(np.diff(edges[:-1] // _SCORED_AT_ONCE, prepend=-1, append=-1))
        for (first, stop), group in product(pairwise(cuts), spans(columns.shape[1], WIDTH)):
            products = self.genotypes.times(columns[:, group], slice(edges[first], edges[stop]))
            squares = np.zeros((stop - first, products.shape[1]))
            add_block_squares(
                np.ascontiguousarray(products, float), self.sizes[first:stop], squares
            )
            scores[first:stop, group] = np.sqrt(squares) / self.penalty_weights[first:stop, None]
        return scores
