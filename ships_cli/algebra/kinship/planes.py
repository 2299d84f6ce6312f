"""A few thousand variants, laid out sample by sample so that any pair is quick to compare."""

import math
from dataclasses import dataclass

import numpy as np

from ships_cli.algebra.store import PackedStore
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.bits import BITS, transpose
from ships_cli.kernels.kinship.pairs import (
    N_COUNTS,
    WEIGHT_BITS,
    WEIGHT_UNIT,
    add_pair_counts,
    add_squared_differences,
    count_samples,
)
from ships_cli.kernels.products.packing import PER_WORD
from ships_cli.kernels.simd import LANES, aligned_vectors, aligned_zeros
from ships_cli.runtime.parallel import Threads, spans

SAMPLE_SUMS = 6
_STRIPE = 512  # samples in a task
_PAIRS_IN_TASK = 1 << 11
_BAND = 16  # samples whose planes stay in the fastest cache
_SQUARE_BITS = 7
_SQUARE_UNIT = (2**_SQUARE_BITS - 1) / 4


def every_pair(samples: np.ndarray) -> np.ndarray:
    """int32 (pairs, 2), in the order of a matrix's upper triangle."""
    samples = samples.astype(np.int32)
    later = [samples[start:] for start in range(1, len(samples) + 1)]
    return np.column_stack(
        [np.repeat(samples, list(map(len, later))), np.concatenate([samples[:0], *later])]
    )


