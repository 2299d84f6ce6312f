"""Power of `ships assoc`: by kind of block, and beside single-SNP methods."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from scripts.accuracy.assoc_panels import CHR22, EAS, MOUSE, RICE, study
from scripts.accuracy.markdown import header, row
from ships_cli.association.lasso import LassoSettings, fit_path
from ships_cli.association.panel import Panel
from ships_cli.association.score_test import scan
from ships_cli.association.tails import holm
from ships_cli.blocks.band_width import BandSettings
from ships_cli.workflows.steps.blocks import find_blocks

SEVERAL, CAUSAL_BLOCKS, BLOCK_SHARE = 6, 5, 0.03  # a block's share of the trait's variance
RATES, CURVE_RATES = np.array([0.001, 0.005, 0.02]), np.geomspace(5e-4, 0.03, 40)
PATH_PATIENCE = 10  # a longer path than the default's, to reach high false-positive rates
DESIGNS = {"6, same sign": (SEVERAL, [1]), "6, random signs": (SEVERAL, [-1, 1]), "1": (1, [1])}
NEARBY, LOCUS_CHI_SQUARE = 12, 30  # a locus's causal SNPs lie among so many neighbours
BLOCKINGS = {"Haplotype blocks": (), "r² blocks": (BandSettings("r2"),)}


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
