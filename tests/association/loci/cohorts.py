"""Traits on real LD, with the plain model that loci need."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from ships_cli.io.genotypes.filesets import open_cohort
from ships_cli.workflows.run import start_run
from ships_cli.workflows.steps.loci import find_loci
from tests.helpers import TEST_DATA


@cache
def hapmap_sums(samples=1000, seed=0):
    """(603, samples): each sample is the sum of two HapMap people, so their LD is kept."""
    calls = open_cohort(TEST_DATA / "hapmap_chr22").genotypes.read().astype(float)
    calls[calls < 0] = np.nan
    calls = np.where(np.isnan(calls), np.nanmean(calls, axis=1, keepdims=True), calls)
    pairs = np.random.default_rng(seed).integers(calls.shape[1], size=(2, samples))
    return calls[:, pairs[0]] + calls[:, pairs[1]]


def standardised(values):
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / centred.std(axis=-1, keepdims=True, ddof=1)


@dataclass
class PlainModel:
    values: np.ndarray
    trait: np.ndarray

    @classmethod
    def of(cls, calls, effects, seed=0):
        """`effects` has each causal variant's effect, in standard deviations of the noise."""
        rows = standardised(calls)
        noise = np.random.default_rng(seed).standard_normal(calls.shape[1])
        return cls(rows, standardised(noise + sum(rows[j] * size for j, size in effects.items())))

    @property
    def freedom(self):
        return len(self.trait) - 1

    def rows(self, variants):
        return self.values[variants].astype(np.float32)

    def whiten(self, values):
        return values - values.mean(axis=1, keepdims=True)

    @property
    def genotypes(self):
        return self

    def chromosome(self, variant):
        return self


def loci_of(model, positions, block_size=1, chromosomes="1", genes=None, threads=1, log10_p=None):
    """Blocks are runs of `block_size` variants, with the Bonferroni P of their best."""
    z = model.values @ model.trait / np.sqrt(model.freedom)
    log10_p = -(log_ndtr(-abs(z)) + np.log(2)) / np.log(10) if log10_p is None else log10_p
    variants = pd.DataFrame({"CHR": chromosomes, "BP": positions, "LOG10_P": log10_p})
    variants["KIND"] = "autosome"
    variants["ID"] = [f"v{j}" for j in variants.index]
    variants["BLOCK"] = variants.index // block_size
    blocks = variants.groupby("BLOCK", as_index=False).agg(
        BP1=("BP", "min"), BP2=("BP", "max"), LOG10_P=("LOG10_P", "max")
    )
    blocks["P_ADJ"] = 10 ** -blocks["LOG10_P"] * len(variants)
    with start_run("assoc", None, {"threads": threads}) as run:
        found = find_loci(run, model, variants, blocks, genes, binary=False, samples=len(z))
    return found, blocks
