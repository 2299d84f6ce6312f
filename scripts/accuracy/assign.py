"""Assign one random half of 1000 Genomes from the other, also as if it were ancient DNA.

PREFIX.labels.tsv has the columns FID, IID, population and superpopulation.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from bed_reader import open_bed, to_bed

import ships_cli
from ships_cli.genotypes.view import MISSING

CALLED_SHARES = {"pseudo-haploid": 1.0, "pseudo-haploid, 10% called": 0.1}


def write_degraded(prefix: str, target: Path, called: float) -> None:
    """One allele is drawn at each site, and only a share of the sites is called."""
    rng, calls = np.random.default_rng(0), open_bed(f"{prefix}.bed").read(dtype="int8")
    drawn = 2 * (rng.random(calls.shape, np.float32) < calls / 2).astype(np.int8)
    drawn[(calls < 0) | (rng.random(calls.shape, np.float32) > called)] = MISSING
    to_bed(f"{target}.bed", drawn)
    for ending in ".bim", ".fam":
        shutil.copyfile(prefix + ending, f"{target}{ending}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix")
    prefix = parser.parse_args().prefix
    known = pd.read_csv(f"{prefix}.labels.tsv", sep="\t", dtype=str)
    half = np.random.default_rng(0).random(len(known)) < 0.5
    without = known[half & (known["superpopulation"] != "AFR")]

    def assigned(cohort: str, labels: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
        ids = list(zip(new["FID"], new["IID"], strict=True))
        result = ships_cli.assign(cohort, reference=prefix, ref_labels=labels, keep=ids)
        return result.assigned["CLUSTER"].to_numpy()

    print("CALLS\tLABELS\tRIGHT\tNA\tYRI_NA")
    with TemporaryDirectory() as folder:
        cohorts = {"diploid": prefix}
        for name, called in CALLED_SHARES.items():
            cohorts[name] = f"{folder}/{len(cohorts)}"
            write_degraded(prefix, Path(cohorts[name]), called)
        for name, cohort in cohorts.items():
            for column in "superpopulation", "population":
                columns = ["FID", "IID", column]
                found = assigned(cohort, known[half][columns], known[~half])
                yri = assigned(cohort, without[columns], known[known["population"] == "YRI"])
                shares = found == known[column][~half], pd.isna(found), pd.isna(yri)
                print(name, column, *(f"{share.mean():.3f}" for share in shares), sep="\t")


if __name__ == "__main__":
    main()
