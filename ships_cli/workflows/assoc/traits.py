"""From a trait and the run's covariates to its samples and its null model."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ships_cli.association import design
from ships_cli.association.model import Model
from ships_cli.genotypes.map_order import lacks_chromosomes
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.tables.phenotypes import Trait

SEX_COVARIATE = "sex (for X)"
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Covariates:
    """Tables with a row for each sample of the cohort."""

    given: pd.DataFrame
    source: str
    typed: np.ndarray  # whether a sample has enough calls
    sex: pd.Series | None
    ancestry: pd.DataFrame | None = None


@dataclass(frozen=True)
class Design:
    trait: Trait
    used: np.ndarray  # a mask of the cohort's samples, to which the rest is cut
    covariates: pd.DataFrame
    ancestry: pd.DataFrame | None
    model: Model
    warnings: list[str] = field(default_factory=list)


def sex_covariate(cohort: Cohort) -> pd.Series | None:
    """Calls on X follow sex, so any trait that differs between the sexes would be found there."""
    sex = cohort.samples["SEX"].to_numpy()
    may_have_x = cohort.variants["KIND"].isin(["X", "XY"]).any() or lacks_chromosomes(
        cohort.variants
    )
    if np.ptp(sex) == 0 or not may_have_x:
        return None
    return pd.Series(np.array(["unknown", "male", "female"], object)[sex], dtype=object)


def trait_design(trait: Trait, covariates: Covariates, folds: int) -> Design:
    """Raises InputError where there is no model. Logs nothing, so it may serve as a check."""
    used, warnings = ~np.isnan(trait.values), [trait.caveat] if trait.caveat else []
    needs = {"have too few calls": covariates.typed}
    needs |= {f"lack the covariate {name}": x.notna() for name, x in covariates.given.items()}
    if covariates.ancestry is not None:
        needs["have no known ancestry"] = covariates.ancestry.notna().all(axis=1)
    for lack, met in needs.items():
        if count := np.count_nonzero(used & ~np.asarray(met)):
            warnings.append(f"Leaving out {count} samples that {lack}.")
            used &= np.asarray(met)
    values = trait.values[used]
    design.check_trait(values, trait.binary, str(trait), folds)

    given = covariates.given[used]
    if constant := [name for name, x in given.items() if (x == x.iloc[0]).all()]:
        warnings.append(f"Not using constant covariates: {', '.join(constant)}.")
        given = given.drop(columns=constant)
    checked = len(given.columns)
    if covariates.sex is not None and covariates.sex[used].nunique() > 1:
        given = pd.concat([given, covariates.sex[used].rename(SEX_COVARIATE)], axis=1)
    ancestry = covariates.ancestry
    if ancestry is not None:
        ancestry = design.affordable_structure(ancestry[used], values, trait.binary)
    tables = design.Tables(given, ancestry, checked, covariates.source)
    model = design.build_model(values, trait.binary, str(trait), tables)
    return Design(trait, used, given, ancestry, model, warnings)


def file_names(traits: list[Trait]) -> list[str]:
    """The TRAIT of OUT.TRAIT.assoc: safe in a file name, and distinct where case is ignored."""
    names: list[str] = []
    for trait in traits:
        name = stem = re.sub(r"[^\w.+-]", "_", trait.name, flags=re.ASCII)[:_LONGEST_NAME]
        for number in range(2, len(traits) + 2):
            if name.lower() not in map(str.lower, names):
                break
            name = f"{stem}_{number}"
        names.append(name)
    return names
