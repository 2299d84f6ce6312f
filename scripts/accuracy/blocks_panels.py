"""The default LD blocks of real filesets: how whole, how local, and how many are false.

    python -m scripts.accuracy.blocks_panels BFILE [BFILE ...] [--peers]

Prints the table of real data in docs/accuracy-blocks.md. False blocks are counted where
BFILE.labels.tsv names each sample's population.
"""

import argparse
import logging
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed, to_bed

from scripts.accuracy.blocks import plink_blocks
from scripts.accuracy.markdown import print_table
from ships_cli import ld_blocks
from ships_cli.algebra.ld_band import ld_band
from ships_cli.genotypes.view import Genotypes

PROXY_R2, PROXY_LAGS = 0.8, 300
STRETCHES, STRETCH_SNPS = 5, 1000


def parted(calls, members):
    """The share of pairs in high r² that lie in different blocks. `calls` is (samples, SNPs)."""
    r2 = ld_band(Genotypes.from_calls(np.ascontiguousarray(calls.T)), PROXY_LAGS).values
    first, lag = np.nonzero(r2 >= PROXY_R2)
    return (members[first] != members[first + lag + 1]).mean() if len(first) else np.nan


def plink_members(bed, found):
    """A SNP that PLINK leaves out is a block of its own."""
    names = {snp: f"in {i}" for i, snps in enumerate(found.SNPS) for snp in snps.split("|")}
    return np.array([names.get(snp, f"out {i}") for i, snp in enumerate(bed.sid)])


def run_on(folder, bed, calls, snps):
    columns = {"chromosome": bed.chromosome[snps], "bp_position": bed.bp_position[snps]}
    to_bed(
        folder / "part.bed", calls[:, snps], properties=columns | {"iid": bed.iid, "fid": bed.fid}
    )
    return ld_blocks(folder / "part", threads=1)


def changed(folder, bed, calls, members):
    """The share of blocks inside a stretch that are gone when the stretch is all there is."""
    own = np.flatnonzero(bed.chromosome == pd.Series(bed.chromosome).mode()[0])
    size, lost, inside = min(STRETCH_SNPS, len(own) // 2), 0, 0
    for start in np.linspace(0, len(own) - size, STRETCHES).astype(int):
        snps = own[start : start + size]
        alone = run_on(folder, bed, calls, snps).snps.BLOCK.to_numpy()
        before, after = (
            set(pairwise(np.flatnonzero(names[1:] != names[:-1])))
            for names in (members[snps], alone)
        )
        lost, inside = lost + len(before - after), inside + len(before)
    return lost / inside


def false_blocks(folder, bed, calls, labels):
    """Blocks of several SNPs, once each SNP is shuffled within each population."""
    rng, calls = np.random.default_rng(0), calls.copy()
    for rows in pd.read_csv(labels, sep="\t").groupby("population").indices.values():
        calls[rows] = rng.permuted(calls[rows], axis=0)
    return int((run_on(folder, bed, calls, slice(None)).blocks.NSNPS > 1).sum())


def measure(folder, prefix, peers):
    bed, labels = open_bed(f"{prefix}.bed"), Path(f"{prefix}.labels.tsv")
    calls = bed.read(dtype="int8")
    methods = {"": ld_blocks(prefix, threads=1).snps.BLOCK.to_numpy()}
    if peers:
        methods[", --ld r2"] = ld_blocks(prefix, ld="r2", threads=1).snps.BLOCK.to_numpy()
        methods[", plink1.9 --blocks"] = plink_members(bed, plink_blocks(prefix, folder / "plink"))
    for method, members in methods.items():
        sizes = pd.Series(members).value_counts()
        row = {"Panel": prefix.name + method, "Blocks": len(sizes), "Single": (sizes == 1).sum()}
        row |= {"Parted": f"{parted(calls, members):.1%}", "Changed": "", "False": ""}
        if not method:
            row["Changed"] = f"{changed(folder, bed, calls, members):.1%}"
            row["False"] = false_blocks(folder, bed, calls, labels) if labels.exists() else ""
        yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("filesets", nargs="+", type=Path, help="sorted by position")
    parser.add_argument("--peers", action="store_true", help="add --ld r2 and plink1.9 --blocks")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            row for one in options.filesets for row in measure(Path(folder), one, options.peers)
        ]
    print_table(pd.DataFrame(rows).set_index("Panel"))


if __name__ == "__main__":
    main()
