"""Relatives between a cohort and the samples that a saved run was fitted on.

Saved components hold no genotypes, so that they can be shared. Those are read where the run found
them, if they are still there.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.algebra.kinship.relatives import Request, degree_for_components
from ships_cli.genotypes.map_order import Layout
from ships_cli.genotypes.runs import evenly
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.genotypes.plink_tables import sample_rows
from ships_cli.io.genotypes.variant_matching import PairedSource
from ships_cli.io.results.files import Saved
from ships_cli.workflows.run import Run, log
from ships_cli.workflows.steps.cohort import read_cohort
from ships_cli.workflows.steps.matching import shared_variants
from ships_cli.workflows.steps.relatives import search_relatives
from ships_cli.workflows.steps.saved_genotypes import saved_genotypes, saved_place, unfiltered

_MOST_VARIANTS = 30_000  # scores need no more exact a kinship than these give


@dataclass(frozen=True)
class Across:
    """An entry for each related pair."""

    new: np.ndarray  # a row of the cohort
    reference: np.ndarray  # a row of the saved tables
    kinship: np.ndarray
    duplicate: np.ndarray  # a mask


def relatives_across(
    run: Run, cohort: Cohort, saved: Saved, samples: pd.DataFrame
) -> Across | None:
    """`samples` is the saved table of that name. None if the run's genotypes are gone."""
    fitted = np.flatnonzero(samples["FITTED"])
    if (reference := _reopened(run, saved, samples.iloc[fitted])) is None:
        return None
    reference = reference.take(Layout.of_autosomes(reference.variants).rows)
    matches = shared_variants(run, reference.variants, cohort.variants)
    if not len(some := evenly(len(matches.new), _MOST_VARIANTS)):
        return None
    reference, cohort = reference.take(matches.reference[some]), cohort.take(matches.new[some])
    calls = PairedSource(reference.genotypes, cohort.genotypes, matches.swapped[some])
    ids = pd.concat([reference.samples, cohort.samples], ignore_index=True)
    both = Cohort(ids, reference.variants, reference.all_variants, Genotypes.of(calls))
    request = Request(degree_for_components(len(ids)), pairs_only=True)
    pairs = search_relatives(run, both, request).relatives
    across = (pairs.first < len(fitted)) & (pairs.second >= len(fitted))
    new, rows = pairs.second[across] - len(fitted), fitted[pairs.first[across]]
    log.info("Samples that are in the reference, or related to it: %d.", len(np.unique(new)))
    return Across(new, rows, pairs.kinship[across], pairs.within(0)[across])


def _reopened(run: Run, saved: Saved, wanted: pd.DataFrame) -> Cohort | None:
    if not (paths := saved_genotypes(saved)):
        return None
    log.info("Looking for relatives in the reference, %s.", saved_place(saved))
    whole, _ = read_cohort(run, paths, unfiltered(saved))
    found = sample_rows(whole.samples, wanted)
    same = len(whole.variants) == saved.record["counts"]["variants_read"] and found.min() >= 0
    return whole.take(samples=found) if same else None
