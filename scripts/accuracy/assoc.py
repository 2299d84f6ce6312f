"""Calibration, known loci and power of `ships assoc`, on real genotypes.

    python -m scripts.accuracy.assoc DATA null|selection|loci|power [--only TEXT] [--traits N]

DATA holds populations/, ld/ and traits/ with the panels that docs/accuracy-association.md names.
Each part prints a Markdown table; `power` needs plink2, and draws its curves with --figure FILE.
"""

import argparse
import functools
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ships_cli.association import design
from ships_cli.association.lasso import LassoSettings, fit_path
from ships_cli.association.panel import Panel
from ships_cli.association.score_test import block_log_p, holm
from ships_cli.association.structure import singles
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.tables.side_tables import read_sample_table
from ships_cli.workflows import assoc_blocks, assoc_structure
from ships_cli.workflows.assoc.function import assoc
from ships_cli.workflows.run import start_run

MOUSE, CHR22 = "traits/mouse_clean", "ld/kg_eur_chr22"
HAPMAP, KG = "populations/hapmap3", "populations/kg_phase3"
EAS, RICE = "populations/kg_eas", "populations/rice44k"
KINGFISHER = "populations/kingfisher_rad"
LOCI = {
    "albino": ("7", 87.2e6),
    "CD8": ("17", 34.3e6),
    "Biochem.HDL": ("1", 171.7e6),
    "Biochem.ALP": ("4", 137.2e6),
}
SEVERAL, CAUSAL_BLOCKS, BLOCK_SHARE = 6, 5, 0.03  # a block's share of the trait's variance
RATES, CURVE_RATES = np.array([0.001, 0.005, 0.02]), np.geomspace(5e-4, 0.03, 40)
PATH_PATIENCE = 10  # a longer path than the default's, to reach high false-positive rates
DESIGNS = {"6, same sign": (SEVERAL, [1]), "6, random signs": (SEVERAL, [-1, 1]), "1": (1, [1])}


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


@dataclass(frozen=True)
class Study:
    """A panel with the blocks and structure of a default run, which no trait changes."""

    cohort: Cohort
    panel: Panel
    structure: pd.DataFrame
    populations: np.ndarray

    def model(self, trait):
        binary = set(np.unique(trait)) == {0, 1}
        structure = design.affordable_structure(self.structure, trait, binary)
        return design.build_model(trait, binary, "trait", structure)

    def null_models(self, kind, count):
        rng = np.random.default_rng(1)
        for _ in range(count):
            shift = rng.normal(size=self.populations.max() + 1)[self.populations]
            yield self.model(TRAITS[kind](rng.normal(size=len(shift)), shift))


@functools.cache
def study(data, name):
    name, _, left_out = name.partition(" without ")
    with start_run("assoc", None, {"threads": 1}) as run:
        cohort = run.read_cohort(data / name)
        labels = np.full(len(cohort.samples), "all")
        if (path := data / f"{name}.labels.tsv").exists():
            table = read_sample_table(path, cohort.samples)
            labels = table.values[table.column("population")].to_numpy()
        cohort = cohort.take(samples=labels != left_out)
        blocks = assoc_blocks.computed_blocks(run, cohort)
        structure = cohort.samples[[]]
        if assoc_structure.is_genome_wide(cohort):
            structure = assoc_structure.computed_structure(run, cohort)
    populations = pd.factorize(labels[labels != left_out], use_na_sentinel=False)[0]
    cohort = cohort.take(blocks.rows)
    panel = Panel(cohort.genotypes, blocks.table["NSNPS"].to_numpy())
    return Study(cohort, panel, structure, populations)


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
        models = one.null_models(kind, options.traits)
        p = np.exp([block_log_p(one.panel, model) for model in models])
        tested = p[~np.isnan(p)]
        false = np.mean([np.nanmin(holm(values)) < 0.05 for values in p])
        shares = f"{np.mean(tested < 0.05):.2%}", f"{np.mean(tested < 1e-3):.3%}"
        far = f"{np.sum(tested < 1e-5)} ({len(tested) * 1e-5:.0f})"
        row(name, kind, *shares, far, f"{false:.1%}")


def selection(options):
    header("Panel", "Trait", "Traits with any block selected", "Most blocks selected")
    kinds = ["normal", "strongly stratified normal", "50% cases", "stratified, 20% cases"]
    for name, one, kind in chosen(options, {HAPMAP: kinds}):
        models = one.null_models(kind, options.traits)
        paths = (
            fit_path(one.panel, model, LassoSettings(seed=i)) for i, model in enumerate(models)
        )
        counts = np.array([len(path.steps[path.chosen].blocks) for path in paths])
        row(name, kind, f"{np.mean(counts > 0):.1%}", counts.max())


