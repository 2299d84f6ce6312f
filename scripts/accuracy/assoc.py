"""Calibration, known loci and power of `ships assoc`, on real genotypes.

    python -m scripts.accuracy.assoc DATA PART [--only TEXT] [--traits N]

DATA holds populations/, ld/ and traits/ with the panels that docs/accuracy-association.md names.
Each part prints a Markdown table; `power` needs plink2, and draws its curves with --figure FILE.
"""

import argparse
import functools
import logging
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

from ships_cli import assoc, simulate
from ships_cli.algebra.products import standardise
from ships_cli.association.lasso import LassoSettings, fit_path
from ships_cli.association.mixed.fit import MixedSettings
from ships_cli.association.panel import Panel
from ships_cli.association.score_test import scan
from ships_cli.association.tails import holm, normal_deviate
from ships_cli.blocks.band_width import BandSettings
from ships_cli.io.tables.phenotypes import Trait
from ships_cli.io.tables.side_tables import read_sample_table
from ships_cli.workflows.assoc import structure as structures
from ships_cli.workflows.assoc.analysis import Study, select, trait_models
from ships_cli.workflows.assoc.blocks import computed_blocks
from ships_cli.workflows.assoc.traits import Covariates, trait_design
from ships_cli.workflows.run import Run, log
from ships_cli.workflows.steps.blocks import find_blocks
from ships_cli.workflows.steps.cohort import read_cohort
from ships_cli.workflows.steps.store import packed_cohort

MOUSE, CHR22 = "traits/mouse_clean", "ld/kg_eur_chr22"
HAPMAP, KG = "populations/hapmap3", "populations/kg_phase3"
EAS, RICE = "populations/kg_eas", "populations/rice44k"
KINGFISHER, SOYBEAN = "populations/kingfisher_rad", "populations/soybean_nam"
SIBSHIPS = "simulated sibships"
LOCI = {
    "albino": (MOUSE, "7", 87.2e6),
    "CD8": (MOUSE, "17", 34.3e6),
    "Biochem.HDL": (MOUSE, "1", 171.7e6),
    "Biochem.ALP": (MOUSE, "4", 137.2e6),
    "Plant.height": (RICE, "1", 38.3e6),
}
CAUSAL_SNPS, HERITABILITY, FAMILY_SHARE = 100, 0.5, 0.2
SEVERAL, CAUSAL_BLOCKS, BLOCK_SHARE = 6, 5, 0.03  # a block's share of the trait's variance
RATES, CURVE_RATES = np.array([0.001, 0.005, 0.02]), np.geomspace(5e-4, 0.03, 40)
PATH_PATIENCE = 10  # a longer path than the default's, to reach high false-positive rates
DESIGNS = {"6, same sign": (SEVERAL, [1]), "6, random signs": (SEVERAL, [-1, 1]), "1": (1, [1])}
NEARBY, LOCUS_CHI_SQUARE = 12, 30  # a locus's causal SNPs lie among so many neighbours
BLOCKINGS = {"Haplotype blocks": (), "r² blocks": (BandSettings("r2"),)}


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
NULLS = {
    CHR22: ["normal", "log-normal", "80% zeros", "50% cases", "5% cases"],
    MOUSE: ["normal"],
    HAPMAP: ["normal", "5% cases", *list(TRAITS)[7:]],
    KG: ["1% cases", "strongly stratified normal"],
    EAS: ["stratified normal", "stratified, 20% cases"],
    RICE: ["stratified normal", "strongly stratified normal"],
    f"{RICE} without ADMIX": ["strongly stratified normal"],
    KINGFISHER: ["stratified normal", "stratified, 20% cases"],
}


HERITABLE = dict.fromkeys([MOUSE, RICE, HAPMAP, SOYBEAN, SIBSHIPS], ("normal", "5% cases"))


