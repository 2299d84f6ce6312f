"""From measured pairs to the list of relatives: those that stand out from noise."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ships_cli.algebra.kinship.ancestry import MANY_AXES
from ships_cli.algebra.kinship.background import background_kinship
from ships_cli.algebra.kinship.causes import settle_causes
from ships_cli.algebra.kinship.degrees import Pairs, name_degrees
from ships_cli.algebra.kinship.estimator import Causes, Estimator, Profiles, unlinked_noise
from ships_cli.algebra.kinship.planes import both
from ships_cli.algebra.kinship.relatives import NOTHING_DETECTABLE, Request, least_kinship
from ships_cli.algebra.kinship.search import Measured
from ships_cli.algebra.kinship.short_genome import Stretches, judge_stretches
from ships_cli.algebra.kinship.stretches import identical_shares
from ships_cli.genotypes.map_order import Extent
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.pairs import CALLED, INBRED_DUPLICATE, OPPOSITE, SCALE
from ships_cli.runtime.parallel import Threads

_FALSE_SHARE = 0.002  # of the listed pairs, if errors were normal. Their real tails are longer.
# Genotypes match by chance at about half of the variants, so being identical is worth no more than
# this correlation.
_ALIKE = 0.83
_PROMISING = 3  # standard errors: fewer are never enough to be listed
_MOST_GAIN = 1.25  # the factor by which taking ancestry off may raise the evidence
_NEAR_BACKGROUND = 0.11  # more kinship is that of relatives whatever their population has
_IN_STRETCHES = 0.7  # of their kinship, in a quarter of the close lines: the map then shows them


@dataclass(frozen=True)
class Listed:
    pairs: np.ndarray  # (pairs, 2)
    kinship: np.ndarray
    error: np.ndarray  # the standard error of `kinship`
    opposite: np.ndarray  # the share of `called` with opposite homozygotes
    called: np.ndarray  # variants called in both
    degree: np.ndarray  # text, from DEGREES
    certain: np.ndarray  # the data exclude the other degrees
    few_stretches: bool  # as in short_genome.py
    lookalikes: np.ndarray  # as in `Relatives`
    least_detectable: float  # the kinship that stands out from noise in a typical pair
    taken_for_drift: int  # pairs that would otherwise be of the second degree or closer
    excess: np.ndarray  # each sample's, of homozygotes
    causes: Causes


def list_relatives(
    measured: Measured, genotypes: Genotypes, request: Request, extent: Extent, threads: Threads
) -> Listed:
    """`genotypes` are those that were measured, and `extent` is what their map covers."""
    profiles, causes = settle_causes(measured, genotypes, request, threads)
    adjusted, sums, n = profiles.estimator(causes), measured.sums, genotypes.n_samples
    estimator, noise = Estimator.king(n) if request.king else adjusted, adjusted.noise(sums)
    kinship, error = estimator.estimate(measured.pairs, measured.counts)
    close = np.flatnonzero((kinship >= min(request.least, least_kinship(2))) & np.isfinite(error))
    found = Pairs(measured.pairs[close], measured.counts[close], kinship[close], error[close])
    background = np.zeros(len(close))
    if not request.king:
        some = found.kinship > _PROMISING * noise.sampling * found.error
        some &= found.kinship < _NEAR_BACKGROUND
        background[some] = background_kinship(adjusted, found.samples[some], genotypes, threads)
        found.kinship[:] -= background
    # Kinship times twice this is a correlation, with normal errors after Fisher's transformation.
    scale = np.sqrt(adjusted.terms[found.samples, SCALE].prod(axis=1, dtype=float))
    tested = found.kinship.copy()
    if sums.panel.axes.shape[1] >= MANY_AXES:
        # Such axes can be those of LD, on which relatives are alike too. Strangers whose scores
        # are unlike look related when those are taken off.
        some = tested > _PROMISING * noise.sampling * found.error
        plain = adjusted.with_ancestry(found.samples[some], tested[some])
        tested[some] = np.minimum(tested[some], _MOST_GAIN * plain)
    deviations = np.arctanh(np.clip(2 * scale * tested, 0, _ALIKE))
    deviations /= 2 * scale * found.error * noise.sampling
    if not request.king:
        some = (found.kinship > least_kinship(2)) & (deviations > _PROMISING)
        restored = adjusted.for_relatives(
            sums.panel.samples, found.samples[some], found.counts[some]
        )
        found.kinship[some] = restored - background[some]
        lines = both(causes.lines, found.samples) & (deviations > _PROMISING)
        found.kinship[lines] = _by_stretches(found.take(lines), genotypes, threads)
    # First-degree pairs need only be measured well. Others must also stand out in their population.
    deviations[found.kinship < least_kinship(1)] *= noise.sampling / (noise.background or 1)
    needed = _needed_deviations(deviations[found.kinship >= request.least], n * (n - 1) // 2)
    distant, first = needed * noise.typical * np.array([noise.background, noise.sampling])
    least = float(max(min(distant, max(first, least_kinship(1))), measured.floor))
    listed = deviations >= needed
    stretches = Stretches()
    if not request.king:
        inflation = noise.sampling / (unlinked_noise(sums) or 1)
        stretches = judge_stretches(
            found, listed, least, genotypes, sums, causes, inflation, extent
        )
    least = max(least, stretches.least)
    alike = listed & (found.kinship >= least_kinship(2)) & stretches.few
    listed &= (found.kinship >= stretches.least) & (least < NOTHING_DETECTABLE)
    listed |= request.king
    found.error[:] *= noise.sampling * np.sqrt(1 - np.clip(2 * scale * found.kinship, 0, 1) ** 2)
    lookalikes = found.samples[alike & ~listed]
    found = found.take(listed & (found.kinship >= request.least))
    degree, certain = name_degrees(found, sums, None if request.king else causes)
    called = found.counts[:, CALLED]
    return Listed(
        *(found.samples, found.kinship, found.error, found.counts[:, OPPOSITE] / called, called),
        degree=degree,
        certain=certain & (not stretches.few),
        few_stretches=stretches.few,
        lookalikes=lookalikes,
        least_detectable=least,
        taken_for_drift=_taken_for_drift(measured, profiles, causes),
        excess=profiles.residuals.excess,
        causes=causes,
    )


def _by_stretches(lines: Pairs, genotypes: Genotypes, threads: Threads) -> np.ndarray:
    """The kinship of pairs of lines anew, if the map is dense enough to show their stretches.

    A crop's ancestry is itself a matter of a few families, so an estimate beyond it runs low. Half
    the identical share takes in all ancient kinship too, and runs high: their mean serves. Lines
    that share few stretches are only of one small population.
    """
    kinship = lines.kinship
    close = (kinship > least_kinship(1)) & (kinship < INBRED_DUPLICATE)
    if not close.any():
        return kinship
    halves = identical_shares(genotypes, lines.samples, 2 * kinship, threads) / 2
    if np.quantile(halves[close] / kinship[close], 0.75) < _IN_STRETCHES:
        return kinship
    anew = np.where(halves < kinship / 2, halves, np.maximum(kinship, (kinship + halves) / 2))
    return np.where(np.maximum(kinship, anew) < INBRED_DUPLICATE, anew, kinship)


def _taken_for_drift(measured: Measured, profiles: Profiles, causes: Causes) -> int:
    some = both(causes.drift > least_kinship(2), measured.pairs)
    kinship = profiles.mates(measured.pairs[some], measured.counts[some])[1]
    return int(np.sum(kinship > least_kinship(2)))


def _needed_deviations(deviations: np.ndarray, n_pairs: int) -> float:
    """The limit of Benjamini and Hochberg's procedure, in standard errors."""
    passing = len(deviations)
    while True:
        needed = -NormalDist().inv_cdf(_FALSE_SHARE * max(passing, 1) / max(n_pairs, 1))
        passing, before = int(np.sum(deviations >= needed)), passing
        if passing == before:
            return needed
