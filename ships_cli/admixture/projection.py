"""Proportions of samples outside a fit, on the scale of those inside it.

Fitted frequencies hold the sampling noise of the fitted samples, which a stranger does not share.
Taken as they are, they make strangers look mixed: with 100 samples of each source at Fst 0.02, by a
sixth. The remedy is that of regression calibration: project on frequencies that are drawn towards
the cohort's by the share of their spread that is noise.
"""

from dataclasses import dataclass

import numpy as np

from ships_cli.admixture.solver import AdmixtureFit, project_samples
from ships_cli.algebra.pca import shrinkage_factors
from ships_cli.genotypes.view import Genotypes
from ships_cli.runtime.parallel import Threads

_KIN_LEVELS = 8  # samples of like relationship are projected together; third degree is 1/8
_SINGULAR = 1e-9


@dataclass(frozen=True)
class Sources:
    """Frequencies of A1, (variants, sources)."""

    fitted: np.ndarray
    for_strangers: np.ndarray

    @classmethod
    def of(cls, fit: AdmixtureFit, information: np.ndarray, n_labelled: int = 0) -> "Sources":
        """`information` is each fitted sample's, relative to one that is diploid and fully called.
        `n_labelled` of them had their proportions given."""
        q, p = fit.proportions, fit.frequencies
        mean_q = np.average(q, axis=0, weights=information)
        overall = p @ mean_q
        apart, centred = p - overall[:, None], q - mean_q
        variances, axes = np.linalg.eigh(centred.T * information @ centred)
        real = variances > _SINGULAR * len(q)
        root = axes[:, real] * np.sqrt(variances[real])
        # Along each axis: the samples' sum of squares, in units of one sample's binomial noise.
        spread = apart @ root
        noise = overall * (1 - overall) - np.square(spread).sum(axis=1) / information.sum()
        spread /= np.sqrt(overall * (1 - overall))[:, None]
        unit = max(np.mean(noise / (overall * (1 - overall))), _SINGULAR) / 2
        eigenvalues, turn = np.linalg.eigh(spread.T @ spread / len(p) / unit)
        ratio = max(len(q) - n_labelled, 1) / len(p)
        factors = shrinkage_factors(eigenvalues.clip((1 + np.sqrt(ratio)) ** 2), ratio)
        lost = apart @ root @ (turn * (1 - factors)) @ turn.T @ np.linalg.pinv(root)
        return cls(p, p - lost + (lost @ mean_q)[:, None])

    def take(self, variants: np.ndarray, swapped: np.ndarray) -> "Sources":
        """Where `swapped`, those of the other allele."""
        tables = self.fitted[variants], self.for_strangers[variants]
        return Sources(*(np.where(swapped[:, None], 1 - table, table) for table in tables))


def project(
    genotypes: Genotypes, each_k: list[Sources], kin: np.ndarray, threads: Threads
) -> list[np.ndarray]:
    """(samples, sources) for each of `each_k`. `kin` is the share of each sample's genome that
    fitted samples have too: 0 for a stranger, 1/2 for a sibling, 1 for a fitted one itself."""
    found = [np.empty((len(kin), sources.fitted.shape[1])) for sources in each_k]
    levels = np.rint(kin * _KIN_LEVELS) / _KIN_LEVELS
    for level in np.unique(levels):
        tables = [level * one.fitted + (1 - level) * one.for_strangers for one in each_k]
        parts = project_samples(genotypes.take(samples=levels == level), tables, threads)
        for proportions, part in zip(found, parts, strict=True):
            proportions[levels == level] = part
    return found
