"""Standardised genotypes as a matrix X, variants by samples: multiplied, but never formed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Literal, Protocol, Self

import numpy as np

from ships_cli.algebra import dosages
from ships_cli.algebra.store import PackedStore, pack, words_for
from ships_cli.genotypes.dosages import DosageSource
from ships_cli.genotypes.view import Genotypes, Index
from ships_cli.kernels.products.packing import CHUNK, PER_WORD, count_codes, standardise_rows
from ships_cli.kernels.products.tables import (
    STRIDE,
    TABLE_ROWS,
    TILE,
    TILE_WORDS,
    multiply_tiles,
)
from ships_cli.kernels.simd import FLOAT_LANES, LANES, aligned_zeros
from ships_cli.runtime.parallel import SERIAL, Threads, spans

Scaling = Literal["sample", "binomial", "none"]

WIDTH = FLOAT_LANES  # columns that a product takes at no extra cost
# Fixed, since partial sums are added in this order.
_PANEL, _STRIPE = 4 * TILE, 16 * TILE  # variants, and samples
_ENOUGH_TASKS = 32
_LEAST_SHARE = 8  # fewer than one in this many of a store's samples are packed anew


class Standardised(Protocol):
    """(genotype - mean) * scale, with 0 for a missing call. Products have float32 accuracy."""

    @property
    def shape(self) -> tuple[int, int]:
        """Variants, samples."""

    @property
    def mean(self) -> np.ndarray: ...

    @property
    def scale(self) -> np.ndarray:
        """0 for a constant variant."""

    @property
    def counts(self) -> np.ndarray:
        """(variants, 4): the numbers of genotypes 0, 1 and 2, and of missing calls."""

    def take(self, variants: Index) -> Self: ...

    def rows(self, variants: Index = slice(None)) -> np.ndarray:
        """float32 (variants, samples)."""

    def missing(self, variants: Index = slice(None)) -> np.ndarray:
        """bool (variants, samples): where there is no call."""

    def times(self, by_sample: np.ndarray) -> np.ndarray:
        """X U: (samples, k) to float64 (variants, k). A vector gives a vector."""

    def transposed_times(self, by_variant: np.ndarray) -> np.ndarray:
        """X' V: (variants, k) to float64 (samples, k)."""


def standardise(
    genotypes: Genotypes, threads: Threads = SERIAL, scaling: Scaling = "sample"
) -> "StandardisedCalls":
    """`sample` gives each variant a mean square of 1, and `binomial` divides by sqrt(2pq)."""
    store, n = genotypes.source, genotypes.n_samples
    if isinstance(store, DosageSource):
        counts, mean, squares = dosages.dosage_moments(genotypes, threads)
        scale = _scale(mean, squares, n, scaling)
        return StandardisedDosages(genotypes, mean, scale, counts, threads)
    in_place = isinstance(store, PackedStore) and _LEAST_SHARE * n >= store.n_samples
    if not in_place or np.bincount(genotypes.samples).max(initial=0) > 1:
        genotypes = Genotypes.of(PackedStore.fill(genotypes, threads))
    counts = count_packed(genotypes, threads)
    called = np.maximum(n - counts[:, 3], 1)
    total = counts[:, 1] + 2 * counts[:, 2]
    squares = (called * (counts[:, 1] + 4 * counts[:, 2]) - total * total) / called
    mean = total / called
    return StandardisedCalls(genotypes, mean, _scale(mean, squares, n, scaling), counts, threads)


def _scale(mean: np.ndarray, squares: np.ndarray, n: int, scaling: Scaling) -> np.ndarray:
    variance = {"sample": squares / n, "binomial": mean * (1 - mean / 2), "none": 1.0}[scaling]
    return np.divide(1, np.sqrt(variance), out=np.zeros(len(mean)), where=squares > 0)


