"""From a trait and tables of covariates to a model, or to the reason that there is none."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.association.model import Model, orthonormal_basis, remainder
from ships_cli.errors import InputError

MIN_FREEDOM = 10
_SAMPLES_PER_EIGENVECTOR = 10
_CASES_PER_EIGENVECTOR = 5
_EXPLAINED = 1e-8


@dataclass(frozen=True)
class Tables:
    """The first `checked` columns of `covariates` are the user's, from `source`."""

    covariates: pd.DataFrame
    ancestry: pd.DataFrame | None = None
    checked: int = 0
    source: str = ""


def as_numbers(covariates: pd.DataFrame, every_level: bool = False) -> tuple[list[str], np.ndarray]:
    """Named columns; a text covariate gives an indicator for each level but its commonest.

    With `every_level` that has one too, unless there are only two.
    """
    names, columns = [], [np.empty((len(covariates), 0))]
    for name, values in covariates.items():
        if values.dtype.kind == "f":
            names.append(str(name))
            columns.append(values.to_numpy()[:, None])
            continue
        codes, levels = pd.factorize(values.to_numpy())
        commonest = [] if every_level and len(levels) > 2 else [np.bincount(codes).argmax()]
        others = np.delete(np.arange(len(levels)), commonest)
        names += [f"{name}={level}" for level in levels[others]]
        columns.append(codes[:, None] == others)
    return names, np.hstack(columns)


def check_trait(trait: np.ndarray, binary: bool, label: str, folds: int) -> None:
    n = len(trait)
    if n < max(folds, MIN_FREEDOM + 1):
        raise InputError(
            f"Only {n} samples have {label} and every covariate: too few to test and to "
            f"cross-validate in {folds} folds. Check the IDs and the missing values."
        )
    if np.ptp(trait) == 0 and binary:
        raise InputError(
            f"{label} has one class only: all {n} analysed samples are "
            f"{'cases' if trait[0] else 'controls'}. Code controls as 1 and cases as 2."
        )
    if np.ptp(trait) == 0:
        raise InputError(
            f"{label} is constant: it is {trait[0]:g} in all {n} analysed samples. "
            "Choose a trait that varies."
        )
    if binary and min(trait.sum(), n - trait.sum()) < folds:
        raise InputError(
            f"{label} has {trait.sum():.0f} cases and {n - trait.sum():.0f} controls, but each of "
            f"the {folds} folds needs one of both. Add samples, or lower --folds (at least 2)."
        )


def _collinear(names: list[str], columns: np.ndarray, first: int, source: str) -> InputError:
    columns = columns[:, : first + 1]
    scaled = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    weights = np.linalg.lstsq(scaled[:, :first], scaled[:, first])[0]
    partners = ", ".join(names[i] for i in np.flatnonzero(np.abs(weights) > 1e-3))
    return InputError(
        f"{source}: the covariates are collinear. Among the analysed samples {names[first]} "
        f"follows from {partners}. Remove one of them, or choose columns with --covar-name."
    )


def admixture(clusters: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The share of each sample's ancestry that is not from its main source; NaN if unknown.

    Shares are least-squares weights of the clusters' medians, among `scores` that are scaled by
    their components' strengths. No component describes admixed samples as a group, since they lie
    between the others.
    """
    known = pd.notna(clusters) & ~np.isnan(scores).any(axis=1)
    medians = pd.DataFrame(scores[known]).groupby(clusters[known]).median().to_numpy()
    middle = medians.mean(axis=0)
    shares = (scores - middle) @ np.linalg.pinv(medians - middle, 1e-6) + 1 / len(medians)
    return np.where(known, (1 - shares.max(axis=1)).clip(0), np.nan)


def affordable_structure(structure: pd.DataFrame, trait: np.ndarray, binary: bool) -> pd.DataFrame:
    """Without the principal components that would overfit the trait."""
    count = len(trait) // _SAMPLES_PER_EIGENVECTOR
    if binary:
        rarer = int(min(trait.sum(), len(trait) - trait.sum()))
        count = min(count, rarer // _CASES_PER_EIGENVECTOR)
    return structure.drop(columns=list(structure.filter(regex=r"^PC\d+$"))[count:])


def build_model(trait: np.ndarray, binary: bool, label: str, tables: Tables) -> Model:
    """Our own columns are passed over where they repeat others, as a cluster may a study centre."""
    covariates = pd.concat([tables.covariates, tables.ancestry], axis=1)
    names, columns = as_numbers(covariates)
    widths = [1 if x.dtype.kind == "f" else x.nunique() - 1 for _, x in tables.covariates.items()]
    checked = sum(widths[: tables.checked])
    _check_freedom(len(trait), checked)
    basis, redundant = orthonormal_basis(columns)
    if redundant[:checked].any():
        raise _collinear(names, columns, int(redundant.argmax()), tables.source)
    _check_freedom(len(trait), basis.shape[1] - 1)
    ancestry = int(np.sum(~redundant[sum(widths) :]))
    model = Model(trait if binary else trait - trait.mean(), binary, basis, ancestry)
    if binary:
        explained = model.loss(model.fit_covariates(np.ones(len(trait)))).max() < 1e-3
    else:
        explained = remainder(model.trait, basis).var() < _EXPLAINED * trait.var()
    if explained:
        raise InputError(
            f"{label} is fully explained by the covariates ({', '.join(covariates.columns)}), so "
            "no SNP can add anything. Check that it is not among them (--covar-name chooses "
            "columns), and that it varies within populations."
        )
    return model


def _check_freedom(n_samples: int, n_columns: int) -> None:
    if n_samples - n_columns - 1 < MIN_FREEDOM:
        raise InputError(
            f"{n_samples} samples are too few for {n_columns} covariate columns (a category or "
            "cluster counts once for each level). Choose fewer with --covar-name."
        )
