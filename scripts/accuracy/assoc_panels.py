"""Real panels, ready to test simulated traits on, for the accuracy of `ships assoc`."""

import functools
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli import simulate
from ships_cli.algebra.products import standardise
from ships_cli.association.mixed.fit import MixedSettings
from ships_cli.association.score_test import scan
from ships_cli.genotypes.map_order import lacks_chromosomes
from ships_cli.io.genotypes.plink_tables import id_order
from ships_cli.io.tables.phenotypes import Trait
from ships_cli.io.tables.side_tables import read_sample_table
from ships_cli.workflows.assoc import structure as structures
from ships_cli.workflows.assoc.analysis import Study, select, trait_models
from ships_cli.workflows.assoc.blocks import computed_blocks
from ships_cli.workflows.assoc.traits import Covariates, trait_design
from ships_cli.workflows.run import Run
from ships_cli.workflows.steps.cohort import read_cohort
from ships_cli.workflows.steps.store import packed_cohort

MOUSE, CHR22 = "traits/mouse_clean", "ld/kg_eur_chr22"
HAPMAP, KG = "populations/hapmap3", "populations/kg_phase3"
EAS, RICE = "populations/kg_eas", "populations/rice44k"
KINGFISHER, SOYBEAN = "populations/kingfisher_rad", "populations/soybean_nam"
PLATYPUS, ROBIN, HGDP = "populations/platypus", "populations/robin", "populations/hgdp"
SIBSHIPS = "simulated sibships"


def cases(liability, share):
    return (liability > np.quantile(liability, 1 - share)).astype(float)


# From noise and each population's mean, both standard normal, to a trait without genetic effects.
TRAITS = {
    "normal": lambda noise, shift: noise,
    "log-normal": lambda noise, shift: np.exp(noise),
    "80% zeros": lambda noise, shift: np.maximum(noise - 0.84, 0),
    "50% cases": lambda noise, shift: cases(noise, 0.5),
    "5% cases": lambda noise, shift: cases(noise, 0.05),
    "1% cases": lambda noise, shift: cases(noise, 0.01),
    "stratified normal": lambda noise, shift: noise + 0.5 * shift,
    "strongly stratified normal": lambda noise, shift: noise + shift,
    "stratified log-normal": lambda noise, shift: np.exp(noise + 0.5 * shift),
    "stratified, 20% cases": lambda noise, shift: cases(noise + 0.5 * shift, 0.2),
}


@dataclass(frozen=True)
class Panels:
    """A panel with the blocks and structure of a default run, which no trait changes."""

    run: Run
    study: Study
    labels: np.ndarray  # populations; in the simulated sibships, families
    chromosomes: np.ndarray  # of the tested variants, also where `ships` is not told

    @property
    def sizes(self):
        return self.study.blocks.table["NSNPS"].to_numpy()

    @functools.cached_property
    def genotypes(self):
        return standardise(self.study.cohort.genotypes.take(self.study.blocks.rows))

    def fit(self, values):
        """The design, the models and the tests."""
        trait = Trait("trait", "simulated", values, set(np.unique(values)) == {0, 1})
        given, ancestry = self.study.cohort.samples[[]], self.study.structure.ancestry
        design = trait_design(trait, Covariates(given, "", values == values, None, ancestry), 5)
        analysed = self.study.cohort.take(self.study.blocks.rows, design.used)
        models = trait_models(self.run, self.study, design, analysed)
        return design, models, scan(models.tests, self.sizes)

    def selected(self, design, models, found):
        path, proxies = select(self.run, self.study, design, models, found)
        return np.isin(np.arange(len(proxies)), path.steps[path.chosen].blocks) | (proxies >= 0)

    def noise_and_shift(self, rng):
        return rng.normal(size=len(self.labels)), rng.normal(size=self.labels.max() + 1)[
            self.labels
        ]

    def null_fits(self, kind, count, seed=1):
        rng = np.random.default_rng(seed)
        return (self.fit(TRAITS[kind](*self.noise_and_shift(rng))) for _ in range(count))


@functools.lru_cache(1)
def study(data, name):
    name, _, left_out = name.partition(" without ")
    run, column = Run({"threads": 1}, None), "population"
    with tempfile.TemporaryDirectory() as folder:
        prefix = data / name
        if name == SIBSHIPS:
            prefix, column = f"{folder}/x", "FAMILY"
            simulate("families", prefix, samples=2000, snps=20_000)
        cohort = packed_cohort(run, read_cohort(run, prefix, {})[0])
        labels = np.full(len(cohort.samples), "all")
        if (path := Path(f"{prefix}.labels.tsv")).exists():
            table = read_sample_table(path, cohort.samples)
            labels = np.array(table.text(table.column(column)), object)
    order = id_order(cohort.samples)
    order = order[labels[order] != left_out]
    cohort, structure = cohort.take(samples=order), structures.Structure()
    chromosomes = cohort.variants["CHR"].to_numpy()
    if left_out == "map":
        shuffled = np.random.default_rng(0).permutation(len(chromosomes))
        cohort, chromosomes = cohort.take(shuffled), chromosomes[shuffled]
        variants = cohort.variants.assign(CHR="0", BP=0, KIND="unplaced").reset_index(drop=True)
        cohort = replace(cohort, variants=variants, all_variants=variants)
    if structures.is_genome_wide(cohort):
        structure = structures.computed_structure(run, cohort, "mixed", None)
        structure.genome.kinship.matrices.keep_groups(1 << 30)
    settings = MixedSettings(run.seed, predictor=not lacks_chromosomes(cohort.variants))
    found = Study(cohort, order, computed_blocks(run, cohort), structure, None, settings, 5, None)
    populations = pd.factorize(labels[order], use_na_sentinel=False)[0]
    return Panels(run, found, populations, chromosomes[found.blocks.rows])
