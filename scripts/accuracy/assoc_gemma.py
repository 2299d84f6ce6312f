"""`ships assoc --model textbook` beside GEMMA, given the kinship of the other chromosomes."""

import subprocess
import tempfile

import numpy as np
import pandas as pd

from scripts.accuracy.assoc_panels import MOUSE, RICE, study
from scripts.accuracy.markdown import header, row
from ships_cli import assoc

TRAITS = {"Biochem.HDL": (MOUSE, ["1", "9"]), "Plant.height": (RICE, ["1", "5"])}


def gemma(options):
    header("Trait", "Chromosome", "GEMMA's Wald test (its default)", "Its score test")
    for trait, (panel, chromosomes) in TRAITS.items():
        prefix, one = options.data / panel, study(options.data, panel)
        result = assoc(prefix, pheno=f"{prefix}.pheno.tsv", pheno_name=trait, model="textbook")
        ours, genome = result.variants.set_index("ID"), one.study.structure.genome
        in_file = np.argsort(one.study.file_rows)
        values = one.study.cohort.samples.iloc[in_file].merge(result.samples, "left")["TRAIT"]
        for chromosome in chromosomes:
            others = np.flatnonzero(genome.kinship.groups != genome.groups[chromosome])
            rows = genome.kinship.genotypes.rows(others)[:, in_file]
            tested = ours.index[ours["chromosome"] == chromosome]
            peer = _p_values(prefix, rows.T @ rows / len(rows), values, tested)
            r = (-np.log10(peer)).corrwith(ours["neg_log_10_p_value"])
            row(trait, chromosome, f"{r['p_wald']:.5f}", f"{r['p_score']:.5f}")


def _p_values(prefix, kinship, values, tested):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/k", kinship, "%.6g")
        values.to_csv(f"{folder}/p", index=False, header=False, na_rep="NA")
        np.savetxt(f"{folder}/snps", tested, "%s")
        files = [word for name in ("k", "p", "snps") for word in (f"-{name}", f"{folder}/{name}")]
        rest = ["-lmm", "4", "-miss", "1", "-outdir", folder, "-o", "x"]
        subprocess.run(["gemma", "-bfile", prefix, *files, *rest], check=True, capture_output=True)
        table = pd.read_csv(f"{folder}/x.assoc.txt", sep="\t", index_col="rs")
        return table[["p_wald", "p_score"]]
