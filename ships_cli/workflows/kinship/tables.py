"""The tables of `ships kinship`."""

import numpy as np
import pandas as pd

from ships_cli.workflows.steps.relatives import DECIMALS, Found


def pair_table(samples: pd.DataFrame, found: Found) -> pd.DataFrame:
    relatives, listed = found.relatives, found.listed
    ids = {
        f"{name}{end}": samples[name].iloc[rows].reset_index(drop=True)
        for end, rows in ((1, relatives.first), (2, relatives.second))
        for name in ("FID", "IID")
    }
    table = pd.DataFrame(ids).assign(
        KINSHIP=listed.kinship,
        IBS0=listed.opposite,
        NSNPS=listed.called,
        DEGREE=listed.degree,
        SE=listed.error.round(DECIMALS),
        CERTAIN=listed.certain,
    )
    return table.iloc[np.lexsort((relatives.second, relatives.first))].reset_index(drop=True)


def sample_table(samples: pd.DataFrame, found: Found) -> pd.DataFrame:
    relatives, listed, sums = found.relatives, found.listed, found.measured.sums
    rows, causes = np.argsort(found.order), listed.causes
    with np.errstate(invalid="ignore", divide="ignore"):
        hets, pooled = sums.hets / sums.calls, 1 - sums.hets / sums.weights
    kinds = np.select([causes.lines, causes.pseudo_haploid], ["line", "pseudo-haploid"], "outbred")
    return samples[["FID", "IID"]].assign(
        MISSING=found.missing,
        HET=hets[rows].round(DECIMALS),
        F=listed.excess[rows].round(4),
        FAMILY=[f"F{family + 1}" for family in relatives.family.tolist()],
        UNRELATED=relatives.unrelated,
        RELATIVES=relatives.partners,
        F_POOLED=np.where(np.isfinite(pooled), pooled, np.nan)[rows].round(4),
        TYPE=np.where(sums.calls > 0, kinds.astype(object), np.array(None))[rows],
    )