@dataclass(frozen=True)
class Panels:
    """A panel with the blocks and structure of a default run, which no trait changes."""

    run: Run
    study: Study
    labels: np.ndarray  # populations; in the simulated sibships, families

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

    def null_fits(self, kind, count):
        rng = np.random.default_rng(1)
        return (self.fit(TRAITS[kind](*self.noise_and_shift(rng))) for _ in range(count))


@functools.cache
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
    order = structures.id_order(cohort.samples)
    order = order[labels[order] != left_out]
    cohort, structure = cohort.take(samples=order), structures.Structure()
    if structures.is_genome_wide(cohort):
        structure = structures.computed_structure(run, cohort, "mixed", None)
    settings = MixedSettings(run.seed)
    found = Study(cohort, order, computed_blocks(run, cohort), structure, None, settings, 5, None)
    return Panels(run, found, pd.factorize(labels[order], use_na_sentinel=False)[0])


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def chosen(options, scenarios):
    for name, kinds in scenarios.items():
        for kind in kinds:
            if options.only in f"{name} {kind}":
                yield Path(name).name, study(options.data, name), kind


def null(options):
    header(
        "Panel",
        "Trait",
        "P < 0.05",
        "P < 0.001",
        "P < 1e-5 (expected)",
        "Traits with any P_ADJ < 0.05",
    )
    for name, one, kind in chosen(options, NULLS):
        p = np.exp([found.block_log_p for *_, found in one.null_fits(kind, options.traits)])
        tested = p[~np.isnan(p)]
        false = np.mean([np.nanmin(holm(values)) < 0.05 for values in p])
        shares = f"{np.mean(tested < 0.05):.2%}", f"{np.mean(tested < 1e-3):.3%}"
        far = f"{np.sum(tested < 1e-5)} ({len(tested) * 1e-5:.0f})"
        row(name, kind, *shares, far, f"{false:.1%}")


def heritable(options):
    """Effects lie on odd chromosomes, so whatever is found on even ones is false."""
    levels = [f"{unit}, P < {level}" for unit in ("Blocks", "Variants") for level in (0.05, 0.001)]
    header("Panel", "Trait", *levels, "SELECTED, of all", "Causal variants, mean chi-square")
    for name, one, kind in chosen(options, HERITABLE):
        rng, rows = np.random.default_rng(options.seed), []
        odd_blocks = one.study.blocks.table["CHR"].str.extract(r"(\d+)")[0].astype(float) % 2 == 1
        odd_blocks = odd_blocks.to_numpy()
        odd, frequency = odd_blocks.repeat(one.sizes), one.genotypes.mean / 2
        common = np.flatnonzero(odd & (np.minimum(frequency, 1 - frequency) > 0.01))
        family = FAMILY_SHARE * (name == SIBSHIPS)
        for _ in range(options.traits):
            causal, (noise, shift) = rng.choice(common, CAUSAL_SNPS), one.noise_and_shift(rng)
            genetic = rng.laplace(size=CAUSAL_SNPS) @ one.genotypes.rows(causal)
            shares = np.array([HERITABILITY, family, 1 - HERITABILITY - family])
            liability = shares**0.5 @ [genetic / genetic.std(), shift, noise]
            *_, found = fit = one.fit(TRAITS[kind](liability, 0))
            tests = found.block_log_p[~odd_blocks], found.log_p[~odd]
            small = [np.mean(x[x == x] < np.log(level)) for x in tests for level in (0.05, 0.001)]
            selected = one.selected(*fit)
            strength = np.nanmean(normal_deviate(found.log_p[causal]) ** 2)
            rows.append([*small, np.sum(selected & ~odd_blocks), selected.sum(), strength])
        *small, false, selected, strength = np.mean(rows, axis=0)
        shares = (f"{share:.{digits}%}" for share, digits in zip(small, (1, 2, 1, 2), strict=True))
        counts = f"{false * len(rows):.0f} of {selected * len(rows):.0f}"
        row(name, kind, *shares, counts, f"{strength:.1f}")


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


