"""Genotypes drawn on demand, so that any slice costs only its own size."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ships_cli.genotypes.view import MISSING, Source
from ships_cli.kernels.draws import add_successes, scramble


def random_keys(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.integers(0, 2**64, shape, dtype=np.uint64)


def uniform(keys: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """A number in (0, 1) for each key and counter, broadcast together."""
    words = scramble(keys + scramble(counters.astype(np.uint64)))
    return ((words >> np.uint64(32)) + 0.5) / 2**32


def _add(
    counts: np.ndarray,
    row_keys: np.ndarray,
    probabilities: np.ndarray,
    layouts: np.ndarray,
    column_keys: np.ndarray,
    groups: np.ndarray,
) -> None:
    shape = (layouts.max(initial=0) + 1, counts.shape[1])
    add_successes(
        row_keys,
        (probabilities * 2.0**32).astype(np.uint64, order="C"),
        layouts,
        np.broadcast_to(column_keys, shape).astype(np.uint64, order="C"),
        np.broadcast_to(groups, shape).astype(np.uint32, order="C"),
        counts,
    )


class Ancestry(Protocol):
    """Where haplotypes come from. The genome is cut into segments, each inherited whole."""

    @property
    def segments(self) -> np.ndarray:
        """The segment of each variant."""

    def frequencies(self, variants: np.ndarray) -> np.ndarray:
        """The frequency of A1 by variant and group of haplotypes."""

    def origins(
        self, segments: np.ndarray, samples: np.ndarray, side: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Founder keys and groups by segment and sample, for one of the two haplotypes.

        Haplotypes with one founder key carry the same alleles.
        """


@dataclass(frozen=True)
class DrawnSource:
    ancestry: Ancestry
    variant_keys: np.ndarray
    n_samples: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.variant_keys), self.n_samples

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        calls = np.zeros((len(variants), len(samples)), np.int8)
        if calls.size:
            segments, layouts = np.unique(self.ancestry.segments[variants], return_inverse=True)
            frequencies = self.ancestry.frequencies(variants)
            for side in (0, 1):
                founders, groups = self.ancestry.origins(segments[:, None], samples, side)
                _add(calls, self.variant_keys[variants], frequencies, layouts, founders, groups)
        return calls


@dataclass(frozen=True)
class MaskedSource:
    """Another source, with calls missing at a rate given by variant and batch of samples."""

    source: Source
    rates: np.ndarray
    batches: np.ndarray
    variant_keys: np.ndarray
    sample_keys: np.ndarray

    @classmethod
    def of(
        cls, source: Source, rates: np.ndarray, batches: np.ndarray, rng: np.random.Generator
    ) -> "MaskedSource":
        return cls(source, rates, batches, *(random_keys(rng, size) for size in source.shape))

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        calls = self.source.read(variants, samples)
        lost = np.zeros_like(calls)
        _add(
            lost,
            self.variant_keys[variants],
            self.rates[variants],
            np.zeros(len(variants), np.intp),
            self.sample_keys[samples],
            self.batches[samples],
        )
        calls *= 1 - lost
        calls += lost * np.int8(MISSING)
        return calls
