"""Cohorts of odd shapes, and every command to run on them."""

import subprocess
import sys

import numpy as np

from ships_cli.genotypes.view import MISSING
from tests.helpers import ROOT, write_fileset

GENOTYPES = "--bfile {g} --out {o}"
# In this order, since later ones read what earlier ones saved.
COMMANDS = [
    f"similarity {GENOTYPES}",
    f"kinship {GENOTYPES}",
    f"kinship {GENOTYPES} --estimator king",
    f"pca {GENOTYPES} --plain --pcs 3",
    f"pca {GENOTYPES}",
    "pca --bfile {g} --project {o}.pca --out {o}2",
    f"cluster {GENOTYPES} --method paper --null-sets 2 --max-k 4",
    f"cluster {GENOTYPES} --route landmarks --landmarks 100",
    f"cluster {GENOTYPES} --k 2 --bootstrap 2",
    "cluster --similarity {o}.similarity.tsv --out {o}2",
    f"cluster {GENOTYPES} --labels {{g}}.tsv --label-name group",
    "cut {o}.clusters --k 2 --out {o}2",
    f"admix {GENOTYPES} --k 2",
    f"admix {GENOTYPES}",
    "admix --bfile {g} --project {o}.admix --out {o}2",
    f"assign {GENOTYPES} --ref-bfile {{g}} --ref-labels {{g}}.tsv --label-name group",
    f"ld-blocks {GENOTYPES} --ld r2 --select gap --bootstrap 2",
    f"ld-blocks {GENOTYPES} --select independent",
    f"ld-blocks {GENOTYPES} --format plink,bed,ldetect",
    "cut {o}.blocks --max-size 3 --out {o}2",
    "gap --bfile {g} --of snps",
    f"assoc {GENOTYPES} --pheno {{g}}.tsv --pheno-name ill --model plain --no-structure",
    f"assoc {GENOTYPES} --pheno {{g}}.tsv --pheno-name y,ill",
    f"assoc {GENOTYPES} --pheno {{g}}.tsv --covar {{g}}.covar",
    "join {o}.assoc --out {o}2",
    "segment --matrix {o}.similarity.tsv --out {o}",
    "report {o} --out {o}",
]


def _spoil(calls, quirk, rng):
    p, n = calls.shape
    match quirk:
        case "no calls":
            calls[:] = MISSING
        case "constant":
            calls[:] = rng.integers(3)
        case "inbred":
            calls[calls == 1] = 2
        case "clones":
            calls[:] = calls[:, np.arange(n) % 2]
        case "perfect LD":
            calls[:] = calls[0]
        case "singletons":
            calls[:] = np.arange(p)[:, None] % n == np.arange(n)
        case "empty sample":
            calls[:, 0] = MISSING
        case "empty variant":
            calls[0] = MISSING
        case "two chips":
            calls[: p // 2, : n // 2] = calls[p // 2 :, n // 2 :] = MISSING
        case "mostly missing":
            calls[rng.random(calls.shape, np.float32) < 0.8] = MISSING


QUIRKS = (
    *("none", "no calls", "constant", "inbred", "clones", "perfect LD", "singletons"),
    *("empty sample", "empty variant", "two chips", "mostly missing"),
)
MAPS = {
    "genome": lambda p: (1 + np.arange(p) * 22 // p, None),
    "one chromosome": lambda p: (None, None),
    "scaffolds": lambda p: ([f"scaffold{i // 2}" for i in range(p)], None),
    "unplaced": lambda p: ([0] * p, [0] * p),
    "one position": lambda p: (1 + np.arange(p) % 3, [5] * p),
    "with X": lambda p: (np.resize(["X", "2", "1", "MT", "3"], p), 1000 * np.arange(p, 0, -1)),
}


def write_cohort(prefix, n, p, quirk="none", map_="genome", groups=2, covariates=1, seed=0):
    """A fileset, with traits and labels in PREFIX.tsv and covariates in PREFIX.covar."""
    rng = np.random.default_rng(seed)
    group = np.arange(n) % groups
    calls = np.empty((p, n), np.int8)
    for start in range(0, p, step := 1 + 2**20 // n):
        part = calls[start : start + step]
        frequency = (rng.uniform(0.1, 0.6, (len(part), 1)) + 0.3 * rng.random((len(part), groups)))[
            :, group
        ]
        part[:] = sum(rng.random(part.shape, np.float32) < frequency for _ in range(2))
    _spoil(calls, quirk, rng)
    write_fileset(prefix, calls, *MAPS[map_](p), sex=1 + np.arange(n) // 2 % 2)
    trait = 2 * np.maximum(calls[p // 2], 0) + rng.normal(size=n)
    _write_table(
        f"{prefix}.tsv",
        ["y", "ill", "group"],
        zip(trait, 1 + (trait > np.median(trait)), group, strict=True),
    )
    values = rng.normal(size=(n, covariates)).round(4).tolist()
    _write_table(f"{prefix}.covar", [f"c{i}" for i in range(covariates)], values)
    return prefix


def _write_table(path, names, rows):
    with open(path, "w") as file:  # noqa: PTH123
        print("FID IID", *names, file=file)
        file.writelines(f"f{i} s{i} {' '.join(map(str, row))}\n" for i, row in enumerate(rows))


def arguments(command, prefix):
    return [word.format(g=prefix, o=f"{prefix}-out") for word in command.split()]


_MEASURED = """
import sys
from ships_cli.cli.main import main
from ships_cli.runtime import machine
machine.most_threads = lambda: 64
try:
    main()
finally:
    print(machine.peak_memory() >> 20, file=sys.stderr)
"""


def run_measured(words):
    """The exit status, the log and the peak memory in MiB of a process of its own."""
    line = [sys.executable, "-c", _MEASURED, *map(str, words)]
    done = subprocess.run(
        line, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    peaks = [int(word) for word in done.stderr.splitlines() if word.isdecimal()]
    return done.returncode, done.stderr, peaks[-1] if peaks else None
