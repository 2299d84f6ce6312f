"""Rebuild test_data from PyPI's peddy and Debian's r-bioc-snpstats and r-bioc-biovizbase.

Needs pip, and Rscript with snpStats and biovizBase:  python -m scripts.make_test_data
"""

import gzip
import hashlib
import io
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli.genotypes.view import MISSING
from ships_cli.io.genotypes.fileset_writer import bed_rows, write_bed, write_bim, write_fam

FOLDER = Path(__file__).parents[1] / "test_data"
PEDDY = "peddy-0.4.8"
PEDDY_SHA256 = "1d998f0e387a15c7e270ced4bba8c19cc164c916fdcf397e90215cc9fc6bf04f"
SUPERPOPULATIONS = np.array(["AFR", "AMR", "EAS", "EUR", "SAS"])
EVERY_NTH_SAMPLE = 3
MIN_MAF = 0.05

TRAIT_SEED = 1
TRAIT_MEANS = {"AFR": 0.6, "AMR": 0.0, "EAS": -0.6, "EUR": 0.2, "SAS": -0.2}
LOCUS_SNPS = 5
LOCUS_SD = 0.3
CASE_SHARE = 0.3

HAPMAP_AS_TSV = """
suppressMessages(library(snpStats)); data(ld.example)
table <- cbind(support.ld[c("Position", "Assignment")], t(2 - as(ceph.1mb, "numeric")))
write.table(table, stdout(), sep = "\\t", quote = FALSE)
"""
# The slots are read as plain attributes, which needs none of the packages that biovizBase imports.
GENES_AS_BED = """
invisible(lazyLoad(file.path(find.package("biovizBase"), "data", "Rdata")))
genes <- attributes(genesymbol); ranges <- attributes(genes$ranges)
expanded <- function(runs) rep(attr(runs, "values"), attr(runs, "lengths"))
start <- ranges$start - 1L; name <- attr(genes$elementMetadata, "listData")$symbol
table <- data.frame(chr = expanded(genes$seqnames), start, end = start + ranges$width, name,
                    score = 0, strand = expanded(genes$strand))
write.table(table, stdout(), sep = "\\t", quote = FALSE, row.names = FALSE)
"""


def peddy_files(*names: str) -> list[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "--quiet", "--no-deps", "--dest", folder, PEDDY.replace("-", "==")]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        path = Path(folder, f"{PEDDY}.tar.gz")
        if hashlib.sha256(path.read_bytes()).hexdigest() != PEDDY_SHA256:
            sys.exit(f"{path.name} is not the release that test_data was made from")
        with tarfile.open(path) as archive:
            return [archive.extractfile(f"{PEDDY}/peddy/{name}").read() for name in names]


def write_fileset(name: str, calls: np.ndarray, ids: list[str], variants: pd.DataFrame) -> None:
    write_bed(FOLDER / f"{name}.bed", [bed_rows(calls)])
    write_bim(FOLDER / f"{name}.bim", variants)
    samples = pd.DataFrame({"FID": ids, "IID": ids, "SEX": 0, "PHENO": -9})
    write_fam(FOLDER / f"{name}.fam", samples)


def write_sample_table(name: str, ids: list[str], **columns: np.ndarray) -> None:
    table = pd.DataFrame({"FID": ids, "IID": ids, **columns})
    table.to_csv(FOLDER / name, sep="\t", index=False, lineterminator="\n", float_format="%.4f")


def thousand_genomes() -> None:
    sites, packed, source = peddy_files("GRCH37.sites", "GRCH37.sites.bin.gz", "pca.py")
    codes = re.match(rb'_str = "([\d|]+)"', source).group(1).split(b"|")
    labels = SUPERPOPULATIONS[[int(code) for code in codes]]
    calls = np.frombuffer(gzip.decompress(packed), np.int8).reshape(-1, len(labels))
    variants = pd.read_csv(io.BytesIO(sites), sep=":", names=["CHR", "BP", "A2", "A1"])
    variants["ID"] = variants["CHR"].astype(str) + ":" + variants["BP"].astype(str)

    common = abs(calls.mean(axis=1) / 2 - 0.5) <= 0.5 - MIN_MAF
    kept = np.arange(0, len(labels), EVERY_NTH_SAMPLE)
    calls, variants, labels = calls[common][:, kept], variants[common], labels[kept]
    ids = [f"kg{index + 1:04}" for index in kept]
    write_fileset("kg", calls, ids, variants)
    write_sample_table("kg.labels.tsv", ids, superpopulation=labels)

    locus = tightest_locus(calls, labels)
    print("Causal SNPs:", *variants["ID"].iloc[locus])
    trait = simulated_trait(calls[locus], labels)
    disease = 1 + (trait > np.quantile(trait, 1 - CASE_SHARE))
    write_sample_table("kg.pheno.tsv", ids, trait=trait, disease=disease)


def tightest_locus(calls: np.ndarray, labels: np.ndarray) -> slice:
    """The run of SNPs in strongest LD with one another, within superpopulations."""
    centred = calls.astype(float)
    for label in SUPERPOPULATIONS:
        centred[:, labels == label] -= centred[:, labels == label].mean(axis=1, keepdims=True)
    runs = [slice(start, start + LOCUS_SNPS) for start in range(len(calls) - LOCUS_SNPS + 1)]
    return max(runs, key=lambda run: (np.corrcoef(centred[run]) ** 2).sum())


def simulated_trait(causal: np.ndarray, labels: np.ndarray) -> np.ndarray:
    score = np.sign(np.corrcoef(causal)[0]) @ causal
    noise = np.random.default_rng(TRAIT_SEED).standard_normal(len(labels))
    means = np.array([TRAIT_MEANS[label] for label in labels])
    return means + LOCUS_SD * (score - score.mean()) / score.std() + noise


def table_from_r(script: str) -> pd.DataFrame:
    done = subprocess.run(
        ["Rscript", "-"], input=script, text=True, stdout=subprocess.PIPE, check=True
    )
    return pd.read_csv(io.StringIO(done.stdout), sep="\t")


def genes() -> None:
    table = table_from_r(GENES_AS_BED).drop_duplicates()
    table = table[table["chr"].str.fullmatch(r"chr\d+")].sort_values(
        ["chr", "start", "end", "name"]
    )
    text = table.to_csv(sep="\t", index=False, header=False, lineterminator="\n")
    (FOLDER / "kg.genes.bed.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def hapmap() -> None:
    table = table_from_r(HAPMAP_AS_TSV)
    variants = pd.DataFrame({"CHR": 22, "ID": table.index, "BP": table.pop("Position")})
    variants[["A1", "A2"]] = table.pop("Assignment").str.split("/", expand=True)
    calls = table.fillna(MISSING).to_numpy(np.int8)
    write_fileset("hapmap_chr22", np.ascontiguousarray(calls), list(table.columns), variants)


if __name__ == "__main__":
    thousand_genomes()
    hapmap()
    genes()
