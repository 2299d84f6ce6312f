"""Print the accuracy tables of docs/kinship.md: known relatives, and real panels."""

import argparse
import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed
from numpy.random import Generator

import ships_cli
from ships_cli.algebra.kinship.relatives import DEGREES
from ships_cli.genotypes.view import MISSING
from ships_cli.simulation.scenarios import simulate_cohort

Known = tuple[np.ndarray, dict[tuple[int, int], str]]  # calls (samples, variants); pairs
Family = Callable[[list[np.ndarray], Generator], tuple[list, dict]]  # from founders

_CROSSOVERS = 35  # in one meiosis, beside the free assortment of 22 chromosomes
_PLANTED_SHARE = 0.04  # families for each sample of a real panel


def pedigrees(rng: Generator, haploid: float = 0, **options: float) -> Known:
    """The scenario, with one allele drawn at each site in a share of the samples."""
    cohort = simulate_cohort("pedigrees", int(rng.integers(2**32)), **options)
    calls = cohort.genotypes.read().T.copy()
    for sample in np.flatnonzero(rng.random(len(calls)) < haploid):
        hets = calls[sample] == 1
        calls[sample, hets] = 2 * rng.integers(0, 2, hets.sum())
    rows = (cohort.pairs[name].str[1:].astype(int) - 1 for name in ("IID1", "IID2"))
    return calls, dict(zip(zip(*rows, strict=True), cohort.pairs["DEGREE"], strict=True))


