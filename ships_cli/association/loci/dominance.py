"""A strong variant's departure from additivity, as one more row to condition on.

An additive effect explains only half of a recessive trait. Its neighbours would pick up the rest,
and pass for signals of their own.
"""

from dataclasses import dataclass

import numpy as np

from ships_cli.association.loci.evidence import WhitenedChromosome

DOMINANCE = -1  # in place of a variant
_LEAST_LEFT = 1e-3  # of the squared genotype's variance; inbred lines leave none


@dataclass(frozen=True)
class WithDominance:
    """A whitened chromosome that also has the row DOMINANCE."""

    chromosome: WhitenedChromosome
    row: np.ndarray

    @classmethod
    def of(cls, chromosome: WhitenedChromosome, variant: int) -> "WithDominance":
        (genotypes,) = chromosome.genotypes.rows(np.array([variant]))
        linear, square = chromosome.whiten(np.stack([genotypes, genotypes**2]))
        left = square - linear * (linear @ square) / (linear @ linear)
        return cls(chromosome, left * (left @ left > _LEAST_LEFT * (linear @ linear)))

    @property
    def chi_square(self) -> float:
        size = self.row @ self.row
        return float((self.row @ self.chromosome.trait) ** 2 / size) if size else 0.0

    def rows(self, variants: np.ndarray) -> np.ndarray:
        rows = self.chromosome.rows(np.where(variants == DOMINANCE, variants.max(), variants))
        rows[variants == DOMINANCE] = self.row
        return rows
