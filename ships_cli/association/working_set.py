"""The few blocks that the lasso holds as floats."""

import numpy as np

from ships_cli.association.panel import Batch, Panel, principal_axes


class WorkingSet:
    """Blocks in the order they were added, each adjusted for the covariates and then rotated.

    Neither changes the solution: covariates are unpenalised, and a block's norm is the same on any
    axes. On its principal axes a block is solved in one step, however collinear its SNPs are.
    """

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self.held = np.zeros(len(panel.sizes), bool)
        self.blocks = np.empty(0, np.int64)
        self.starts = np.zeros(1, np.int64)  # block i has rows[starts[i]:starts[i + 1]]
        self.rows = np.empty((0, panel.n_samples), np.float32)
        self.squares = np.empty(0)
        self._to_alleles: list[np.ndarray] = []

    @property
    def penalty_weights(self) -> np.ndarray:
        return self._panel.penalty_weights[self.blocks]

    def add(self, wanted: np.ndarray) -> None:
        """Hold the blocks that the mask marks, too."""
        new = wanted & ~self.held
        self.held |= new
        starts, blocks, squares = self.starts.tolist(), self.blocks.tolist(), [self.squares]
        # In place: a copy would double the peak memory.
        shape = (starts[-1] + self._panel.sizes[new].sum(), self._panel.n_samples)
        self.rows.resize(shape, refcheck=False)
        for rotated in self._panel.map(self._rotate, new):
            for block, rows, eigenvalues, to_alleles in rotated:
                self.rows[starts[-1] : starts[-1] + len(rows)] = rows
                starts.append(starts[-1] + len(rows))
                blocks.append(block)
                squares.append(eigenvalues)
                self._to_alleles.append(to_alleles)
        self.starts, self.blocks = np.array(starts), np.array(blocks, np.int64)
        self.squares = np.concatenate(squares)

    def _rotate(
        self, batch: Batch, rows: np.ndarray
    ) -> list[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        found, scale = [], self._panel.genotypes.scale[batch.variants]
        for alike, places in batch.by_size():
            blocks = rows[places]
            axes, eigenvalues = principal_axes(blocks)
            rotated, to_alleles = axes.mT @ blocks, axes * scale[places, None]
            ranks = np.count_nonzero(eigenvalues, axis=1).clip(min=1)
            found += [
                (block, rotated[i, :rank], eigenvalues[i, :rank], to_alleles[i, :, :rank])
                for i, (block, rank) in enumerate(zip(batch.blocks[alike], ranks, strict=True))
            ]
        return found

    def padded(self, effects: np.ndarray) -> np.ndarray:
        """A copy of effects from when fewer blocks were held, with zeros for the newer ones."""
        return np.concatenate([effects, np.zeros(self.starts[-1] - len(effects))])

    def norms(self, effects: np.ndarray) -> np.ndarray:
        return np.sqrt(np.add.reduceat(effects * effects, self.starts[:-1]))

    def per_allele(self, effects: np.ndarray) -> np.ndarray:
        """The effect of one copy of A1, for every SNP of the panel."""
        result, firsts = np.zeros(self._panel.sizes.sum()), self._panel.starts
        for i in np.flatnonzero(self.norms(effects)):
            values = self._to_alleles[i] @ effects[self.starts[i] : self.starts[i + 1]]
            first = firsts[self.blocks[i]]
            result[first : first + len(values)] = values
        return result