def blockings(options):
    """Family-wise power with each kind of block, for effects that know nothing of blocks."""
    header("Panel", "Causal SNPs", *BLOCKINGS, "Single SNPs, Bonferroni")
    for name in (name for name in (CHR22, EAS, RICE, MOUSE) if options.only in name):
        one, rng = study(options.data, name), np.random.default_rng(3)
        cohort, (p, n) = one.study.cohort, one.genotypes.shape
        tables = [find_blocks(one.run, cohort, *kind)[0].blocks for kind in BLOCKINGS.values()]
        sizes = [table["NSNPS"].to_numpy() for table in tables]
        for plan, (count, signs) in DESIGNS.items():
            found = []
            for _ in range(options.traits):
                trait, places = rng.normal(size=n), rng.choice(p - NEARBY, CAUSAL_BLOCKS)
                loci = [place + rng.choice(NEARBY, count, replace=False) for place in places]
                for snps in loci:
                    genetic = rng.choice(signs, count) @ one.genotypes.rows(snps)
                    trait += genetic / max(genetic.std(), 1e-3) * np.sqrt(LOCUS_CHI_SQUARE / n)
                _, models, tests = one.fit(trait)
                log_p = [scan(models.tests, each).block_log_p for each in sizes]
                hits = [holm(np.exp(x)).repeat(each) for x, each in zip(log_p, sizes, strict=True)]
                best = sliding_window_view(np.pad(tests.log_p, NEARBY), 2 * NEARBY + 1)
                hits.append(np.exp(np.fmin.reduce(best, axis=1)) * p)
                found += [[(hit[snps] < 0.05).any() for hit in hits] for snps in loci]
            row(Path(name).name, plan, *(f"{share:.2f}" for share in np.mean(found, axis=0)))


def planted_traits(one, rows, plan, count):
    """Traits, and which blocks carry each. A block's causal SNPs have effects of one size."""
    (causal_snps, signs), rng = DESIGNS[plan], np.random.default_rng(2)
    panel = Panel(one.genotypes, one.sizes, rows.shape[1])
    for _ in range(count):
        blocks = rng.choice(np.flatnonzero(panel.sizes >= SEVERAL), CAUSAL_BLOCKS, replace=False)
        trait = rng.normal(size=panel.n_samples) * np.sqrt(1 - CAUSAL_BLOCKS * BLOCK_SHARE)
        for block in blocks:
            snps = panel.starts[block] + rng.choice(panel.sizes[block], causal_snps, replace=False)
            while (genetic := rng.choice(signs, causal_snps) @ rows[snps]).std() < 1e-3:
                snps = panel.starts[block] + rng.choice(panel.sizes[block], causal_snps)
            trait += genetic / genetic.std() * np.sqrt(BLOCK_SHARE)
        yield trait, np.isin(np.arange(len(panel.sizes)), blocks)


def single_snp_log_p(prefix, cohort, traits):
    """(traits, SNPs) of -log10 P by `plink2 --glm`."""
    names = [f"T{i}" for i in range(len(traits))]
    table = cohort.samples[["FID", "IID"]].join(pd.DataFrame(np.transpose(traits), columns=names))
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(f"{folder}/traits", sep="\t", index=False)
        files = ["--bfile", prefix, "--pheno", f"{folder}/traits", "--out", f"{folder}/x"]
        glm = ["--glm", "allow-no-covars", "log10", "cols=p", "--threads", "1", "--silent"]
        subprocess.run(["plink2", *files, *glm], check=True)
        found = (pd.read_csv(f"{folder}/x.{name}.glm.linear", sep="\t") for name in names)
        return np.nan_to_num([one.iloc[:, -1].to_numpy()[cohort.variants.index] for one in found])


