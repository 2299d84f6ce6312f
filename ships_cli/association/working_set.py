"""The few blocks that the lasso holds as floats."""

from itertools import chain

import numpy as np

from ships_cli.association.long_rows import dots
from ships_cli.association.panel import Batch, Panel, principal_axes
from ships_cli.genotypes.runs import edges_of, ranks


class WorkingSet:
    """Blocks in the order they were added, each adjusted for the covariates and then rotated.

    Neither changes the solution: covariates are unpenalised, and a block's norm is the same on any
    axes. On its principal axes a block is solved in one step, however collinear its SNPs are.
    """

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self.held = np.zeros(len(panel.sizes), bool)
        self.blocks = np.empty(0, np.int64)
        self.starts = np.zeros(1, np.int64)  # block i has the effects starts[i]:starts[i + 1]
        # Each `add` makes an array of rows, since growing one would copy it.
        self.parts: list[tuple[slice, np.ndarray]] = []  # some of the blocks, and their rows
        self.first_rows = np.empty(0, np.int64)  # of each block, in its part
        self.squares = np.empty(0)
        self._to_alleles: list[np.ndarray] = []

    @property
    def penalty_weights(self) -> np.ndarray:
        return self._panel.penalty_weights[self.blocks]

    def add(self, wanted: np.ndarray) -> None:
        """Hold the blocks that the mask marks, too."""
        new = wanted & ~self.held
        if not new.any():
            return
        self.held |= new
        blocks, edges = np.flatnonzero(new), edges_of(self._panel.sizes[new])
        rows = np.empty((edges[-1], self._panel.n_samples), np.float32)

        def rotate(batch: Batch, source: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
            return self._rotate(batch, source, rows[edges[blocks.searchsorted(batch.blocks[0])] :])

        squares, to_alleles = zip(*chain(*self._panel.map(rotate, new)), strict=True)
        self.parts.append((slice(len(self.blocks), len(self.blocks) + len(blocks)), rows))
        self.blocks = np.r_[self.blocks, blocks]
        self.first_rows = np.r_[self.first_rows, edges[:-1]]
        self.starts = np.r_[self.starts, self.starts[-1] + np.cumsum(list(map(len, squares)))]
        self.squares = np.concatenate([self.squares, *squares])
        self._to_alleles += to_alleles

    def _rotate(
        self, batch: Batch, rows: np.ndarray, out: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each block, the sums of squares on its axes, and the map from those to alleles."""
        found, scale, starts = {}, self._panel.genotypes.scale[batch.variants], batch.starts
        for alike, places in batch.by_size(rows.shape[1]):
            for block, axes, squares in zip(alike, *principal_axes(rows, places), strict=True):
                first = starts[block]
                size = batch.sizes[block]
                rank = np.count_nonzero(squares) or 1
                own, axes = slice(first, first + size), axes[:size, :rank]
                np.matmul(axes.T, rows[own], out=out[first : first + rank])
                found[block] = squares[:rank], axes * scale[own, None]
        return [found[block] for block in range(len(found))]

    def padded(self, effects: np.ndarray) -> np.ndarray:
        """A copy of effects from when fewer blocks were held, with zeros for the newer ones."""
        return np.concatenate([effects, np.zeros(self.starts[-1] - len(effects))])

    def norms(self, effects: np.ndarray) -> np.ndarray:
        return np.sqrt(np.add.reduceat(effects * effects, self.starts[:-1]))

    def scores(self, residual: np.ndarray) -> np.ndarray:
        """`Panel.block_scores`, from the rows themselves."""
        products, sizes = [], np.diff(self.starts)
        for blocks, rows in self.parts:
            places = np.repeat(self.first_rows[blocks], sizes[blocks]) + ranks(sizes[blocks])
            products.append(dots(rows, residual.astype(np.float32)[None], places, 0 * places))
        return self.norms(np.concatenate(products)) / self.penalty_weights

    def per_allele(self, effects: np.ndarray) -> np.ndarray:
        """The effect of one copy of A1, for every SNP of the panel."""
        result, firsts = np.zeros(self._panel.sizes.sum()), self._panel.starts
        for i in np.flatnonzero(self.norms(effects)):
            values = self._to_alleles[i] @ effects[self.starts[i] : self.starts[i + 1]]
            first = firsts[self.blocks[i]]
            result[first : first + len(values)] = values
        return result
