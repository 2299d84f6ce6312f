"""How well block boundaries find simulated recombination hotspots, beside `plink1.9 --blocks`.

    make accuracy-blocks ARGS="[--seeds 5] [--first-seed 101] [--scenario NAME ...]"

Needs msprime and plink1.9. Prints the hotspot tables of docs/accuracy-blocks.md.
"""

import argparse
import logging
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import msprime
import numpy as np
import pandas as pd

from scripts.accuracy.markdown import print_table
from ships_cli.genotypes.view import MISSING
from ships_cli.io.genotypes.fileset_writer import bed_rows, write_bed, write_bim, write_fam
from ships_cli.workflows.cut.blocks import cut_blocks
from ships_cli.workflows.ld_blocks.function import ld_blocks

PLINK, DEFAULT = "plink1.9 --blocks", "default"
STATISTICS = ("composite-dprime", "dprime", "r2")
TOLERANCE = 2  # SNPs
HOTSPOTS, HOTSPOT_BP, LEAST_SPACING = 80, 2000, 10_000
POPULATION_SIZE, MUTATION_RATE = 10_000, 1.25e-8


@dataclass(frozen=True)
class Scenario:
    samples: int = 500
    length: int = 4_000_000
    hot_rate: float = 5e-7
    background_rate: float = 1e-9
    rate_spread: float = 0.0  # the standard deviation of log hotspot rates
    maf: float = 0.05
    typed: float = 1.0  # the share of SNPs kept
    missing: float = 0.0
    errors: float = 0.0
    bottleneck: bool = False
    inbred: bool = False
    split: int = 0  # generations since three populations parted


SCENARIOS = {
    "standard": Scenario(),
    "100 samples": Scenario(samples=100),
    "2,000 samples": Scenario(samples=2000),
    "cold background": Scenario(background_rate=1e-10),
    "warm background": Scenario(background_rate=3e-9),
    "uneven hotspots": Scenario(hot_rate=3e-7, rate_spread=1.0),
    "rare variants": Scenario(maf=0.01),
    "array density": Scenario(length=8_000_000, typed=0.25),
    "noisy calls": Scenario(missing=0.05, errors=0.005),
    "bottleneck": Scenario(bottleneck=True),
    "inbred lines": Scenario(samples=200, inbred=True),
    "mixed ancestry": Scenario(samples=501, split=2500),
    "every variant": Scenario(maf=0),
    "30 samples": Scenario(samples=30),
    "sparse array": Scenario(length=16_000_000, typed=0.03, background_rate=3e-10),
}


def recombination_map(scenario, rng):
    gaps = rng.exponential(size=HOTSPOTS + 1)
    gaps = LEAST_SPACING + gaps / gaps.sum() * (scenario.length - LEAST_SPACING * len(gaps))
    centres = gaps.cumsum()[:-1].round()
    edges = (centres[:, None] + [-HOTSPOT_BP / 2, HOTSPOT_BP / 2]).ravel()
    rates = np.full(2 * HOTSPOTS + 1, scenario.background_rate)
    rates[1::2] = scenario.hot_rate * rng.lognormal(0, scenario.rate_spread, HOTSPOTS)
    return centres, msprime.RateMap(position=[0, *edges, scenario.length], rate=rates)