def count_packed(genotypes: Genotypes, threads: Threads = SERIAL) -> np.ndarray:
    """`tally_variants` for distinct samples of a packed store, without unpacking."""
    store, mask = _store_of(genotypes), _sample_mask(genotypes)
    counts = np.zeros((genotypes.n_variants, 4), np.int64)

    def count(span: slice) -> None:
        block = store.block(genotypes.variants[span])
        count_codes(block.words, block.rows, mask, counts[span])

    threads.run(count, spans(len(counts), max(_STRIPE * TILE // max(store.n_samples, 1), 1)))
    counts[:, 0] = genotypes.n_samples - counts[:, 1] - counts[:, 2] - counts[:, 3]
    return counts


@dataclass(frozen=True)
class StandardisedCalls:
    """`Standardised` on a view of a packed store."""

    genotypes: Genotypes
    mean: np.ndarray
    scale: np.ndarray
    counts: np.ndarray
    threads: Threads

    @property
    def shape(self) -> tuple[int, int]:
        return self.genotypes.n_variants, self.genotypes.n_samples

    def take(self, variants: Index) -> Self:
        parts = {name: getattr(self, name)[variants] for name in ("mean", "scale", "counts")}
        return replace(self, genotypes=self.genotypes.take(variants), **parts)

    def rows(self, variants: Index = slice(None)) -> np.ndarray:
        calls = self.genotypes.read(variants).view(np.uint8)
        rows = np.empty(calls.shape, np.float32)
        standardise_rows(calls, 1, self.mean[variants].copy(), self.scale[variants].copy(), rows)
        return rows

    def missing(self, variants: Index = slice(None)) -> np.ndarray:
        return self.genotypes.read(variants) < 0

    def times(self, by_sample: np.ndarray) -> np.ndarray:
        return _by_column_groups(self._times, by_sample, self.shape[0])

    def transposed_times(self, by_variant: np.ndarray) -> np.ndarray:
        return _by_column_groups(self._transposed_times, by_variant, self.shape[1])

    @cached_property
    def _mask(self) -> np.ndarray:
        return _sample_mask(self.genotypes)

    @cached_property
    def _places(self) -> np.ndarray:
        """Where `multiply_tiles` leaves each sample's row."""
        chunk, within = np.divmod(self.genotypes.samples, CHUNK)
        return chunk * CHUNK + within % PER_WORD * LANES + within // PER_WORD

    def _times(self, columns: np.ndarray) -> np.ndarray:
        store, mean = _store_of(self.genotypes), np.ascontiguousarray(self.mean)
        values, total = self._by_stored_sample(columns)
        out = np.zeros((self.shape[0], WIDTH))

        def multiply(task: tuple[slice, slice]) -> tuple[slice, np.ndarray]:
            span, wanted = task
            scratch, block = _scratch(), store.block(self.genotypes.variants[span], wanted)
            first, part = block.first_word, np.zeros((len(block.rows), WIDTH))
            mask, own = self._mask[first:], values[PER_WORD * first :]
            summed = wanted.start - first, wanted.stop - first
            for tile in spans(len(part), TILE):
                factors, rows = (own, own, mean[span][tile]), block.rows[tile]
                multiply_tiles(block.words, rows, mask, -1, summed, *factors, scratch, part[tile])
            if wanted.start == 0:
                part -= mean[span, None] * total
            part *= self.scale[span, None]
            return span, part

        height = min(TILE * max(_STRIPE // max(store.n_samples, 1), 1), _PANEL)
        stripes = spans(store.words.shape[1], _STRIPE // PER_WORD)
        tasks = list(product(spans(len(out), height), stripes))
        for span, part in self.threads.map(multiply, tasks):
            out[span] += part
        return out

    def _by_stored_sample(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """float32 (the store's samples in whole words, WIDTH), and the sums of its columns."""
        samples, k = self.genotypes.samples, columns.shape[1]
        n_words = _store_of(self.genotypes).words.shape[1]
        values = aligned_zeros((PER_WORD * n_words, WIDTH), np.float32)
        # X has centred rows, so centring changes nothing but the rounding error.
        centre = np.einsum("ik->k", columns) / len(columns)

        def place(span: slice) -> np.ndarray:
            some = np.zeros((len(samples[span]), WIDTH), np.float32)
            np.subtract(columns[span], centre, some[:, :k], casting="same_kind")
            values[samples[span]] = some
            return np.einsum("ik->k", some, dtype=float)

        return values, sum(self.threads.map(place, spans(len(samples), _PANEL)), np.zeros(WIDTH))

    def _transposed_times(self, columns: np.ndarray) -> np.ndarray:
        store, ones = _store_of(self.genotypes), np.ones(TILE)
        n_places, panels = -(-store.n_samples // CHUNK) * CHUNK, spans(self.shape[0], _PANEL)
        factors = list(self.threads.map(partial(self._panel_factors, columns), panels))
        # Few samples make few tasks, so then the panels are dealt to several sums.
        n_sums = min(-(-_ENOUGH_TASKS * TILE // n_places), len(panels))
        sums = np.zeros((n_sums, n_places, WIDTH))

        def multiply(task: tuple[int, slice]) -> None:
            turn, stripe = task
            scratch, part = _scratch(), sums[turn, stripe]
            wanted = slice(stripe.start // PER_WORD, stripe.stop // PER_WORD)
            for panel, (both, _) in zip(panels[turn::n_sums], factors[turn::n_sums], strict=True):
                block = store.block(self.genotypes.variants[panel], wanted)
                calls = block.words, block.rows, self._mask[block.first_word :]
                summed = 0, words_for(len(block.rows))
                for tile in spans(len(part), TILE):
                    word = wanted.start + tile.start // PER_WORD - block.first_word
                    multiply_tiles(
                        *calls, word, summed, both[0], both[1], ones, scratch, part[tile]
                    )

        stripes = spans(n_places, _STRIPE // 2 if store.mapping else TILE)  # whole pages of a disk
        self.threads.run(multiply, list(product(range(n_sums), stripes)))
        out, places = np.empty((self.shape[1], WIDTH)), self._places
        centring = sum(total for _, total in factors)

        def finish(span: slice) -> None:
            np.subtract(sums.take(places[span], axis=1).sum(axis=0), centring, out[span])

        self.threads.run(finish, spans(len(out), _PANEL))
        return out

    def _panel_factors(self, columns: np.ndarray, panel: slice) -> tuple[np.ndarray, np.ndarray]:
        """float32 (2, variants in whole words, WIDTH): the factors of a call, and of a missing
        one. Then the sums of the second, which centring takes from every sample."""
        size = panel.stop - panel.start
        both = aligned_zeros((2, PER_WORD * words_for(size), WIDTH), np.float32)
        both[0, :size, : columns.shape[1]] = columns[panel] * self.scale[panel, None]
        np.multiply(both[0, :size], self.mean[panel, None], both[1, :size], casting="same_kind")
        return both, np.einsum("vk->k", both[1], dtype=float)


class StandardisedDosages(StandardisedCalls):
    """`Standardised` on a view of a `DosageSource`. `counts` tallies the nearest calls."""

    def rows(self, variants: Index = slice(None)) -> np.ndarray:
        return dosages.dosage_rows(self.genotypes, self.mean, self.scale, variants)

    def times(self, by_sample: np.ndarray) -> np.ndarray:
        return dosages.times_by_tile(self, by_sample, self.threads)

    def transposed_times(self, by_variant: np.ndarray) -> np.ndarray:
        return dosages.transposed_times_by_tile(self, by_variant, self.threads)


def _by_column_groups(
    multiply: Callable[[np.ndarray], np.ndarray], factor: np.ndarray, n_rows: int
) -> np.ndarray:
    columns = factor[:, None] if factor.ndim == 1 else factor
    if columns.shape[1] == WIDTH:
        return multiply(columns)
    out = np.empty((n_rows, columns.shape[1]))
    for group in spans(columns.shape[1], WIDTH):
        out[:, group] = multiply(columns[:, group])[:, : group.stop - group.start]
    return out.reshape(n_rows, *factor.shape[1:])


def _store_of(genotypes: Genotypes) -> PackedStore:
    assert isinstance(genotypes.source, PackedStore)
    return genotypes.source


def _sample_mask(genotypes: Genotypes) -> np.ndarray:
    """Words with both bits of the view's samples set, padded to whole vectors."""
    chosen = np.zeros((1, -(-genotypes.source.shape[1] // CHUNK) * CHUNK), np.int8)
    chosen[0, genotypes.samples] = -1
    return pack(chosen)[0]


def _scratch() -> tuple[np.ndarray, ...]:
    words = aligned_zeros((TILE_WORDS + 3, STRIDE), np.int64)
    floats = aligned_zeros((2 * TILE + TABLE_ROWS, WIDTH), np.float32)
    digits, gaps, live = words[TILE_WORDS:]
    sums = floats[2 * TILE :], floats[:TILE], floats[TILE : 2 * TILE]
    return words[:TILE_WORDS], digits, digits.view(np.uint8), gaps, live, *sums
