"""Assign one random half of 1000 Genomes from the other.

PREFIX.labels.tsv has the columns FID, IID, population and superpopulation.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import ships_cli


def assigned(prefix: str, reference: pd.DataFrame, new: pd.DataFrame, column: str) -> np.ndarray:
    with TemporaryDirectory() as folder:
        labels, keep = Path(folder, "labels.csv"), Path(folder, "keep.csv")
        reference.to_csv(labels, index=False)
        new.to_csv(keep, index=False)
        result = ships_cli.assign(
            prefix, reference=prefix, ref_labels=labels, label_name=column, keep=keep
        )
    return result.assigned["CLUSTER"].to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix")
    prefix = parser.parse_args().prefix
    known = pd.read_csv(f"{prefix}.labels.tsv", sep="\t", dtype=str)
    print("LABELS\tSEED\tRIGHT\tYRI_NA")
    for column in ("superpopulation", "population"):
        for seed in range(3):
            half = np.random.default_rng(seed).random(len(known)) < 0.5
            right = assigned(prefix, known[half], known[~half], column) == known[column][~half]
            without = known[half & (known["superpopulation"] != "AFR")]
            strangers = assigned(prefix, without, known[known["population"] == "YRI"], column)
            print(f"{column}\t{seed}\t{right.mean():.3f}\t{pd.isna(strangers).mean():.3f}")


if __name__ == "__main__":
    main()