def block_scores(one, rows, trait, single):
    """Each method's evidence for each block; for a lasso, the penalty at which it enters."""
    from sklearn.linear_model import lasso_path

    _, models, found = one.fit(trait)
    whitened, model = models.lasso()
    panel = Panel(whitened, one.sizes, len(trait))
    path = fit_path(panel, model, np.arange(len(trait)) % 2, LassoSettings(patience=PATH_PATIENCE))
    group = np.zeros(len(panel.sizes))
    entries = np.array([step.penalty for step in path.steps])[path.entry_steps]
    group[path.entered] = entries - 1e-9 * np.arange(len(entries))
    penalties, effects, _ = lasso_path(rows.T, model.trait, eps=0.35, alphas=25, tol=1e-3)
    # SNPs that enter at one step are ordered by their effects there.
    first = (effects != 0).argmax(axis=1)
    size = np.abs(effects[np.arange(len(first)), first])
    plain = np.where(size > 0, penalties[first] * (1 + size / 10), 0)
    best = np.maximum.reduceat(single, panel.starts)
    return {
        "ships: P": np.nan_to_num(-found.block_log_p),
        "ships: group lasso": group,
        "plink2 --glm, best SNP": best,
        "plink2 --glm, Bonferroni in block": best - np.log10(panel.sizes),
        "plain lasso": np.maximum.reduceat(plain, panel.starts),
    }


def power_at(scores, causal, rates):
    """Over all traits, the share of causal blocks above a threshold that `rates` of others pass."""
    thresholds = np.quantile(scores[~causal], 1 - rates)
    found = (scores[causal] > thresholds[:, None]).mean(axis=1)
    return np.where(thresholds > 0, found, np.nan)  # a lasso's path may end before that rate


def power(options):
    one, curves = study(options.data, CHR22), {}
    rows = one.genotypes.rows()
    # Only large blocks can hold several causal SNPs. Against all blocks, a method gains by merely
    # preferring large ones, so the curves count false positives among equally large blocks.
    large = one.sizes >= SEVERAL
    tested = one.study.cohort.take(one.study.blocks.rows)
    rates = [f"{rate:.1%}" for rate in RATES]
    header("Causal SNPs per block", "Method", *rates, *(f"{rate}, all blocks" for rate in rates))
    for plan in DESIGNS:
        traits, causal = zip(*planted_traits(one, rows, plan, options.traits), strict=True)
        by_snp = single_snp_log_p(options.data / CHR22, tested, traits)
        scores = [block_scores(one, rows, *pair) for pair in zip(traits, by_snp, strict=True)]
        for method in scores[0]:
            everywhere = np.array([s[method] for s in scores]), np.array(causal)
            matched = everywhere[0][:, large], everywhere[1][:, large]
            found = [*power_at(*matched, RATES), *power_at(*everywhere, RATES)]
            row(plan, method, *(f"{value:.2f}".replace("nan", "–") for value in found))
            curves.setdefault(plan, {})[method] = power_at(*matched, CURVE_RATES)
    if options.figure:
        draw(curves, options.figure)


def draw(curves, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    styles = ["#0072B2", "-"], ["#56B4E9", "-"], ["#D55E00", "--"], ["#E69F00", "--"], ["k", ":"]
    for axes, (count, methods) in zip(
        figure.subplots(1, 3, sharey=True), curves.items(), strict=True
    ):
        for (method, curve), (colour, line) in zip(methods.items(), styles, strict=True):
            axes.semilogx(CURVE_RATES, curve, color=colour, linestyle=line, label=method)
        axes.set(title=f"Causal SNPs per block: {count}", xlabel="False-positive rate")
    figure.axes[0].set(ylabel="Power", ylim=(0, 1))
    figure.axes[0].legend(frameon=False, fontsize="small")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["null", "heritable", "loci", "blockings", "power"])
    parser.add_argument("--only", default="", help="run the rows that hold this text")
    parser.add_argument("--traits", type=int, default=200)
    parser.add_argument("--figure", type=Path)
    parser.add_argument("--seed", type=int, default=1, help="of the heritable traits")
    options = parser.parse_args()
    log.setLevel(logging.ERROR)
    with threadpool_limits(1):
        globals()[options.part](options)


if __name__ == "__main__":
    main()
