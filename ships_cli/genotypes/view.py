"""A lazy view of genotypes: what the methods see of any file or array."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ships_cli.genotypes.runs import edges_of, evenly
from ships_cli.runtime.parallel import spans

MISSING = -127
CHUNK_CALLS = 1 << 23
_TASK_CALLS = 1 << 20

Index = slice | np.ndarray


class Source(Protocol):
    """A store of genotypes. It can be pickled, and read from several threads.

    One that holds genotypes in this process also has `excerpt(view)`: the same genotypes as the
    view, on a source that pickles no others. One with a pool of its own has its size, `threads`.
    """

    @property
    def shape(self) -> tuple[int, int]:
        """Variants, samples."""

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class ArraySource:
    """Calls already in memory, as int8 of shape (variants, samples)."""

    calls: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.calls.shape[0], self.calls.shape[1]

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        rows = self.calls[variants]
        return rows if np.array_equal(samples, np.arange(rows.shape[1])) else rows.take(samples, 1)


@dataclass(frozen=True)
class Genotypes:
    """Chosen rows and columns of a source, in the chosen order."""

    source: Source
    variants: np.ndarray
    samples: np.ndarray

    @classmethod
    def of(cls, source: Source) -> "Genotypes":
        return cls(source, np.arange(source.shape[0]), np.arange(source.shape[1]))

    @classmethod
    def from_calls(cls, calls: np.ndarray) -> "Genotypes":
        return cls.of(ArraySource(calls.astype(np.int8, copy=False)))

    @property
    def n_variants(self) -> int:
        return len(self.variants)

    @property
    def n_samples(self) -> int:
        return len(self.samples)

    def take(self, variants: Index = slice(None), samples: Index = slice(None)) -> "Genotypes":
        return replace(self, variants=self.variants[variants], samples=self.samples[samples])

    def thinned(self, most_variants: int) -> "Genotypes":
        """Evenly spaced variants, if there are more than that."""
        return self.take(evenly(self.n_variants, most_variants))

    def read(self, variants: Index = slice(None)) -> np.ndarray:
        """Counts of allele A1, or MISSING, as fresh C-ordered int8 of shape (variants, samples)."""
        return self.source.read(self.variants[variants], self.samples)

    def spans(self, n_threads: int = 1) -> list[slice]:
        """Runs of variants small enough to unpack at once. Only for exact sums may they be cut
        to give work to `n_threads`."""
        return spans(self.n_variants, min(self._holding(CHUNK_CALLS), self.share(n_threads)))

    def share(self, n_threads: int) -> int:
        """The variants for each of the threads, or more if those would not be worth a task."""
        return max(-(-self.n_variants // n_threads), self._holding(_TASK_CALLS))

    def _holding(self, calls: int) -> int:
        return max(calls // max(self.n_samples, 1), 1)

    def chunks(self) -> Iterator[tuple[slice, np.ndarray]]:
        for span in self.spans():
            yield span, self.read(span)

    def excerpt(self) -> "Genotypes":
        return self.source.excerpt(self) if hasattr(self.source, "excerpt") else self

    def __reduce__(self) -> tuple[object, ...]:
        view = self.excerpt()
        return Genotypes, (view.source, view.variants, view.samples)


@dataclass(frozen=True)
class JoinedSource:
    """Views of the same samples, end to end."""

    parts: list[Genotypes]

    @property
    def shape(self) -> tuple[int, int]:
        return sum(part.n_variants for part in self.parts), self.parts[0].n_samples

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        pieces = self._pieces(variants, samples)
        if len(pieces) == 1:
            return pieces[0][1].read()
        values = None
        for rows, piece in pieces:
            part = piece.read()
            if values is None:
                values = np.empty((len(variants), len(samples)), part.dtype)
            values[rows] = part
        assert values is not None
        return values

    def excerpt(self, view: Genotypes) -> Genotypes:
        rows, pieces = zip(*self._pieces(view.variants, view.samples), strict=True)
        return Genotypes.of(JoinedSource(list(pieces))).take(np.concatenate(rows).argsort())

    def _pieces(
        self, variants: np.ndarray, samples: np.ndarray
    ) -> list[tuple[np.ndarray, Genotypes]]:
        """For each part that holds some of `variants`: which of them, and a view of those."""
        starts = edges_of(np.array([part.n_variants for part in self.parts]))
        homes = np.searchsorted(starts, variants, side="right") - 1
        rows = {home: np.flatnonzero(homes == home) for home in np.unique(homes).tolist() or [0]}
        return [
            (own, self.parts[home].take(variants[own] - starts[home], samples))
            for home, own in rows.items()
        ]
