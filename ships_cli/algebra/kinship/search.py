"""Measure the kinship of every pair that may be related.

Variants come in chunks, each spread over the whole genome. The first chunk yields the panel that
ancestry is learnt from, and screens all pairs. The rest refine the pairs that are left.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ships_cli.algebra.kinship import screen as screening
from ships_cli.algebra.kinship.ancestry import PANEL, choose_panel
from ships_cli.algebra.kinship.estimator import Estimator, SampleSums
from ships_cli.algebra.kinship.planes import Chunk
from ships_cli.algebra.kinship.relatives import Request
from ships_cli.algebra.products import count_packed
from ships_cli.genotypes.tallies import allele_frequencies
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.bits import BITS
from ships_cli.kernels.kinship.pairs import MOST_VARIANTS
from ships_cli.kernels.simd import aligned_zeros
from ships_cli.runtime.parallel import Threads, Workers

_FIRST_CHUNK = MOST_VARIANTS // 2
_COMMON = 0.05
_EVERY_PAIR_UP_TO = 3000  # samples
_EVERY_KING_PAIR_UP_TO = 20_000
_PATIENCE, _LEAST_PATIENCE = 80_000, 3  # the first is divided by the number of samples
_DOUBT = 4.0  # standard errors by which an early estimate may fall short
_CHANCE_PARTNERS = 20  # for each sample: unrelated ones that may pass the screen


@dataclass(frozen=True)
class Measured:
    """Candidate pairs, and all that is needed to judge them."""

    pairs: np.ndarray  # int32 (pairs, 2)
    counts: np.ndarray  # as in kernels/kinship/pairs.py
    control_counts: np.ndarray  # likewise, for the panel's controls
    sums: SampleSums
    unlinked: float  # see `Estimator.noise`
    every_pair: bool  # no pair was passed over for its rank


def search_bytes(n_samples: int, n_variants: int) -> int:
    planes = (min(n_variants, MOST_VARIANTS) + BITS) // 4
    ranking = screening.BYTES_PER_SAMPLE + MOST_VARIANTS // 4
    per_sample = planes + 1024 + ranking * (n_samples > _EVERY_PAIR_UP_TO)
    return n_samples * per_sample + 48 * min(n_samples, PANEL) ** 2 + 80 * n_variants


def measure(
    genotypes: Genotypes,
    request: Request,
    threads: Threads,
    workers: Workers,
    progress: screening.Progress,
) -> Measured:
    """`genotypes` are packed, with variants in map order and samples in random order."""
    n, least, king = genotypes.n_samples, request.least, request.king
    tally = count_packed(genotypes, threads)
    frequencies = allele_frequencies(tally)
    hets = 2 * frequencies * (1 - frequencies)
    unlinked = float(np.sqrt(hets @ hets / (hets.sum() or 1))) / 2
    chunks = _chunks(frequencies, n - tally[:, 3])
    room = aligned_zeros((n * -(-max(map(len, chunks)) // BITS) * BITS // 32,), np.int64)
    every_pair = n <= (_EVERY_KING_PAIR_UP_TO if king else _EVERY_PAIR_UP_TO)
    patience = screening.EVERY_PAIR if every_pair else max(_PATIENCE // n, _LEAST_PATIENCE)

    def load(variants: np.ndarray) -> Chunk:
        return Chunk.of(genotypes.take(variants), frequencies[variants], threads, room)

    def estimator_and_errors() -> tuple[Estimator, float, float]:
        """With its error factor, and by how much the remaining variants could change a pair's."""
        adjusted = sums.estimator(request.lines)
        factor = adjusted.noise(panel.controls, control_counts, unlinked).sampling
        unseen = max(1 - sums.weight / (hets.sum() or 1), 0)
        doubt = _DOUBT * factor * unseen**0.5 + 1e-3
        return Estimator.king(n) if king else adjusted, factor, doubt

    chunk = load(chunks[0])
    panel = choose_panel(chunk)
    sums = SampleSums(n, panel)
    sums.add(genotypes.take(chunks[0]), chunk, tally[chunks[0]])
    control_counts = chunk.count_pairs(panel.controls)
    estimator, factor, doubt = estimator_and_errors()
    chance = -factor * NormalDist().inv_cdf(min(_CHANCE_PARTNERS / n, 0.5))
    rule = least, doubt, -1e9 if king and every_pair else chance
    seen = np.maximum(sums.weights, 1e-9) / (1 + (sums.hets == 0))
    pairs = screening.screen(
        genotypes, tally, chunk, estimator, rule, patience, seen, workers, progress
    )
    counts = chunk.count_pairs(pairs)
    for done, variants in enumerate(chunks[1:], 2):
        chunk = load(variants)
        sums.add(genotypes.take(variants), chunk, tally[variants])
        chunk.count_pairs(panel.controls, control_counts)
        chunk.count_pairs(pairs, counts)
        if done.bit_count() == 1 and done < len(chunks):
            estimator, _, doubt = estimator_and_errors()
            kinship, error = estimator.estimate(pairs, counts)
            hopeful = kinship > least - doubt * error
            pairs, counts = pairs[hopeful], counts[hopeful]
    return Measured(pairs, counts, control_counts, sums, unlinked, every_pair)


def _chunks(frequencies: np.ndarray, calls: np.ndarray) -> list[np.ndarray]:
    """The variants, the most informative ones first."""
    weak = (abs(frequencies - 0.5) > 0.5 - _COMMON) | (calls < np.median(calls) / 2)
    golden = np.arange(len(calls)) * (5**0.5 - 1) / 2 % 1  # any range of these is evenly spread
    order = np.argsort(golden + weak + (frequencies % 1 == 0), kind="stable")
    starts = range(_FIRST_CHUNK, len(order), MOST_VARIANTS)
    return [np.sort(variants) for variants in np.split(order, starts)]
