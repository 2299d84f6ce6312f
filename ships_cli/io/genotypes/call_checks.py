"""Refuse genotypes that a conversion has emptied, from a few hundred variants."""

import numpy as np

from ships_cli.errors import InputError
from ships_cli.genotypes.runs import evenly
from ships_cli.genotypes.view import Genotypes

_PROBED_VARIANTS, _PROBED_SAMPLES = 500, 1000
_FEWEST_VARIANTS = 50


def check_calls(genotypes: Genotypes) -> None:
    probe = genotypes.thinned(_PROBED_VARIANTS)
    calls = probe.take(samples=evenly(probe.n_samples, _PROBED_SAMPLES)).read()
    if (calls < 0).all() and all((chunk < 0).all() for _, chunk in genotypes.chunks()):
        raise InputError(
            "Every genotype is missing. PLINK writes such a fileset from a polyploid VCF, which "
            "ships cannot analyse; otherwise check how the file was made."
        )
    if _lacks_reference_calls(calls):
        raise InputError(
            "The genotypes have no homozygous reference calls (0/0): these are missing instead, "
            "as after merging VCFs that list only each sample's variants. Call the samples "
            "jointly, or merge with bcftools merge --missing-to-ref."
        )


def _lacks_reference_calls(calls: np.ndarray) -> bool:
    """No variant has both homozygotes, and the missing calls look like the absent one.

    Rare variants and backcrosses lack a homozygote too, but theirs are missing at random.
    """
    zeros, ones, twos = counts = np.array([(calls == call).sum(axis=1) for call in range(3)])
    called = counts.sum(axis=0)
    missing, some = 1 - called / calls.shape[1], called > 0
    both = (zeros > 0) & (twos > 0)
    if some.sum() < _FEWEST_VARIANTS or both.mean() > 0.01 or missing[some].mean() < 0.1:
        return False
    heterozygous = ones[some] / called[some]
    if not zeros.any() and (ones == 0)[some].mean() > 0.5 and missing.mean() > 0.4:  # inbred lines
        return True
    # The rarer the allele, the more calls are lost, and the more of the rest are heterozygous.
    covariance = np.cov(heterozygous, missing[some])
    return bool(covariance[0, 1] > 0.3 * np.sqrt(covariance[0, 0] * covariance[1, 1]) > 1e-9)
