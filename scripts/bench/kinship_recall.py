"""Print how many of a simulation's relatives a run missed: kinship_recall.py SIMULATED OUT."""

import sys

import pandas as pd

truth, found = (
    pd.read_csv(path, sep="\t", index_col=["IID1", "IID2"])
    for path in (f"{sys.argv[1]}.pairs.tsv", f"{sys.argv[2]}.kinship.tsv")
)
missed = pd.Series(~truth.index.isin(found.index)).groupby(truth["DEGREE"].to_numpy() == "third")
close, third = missed.mean()
false = 1 - found.index.isin(truth.index).mean()
print(f"missed {close:.2%} to the second degree, {third:.1%} of the third; {false:.2%} are false")
