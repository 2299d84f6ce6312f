"""Measure the kinship of every pair that may be related.

Variants come in chunks, each spread over the whole genome. The first chunk yields the panel that
ancestry is learnt from, and screens a large cohort's pairs. The rest refine those that pass.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ships_cli.algebra.kinship import screen as screening
from ships_cli.algebra.kinship.ancestry import PANEL, choose_panel
from ships_cli.algebra.kinship.estimator import Estimator, Noise, SampleSums
from ships_cli.algebra.kinship.planes import Chunk, every_pair, room_for
from ships_cli.algebra.kinship.relatives import Request
from ships_cli.algebra.products import count_packed
from ships_cli.genotypes.tallies import allele_frequencies
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.bits import BITS
from ships_cli.kernels.kinship.pairs import MOST_VARIANTS
from ships_cli.runtime.parallel import Threads, Workers

_FIRST_CHUNK = MOST_VARIANTS // 2
_COMMON = 0.05
_DOUBT = 4.0  # standard errors by which an early estimate may fall short

_KING_ERROR = 1.6  # its standard error, over that of the adjusted estimate

# Numbers of samples. KING lists whatever reaches the degree, so it screens later and less.
_UNSCREENED, _UNSCREENED_KING = 1500, 3000  # all pairs are held
_UNRANKED_KING = 20_000  # all pairs get a first estimate
# What a large cohort can afford at least, and what is divided among the samples of a smaller one.
_PATIENCE = (2, 120_000)  # unrelated partners that a sample tries in each tile
_CHANCE_PARTNERS = (20, 300_000)  # unrelated partners that may pass the screen


@dataclass(frozen=True)
class Measured:
    """Candidate pairs, and all that is needed to judge them."""

    pairs: np.ndarray  # int32 (pairs, 2)
    counts: np.ndarray  # as in kernels/kinship/pairs.py
    sums: SampleSums
    ranked: bool  # pairs were passed over for sharing few rare alleles
    floor: float  # the kinship at which the screen loses half of the typical pairs


def search_bytes(n_samples: int, n_variants: int, king: bool) -> int:
    unscreened = _UNSCREENED_KING if king else _UNSCREENED
    planes = (min(n_variants, MOST_VARIANTS) + BITS) // 4
    per_sample = planes + 1536 + screening.BYTES_PER_SAMPLE * (n_samples > unscreened)
    held = n_samples if n_samples <= unscreened else PANEL
    return n_samples * per_sample + 40 * held**2 + 80 * n_variants


def measure(
    genotypes: Genotypes,
    request: Request,
    threads: Threads,
    workers: Workers,
    tracker: screening.Tracker,
) -> Measured:
    """`genotypes` are packed, with variants in map order and samples in random order."""
    n, tally = genotypes.n_samples, count_packed(genotypes, threads)
    frequencies = allele_frequencies(tally)
    weight = np.sum(2 * frequencies * (1 - frequencies))
    chunks = _chunks(frequencies, n - tally[:, 3], request.king)
    room = room_for(n, max(map(len, chunks)))
    ranked, floor = n > (_UNRANKED_KING if request.king else _UNSCREENED), 0.0

    def load(variants: np.ndarray, samples: slice = slice(None)) -> Chunk:
        return Chunk.of(genotypes.take(variants, samples), frequencies[variants], threads, room)

    def so_far() -> tuple[Estimator, Noise, float]:
        """The last, times a pair's error, is what the remaining variants could add to it."""
        adjusted = sums.estimator(request.lines)
        noise = sums.noise(adjusted)
        unseen = max(1 - sums.weight / (weight or 1), 0)
        doubt = _DOUBT * noise.sampling * unseen**0.5 + 1e-3
        if request.king:
            return Estimator.king(n), noise, _KING_ERROR * doubt
        return adjusted, noise, doubt

    panel = choose_panel(load(variants, slice(PANEL)) for variants in chunks)
    sums, counts = SampleSums(n, panel), None
    for done, variants in enumerate(chunks, 1):
        chunk = load(variants)
        sums.add(genotypes.take(variants), chunk, tally[variants])
        if done == 1 and n <= (_UNSCREENED_KING if request.king else _UNSCREENED):
            pairs = every_pair(np.arange(n))
        elif done == 1:
            estimator, noise, doubt = so_far()
            passing = min(_affordable(_CHANCE_PARTNERS, n) / n, 0.5)
            chance = -noise.sampling * NormalDist().inv_cdf(passing)
            if request.king:
                chance = request.least / 2 / noise.typical if len(chunks) > 1 else 0.0
            floor = chance * noise.typical
            rule = screening.Rule(request.least, doubt, chance)
            patience = _affordable(_PATIENCE, n) if ranked else screening.EVERY_PAIR
            seen = np.maximum(sums.weights, 1e-9) / (1 + (sums.hets == 0))
            screen = screening.Screen(genotypes, variants, chunk.weights, estimator, rule, patience)
            pairs = screen.run(tally, seen, threads, workers, tracker)
        counts = chunk.count_pairs(pairs, counts)
        if done.bit_count() == 1 and done < len(chunks):
            estimator, _, doubt = so_far()
            kinship, error = estimator.estimate(pairs, counts)
            hopeful = ~(kinship < request.least - doubt * error)  # as is one with no call yet
            pairs, counts = pairs[hopeful], counts[hopeful]
    assert counts is not None
    return Measured(pairs, counts, sums, ranked, floor)


def _affordable(limits: tuple[int, int], n_samples: int) -> int:
    return max(limits[0], limits[1] // n_samples)


def _chunks(frequencies: np.ndarray, calls: np.ndarray, king: bool) -> list[np.ndarray]:
    """The variants, the most informative ones first. KING's first ones must be typical of all."""
    weak = (abs(frequencies - 0.5) > 0.5 - _COMMON) | (calls < np.median(calls) / 2)
    golden = np.arange(len(calls)) * (5**0.5 - 1) / 2 % 1  # any range of these is evenly spread
    order = np.argsort(golden + (weak & (not king)) + (frequencies % 1 == 0), kind="stable")
    starts = range(MOST_VARIANTS if king else _FIRST_CHUNK, len(order), MOST_VARIANTS)
    return [np.sort(variants) for variants in np.split(order, starts)]
