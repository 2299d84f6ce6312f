"""Filesets in which most variants have no place on a map, as is common with RAD-seq and DArT."""

import numpy as np
import pandas as pd

from ships_cli.association.mixed.kinship import MOST_GROUPS
from ships_cli.io.genotypes.chromosomes import has_no_place
from ships_cli.io.genotypes.filesets import Cohort


def lacks_positions(cohort: Cohort) -> bool:
    return bool(has_no_place(cohort.variants).mean() > 0.5)


def lacks_chromosomes(cohort: Cohort) -> bool:
    return bool((cohort.variants["KIND"] == "unplaced").mean() > 0.5)


def with_stand_in_chromosomes(cohort: Cohort) -> pd.DataFrame:
    """The variants. If most have no chromosome, stretches of the file stand in for autosomes.

    A variant is then left out of its own test's kinship, with any neighbours on the same tag.
    """
    variants = cohort.variants
    if not lacks_chromosomes(cohort):
        return variants
    names = np.array([f"0:{stretch}" for stretch in range(MOST_GROUPS)], object)
    stretches = names[MOST_GROUPS * variants.index.to_numpy() // len(cohort.all_variants)]
    placed = variants["KIND"] != "unplaced"
    return variants.assign(
        CHR=variants["CHR"].where(placed, stretches),
        KIND=variants["KIND"].where(placed, "autosome"),
    )
