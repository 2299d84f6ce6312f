"""The named scenarios and their sizes. docs/simulate.md describes each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ships_cli.errors import InputError
from ships_cli.simulation import blocks, coalescent, mixtures, pedigrees
from ships_cli.simulation import populations as unlinked
from ships_cli.simulation.cohort import Design, SimulatedCohort, Trait


@dataclass(frozen=True)
class Scenario:
    build: Callable[[Design, np.random.Generator], SimulatedCohort]
    design: Design
    fixed_populations: bool = False
    trait: Callable[[SimulatedCohort, np.random.Generator], Trait] | None = None


SCENARIOS = {
    **{f"M{k}": Scenario(unlinked.tree, Design(50 * k, 5000, k)) for k in (1, 3, 5, 10, 20)},
    "Madx": Scenario(unlinked.admixed, Design(300, 5000, 3, fst=0.11), fixed_populations=True),
    "mixtures": Scenario(mixtures.mixtures, Design(4000, 50_000, 5, fst=0.05)),
    "unequal": Scenario(
        unlinked.unequal, Design(1065, 50_000, 5, fst=0.01), fixed_populations=True
    ),
    "subtle": Scenario(unlinked.star, Design(600, 20_000, 4, fst=0.002)),
    "rare": Scenario(unlinked.rare, Design(500, 20_000, 5)),
    "sibships": Scenario(unlinked.sibships, Design(300, 20_000, 3, fst=0.01)),
    "coalescent": Scenario(coalescent.coalescent, Design(300, 20_000)),
    "relatives": Scenario(unlinked.relatives, Design(300, 20_000)),
    "batch": Scenario(unlinked.batch, Design(300, 20_000)),
    "sexes": Scenario(unlinked.sexes, Design(300, 20_000)),
    "inversion": Scenario(unlinked.inversion, Design(300, 20_000)),
    "cline": Scenario(unlinked.cline, Design(300, 20_000), fixed_populations=True),
    "biobank": Scenario(unlinked.biobank, Design(100_000, 20_000, 20)),
    "blocks": Scenario(blocks.planted, Design(500, None, chromosomes=1), trait=blocks.block_trait),
    **{
        name: Scenario(build, Design(1500, 50_000, 3, fst=0.05), trait=pedigrees.polygenic_trait)
        for name, build in {
            "pedigrees": pedigrees.pedigrees,
            "families": pedigrees.families,
        }.items()
    },
}


def simulate_cohort(
    name: str,
    seed: int = 0,
    *,
    samples: int | None = None,
    snps: int | None = None,
    populations: int | None = None,
    fst: float | None = None,
    chromosomes: int | None = None,
    missing: float = 0.0,
    trait: str | None = None,
) -> SimulatedCohort:
    """A scenario, with any size changed. Without `samples`, populations keep their mean size."""
    if name not in SCENARIOS:
        raise InputError(f"There is no scenario {name!r}; choose from {', '.join(SCENARIOS)}.")
    if not 0 <= missing < 1:
        raise InputError(f"--missing is {missing}; give a share from 0 to below 1.")
    scenario = SCENARIOS[name]
    usual = scenario.design
    if trait not in (None, "quantitative", "case-control"):
        raise InputError(f"--trait is {trait!r}; give quantitative or case-control.")
    if trait and not scenario.trait:
        names = ", ".join(name for name, other in SCENARIOS.items() if other.trait)
        raise InputError(f"{name} has no trait; use --trait with one of {names}.")
    if scenario.fixed_populations and populations not in (None, usual.populations):
        raise InputError(f"{name} has a fixed number of populations; leave --populations out.")
    if samples is None and populations is not None:
        samples = usual.samples // usual.populations * max(populations, 1)
    changes: dict[str, Any] = {
        "samples": samples,
        "snps": snps,
        "populations": populations,
        "fst": fst,
        "chromosomes": chromosomes,
    }
    design = replace(usual, **{key: value for key, value in changes.items() if value is not None})
    # Separate streams: a trait or missing calls leave the genotypes beneath them as they were.
    for_genotypes, for_trait, for_missing = np.random.default_rng(seed).spawn(3)
    cohort = scenario.build(design, for_genotypes)
    if trait and scenario.trait:
        cohort.add_trait(scenario.trait(cohort, for_trait), trait)
    if missing:
        rates = np.full((len(cohort.variants), 1), missing)
        cohort = cohort.with_missing(rates, np.zeros(design.samples, int), for_missing)
    return cohort
