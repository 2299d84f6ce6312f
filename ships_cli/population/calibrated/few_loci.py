"""Groups that only the genotypes at a few loci hold together.

Where samples outnumber independent loci, those who share genotypes at a few of them are tight
groups beyond chance. Populations and families also show on the rest of the genome.
"""

import numpy as np

from ships_cli.population.calibrated.centres import cuts_of
from ships_cli.population.calibrated.evidence import TINY, Evidence
from ships_cli.population.calibrated.kinship import GenomeKinship
from ships_cli.population.calibrated.thresholds import (
    FEW_LOCI,
    FEW_LOCI_EVIDENCE,
    GENOME_WIDE_SHARE,
)
from ships_cli.population.groups import Groups, connected

_FEWEST_COMPARED = 30
_COARSE_CUTS = 8
_THREE_ERRORS = 8.5  # of that share, times the number of samples compared


def without_few_loci(groups: Groups, kinship: GenomeKinship) -> Groups:
    """Join each chain of such groups, unless the two halves of the genome agree on who is alike
    within it. That test does not use the groups, so their fitting cannot bias it."""
    evidence = Evidence.of(groups, kinship.n_snps)
    loci = _loci(evidence)
    explained = loci * evidence.distance / evidence.spread / 4  # in average loci's variances
    weak = (
        (explained < FEW_LOCI) & (evidence.ratio < FEW_LOCI_EVIDENCE) & (groups.size.sum() > loci)
    )
    if not np.triu(weak, 1).any():
        return groups
    labels = np.arange(groups.count)
    # In a short genome, chains can cross between populations, so the coarse cuts are tried too.
    for cut in [np.zeros_like(labels), *cuts_of(groups)[::-1][:_COARSE_CUTS]]:
        chain = connected(weak & (cut[:, None] == cut))
        false = _unreplicated(groups.joined(chain), kinship)[chain]
        labels = np.where(false & (labels < groups.count), labels.max() + 1 + chain, labels)
        if labels.min() >= groups.count:
            break
    labels = np.unique(labels, return_inverse=True)[1]
    return groups if labels.max() + 1 == groups.count else groups.joined(labels)


def _loci(evidence: Evidence) -> np.ndarray:
    return (evidence.spread / np.maximum(evidence.noise, TINY)) ** 2


def _unreplicated(groups: Groups, kinship: GenomeKinship) -> np.ndarray:
    """A mask of the groups within which the halves agree no more than by chance."""
    evidence = Evidence.of(groups, kinship.n_snps)
    share = (kinship.variance(groups, evidence) * _loci(evidence)).diagonal()
    compared = np.bincount(groups.labels[kinship.drawn] + 1, minlength=groups.count + 1)[1:]
    by_chance = np.maximum(GENOME_WIDE_SHARE, _THREE_ERRORS / np.maximum(compared, 1))
    return (compared >= _FEWEST_COMPARED) & (share < by_chance)
