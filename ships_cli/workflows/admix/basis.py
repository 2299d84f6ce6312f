"""The samples and variants that sources are fitted on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ships_cli.algebra.kinship.relatives import Relatives
from ships_cli.algebra.products import StandardisedCalls, standardise
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import is_autosomal
from ships_cli.genotypes.tallies import tally_samples
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.paths import PathLike
from ships_cli.workflows.run import Run, log

_HAPLOID_BELOW = 0.05  # heterozygosity, as a share of what the cohort's frequencies lead to expect
_TALLIED_VARIANTS = 5000


@dataclass(frozen=True)
class Basis:
    variants: np.ndarray  # rows of the cohort
    fitted: np.ndarray  # a mask of its samples
    record: dict[str, Any] = field(default_factory=dict)
    relatives: Relatives | None = None

    @property
    def kin(self) -> np.ndarray:
        """The share of each sample's genome that fitted samples have too."""
        shares, pairs = self.fitted.astype(float), self.relatives
        if pairs is not None:
            for sample, other in (pairs.first, pairs.second), (pairs.second, pairs.first):
                np.add.at(shares, sample, 2 * pairs.kinship * self.fitted[other])
        return shares.clip(0, 1)

    def standardised(self, run: Run, cohort: Cohort) -> StandardisedCalls:
        genotypes = cohort.genotypes.take(self.variants, self.fitted)
        x = standardise(genotypes, run.threads, "binomial")
        if x.shape[1] < 3 or np.count_nonzero(x.scale) < 2:
            raise InputError(
                "Ancestry needs at least 3 samples and 2 variants that vary; there are "
                f"{x.shape[1]} and {np.count_nonzero(x.scale)}. Check the input and the filters."
            )
        return x


def plain_basis(cohort: Cohort) -> Basis:
    if sex_linked := int((~is_autosomal(cohort.variants)).sum()):
        log.warning(
            "--plain also fits %d variants on X, Y or MT, which can make sources of the sexes. "
            "Leave them out with --chr.",
            sex_linked,
        )
    return Basis(np.arange(len(cohort.variants)), np.ones(len(cohort.samples), bool))


def default_basis(run: Run, cohort: Cohort, kinship: PathLike | None) -> Basis:
    """Those of the principal components: unrelated, well-called samples and thinned variants."""
    from ships_cli.workflows.steps.components import principal_components
    from ships_cli.workflows.steps.relatives import find_relatives

    relatives, record = find_relatives(run, cohort, kinship)
    found = principal_components(run, cohort, relatives)
    return Basis(found.variants, found.fitted, dict(record), relatives)


def ploidy_and_calls(run: Run, x: StandardisedCalls) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's weight and call rate. A call of a pseudo-haploid or fully inbred sample shows
    one allele twice, so its weight is 1/2, and that of others 1."""
    some = x.take(np.flatnonzero(x.scale)).genotypes.thinned(_TALLIED_VARIANTS)
    heterozygous, missing = tally_samples(some, run.threads)
    expected = np.mean((x.mean * (1 - x.mean / 2))[x.scale > 0]) * (some.n_variants - missing)
    weights = np.where(heterozygous < _HAPLOID_BELOW * expected, 0.5, 1)
    return weights, 1 - missing / some.n_variants
