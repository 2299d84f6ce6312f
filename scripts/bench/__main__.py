"""Time ships and its peers as whole processes, and print each result beside its target."""

import argparse
import os
import sys
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from scripts.bench.admix import ADMIX
from scripts.bench.assoc import ASSOC
from scripts.bench.blocks import BLOCKS
from scripts.bench.breadth import BREADTH
from scripts.bench.case import Case
from scripts.bench.formats import FORMATS, READING
from scripts.bench.inputs import Inputs, UnavailableError
from scripts.bench.kinship import KINSHIP
from scripts.bench.measure import ROOT, Bench, FailedError, Outcome
from scripts.bench.targets import PEERS, SCALE

GROUPS = {
    "peers": PEERS,
    "scale": SCALE,
    "breadth": BREADTH,
    "formats": READING + FORMATS,
    "blocks": BLOCKS,
    "kinship": KINSHIP,
    "admix": ADMIX,
    "assoc": ASSOC,
}
_WIDTH = 44


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m scripts.bench", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", default=["peers"], help=f"{', '.join(GROUPS)}, names, or 'wide/*'")
    add("--work", type=Path, default=ROOT / "build/bench", help="inputs are cached here")
    add("--panels", type=Path, help="a folder with the real filesets; else their cases are skipped")
    add("--bigsnpr", default="Rscript", metavar="RSCRIPT", help="an Rscript that has bigsnpr")
    add("--threads", type=int, default=min(2, os.cpu_count() or 1), help="for every program")
    add("--repeats", type=int, default=3, help="of runs under 10 s; the median is shown")
    add("--shrink", type=int, default=1, help="divide samples and SNPs by this, to try the harness")
    add("--alone", action="store_true", help="time only our command, without what it is against")
    add("--list", action="store_true", help="show the commands and stop")
    add("--prepare", action="store_true", help="make the inputs and stop")
    return parser.parse_args()


def select(patterns: list[str]) -> list[Case]:
    chosen: dict[str, Case] = {}
    for pattern in patterns:
        every = (case for group in GROUPS.values() for case in group)
        cases = GROUPS.get(pattern) or [case for case in every if fnmatch(case.name, pattern)]
        if not cases:
            sys.exit(f"No case matches {pattern!r}; see them all with: --list '*'")
        chosen |= {case.name: case for case in cases}
    return list(chosen.values())


def has_vector_popcount() -> bool:
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and "avx512_vpopcntdq" in cpu.read_text()


def has_slow_blas() -> bool:
    """Debian links PLINK 2 and R to the reference BLAS unless a tuned one is installed."""
    folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), *Path("/usr/lib").glob("*-gnu")]
    found = [path for folder in folders if (path := Path(folder, "libblas.so.3")).exists()]
    return bool(found) and found[0].resolve().parent.name == "blas"


def verdicts(case: Case, outcome: Outcome) -> list[tuple[str, bool]]:
    """Each target in words, and whether it was met."""
    ours, against = outcome.ours, outcome.against
    found = []
    if case.times_faster and against:
        needed = (has_vector_popcount() and case.with_avx512) or case.times_faster
        found.append((f"{needed:g}x faster", against.seconds / ours.seconds >= needed))
    if case.times_slower and against:
        met = ours.seconds <= case.times_slower * against.seconds
        found.append((f"at most {case.times_slower:g}x the time", met))
    if case.extra_seconds and against:
        met = ours.seconds <= against.seconds + case.extra_seconds
        found.append((f"at most {case.extra_seconds:g} s more", met))
    if case.seconds:
        found.append((f"under {case.seconds:g} s", ours.seconds < case.seconds))
    if case.megabytes:
        found.append((f"under {case.megabytes:,.0f} MB", ours.megabytes < case.megabytes))
    return found


def describe(case: Case, outcome: Outcome) -> str:
    ours, against = outcome.ours, outcome.against
    line = f"{case.name:{_WIDTH}}{ours.seconds:8.2f} s{ours.megabytes:7,.0f} MB"
    if against:
        ratio = against.seconds / ours.seconds
        words = f"{ratio:.2f}x faster" if case.times_faster else f"{1 / ratio:.2f}x the time"
        line += f"  against{against.seconds:8.2f} s{against.megabytes:7,.0f} MB  {words}"
    details = [f"{'met' if met else 'MISSED'}: {target}" for target, met in verdicts(case, outcome)]
    if ours.stages:
        stages = {**ours.stages, "start-up and the rest": ours.seconds - sum(ours.stages.values())}
        details.append(", ".join(f"{name} {seconds:.2f}" for name, seconds in stages.items()))
    details += outcome.check.expandtabs(1).splitlines()[:1]
    if case.quote_peer and against:
        details += against.output.splitlines()[-1:]
    return "\n    ".join([line, *details])


def main() -> int:
    options = parse_arguments()
    cases = select(options.cases)
    if options.alone:
        cases = [replace(case, against=None, check=None) for case in cases]
    if options.list:
        for case in cases:
            print(f"{case.name:{_WIDTH}}{case.command}")
            if case.against:
                print(f"{'  against':{_WIDTH}}{case.against}")
        return 0
    options.work.mkdir(parents=True, exist_ok=True)
    panels = options.panels and options.panels.resolve()
    inputs = Inputs(options.work.resolve(), panels, options.shrink)
    bench = Bench(inputs, options.threads, options.repeats, options.bigsnpr)
    print(f"{options.threads} threads; AVX-512 VPOPCNTDQ: {has_vector_popcount()}", flush=True)
    if has_slow_blas():
        print(
            "Warning: the peers have only the reference BLAS, which makes plink2 --pca many times"
        )
        print("slower and the ratios unfair. Install libopenblas0-pthread.", flush=True)
    missed, failed, skipped = [], [], []
    for case in cases:
        try:
            if options.prepare:
                bench.prepare(case)
                continue
            if case.prints:
                print(case.name, *bench.output(case).splitlines(), sep="\n    ", flush=True)
                continue
            outcome = bench.measure(case)
        except (UnavailableError, FailedError) as error:
            broken = isinstance(error, FailedError)
            (failed if broken else skipped).append(case.name)
            print(f"{case.name:{_WIDTH}}{'FAILED' if broken else 'skipped'}: {error}", flush=True)
            continue
        print(describe(case, outcome), flush=True)
        if not all(met for _, met in verdicts(case, outcome)):
            missed.append(case.name)
    for title, names in (("Missed a target", missed), ("Failed", failed), ("Skipped", skipped)):
        print(f"{title}: {', '.join(names) or 'none'}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
