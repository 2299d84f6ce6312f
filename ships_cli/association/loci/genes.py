"""The genes in or nearest a stretch of a chromosome."""

import numpy as np
import pandas as pd


class GeneMap:
    """Built from a table of CHR BP1 BP2 GENE CODING."""

    def __init__(self, genes: pd.DataFrame) -> None:
        self._rows = genes.groupby("CHR", sort=False).indices
        self._starts, self._ends = genes["BP1"].to_numpy(), genes["BP2"].to_numpy()
        self._names, self._coding = genes["GENE"].to_numpy(), genes["CODING"].to_numpy()

    def around(self, chromosome: str, position: int, start: int, end: int) -> list[tuple[str, int]]:
        """The genes that overlap start..end, or else the one nearest `position`.

        Each comes with its distance from `position`, the nearest first; on a tie, coding genes.
        """
        rows = self._rows.get(chromosome)
        if rows is None:
            return []
        starts, ends = self._starts[rows], self._ends[rows]
        distances = np.maximum(np.maximum(starts - position, position - ends), 0)
        ranks = 2 * distances - self._coding[rows]
        chosen = np.union1d(np.flatnonzero((starts <= end) & (ends >= start)), [ranks.argmin()])
        chosen = chosen[np.argsort(ranks[chosen], kind="stable")]
        chosen = chosen[~pd.Index(self._names[rows[chosen]], dtype=object).duplicated()]
        return list(zip(self._names[rows[chosen]], distances[chosen].tolist(), strict=True))
