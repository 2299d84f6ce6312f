"""Credible sets: those of a sum of single effects, widened where another fit is nearly as good.

The fit is variational, and can settle on one variant that tags two causal ones. It is then sure of
a variant that has no effect. Fitting again without each set's variants shows this up, and so does
summing over pairs of variants.
"""

from dataclasses import dataclass, replace

import numpy as np

from ships_cli.association.loci.evidence import Evidence
from ships_cli.association.loci.pairs import covering_pairs
from ships_cli.association.loci.susie import SingleEffects, fit_single_effects

COVERAGE = 0.95
LEAST_PURITY = 0.5
_TIE = 1e-3  # relative difference of probabilities that rounding can explain


@dataclass(frozen=True)
class CredibleSet:
    variants: np.ndarray  # the most probable first
    chances: np.ndarray  # of each to carry the set's own effect
    purity: float  # the lowest |r| between two of them
    rival_inclusion: np.ndarray  # their PIP in the fit that widened the set, or NaN


def credible_sets(evidence: Evidence, fit: SingleEffects) -> list[CredibleSet]:
    sets = effect_sets(fit, evidence.correlation)
    known = {int(variant) for members in sets for variant in members}
    firsts, widened = np.array([members[0] for members in sets], int), []
    for index, members in enumerate(sets):
        chances = max(fit.probabilities, key=lambda effect: effect[members].sum())
        members, rival = _with_rival(evidence, fit, members, known)
        members = covering_pairs(evidence, members, np.delete(firsts, index), COVERAGE)
        purity = _purity(evidence.correlation, members)
        widened.append(CredibleSet(members, chances[members], purity, rival[members]))
    return widened


def effect_sets(fit: SingleEffects, correlation: np.ndarray) -> list[np.ndarray]:
    """For each effect the fewest variants that hold it, unless they are hardly in LD."""
    sets: dict[frozenset[int], np.ndarray] = {}
    for chances in fit.probabilities:
        order = np.argsort(-chances, kind="stable")
        last = order[np.searchsorted(np.cumsum(chances[order]), COVERAGE)]
        # Variants in complete LD are all in or all out.
        members = order[chances[order] >= chances[last] * (1 - _TIE)]
        near_first = np.abs(correlation[members[0], members]).min() >= LEAST_PURITY  # is cheap
        if near_first and _purity(correlation, members) >= LEAST_PURITY:
            sets.setdefault(frozenset(members.tolist()), members)
    return list(sets.values())


def _purity(correlation: np.ndarray, members: np.ndarray) -> float:
    return min(float(np.abs(correlation[np.ix_(members, members)]).min()), 1)


def _with_rival(
    evidence: Evidence, fit: SingleEffects, members: np.ndarray, known: set[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The set, and each variant's PIP in a rival that added to it. `known` are in some set."""
    count = len(evidence.z)
    others, inclusion = np.setdiff1d(np.arange(count), members), np.full(count, np.nan)
    if len(others):
        correlation = evidence.correlation[others][:, others]
        rival = fit_single_effects(replace(evidence, z=evidence.z[others], correlation=correlation))
        log_odds = rival.bound - fit.bound + np.log(len(others) / count)
        if log_odds > np.log((1 - COVERAGE) / COVERAGE):
            sets = [others[found] for found in effect_sets(rival, correlation)]
            if new := [found for found in sets if found[0] not in known]:
                inclusion[members], inclusion[others] = 0, rival.inclusion
                added = np.unique(np.concatenate(new))
                members = np.append(members, added[np.argsort(-inclusion[added], kind="stable")])
    return members, inclusion
