"""Filesets in which most variants have no place on a map, as is common with RAD-seq and DArT."""

import numpy as np
import pandas as pd

from ships_cli.algebra.products import standardise
from ships_cli.association.design import as_numbers
from ships_cli.association.mixed.linkage_groups import MOST_SAMPLES, linkage_groups
from ships_cli.association.model import orthonormal_basis
from ships_cli.genotypes.map_order import lacks_chromosomes
from ships_cli.genotypes.runs import evenly
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.chromosomes import chromosome_keys
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.workflows.run import Run


def group_keys(cohort: Cohort) -> np.ndarray:
    """What names each variant's group in the mixed model: its chromosome, or else its own row."""
    if lacks_chromosomes(cohort.variants):
        return np.array([f"row {row}" for row in cohort.variants.index], object)
    return chromosome_keys(cohort.variants)


def groups_by_ld(
    run: Run, genotypes: Genotypes, ancestry: pd.DataFrame, rows: np.ndarray
) -> np.ndarray:
    """Stand-ins for chromosomes. `rows` has each sample of `ancestry` among the `genotypes`."""
    known = np.flatnonzero(ancestry.notna().all(axis=1))
    known = known[evenly(len(known), MOST_SAMPLES)]
    basis = orthonormal_basis(as_numbers(ancestry.iloc[known])[1])[0]
    some = standardise(genotypes.take(samples=rows[known]), run.threads)
    return linkage_groups(some, basis, run.threads)