def simulate(scenario, seed, prefix):
    """Write a fileset. Returns the SNPs that measure distance, and each hotspot's place in them."""
    rng = np.random.default_rng(seed)
    centres, rates = recombination_map(scenario, rng)
    history = msprime.Demography.isolated_model([POPULATION_SIZE])
    if scenario.bottleneck:
        history = msprime.Demography.isolated_model([30_000], growth_rate=[0.003])
        history.add_population_parameters_change(900, initial_size=2000, growth_rate=0)
        history.add_population_parameters_change(2000, initial_size=POPULATION_SIZE)
    samples = scenario.samples
    if scenario.split:
        history = msprime.Demography.isolated_model(np.array([1, 0.5, 0.5]) * POPULATION_SIZE)
        for source in (1, 2):
            history.add_mass_migration(scenario.split, source=source, dest=0, proportion=1)
        samples = dict.fromkeys(range(3), scenario.samples // 3)
    ancestry = msprime.sim_ancestry(
        samples, demography=history, recombination_rate=rates, random_seed=seed
    )
    mutated = msprime.sim_mutations(ancestry, MUTATION_RATE, model="binary", random_seed=seed)
    haplotypes = mutated.genotype_matrix().astype(np.int8)
    frequency = haplotypes.mean(axis=1)
    maf = np.minimum(frequency, 1 - frequency)
    kept = maf >= scenario.maf
    kept &= rng.random(len(kept)) < scenario.typed
    haplotypes = haplotypes[kept]
    haplotypes ^= rng.random(haplotypes.shape) < scenario.errors / 2
    calls = haplotypes[:, ::2] + haplotypes[:, 0 if scenario.inbred else 1 :: 2]
    calls[rng.random(calls.shape) < scenario.missing] = MISSING
    positions = mutated.sites_position[kept].astype(int) + 1

    names = [f"s{i}" for i in range(scenario.samples)]
    variants = {"CHR": "1", "ID": [f"v{bp}" for bp in positions], "BP": positions}
    write_bed(prefix.with_suffix(".bed"), [bed_rows(calls)])
    write_bim(prefix.with_suffix(".bim"), pd.DataFrame(variants).assign(A1="A", A2="G"))
    write_fam(
        prefix.with_suffix(".fam"),
        pd.DataFrame({"FID": names, "IID": names, "SEX": 0, "PHENO": "-9"}),
    )
    if not scenario.maf:  # most SNPs are then too rare to tell the sides of a hotspot apart
        positions = positions[maf[kept] >= Scenario.maf]
    return positions, np.searchsorted(positions, centres)


def score(blocks, positions, hotspots):
    """A boundary is the stretch between two listed blocks; it can find one hotspot at most."""
    lows = np.searchsorted(positions, blocks.BP2[:-1], side="right") - TOLERANCE
    highs = np.searchsorted(positions, blocks.BP1[1:]) + TOLERANCE
    found = unused = 0
    for hotspot in hotspots:
        unused = max(unused, np.searchsorted(highs, hotspot))
        if unused < len(lows) and lows[unused] <= hotspot:
            found, unused = found + 1, unused + 1
    return {
        "Boundaries": len(lows),
        "Precision": found / max(len(lows), 1),
        "Recall": found / len(hotspots),
        "F1": 2 * found / (len(lows) + len(hotspots)),
    }


def plink_blocks(prefix, out):
    options = "--blocks no-pheno-req --blocks-max-kb 1000 --threads 1 --memory 2000"
    command = ["plink1.9", "--bfile", prefix, "--out", out, *options.split()]
    subprocess.run(command, check=True, capture_output=True)
    return pd.read_csv(f"{out}.blocks.det", sep=r"\s+")


def block_tables(prefix, every_rule):
    """Each method's name and blocks."""
    yield PLINK, plink_blocks(prefix, prefix)
    yield DEFAULT, ld_blocks(prefix, threads=1).blocks
    if not every_rule:
        yield "r2 gap", ld_blocks(prefix, ld="r2", threads=1).blocks
        return
    for statistic in STATISTICS:
        ld_blocks(prefix, prefix, ld=statistic, threads=1)
        for rule in ("gap", "slope", "broken-stick"):
            yield f"{statistic} {rule}", cut_blocks(prefix, None, select=rule).blocks
        yield f"{statistic} true K", cut_blocks(prefix, None, k=HOTSPOTS + 1).blocks


def measure(names, seeds):
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder, "hotspots")
        for name in names:
            for seed in seeds:
                truth = simulate(SCENARIOS[name], seed, prefix)
                for method, blocks in block_tables(prefix, name == "standard"):
                    yield {"Scenario": name, "seed": seed, "Method": method} | score(blocks, *truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=101)
    parser.add_argument("--scenario", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    scores = pd.DataFrame(measure(options.scenario, seeds))

    first = scores[scores.Scenario == options.scenario[0]].drop(columns=["Scenario", "seed"])
    means = first.groupby("Method", sort=False).mean()
    print(f"Scenario: {options.scenario[0]}\n")
    print_table(means.assign(Boundaries=means.Boundaries.round().astype(int)))

    f1 = scores.pivot_table("F1", ["Scenario", "seed"], "Method", sort=False)
    shown = f1[[DEFAULT, PLINK, "r2 gap"]]
    lead = (f1[DEFAULT] - f1[PLINK]).groupby("Scenario", sort=False)
    table = shown.groupby("Scenario", sort=False).mean()
    print("F1 in each scenario\n")
    print_table(table.assign(**{"Lead over PLINK": lead.mean(), "Least lead": lead.min()}))


if __name__ == "__main__":
    main()