def gamete(person: np.ndarray, rng: Generator) -> np.ndarray:
    """`person` has two rows of alleles."""
    size = person.shape[1]
    switches = np.bincount(rng.integers(0, size, rng.poisson(_CROSSOVERS)), minlength=size)
    switches[np.arange(22) * size // 22] = rng.integers(0, 2, 22)
    return np.where(switches.cumsum() % 2, *person)


def three_generations(founders: list[np.ndarray], rng: Generator) -> tuple[list, dict]:
    """A couple and their children's two partners; the children, their children and a duplicate."""
    people = list(founders)
    for parents in (0, 1), (0, 1), (4, 2), (5, 3):
        people.append(np.array([gamete(people[parent], rng) for parent in parents]))
    pairs = {
        "parent-child": [(0, 4), (0, 5), (1, 4), (1, 5), (4, 6), (2, 6), (5, 7), (3, 7), (7, 8)],
        "second": [(0, 6), (0, 7), (1, 6), (1, 7), (5, 6), (4, 7)],
        **{"sibling": [(4, 5)], "third": [(6, 7)], "duplicate": [(3, 8)]},
    }
    calls = [person.sum(axis=0) for person in (*people, people[3])]
    return calls, {pair: degree for degree, some in pairs.items() for pair in some}


def sister_lines(founders: list[np.ndarray], rng: Generator) -> tuple[list, dict]:
    """Doubled haploids: two from a cross of two lines, one of those with a third, a duplicate."""
    lines = [founder[0] for founder in founders[:3]]
    for parents in (0, 1), (0, 1), (3, 2):
        lines.append(gamete(np.array([lines[parent] for parent in parents]), rng))
    pairs = {
        "sibling": [(0, 3), (0, 4), (1, 3), (1, 4), (3, 4), (3, 5), (2, 5), (5, 6)],
        "second": [(0, 5), (1, 5), (4, 5)],
        "duplicate": [(2, 6)],
    }
    truth = {pair: degree for degree, some in pairs.items() for pair in some}
    return [2 * line for line in (*lines, lines[2])], truth


def selfed(person: np.ndarray, generations: int, rng: Generator) -> np.ndarray:
    for _ in range(generations):
        person = np.array([gamete(person, rng), gamete(person, rng)])
    return person


def consanguineous(founders: list[np.ndarray], rng: Generator) -> tuple[list, dict]:
    """Two children of two siblings, a duplicate, and a child that one of them has by a stranger."""
    people = list(founders[:3])
    for parents in (0, 1), (0, 1), (3, 4), (3, 4), (5, 2):
        people.append(np.array([gamete(people[parent], rng) for parent in parents]))
    pairs = {
        "sibling": [(0, 1), (1, 3)],
        "parent-child": [(0, 2), (2, 3)],
        **{"second": [(1, 2)], "duplicate": [(0, 3)]},
    }
    truth = {pair: degree for degree, some in pairs.items() for pair in some}
    return [people[row].sum(axis=0) for row in (5, 6, 7, 5)], truth


def gathered(others: list[np.ndarray], families: Iterator[tuple[list, dict]]) -> Known:
    truth = {}
    for members, pairs in families:
        truth |= {(len(others) + a, len(others) + b): degree for (a, b), degree in pairs.items()}
        others = others + members
    return np.array(others, np.int8), truth


def crosses(rng: Generator, inbred: bool, fst: float = 0.15, snps: int = 20_000) -> Known:
    """Three populations. Outbred founders are admixed, and marry whatever their ancestry."""
    table = _drifted(rng, fst, 3, snps)

    def founder(population: int) -> np.ndarray:
        shares = np.eye(3)[population] if inbred else rng.dirichlet([0.3] * 3)
        return (rng.random((2, snps)) < shares @ table).astype(np.int8)

    loners = [founder(k % 3) for k in range(450)]
    family = sister_lines if inbred else three_generations
    families = (family([founder(k % 3) for _ in range(4)], rng) for k in range(45))
    return gathered([2 * one[0] if inbred else one.sum(axis=0) for one in loners], families)


def inbred(
    rng: Generator,
    family: Family = three_generations,
    selfing: float = 0,
    generations: int = 0,
    snps: int = 20_000,
    size: int = 45,
) -> Known:
    """Three populations with `size` families. Founders have been selfed for some `generations`,
    and beyond those each parent was selfed with the probability `selfing`."""
    table = _drifted(rng, 0.15, 3, snps)

    def founder(population: int) -> np.ndarray:
        person = (rng.random((2, snps)) < table[population]).astype(np.int8)
        return selfed(person, generations + rng.geometric(1 - selfing) - 1, rng)

    families = (family([founder(k % 3) for _ in range(4)], rng) for k in range(size))
    return gathered([founder(k % 3).sum(axis=0) for k in range(10 * size)], families)


def low_coverage(known: Known, rng: Generator, depths: tuple[float, float]) -> Known:
    """Calls from a Poisson number of reads. Samples' mean depths spread over that range."""
    calls, truth = known
    for row, depth in zip(calls, np.exp(rng.uniform(*np.log(depths), len(calls))), strict=True):
        reads = rng.poisson(depth, len(row))
        lost = (row == 1) & (rng.random(len(row)) < 2.0 ** (1 - reads))
        row[lost] = 2 * rng.integers(0, 2, lost.sum())
        row[reads == 0] = MISSING
    return calls, truth


def unmapped(known: Known, rng: Generator) -> Known:
    return rng.permutation(known[0], axis=1), known[1]


def haplotypes(rng: Generator, count: int, snps: int, crossovers: float) -> np.ndarray:
    """(count, snps): one stretch, after a population of that many has drifted and recombined."""
    alleles = (rng.random((count, snps)) < 0.5).astype(np.int8)
    for _ in range(count // 2):
        alleles = alleles[rng.integers(0, count, count)]
        for first, second in rng.integers(0, count, (rng.poisson(crossovers * count / 2), 2)):
            cut = rng.integers(snps)
            alleles[[first, second], cut:] = alleles[[second, first], cut:]
    return alleles


def strangers(
    rng: Generator, samples: int, snps: int, crossovers: float, regions: int = 1
) -> Known:
    """Haplotypes paired at random, in a few regions with no order; and one duplicate."""
    parts = [haplotypes(rng, 4 * samples, snps // regions, crossovers) for _ in range(regions)]
    calls = np.hstack(parts)[: 2 * samples].reshape(samples, 2, -1).sum(axis=1, dtype=np.int8)
    return unmapped((np.vstack([calls, calls[:1]]), {(0, samples): "duplicate"}), rng)


def _drifted(rng: Generator, fst: float, populations: int, snps: int) -> np.ndarray:
    ancestral, size = rng.uniform(0.1, 0.9, snps), (1 - fst) / fst
    return rng.beta(ancestral * size, (1 - ancestral) * size, (populations, snps))


def planted(prefix: Path, rng: Generator) -> tuple[Known, np.ndarray]:
    """Descendants of a real panel's unrelated samples, each family within one label; and a mask
    of the real samples and their duplicates."""
    calls = open_bed(f"{prefix}.bed").read(dtype="int8")
    samples = ships_cli.kinship(prefix).samples
    labels = pd.read_csv(f"{prefix}.labels.tsv", sep="\t").iloc[:, 2][samples["UNRELATED"]]
    groups = (rng.permutation(rows) for rows in labels.groupby(labels).groups.values())
    fours = [rows[at : at + 4] for rows in groups for at in range(0, len(rows) - 7, 8)]
    fours = list(rng.permutation(fours)[: max(int(_PLANTED_SHARE * len(calls)), 5)])
    inbred = (samples["TYPE"] == "line").mean() > 0.5

    def family(rows: np.ndarray) -> tuple[list, dict]:
        # Missing calls are filled from the most alike sample for the meioses, then lost again.
        alike = np.argsort([np.sum(row != calls[rows[0]]) for row in calls])[:20]
        usual = np.ma.median(np.ma.masked_less(calls[alike], 0), axis=0).filled(0).astype(np.int8)
        whole = np.where(calls[rows] < 0, usual, calls[rows])
        first = (whole + rng.integers(0, 2, whole.shape)) // 2
        founders = list(np.stack([first, whole - first], axis=1))
        members, pairs = (sister_lines if inbred else three_generations)(founders, rng)
        return [
            np.where(calls[rows[k % 4]] < 0, MISSING, one) for k, one in enumerate(members)
        ], pairs

    others = list(calls[np.setdiff1d(labels.index, fours)])
    real = [1] * 3 + [0] * 3 + [1] if inbred else [1] * 4 + [0] * 4 + [1]
    return gathered(others, map(family, fours)), np.array(
        [1] * len(others) + real * len(fours), bool
    )


def score(name: str, known: Known, real: np.ndarray | None = None, **options: str) -> str:
    calls, truth = known
    pairs = ships_cli.kinship(calls, **options).pairs
    rows = (pairs[end].str[1:].astype(int) - 1 for end in ("IID1", "IID2"))
    found = dict(zip(zip(*rows, strict=True), pairs["DEGREE"], strict=True))
    cells = []
    for degree in DEGREES:
        right = [found.get(pair) == degree for pair in truth if truth[pair] == degree]
        cells.append(f"{np.mean(right):.1%}" if right else "")
    close = np.mean([pair in found for pair in truth if truth[pair] != "third"])
    # The relatives of a real panel's own samples are not known.
    judged = {pair for pair in found if real is None or pair in truth or not real[[*pair]].all()}
    false = len(judged - truth.keys()) / max(len(judged), 1)
    own = f" {len(found) - len(judged)} |" if real is not None else ""
    return f"| {name} | {' | '.join(cells)} | {close:.1%} | {false:.1%} |{own}"


SIMULATED: dict[str, Callable[[Generator], Known]] = {
    "`pedigrees`": pedigrees,
    "10% missing": lambda rng: pedigrees(rng, missing=0.1),
    "50% missing": lambda rng: pedigrees(rng, missing=0.5),
    "Fst 0.3": lambda rng: pedigrees(rng, fst=0.3),
    "5,000 SNPs": lambda rng: pedigrees(rng, snps=5000),
    "1,000 SNPs": lambda rng: pedigrees(rng, snps=1000),
    "60 samples": lambda rng: pedigrees(rng, samples=60, populations=1),
    "Pseudo-haploid, 30% missing": lambda rng: pedigrees(rng, haploid=1, missing=0.3),
    "Pseudo-haploid, 90% of 400,000 missing": lambda rng: pedigrees(
        rng, haploid=1, missing=0.9, samples=300, snps=400_000
    ),
    "A third pseudo-haploid": lambda rng: pedigrees(rng, haploid=1 / 3),
    "Admixed": lambda rng: crosses(rng, inbred=False),
    "Inbred lines": lambda rng: crosses(rng, inbred=True),
    "60 populations, 8,000 SNPs": lambda rng: pedigrees(
        rng, samples=5000, populations=60, snps=8000, fst=0.1
    ),
    "Children of siblings": lambda rng: inbred(rng, consanguineous),
    "Founders selfed once": lambda rng: inbred(rng, generations=1),
    "The same, no map": lambda rng: unmapped(inbred(rng, generations=1), rng),
    "Partial selfers, F 0.2": lambda rng: inbred(rng, selfing=1 / 3),
    "Partial selfers, F 0.4": lambda rng: inbred(rng, selfing=4 / 7),
    "Partial selfers, F 0.6": lambda rng: inbred(rng, selfing=3 / 4),
    "Strangers in one region": lambda rng: strangers(rng, 300, 6000, 0.3),
    "Strangers in three regions": lambda rng: strangers(rng, 300, 6000, 0.1, regions=3),
    "Depth 4": lambda rng: low_coverage(pedigrees(rng), rng, (4, 4)),
    "Depth 1 to 15": lambda rng: low_coverage(pedigrees(rng), rng, (1, 15)),
}


def describe(prefix: Path) -> str:
    result = ships_cli.kinship(prefix)
    counts, samples = result.pairs["DEGREE"].value_counts(), result.samples
    cells = [len(samples), *(counts.get(degree, 0) for degree in DEGREES)]
    cells += [samples["FAMILY"].value_counts().max(), samples["UNRELATED"].sum()]
    return f"| {prefix.name} | {' | '.join(f'{cell:,}' for cell in cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser("python -m scripts.accuracy.kinship", description=__doc__)
    parser.add_argument("--panels", type=Path, nargs="+", default=[], help="prefixes to describe")
    parser.add_argument("--plant", type=Path, nargs="+", default=[], help="prefixes with labels")
    parser.add_argument("--only", nargs="*", default=list(SIMULATED), help="simulated rows")
    parser.add_argument("--estimator", default="adjusted")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    columns = *DEGREES, "Listed, to the second degree", "Not relatives", "Pairs of real samples"
    print(f"| Data | {' | '.join(columns[: None if options.plant else -1])} |")
    for name in options.only:
        known = SIMULATED[name](np.random.default_rng(options.seed))
        print(score(name, known, estimator=options.estimator), flush=True)
    for path in options.plant:
        known, real = planted(path, np.random.default_rng(options.seed))
        print(score(path.name, known, real, estimator=options.estimator), flush=True)
    if options.panels:
        print(f"\n| Panel | Samples | {' | '.join(DEGREES)} | Largest family | Unrelated set |")
        print(*map(describe, options.panels), sep="\n")


if __name__ == "__main__":
    main()
