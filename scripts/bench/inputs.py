"""The filesets that cases read: simulated once into the work folder, or real panels."""

import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

_SMALLEST = {"samples": 200, "snps": 2000}


class UnavailableError(Exception):
    """A case cannot run on this machine."""


@dataclass(frozen=True)
class Simulated:
    scenario: str
    samples: int
    snps: int
    options: str = ""

    def arguments(self, shrink: int) -> list[str]:
        sizes = []
        for name, floor in _SMALLEST.items():
            size = getattr(self, name)
            sizes += [f"--{name}", str(max(size // shrink, min(size, floor)))]
        return [self.scenario, *sizes, *shlex.split(self.options), "--seed", "1"]


def _shape(
    samples: int, snps: int, options: str = "", populations: int = 4, chromosomes: int = 22
) -> Simulated:
    """Populations, LD blocks and a trait in one fileset, so that every command has work."""
    everything = f"--populations {populations} --fst 0.05 --chromosomes {chromosomes}"
    trait = "" if "--trait" in options else "--trait quantitative"
    return Simulated("blocks", samples, snps, f"{everything} {trait} {options}")


SHAPES = {
    "tiny": _shape(50, 1000),
    "wide": _shape(200, 3_000_000),
    "tall": _shape(30_000, 5000),
    "gappy": _shape(2000, 50_000, "--missing 0.3"),
    "scaffolds": _shape(300, 400_000, chromosomes=20_000),
    "populations": _shape(5000, 50_000, populations=100),
}

SIMULATED = {
    **SHAPES,
    "medium": _shape(2000, 50_000, "--missing 0.005"),
    "cases": _shape(2000, 50_000, "--missing 0.005 --trait case-control"),
    "cohort": Simulated("M20", 5000, 100_000),
    "cohort_missing": Simulated("M20", 5000, 100_000, "--missing 0.01"),
    "study": Simulated("blocks", 605, 307_851, "--chromosomes 22 --missing 0.005"),
    "gwas": Simulated("blocks", 5000, 100_000, "--chromosomes 22 --trait quantitative"),
    "families": Simulated("families", 30_000, 88_000, "--trait quantitative"),
    "families_200k": Simulated("families", 200_000, 100_000, "--trait quantitative"),
    "pedigrees_10k": Simulated("pedigrees", 10_000, 50_000),
    "pedigrees_100k": Simulated("pedigrees", 100_000, 50_000),
    "dense": Simulated("blocks", 1000, 1_000_000),
    "dense_tenth": Simulated("blocks", 1000, 100_000),
    "mixtures": Simulated("mixtures", 4000, 50_000),
    "mixtures_25k": Simulated("mixtures", 25_000, 20_000),
    "mixtures_100k": Simulated("mixtures", 100_000, 20_000),
    "biobank_10k": Simulated("biobank", 10_000, 20_000),
    "biobank_100k": Simulated("biobank", 100_000, 20_000),
    "biobank_500k": Simulated("biobank", 500_000, 20_000),
}

PANELS = ("hapmap3", "mouse_clean", "kg_phase3", "kg_eur_chr22")


def program(name: str) -> str:
    """Programs beside this Python come first, so the ships that is timed is this checkout's."""
    found = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
    if found is None:
        raise UnavailableError(f"{name} is not installed")
    return found


@dataclass(frozen=True)
class Inputs:
    work: Path
    panels: Path | None
    shrink: int

    def prefix(self, name: str) -> Path:
        return self._panel(name) if name in PANELS else self._simulated(name)

    def _panel(self, name: str) -> Path:
        found = sorted(self.panels.rglob(f"{name}.bed")) if self.panels else []
        if not found:
            raise UnavailableError(f"needs --panels, a folder that holds {name}.bed")
        return found[0].with_suffix("")

    def _simulated(self, name: str) -> Path:
        arguments = SIMULATED[name].arguments(self.shrink)
        prefix = self.work / "inputs" / (name if self.shrink == 1 else f"{name}_{self.shrink}")
        made_with = Path(f"{prefix}.arguments")
        if not made_with.exists() or made_with.read_text() != shlex.join(arguments):
            print(f"Simulating {prefix}", file=sys.stderr)
            prefix.parent.mkdir(parents=True, exist_ok=True)
            command = [program("ships"), "simulate", *arguments, "--out", prefix, "--quiet"]
            subprocess.run(command, check=True)
            made_with.write_text(shlex.join(arguments))
        return prefix