def loci(options):
    header("Trait", "Locus", "Its block", "SELECTED", "ORDER", "PROXY_OF", "P_ADJ", "Inflation")
    prefix = options.data / MOUSE
    for trait, (chromosome, position) in LOCI.items():
        result = assoc(prefix, pheno=f"{prefix}.pheno.tsv", pheno_name=trait)
        blocks = result.blocks[result.blocks["CHR"] == chromosome]
        distance = np.maximum(blocks["BP1"] - position, position - blocks["BP2"])
        block = blocks.loc[distance.idxmin()]
        row(
            *(trait, f"{chromosome}:{position / 1e6} Mb"),
            f"{block.BP1 / 1e6:.2f}–{block.BP2 / 1e6:.2f} Mb",
            *(block.SELECTED, *block[["ORDER", "PROXY_OF"]].fillna("")),
            *(f"{block.P_ADJ:.0e}", f"{result.inflation:.1f}"),
        )


def planted_traits(one, rows, plan, count):
    """Traits, and which blocks carry each. A block's causal SNPs have effects of one size."""
    (causal_snps, signs), rng, panel = DESIGNS[plan], np.random.default_rng(2), one.panel
    for _ in range(count):
        blocks = rng.choice(np.flatnonzero(panel.sizes >= SEVERAL), CAUSAL_BLOCKS, replace=False)
        trait = rng.normal(size=panel.n_samples) * np.sqrt(1 - CAUSAL_BLOCKS * BLOCK_SHARE)
        for block in blocks:
            snps = panel.starts[block] + rng.choice(panel.sizes[block], causal_snps, replace=False)
            while (genetic := rng.choice(signs, causal_snps) @ rows[snps]).std() < 1e-3:
                snps = panel.starts[block] + rng.choice(panel.sizes[block], causal_snps)
            trait += genetic / genetic.std() * np.sqrt(BLOCK_SHARE)
        yield trait, np.isin(np.arange(panel.n_blocks), blocks)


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

    panel, model = one.panel, one.model(trait)
    path = fit_path(panel, model, LassoSettings(folds=2, patience=PATH_PATIENCE))
    group = np.zeros(panel.n_blocks)
    entries = np.array([step.penalty for step in path.steps])[path.entry_steps]
    group[path.entered] = entries - 1e-9 * np.arange(len(entries))
    penalties, effects, _ = lasso_path(rows.T, model.trait, eps=0.35, alphas=25, tol=1e-3)
    # SNPs that enter at one step are ordered by their effects there.
    first = (effects != 0).argmax(axis=1)
    size = np.abs(effects[np.arange(len(first)), first])
    plain = np.where(size > 0, penalties[first] * (1 + size / 10), 0)
    best = np.maximum.reduceat(single, panel.starts)
    return {
        "ships: P": np.nan_to_num(-block_log_p(panel, model)),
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
    rows = standardised(one.cohort.genotypes)
    # Only large blocks can hold several causal SNPs. Against all blocks, a method gains by merely
    # preferring large ones, so the curves count false positives among equally large blocks.
    large = one.panel.sizes >= SEVERAL
    rates = [f"{rate:.1%}" for rate in RATES]
    header("Causal SNPs per block", "Method", *rates, *(f"{rate}, all blocks" for rate in rates))
    for plan in DESIGNS:
        traits, causal = zip(*planted_traits(one, rows, plan, options.traits), strict=True)
        by_snp = single_snp_log_p(options.data / CHR22, one.cohort, traits)
        scores = [block_scores(one, rows, *pair) for pair in zip(traits, by_snp, strict=True)]
        for method in scores[0]:
            everywhere = np.array([s[method] for s in scores]), np.array(causal)
            matched = everywhere[0][:, large], everywhere[1][:, large]
            found = [*power_at(*matched, RATES), *power_at(*everywhere, RATES)]
            row(plan, method, *(f"{value:.2f}".replace("nan", "–") for value in found))
            curves.setdefault(plan, {})[method] = power_at(*matched, CURVE_RATES)
    if options.figure:
        draw(curves, options.figure)


def standardised(genotypes):
    return singles(genotypes).per_block(lambda tile: tile.rows())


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
    parser.add_argument("part", choices=["null", "selection", "loci", "power"])
    parser.add_argument("--only", default="", help="run the rows that hold this text")
    parser.add_argument("--traits", type=int, default=200)
    parser.add_argument("--figure", type=Path)
    options = parser.parse_args()
    with threadpool_limits(1):
        globals()[options.part](options)


if __name__ == "__main__":
    main()
