"""What the readers of all genotype formats share."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.genotypes.view import Source
from ships_cli.io.genotypes.names import Fileset
from ships_cli.io.genotypes.plink_tables import sample_ids


@dataclass(frozen=True)
class Opened:
    """One fileset."""

    samples: pd.DataFrame
    variants: pd.DataFrame
    calls: Source
    dosages: Source | None = None  # reads uint16
    has_dosages: bool = False  # even if they were not kept
    autosomes: int | None = None  # their number in the species, if the file declares it
    failed: int = 0  # variants whose FILTER marks them as failed
    from_gatk: bool = False


@dataclass(frozen=True)
class Stamp:
    """Tells whether a file is still the one that the run started with, also on another node."""

    path: Path
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        status = path.stat()
        return cls(path.absolute(), status.st_size, status.st_mtime_ns)

    def check(self) -> None:
        with suppress(FileNotFoundError):
            if Stamp.of(self.path) == self:
                return
        raise InputError(
            f"{self.path} was changed, cut short or removed during the run. "
            "Run again when nothing is writing to it."
        )

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Around a read. A change explains any failure of it."""
        try:
            yield
        finally:
            self.check()


def sample_order(
    samples: pd.DataFrame, first: Fileset, own: pd.DataFrame, other: Fileset
) -> np.ndarray:
    """Where the samples of the first fileset are among those of another."""
    if own is samples:
        return np.arange(len(samples))
    wanted, held = sample_ids(samples), sample_ids(own)
    unique = samples["IID"].is_unique and own["IID"].is_unique
    if unique and any((table["FID"] == "0").all() for table in (samples, own)):  # as in a VCF
        wanted, held = ([("", name) for _, name in ids] for ids in (wanted, held))
    places = {pair: place for place, pair in enumerate(held)}
    if odd := places.keys() ^ set(wanted):
        raise InputError(
            f"{first.samples or first.genotypes} and {other.samples or other.genotypes} list "
            f"different samples ({' '.join(min(odd)).strip()!r} is in only one). Filesets given "
            "together must hold the same samples."
        )
    return np.array([places[pair] for pair in wanted])
