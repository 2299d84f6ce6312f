"""Loci and credible sets of `ships assoc`, on real genotypes with simulated traits.

    python -m scripts.accuracy.loci DATA coverage|susier [--only TEXT] [--regions N] [--seed N]

DATA holds populations/, ld/ and traits/ with the panels that docs/loci.md names. Each part prints
a Markdown table; `susier` needs Rscript with susieR.
"""

import argparse
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from scripts.accuracy.markdown import header
from ships_cli.algebra.products import standardise
from ships_cli.io.genotypes.filesets import open_cohort
from ships_cli.workflows.assoc.function import assoc

# Panels of one chromosome have no kinship to leave it out of, so they are tested as they are.
UNRELATED = ("ld/kg_eur_chr22", "ld/kg_lct")
PANELS = (*UNRELATED, "traits/mouse_clean", "populations/hapmap3", "populations/rice44k")
REGION_VARIANTS, SAMPLES_PER_REGION, LEAST_MAF = 100, 450, 0.05
CHI_SQUARES = (25, 100)  # the range of a causal variant's expected statistic, if alone
BACKGROUND = 0.3  # the variance of many small effects, on chromosomes without a region
SUSIE_R = """
for (file in commandArgs(TRUE)) {
  table <- as.matrix(read.table(file))
  cat(susieR::susie(table[, -1], table[, 1])$pip, "\\n")
}
"""


@dataclass
class Panel:
    path: Path
    plain: bool
    threads: int | None

    def __post_init__(self) -> None:
        cohort = open_cohort(self.path)
        self.variants, self.genotypes = cohort.variants, standardise(cohort.genotypes)
        self.chromosomes = self.variants["CHR"].to_numpy()
        samples = self.genotypes.shape[1]
        self.regions = 1 if self.plain else max(samples // SAMPLES_PER_REGION, 1)  # of a trait
        self.common = np.abs(self.genotypes.mean / 2 - 0.5) <= 0.5 - LEAST_MAF

    def region(self, rng: np.random.Generator, taken: np.ndarray) -> np.ndarray:
        """One to three causal variants near each other, on a chromosome that is not `taken`."""
        centre = rng.choice(np.flatnonzero(self.common & ~taken))
        near = np.abs(np.arange(len(taken)) - centre) <= REGION_VARIANTS // 2
        region = np.flatnonzero(near & self.common & (self.chromosomes == self.chromosomes[centre]))
        return rng.choice(region, min(rng.integers(1, 4), len(region)), replace=False)

    def trait(self, rng: np.random.Generator) -> tuple[list[np.ndarray], np.ndarray]:
        """The causal variants of each region, and the trait."""
        regions, taken, samples = [], np.zeros(len(self.common), bool), self.genotypes.shape[1]
        for _ in range(self.regions):
            regions.append(self.region(rng, taken))
            taken |= self.chromosomes == self.chromosomes[regions[-1][0]]
        causal = np.concatenate(regions)
        sizes = np.sqrt(rng.uniform(*CHI_SQUARES, len(causal)) / samples)
        values = (sizes * rng.choice([-1, 1], len(causal))) @ self.genotypes.rows(causal)
        share = 0 if self.plain else BACKGROUND
        if share:
            background = self.genotypes.transposed_times(rng.standard_normal(len(taken)) * ~taken)
            values = values + np.sqrt(share) * background / background.std()
        return regions, values + np.sqrt(1 - share) * rng.standard_normal(samples)

    def analysed(self, count: int, seed: int, binary: bool = False) -> list[tuple]:
        """The causal variants, values and result of each trait, for `count` regions in all."""
        rng = np.random.default_rng(seed)
        causal, values = zip(*(self.trait(rng) for _ in range(count // self.regions)), strict=True)
        if binary:
            values = [1 + (each > np.quantile(each, 0.7)) for each in values]
        table = pd.DataFrame({f"t{index}": each for index, each in enumerate(values)})
        results = assoc(
            self.path, pheno=table, all_pheno=True, no_structure=self.plain, threads=self.threads
        )
        return list(zip(causal, values, results.values(), strict=True))


def coverage(panel: Panel, count: int, seed: int) -> list[str]:
    rows = []
    for binary in (False, True):
        tally, sizes = Counter(), []
        for regions, _, result in panel.analysed(count, seed, binary):
            for causal in regions:
                ids, chromosome = set(panel.variants["ID"][causal]), panel.chromosomes[causal[0]]
                # The background is causal too, so sets on its chromosomes are not judged.
                credible = result.credible[result.credible["CHR"] == chromosome]
                sets = [set(part["ID"]) for _, part in credible.groupby(["LOCUS", "SET"])]
                sizes += map(len, sets)
                tally.update(
                    held=sum(bool(ids & found) for found in sets),
                    causal=len(ids),
                    found=len(ids & set(credible["ID"])),
                    regions=1,
                    surplus=int((result.loci["CHR"] == chromosome).sum() > len(ids)),
                )
        rows.append(
            f"| {panel.path.name} | {'30% cases' if binary else 'quantitative'} | {len(sizes)} | "
            f"{tally['held'] / max(len(sizes), 1):.1%} | {np.median(sizes or [0]):.0f} | "
            f"{tally['found'] / tally['causal']:.0%} | {tally['surplus']} of {tally['regions']} |"
        )
    return rows


def susier(panel: Panel, count: int, seed: int) -> list[str]:
    """susieR gets the genotypes that were fine-mapped, of traits that have one locus."""
    ours, files = [], []
    with tempfile.TemporaryDirectory() as folder:
        for _, values, result in panel.analysed(count, seed):
            if len(result.loci) == 1:
                fitted = result.variants.dropna(subset="PIP")
                rows = panel.genotypes.rows(
                    pd.Index(panel.variants["ID"]).get_indexer(fitted["ID"])
                )
                ours.append(fitted["PIP"].to_numpy())
                files.append(Path(folder, str(len(files))))
                np.savetxt(files[-1], np.column_stack([values, rows.T]), "%.7g")
        command = ["Rscript", "-e", SUSIE_R, *files]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    theirs = [np.array(line.split(), float) for line in lines.splitlines()]
    each = [np.corrcoef(pair)[0, 1] for pair in zip(ours, theirs, strict=True)]
    pooled = np.corrcoef(np.concatenate(ours), np.concatenate(theirs))[0, 1]
    return [f"| {panel.path.name} | {len(ours)} | {pooled:.4f} | {min(each):.4f} |"]


PARTS = {
    "coverage": (
        coverage,
        PANELS,
        "Panel | Trait | Sets | Sets that hold a causal variant | Median size | "
        "Causal variants in a set | Regions with more loci than causal variants",
    ),
    "susier": (susier, UNRELATED, "Panel | Loci | r of all PIPs | Lowest r of a locus"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--only", default="", help="panels whose name holds this")
    parser.add_argument("--regions", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    measure, names, head = PARTS[options.part]
    header(*head.split(" | "))
    for name in names:
        if options.only in name:
            panel = Panel(options.data / name, name in UNRELATED, options.threads)
            print(*measure(panel, options.regions, options.seed), sep="\n", flush=True)


if __name__ == "__main__":
    main()
