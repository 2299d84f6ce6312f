"""Genotypes at two bits a call: decoded once, then read or multiplied as often as a run needs."""

import math
import mmap
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from ships_cli.errors import InputError
from ships_cli.genotypes.view import Genotypes, JoinedSource
from ships_cli.kernels.products.packing import (
    CHUNK,
    PER_WORD,
    pack_calls,
    unpack_calls,
    unpack_shuffled,
)
from ships_cli.kernels.simd import LANES, aligned_vectors
from ships_cli.runtime.parallel import SERIAL, Threads, spans

_MAPPED_BYTES = 1 << 22  # of a store on disk that one read keeps in memory
_FILL_CALLS = 1 << 22  # packed while still in the cache
_FEW_SAMPLES = 512  # under one in this many of the store's, most cache lines need not be read
_FEWEST_FILLED = 64  # variants: each read also has a cost for every sample


def words_for(n_samples: int) -> int:
    return -(-n_samples // PER_WORD)


def store_bytes(n_variants: int, n_samples: int) -> int:
    return 8 * n_variants * words_for(n_samples)


def pack(calls: np.ndarray) -> np.ndarray:
    """int8 (variants, samples) as int64 (variants, words)."""
    words = _zero_words(len(calls), words_for(calls.shape[1]))
    pack_calls(np.ascontiguousarray(calls), words.view(np.uint8))
    return words


def _zero_words(n_rows: int, n_words: int) -> np.ndarray:
    """Kernels load whole vectors, so one may reach past the last row."""
    return np.zeros(n_rows * n_words + LANES, np.int64)[:-LANES].reshape(n_rows, n_words)


@dataclass(frozen=True)
class PackedStore:
    """A `Source`. `words` is int64 (variants, words), coded as in kernels/products/packing.py."""

    words: np.ndarray
    n_samples: int
    mapping: mmap.mmap | None = None  # of a nameless temporary file, when the words are on disk
    origin: Genotypes | None = None  # where another process can read the same calls

    @classmethod
    def fill(
        cls, genotypes: Genotypes, threads: Threads = SERIAL, memory: float = math.inf
    ) -> "PackedStore":
        """In memory if that takes at most `memory` bytes, and otherwise on disk."""
        p, n = genotypes.n_variants, genotypes.n_samples
        size = min(_FILL_CALLS // max(n, 1), genotypes.share(threads.count))
        runs = spans(p, max(size, _FEWEST_FILLED))
        if getattr(genotypes.source, "threads", 1) > 1:  # leave room for its own
            threads = Threads(max(threads.count // 2, 1))
        if store_bytes(p, n) > memory:
            chunks = threads.map(lambda run: pack(genotypes.read(run)), runs)
            return replace(cls.from_chunks(chunks, n, 0), origin=genotypes)
        words = _zero_words(p, words_for(n))
        threads.run(lambda run: pack_calls(genotypes.read(run), words[run].view(np.uint8)), runs)
        return cls(words, n, origin=genotypes)

    @classmethod
    def from_chunks(
        cls, chunks: Iterable[np.ndarray], n_samples: int, memory: float = math.inf
    ) -> "PackedStore":
        """From results of `pack`, however many. They go to disk once they exceed `memory`."""
        held, mapping = bytearray(), None
        with ExitStack() as stack:
            file = None
            for chunk in chunks:
                held += chunk.tobytes()
                if file or len(held) > memory:
                    file = file or stack.enter_context(tempfile.TemporaryFile(buffering=0))
                    _spill(held, file)
            held += bytes(8 * LANES)
            if file:
                _spill(held, file)
                mapping = mmap.mmap(file.fileno(), 0)
        words = np.frombuffer(mapping or held, np.int64)[:-LANES]
        return cls(words.reshape(-1, words_for(n_samples)), n_samples, mapping)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.words), self.n_samples

    @property
    def held_bytes(self) -> int:
        return 0 if self.mapping else self.words.nbytes

    def block(self, variants: np.ndarray, wanted: slice = slice(0, None)) -> "Block":
        """The `wanted` words of some variants, in memory: in place, or copied from the disk."""
        variants = np.ascontiguousarray(variants, np.int64)
        if self.mapping is None:
            return Block(self.words, variants, 0)
        words = _zero_words(len(variants), self.words[:0, wanted].shape[1])
        # Touching one row can map the pages around it, and mapped pages count as our memory.
        for run in spans(len(variants), self._rows_at_once(variants)):
            words[run] = self.words[variants[run], wanted]
            self.mapping.madvise(mmap.MADV_DONTNEED)
        return Block(words, np.arange(len(variants)), wanted.start)

    def _rows_at_once(self, variants: np.ndarray) -> int:
        step = np.abs(np.diff(variants)).mean() if len(variants) > 1 else 1
        return max(int(_MAPPED_BYTES / max(step * self.words.strides[0], 1)), 1)

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        calls = np.empty((len(variants), len(samples)), np.int8)
        samples = np.ascontiguousarray(samples, np.int64)
        in_order = len(samples) * np.array_equal(samples, np.arange(len(samples)))
        shuffled = not in_order and _FEW_SAMPLES * len(samples) > self.n_samples
        scratch = self._shuffling_scratch(len(samples)) if shuffled else None
        for run in spans(len(variants), max(_MAPPED_BYTES // max(self.words.strides[0], 1), 1)):
            block = self.block(variants[run])
            if scratch:
                unpack_shuffled(block.words, block.rows, samples, scratch, calls[run])
            else:
                unpack_calls(block.words.view(np.uint8), block.rows, samples, in_order, calls[run])
        return calls

    def _shuffling_scratch(self, n_read: int) -> tuple[np.ndarray, ...]:
        codes = aligned_vectors(4 * -(-self.n_samples // CHUNK)).ravel()
        return codes, codes.view(np.uint8), np.empty(n_read, np.uint32), np.empty(n_read, np.uint8)

    def excerpt(self, view: Genotypes) -> Genotypes:
        """A Dask worker reads the files themselves, where there are any."""
        if self.origin is not None:
            return self.origin.take(view.variants, view.samples).excerpt()
        return Genotypes.of(replace(PackedStore.fill(view), origin=None))

    def __reduce__(self) -> tuple[object, ...]:
        if self.origin is not None:
            return JoinedSource, ([self.origin],)
        return PackedStore.from_chunks, ([np.asarray(self.words)], self.n_samples)


@dataclass(frozen=True)
class Block:
    """The variants are `words[rows]`, whose first column is the store's `first_word`."""

    words: np.ndarray
    rows: np.ndarray
    first_word: int


def _spill(held: bytearray, file: IO[bytes]) -> None:
    try:
        while held:
            del held[: file.write(held)]
    except OSError as error:
        raise InputError(
            f"The genotypes do not fit in memory, nor in {tempfile.gettempdir()} "
            f"({error.strerror}). Raise --memory, or set TMPDIR to a folder with more room."
        ) from error
