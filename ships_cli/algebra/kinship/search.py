"""Measure the kinship of every pair that may be related.

Variants come in chunks, each spread over the whole genome. The first chunk yields the panel that
ancestry is learnt from, and screens a large cohort's pairs. The rest refine those that pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from ships_cli.algebra.kinship import screen as screening
from ships_cli.algebra.kinship.ancestry import PANEL, choose_panel
from ships_cli.algebra.kinship.estimator import Estimator, Profiles
from ships_cli.algebra.kinship.homozygosity import NOTABLE
from ships_cli.algebra.kinship.planes import Chunk, every_pair, room_for
from ships_cli.algebra.kinship.relatives import LARGE_COHORT, Request, least_kinship
from ships_cli.algebra.kinship.sums import SampleSums
from ships_cli.algebra.products import count_packed
from ships_cli.genotypes.tallies import allele_frequencies
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.bits import BITS
from ships_cli.kernels.kinship.pairs import LEAST, MOST_VARIANTS
from ships_cli.runtime.parallel import Threads, Workers, touch

_FIRST_CHUNK = MOST_VARIANTS // 2
_COMMON = 0.05
_DOUBT = 4.0  # standard errors by which an early estimate may fall short

_KING_ERROR = 1.6  # its standard error, over that of the adjusted estimate

# Numbers of samples. KING lists whatever reaches the degree, so it screens later and less.
_UNSCREENED, _UNSCREENED_KING = 1500, 3000  # all pairs are held
_UNRANKED_KING = 20_000  # all pairs get a first estimate
_AMPLE_WEIGHT = 5000  # the sum of 2p(1 - p) of about 15,000 common variants
_PATIENCE = 50_000  # divided among the samples: unrelated partners that each tries in a tile
# Unrelated partners that may pass the screen: for each sample at least, and for all together.
_CHANCE_PARTNERS = (20, 300_000)


@dataclass(frozen=True)
class Measured:
    """Candidate pairs, and all that is needed to judge them."""

    pairs: np.ndarray  # int32 (pairs, 2)
    counts: np.ndarray  # as in kernels/kinship/pairs.py
    sums: SampleSums
    ranked: bool  # pairs were passed over for sharing few rare alleles
    floor: float  # the kinship at which the screen loses half of the typical pairs
    drift: float  # that the screen took from every excess of homozygotes


def search_bytes(n_samples: int, n_variants: int, king: bool) -> int:
    unscreened = _UNSCREENED_KING if king else _UNSCREENED
    planes = (min(n_variants, MOST_VARIANTS) + BITS) // 4
    per_sample = planes + 1536 + 2 * screening.BYTES_PER_SET * (n_samples > unscreened)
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
    touch(room, threads)

    def load(variants: np.ndarray) -> Chunk:
        return Chunk.of(genotypes.take(variants), frequencies[variants], threads, room)

    def panel_chunks() -> Iterator[Chunk]:
        yield replace(chunk, planes=chunk.planes[:PANEL])
        for variants in chunks[1:]:
            some, own_room = genotypes.take(variants, slice(PANEL)), room_for(PANEL, len(variants))
            yield Chunk.of(some, frequencies[variants], threads, own_room)

    chunk = load(chunks[0])
    sums = SampleSums(n, choose_panel(panel_chunks(), threads))
    sums.add(genotypes.take(chunks[0]), chunk, tally[chunks[0]])
    ranked, floor, drift = n > (_UNRANKED_KING if request.king else _UNSCREENED), 0.0, 0.0
    screened = n > (_UNSCREENED_KING if request.king else _UNSCREENED)
    if not screened:
        pairs = every_pair(np.arange(n))
    else:
        profiles = Profiles(sums, request.lines)
        drift = 0.0 if request.king else _common_drift(profiles, chunk)
        interim = _Interim(profiles, request, drift, weight)
        rule = interim.rule(last=len(chunks) == 1)
        seen = np.maximum(sums.seen, 1e-9) / (1 + (sums.hets == 0))
        # The second degree shares twice as much as the third, and stands out in half the windows.
        easy = request.degree < 3 and weight * np.median(seen) ** 2 > _AMPLE_WEIGHT
        n_sets = 1 if easy and n > LARGE_COHORT else 2
        slots, patience = screening.Slots.of(tally, n_sets * ranked), max(_PATIENCE // n, n_sets)
        screen = screening.Screen(
            genotypes, slots, chunks[0], chunk.weights, interim.estimator, rule, patience
        )
        pairs = screen.run(chunk.planes, seen, threads, workers, tracker)
        floor = rule.chance * interim.noise.typical
    counts, may_end = chunk.count_pairs(pairs), False
    for done, variants in enumerate(chunks[1:], 1):
        if may_end or (done.bit_count() == 1 and not (screened and done == 1)):
            interim = _Interim(Profiles(sums, request.lines), request, drift, weight)
            possible, reached = interim.may_reach(pairs, counts)
            pairs, counts = pairs[possible], counts[possible]
            may_end = request.pairs_only and not reached
        if request.pairs_only and not len(pairs):
            break
        chunk = load(variants)
        sums.add(genotypes.take(variants), chunk, tally[variants])
        chunk.count_pairs(pairs, counts)
    return Measured(pairs, counts, sums, ranked, floor, drift)


class _Interim:
    """Estimates from some of the variants, on the high side, to rule pairs out by."""

    def __init__(self, profiles: Profiles, request: Request, drift: float, weight: float) -> None:
        """`weight` is that of all variants."""
        self.request, sums, adjusted = (
            request,
            profiles.sums,
            profiles.estimator(profiles.causes(np.minimum(drift, profiles.excess))),
        )
        self.noise = adjusted.noise(sums)
        # Times a pair's error, this is what the remaining variants could add to its estimate.
        unseen = max(1 - sums.weight / (weight or 1), 0)
        self.doubt = _DOUBT * self.noise.sampling * unseen**0.5 + 1e-3
        self.doubt *= _KING_ERROR if request.king else 1
        self.estimator = Estimator.king(len(sums.calls)) if request.king else adjusted
        # Mates are needed whatever degree is asked for, where their drift could change one.
        mates = profiles.undecided & (profiles.excess > 2 * NOTABLE) & (not request.king)
        # Lines can turn out closer, by their stretches.
        least = np.where(profiles.homozygous, least_kinship(max(request.degree, 2)), request.least)
        self.estimator.terms[:, LEAST] = np.where(mates, NOTABLE, least)

    def rule(self, last: bool) -> screening.Rule:
        """For the screen, on the first variants, which may also be the `last`."""
        if self.request.king:
            chance = 0.0 if last else self.request.least / 2 / self.noise.typical
        else:
            n = len(self.estimator.terms)
            chance = -self.noise.sampling * NormalDist().inv_cdf(min(_chance_partners(n) / n, 0.5))
        return screening.Rule(self.doubt, chance)

    def may_reach(self, pairs: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, bool]:
        """A mask of the pairs that could yet reach their degree, and whether any already does."""
        kinship, error = self.estimator.estimate(pairs, counts)
        least = np.maximum(*self.estimator.terms[:, LEAST].copy()[pairs.T])
        # A pair with no call yet counts for both.
        return ~(kinship < least - self.doubt * error), not np.all(kinship < least)


def _common_drift(profiles: Profiles, chunk: Chunk) -> float:
    """0, unless the first samples show more mates than the whole cohort could afford to hold:
    it then has more populations than axes."""
    n, some = len(chunk.planes), np.flatnonzero(profiles.undecided[:PANEL])
    pairs = every_pair(some)
    kinship = profiles.mates(pairs, chunk.count_pairs(pairs))[1]
    if len(kinship) * n / PANEL**2 <= _chance_partners(n):
        return 0.0
    return float(np.quantile(kinship, 0.99))


def _chance_partners(n_samples: int) -> int:
    return max(_CHANCE_PARTNERS[0], _CHANCE_PARTNERS[1] // n_samples)


def _chunks(frequencies: np.ndarray, calls: np.ndarray, king: bool) -> list[np.ndarray]:
    """The variants, the most informative ones first. KING's first ones must be typical of all."""
    weak = (abs(frequencies - 0.5) > 0.5 - _COMMON) | (calls < np.median(calls) / 2)
    golden = np.arange(len(calls)) * (5**0.5 - 1) / 2 % 1  # any range of these is evenly spread
    order = np.argsort(golden + (weak & (not king)) + (frequencies % 1 == 0), kind="stable")
    starts = range(MOST_VARIANTS if king else _FIRST_CHUNK, len(order), MOST_VARIANTS)
    return [np.sort(variants) for variants in np.split(order, starts)]
