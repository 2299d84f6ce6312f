"""Settle why each sample lacks heterozygous calls, with the help of its close pairs."""

import numpy as np

from ships_cli.algebra.kinship.estimator import Causes, Profiles
from ships_cli.algebra.kinship.planes import both, either
from ships_cli.algebra.kinship.relatives import Request, least_kinship
from ships_cli.algebra.kinship.search import Measured
from ships_cli.algebra.kinship.stretches import identical_shares
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.pairs import FIRST_HETS, OPPOSITE, SECOND_HETS, UNLIKE
from ships_cli.runtime.parallel import Threads

_ROUNDS = 2  # of taking relatives out of the scores
_PROBED_PAIRS = 50
_FEWEST_OPPOSITE = 25  # that lost calls must imply in a pair, for their absence to mean anything
_REFUTED_SHARE = 0.1  # of those in all close pairs. Then no heterozygous calls were lost.


def settle_causes(
    measured: Measured, genotypes: Genotypes, request: Request, threads: Threads
) -> tuple[Profiles, Causes]:
    profiles = Profiles(measured.sums, lines := request.lines)
    if lines is None and not request.king and _are_lines(measured, profiles, genotypes, threads):
        profiles = Profiles(measured.sums, lines := True)
    for _ in range(_ROUNDS):
        if shared := profiles.shared(measured.pairs, measured.counts):
            profiles = Profiles(measured.sums, lines, shared)
    drift = np.minimum(measured.drift, profiles.excess)
    drift = np.maximum(drift, profiles.drift(measured.pairs, measured.counts))
    causes = profiles.causes(drift, profiles.in_runs)
    if _lost_no_calls(measured, profiles, causes):
        causes = profiles.causes(drift, inbred=True)
    return profiles, causes


def _are_lines(
    measured: Measured, profiles: Profiles, genotypes: Genotypes, threads: Threads
) -> bool:
    """Whether the closest pairs of the samples that look pseudo-haploid share stretches."""
    some = both(profiles.pseudo_haploid, measured.pairs)
    if not some.any():
        return False
    pairs, counts = measured.pairs[some], measured.counts[some]
    correlation = profiles.estimator(profiles.causes()).estimate(pairs, counts)[0]
    close = np.flatnonzero(correlation > least_kinship(1))
    close = close[np.argsort(-correlation[close], kind="stable")[:_PROBED_PAIRS]]
    shares = identical_shares(genotypes, pairs[close], correlation[close], threads)
    # No two pseudo-haploid samples are much more alike than by a half.
    votes = (shares > correlation[close] / 2) | (correlation[close] > 0.9)
    return 2 * votes.sum() > len(votes)


def _lost_no_calls(measured: Measured, profiles: Profiles, causes: Causes) -> bool:
    """Whether samples are inbred although the map shows no runs, as when there is none.

    Lost heterozygous calls would give even duplicates, or a parent and child, opposite homozygotes.
    """
    lost = causes.lost * ~profiles.pseudo_haploid
    some = either(lost > 0, measured.pairs)
    if not some.any():
        return False
    pairs, counts = measured.pairs[some], measured.counts[some]
    close = profiles.estimator(causes).estimate(pairs, counts)[0] > least_kinship(1)
    pairs, counts = pairs[close], counts[close]
    implied = counts[:, OPPOSITE] - without_losses(counts, lost[pairs])[:, OPPOSITE]
    telling = implied >= _FEWEST_OPPOSITE
    refuted = telling & (counts[:, OPPOSITE] < implied / 2)
    return bool(implied[refuted].sum() > _REFUTED_SHARE * implied[telling].sum())


def without_losses(counts: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """The heterozygotes and opposite homozygotes of `counts`, had each pair's samples not `lost`
    those two shares of their heterozygous calls."""
    lost, true = np.where(lost < 0.99, lost, 0), counts.astype(float)
    seen = counts[:, [FIRST_HETS, SECOND_HETS]]
    true[:, [FIRST_HETS, SECOND_HETS]] = hets = seen / (1 - lost)
    shared = (seen.sum(axis=1) - counts[:, UNLIKE]) / 2 / (1 - lost).prod(axis=1)
    shared = np.minimum(shared, hets.min(axis=1))
    true[:, OPPOSITE] -= (
        (lost * (hets - shared[:, None])).sum(axis=1) + lost.prod(axis=1) * shared
    ) / 2
    return true
