"""Calibration, known loci and power of `ships assoc`, on real genotypes.

    python -m scripts.accuracy.assoc DATA PART [--only PATTERN] [--traits N] [--seed N]

DATA holds populations/, ld/ and traits/ with the panels that docs/accuracy-association.md names.
Each part prints a Markdown table; `gemma` needs GEMMA. `power` needs plink2, and draws its curves
with --figure FILE.
"""

import argparse
import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from scripts.accuracy.assoc_gemma import gemma
from scripts.accuracy.assoc_panels import (
    CHR22,
    EAS,
    HAPMAP,
    HGDP,
    KG,
    KINGFISHER,
    MOUSE,
    PLATYPUS,
    RICE,
    ROBIN,
    SIBSHIPS,
    SOYBEAN,
    TRAITS,
    study,
)
from scripts.accuracy.assoc_power import blockings, power
from scripts.accuracy.markdown import header, row
from ships_cli import assoc
from ships_cli.association.tails import holm
from ships_cli.workflows.run import log

LOCI = {
    "albino": (MOUSE, "7", 87.2e6),
    "CD8": (MOUSE, "17", 34.3e6),
    "Biochem.HDL": (MOUSE, "1", 171.7e6),
    "Biochem.ALP": (MOUSE, "4", 137.2e6),
    "Plant.height": (RICE, "1", 38.3e6),
}
CAUSAL_SNPS, HERITABILITY, FAMILY_SHARE = 100, 0.5, 0.2
NULLS = {
    CHR22: ["normal", "log-normal", "80% zeros", "50% cases", "5% cases"],
    MOUSE: ["normal"],
    HAPMAP: ["normal", "5% cases", *list(TRAITS)[7:]],
    KG: ["1% cases", "strongly stratified normal"],
    EAS: ["stratified normal", "stratified, 20% cases"],
    RICE: ["stratified normal", "strongly stratified normal"],
    f"{RICE} without ADMIX": ["strongly stratified normal"],
    KINGFISHER: ["stratified normal", "stratified, 20% cases"],
    PLATYPUS: ["stratified, 20% cases"],
    HGDP: ["stratified normal"],
    ROBIN: ["stratified normal", "stratified, 20% cases"],
}
HERITABLE = dict.fromkeys([MOUSE, RICE, HAPMAP, SOYBEAN, SIBSHIPS], ("normal", "5% cases"))
HERITABLE |= dict.fromkeys([RICE, SOYBEAN], ("normal", "5% cases", "stratified normal"))
HERITABLE[f"{SOYBEAN} without map"] = ("normal",)


def chosen(options, scenarios):
    for name, kinds in scenarios.items():
        for kind in kinds:
            if re.search(options.only, f"{name} {kind}"):
                yield Path(name).name, study(options.data, name), kind


def null(options):
    header(
        "Panel",
        "Trait",
        "Traits",
        "P < 0.05",
        "P < 0.001",
        "P < 1e-5 (expected)",
        "Traits with any P_ADJ < 0.05",
    )
    for name, one, kind in chosen(options, NULLS):
        fits = one.null_fits(kind, options.traits, options.seed)
        p = np.exp([found.block_log_p for *_, found in fits])
        tested = p[~np.isnan(p)]
        false = np.mean([np.nanmin(holm(values)) < 0.05 for values in p])
        shares = f"{np.mean(tested < 0.05):.2%}", f"{np.mean(tested < 1e-3):.3%}"
        far = f"{np.sum(tested < 1e-5)} ({len(tested) * 1e-5:.0f})"
        row(name, kind, len(p), *shares, far, f"{false:.1%}")


def heritable(options):
    """Effects lie on odd chromosomes, so whatever is found on even ones is false."""
    levels = [f"{unit}, P < {level}" for unit in ("Blocks", "Variants") for level in (0.05, 0.001)]
    header("Panel", "Trait", "Traits", *levels, "SELECTED, of all")
    for name, one, kind in chosen(options, HERITABLE):
        rng, rows = np.random.default_rng(options.seed), []
        odd = pd.Series(one.chromosomes).str.extract(r"(\d+)")[0].to_numpy(int) % 2 == 1
        odd_blocks, frequency = odd[np.cumsum(one.sizes) - 1], one.genotypes.mean / 2
        common = np.flatnonzero(odd & (np.minimum(frequency, 1 - frequency) > 0.01))
        family = FAMILY_SHARE * (name == SIBSHIPS)
        for _ in range(options.traits):
            causal, (noise, shift) = rng.choice(common, CAUSAL_SNPS), one.noise_and_shift(rng)
            genetic = rng.laplace(size=CAUSAL_SNPS) @ one.genotypes.rows(causal)
            shares = np.array([HERITABILITY, family, 1 - HERITABILITY - family])
            liability = shares**0.5 @ [genetic / genetic.std(), shift, noise]
            *_, found = fit = one.fit(TRAITS[kind](liability, shift))
            tests = found.block_log_p[~odd_blocks], found.log_p[~odd]
            small = [np.mean(x[x == x] < np.log(level)) for x in tests for level in (0.05, 0.001)]
            selected = one.selected(*fit)
            rows.append([*small, np.sum(selected & ~odd_blocks), selected.sum()])
        means, errors = np.mean(rows, axis=0), np.std(rows, axis=0) / len(rows) ** 0.5
        shares = [f"{means[column]:.{1 + column % 2}%}" for column in range(4)]
        for column in (0, 2):
            shares[column] += f" ± {100 * errors[column]:.1f}"
        row(name, kind, len(rows), *shares, "{:.0f} of {:.0f}".format(*np.sum(rows, axis=0)[4:]))


def loci(options):
    header("Trait", "Locus", "Its block", "SELECTED", "P_ADJ", "Chromosomes with P_ADJ < 0.05")
    for trait, (panel, chromosome, position) in LOCI.items():
        prefix = options.data / panel
        blocks = assoc(prefix, pheno=f"{prefix}.pheno.tsv", pheno_name=trait).blocks
        distance = np.maximum(blocks["BP1"] - position, position - blocks["BP2"])
        block = blocks.loc[distance[blocks["CHR"] == chromosome].idxmin()]
        row(
            *(trait, f"{chromosome}:{position / 1e6} Mb"),
            f"{block.BP1 / 1e6:.2f}–{block.BP2 / 1e6:.2f} Mb",
            *(block.SELECTED, f"{block.P_ADJ:.0e}"),
            ", ".join(blocks["CHR"][blocks["P_ADJ"] < 0.05].unique()),
        )


def main():
    parts = {part.__name__: part for part in (null, heritable, loci, gemma, blockings, power)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument("--only", default="", help="run the rows that match this pattern")
    parser.add_argument("--traits", type=int, default=200)
    parser.add_argument("--figure", type=Path)
    parser.add_argument("--seed", type=int, default=1, help="of the heritable and null traits")
    options = parser.parse_args()
    log.setLevel(logging.ERROR)
    with threadpool_limits(1):
        parts[options.part](options)


if __name__ == "__main__":
    main()