def both(mask: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Whether both samples of each pair are in the mask. NumPy reduces short rows slowly."""
    return np.asarray(mask[pairs[:, 0]] & mask[pairs[:, 1]])


def either(mask: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return ~both(~mask, pairs)


def room_for(n_samples: int, n_variants: int) -> np.ndarray:
    """Memory for `sample_planes` to use again and again."""
    return aligned_zeros((n_samples * -(-n_variants // BITS) * 2 * LANES,), np.int64)


def sample_planes(
    genotypes: Genotypes, variants: np.ndarray, threads: Threads, room: np.ndarray
) -> np.ndarray:
    """The `planes` of kernels/kinship/pairs.py, in the flat `room`. Variant -1 is all missing."""
    n_vectors = -(-len(variants) // BITS)
    planes = room[: genotypes.n_samples * n_vectors * 2 * LANES].reshape(-1, n_vectors, 2, LANES)
    stripes = Stripes(genotypes, variants)
    threads.run(lambda span: stripes.fill(span, stripes.samples[span], planes), stripes.spans)
    return planes


class Stripes:
    """Turns runs of a store's samples into planes of some variants."""

    def __init__(self, genotypes: Genotypes, variants: np.ndarray) -> None:
        assert isinstance(genotypes.source, PackedStore)
        self._store = store = genotypes.source
        self._real = np.append(variants >= 0, np.zeros(-len(variants) % BITS, bool))
        self._variants = genotypes.variants[variants[variants >= 0]]
        # For each sample of the store: its place in `genotypes`, or -1.
        self.samples = np.full(store.n_samples + -store.n_samples % (BITS // 2), -1)
        self.samples[genotypes.samples] = np.arange(genotypes.n_samples)
        stripe = _STRIPE * (8 if store.mapping else 1)  # each read from the disk has its cost
        self.spans = spans(len(self.samples), stripe)

    def fill(self, span: slice, places: np.ndarray, planes: np.ndarray) -> None:
        """The store's samples in one of `spans` go to those rows of `planes`, unless negative."""
        words = slice(span.start // PER_WORD, span.stop // PER_WORD)
        block, rows = self._store.block(self._variants, words), np.full(len(self._real), -1)
        rows[self._real] = block.rows
        targets = (places[:, None] * math.prod(planes.shape[1:]) + [0, LANES]).ravel()
        first, scratch = words.start - block.first_word, aligned_vectors(BITS)
        transpose(block.words, rows, first, targets, 2 * LANES, scratch, planes.ravel())


def bit_planes(values: np.ndarray, n_bits: int) -> np.ndarray:
    """A whole number for each variant, as int64 (vectors, n_bits, LANES)."""
    padded = np.append(values, np.zeros(-len(values) % BITS, int)).reshape(-1, 1, BITS)
    bits = (padded >> np.arange(n_bits)[:, None] & 1).astype(np.uint8)
    return np.packbits(bits, axis=2, bitorder="little").view(np.int64)


def _whole(values: np.ndarray) -> np.ndarray:
    """Each is rounded so as to make up for those before it, which keeps sums right."""
    return np.diff(np.floor(np.cumsum(values) + 0.5), prepend=0).astype(int)


@dataclass(frozen=True)
class Chunk:
    planes: np.ndarray
    weights: np.ndarray
    threads: Threads

    @classmethod
    def of(
        cls, genotypes: Genotypes, frequencies: np.ndarray, threads: Threads, room: np.ndarray
    ) -> "Chunk":
        weights = _whole(WEIGHT_UNIT * 2 * frequencies * (1 - frequencies))
        planes = sample_planes(genotypes, np.arange(genotypes.n_variants), threads, room)
        return cls(planes, bit_planes(weights.clip(0, 2**WEIGHT_BITS - 1), WEIGHT_BITS), threads)

    @property
    def weight(self) -> float:
        """The sum of 2p(1 - p)."""
        bits = np.bitwise_count(self.weights.view(np.uint64)).sum(axis=(0, 2))
        return float(bits @ 2 ** np.arange(WEIGHT_BITS)) / WEIGHT_UNIT

    def packed(self, samples: np.ndarray, n_variants: int) -> Genotypes:
        """A store of a few samples. Turning their planes back is quicker than unpacking them."""
        words = self.planes[samples].transpose(0, 2, 1, 3).reshape(2 * len(samples), -1)
        rows = np.append(np.arange(len(words)), np.full(-len(words) % BITS, -1))
        out = aligned_vectors(len(self.weights) * BITS + 1, len(rows) // BITS)
        targets = np.arange(len(out) - 1) * out[0].size
        transpose(words, rows, 0, targets, LANES, aligned_vectors(BITS), out.ravel())
        return Genotypes.of(PackedStore(out.reshape(len(out), -1)[:n_variants], len(samples)))

    def count_pairs(self, pairs: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
        """int32 (pairs, N_COUNTS), added to `counts` if those are given."""
        out = np.zeros((len(pairs), N_COUNTS), np.int32) if counts is None else counts
        self.threads.run(
            lambda span: add_pair_counts(self.planes, self.weights, pairs[span], out[span]),
            spans(len(pairs), _PAIRS_IN_TASK),
        )
        return out

    def add_squared_differences(self, sums: np.ndarray) -> None:
        """As the kernel of that name does, for all pairs."""

        def add(stripe: slice) -> None:
            for first in range(stripe.start, stripe.stop, _BAND):
                add_squared_differences(
                    self.planes, self.weights, first, min(first + _BAND, stripe.stop), sums
                )

        self.threads.run(add, spans(len(self.planes), 2 * _BAND)[::-1])

    def sample_sums(self, means: np.ndarray | None = None) -> np.ndarray:
        """(SAMPLE_SUMS, samples). Over each sample's calls g: their number, the number of
        heterozygotes, the sum of 2p(1 - p), and the sum of g² - mean². Then its pairs of
        heterozygous neighbours, and as many as chance would give."""
        means = np.zeros(len(self.weights) * BITS) if means is None else means
        squares = _whole(_SQUARE_UNIT * means**2).clip(0, 2**_SQUARE_BITS - 1)
        everything = bit_planes(np.ones(len(means), int), 1)
        masks = np.concatenate([everything, self.weights, bit_planes(squares, _SQUARE_BITS)], 1)
        factors = np.zeros((SAMPLE_SUMS, 4 + masks.shape[1]))
        factors[0, 4] = factors[1, 0] = factors[4, 2] = factors[5, 3] = 1
        factors[2, 5 : 5 + WEIGHT_BITS] = 2 ** np.arange(WEIGHT_BITS) / WEIGHT_UNIT
        factors[3, :2] = 1, 4
        factors[3, -_SQUARE_BITS:] = -(2 ** np.arange(_SQUARE_BITS)) / _SQUARE_UNIT

        def count(span: slice) -> np.ndarray:
            counts = np.empty((span.stop - span.start, factors.shape[1]))
            count_samples(self.planes[span], masks, counts)
            sums = factors @ counts.T
            sums[5] *= np.square(sums[1] / np.maximum(sums[0], 1))
            return sums

        return np.hstack(list(self.threads.map(count, spans(len(self.planes), 4 * _STRIPE))))
