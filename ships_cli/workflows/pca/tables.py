"""The tables of `ships pca`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.workflows.steps.components import Components, component_columns, score_table


@dataclass(frozen=True)
class PcaResult:
    """`pcs` is OUT.pca.tsv, and the others are named as their files are."""

    pcs: pd.DataFrame
    samples: pd.DataFrame
    eigenvalues: pd.DataFrame
    loadings: pd.DataFrame | None = None  # of a fit
    regions: pd.DataFrame | None = None
    reference: pd.DataFrame | None = None  # of a projection: the saved run's `pcs`


def sample_table(cohort: Cohort, fitted: np.ndarray, called: np.ndarray) -> pd.DataFrame:
    return cohort.samples[["FID", "IID"]].assign(FITTED=fitted.astype(int), CALLED=called)


def fitted_tables(cohort: Cohort, found: Components) -> PcaResult:
    axes = found.axes
    eigenvalues = {
        "PC": np.arange(1, len(axes.eigenvalues) + 1),
        "EIGENVALUE": axes.eigenvalues,
        "VARIANCE": axes.eigenvalues / axes.total_variance,
        "ABOVE_NOISE": axes.above_noise.astype(int),
        "SHRINKAGE": axes.shrinkage,
    }
    variants = cohort.variants[["CHR", "ID", "BP", "A1", "A2"]].iloc[found.variants]
    loadings = variants.assign(FREQ=found.frequencies, **component_columns(axes.loadings))
    return PcaResult(
        score_table(cohort.samples, found.scores),
        sample_table(cohort, found.fitted, found.called),
        pd.DataFrame(eigenvalues),
        loadings.reset_index(drop=True),
        found.regions,
    )
