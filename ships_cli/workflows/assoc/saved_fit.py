"""OUT.assoc.fit.npz: a mixed model's fit, which the jobs of an array need not repeat."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli.association.mixed.families import Families
from ships_cli.association.mixed.fit import Estimates, ExactFit, MatrixFreeFit, MixedSettings
from ships_cli.association.mixed.kinship import Kinship
from ships_cli.association.mixed.matrix_free import Axes, Solved
from ships_cli.io.results.files import Saved, load_results
from ships_cli.workflows.assoc.traits import Design
from ships_cli.workflows.run import log

SUFFIX = ".fit.npz"


@dataclass(frozen=True)
class ExactPart:
    """Of an `ExactFit`. Its matrices are too large to save, so a job forms its own."""

    traits: np.ndarray
    kinship: str  # the `kinship_fingerprint`


@dataclass(frozen=True)
class SavedFit:
    key: str  # the `fingerprint`
    groups: dict[str, int]
    families: Families
    estimates: Estimates
    axes: Axes | None = None  # these two on the matrix-free route
    solved: Solved | None = None
    exact: ExactPart | None = None

    @classmethod
    def of(
        cls,
        key: str,
        groups: dict[str, int],
        families: Families,
        fit: ExactFit | MatrixFreeFit,
        kinship: str,
    ) -> "SavedFit":
        if isinstance(fit, ExactFit):
            return cls(key, groups, families, fit.estimates, exact=ExactPart(fit.traits, kinship))
        return cls(key, groups, families, fit.estimates, fit.axes, fit.solved)

    def write(self, path: Path) -> None:
        parts = {part: vars(value) for part in _PARTS if (value := getattr(self, part))}
        fields = {f"{part}.{k}": v for part, values in parts.items() for k, v in values.items()}
        arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
        others = {name: value for name, value in fields.items() if name not in arrays}
        rest = json.dumps({**others, "key": self.key, "groups": self.groups})
        np.savez(path, allow_pickle=False, rest=rest, **arrays)

    @classmethod
    def read(cls, path: Path, key: str) -> "SavedFit | None":
        """None if it has another fingerprint."""
        with np.load(path) as file:
            fields = {**file, **json.loads(file["rest"].item())}
        if fields["key"] != key:
            return None
        parts = {
            part: kind(**{name: fields[f"{part}.{name}"] for name in kind.__annotations__})
            for part, kind in _PARTS.items()
            if any(name.startswith(f"{part}.") for name in fields)
        }
        return cls(key, fields["groups"], **parts)


_PARTS = {
    "families": Families,
    "estimates": Estimates,
    "axes": Axes,
    "solved": Solved,
    "exact": ExactPart,
}


def kinship_fingerprint(kinship: Kinship) -> str:
    """Tells whether the genotypes have changed since a fit was saved."""
    return hashlib.sha256(kinship.genotypes.counts.tobytes() + kinship.groups.tobytes()).hexdigest()


def fingerprint(design: Design, settings: MixedSettings) -> str:
    """Of all that a fit depends on, beside the genotypes and the ancestry saved with it."""
    assert design.ancestry is not None
    table = pd.concat([design.covariates, design.ancestry["CLUSTER"]], axis=1)
    rows = pd.util.hash_pandas_object(table, index=False).to_numpy()
    parts = design.model.trait.tobytes(), rows.tobytes(), repr(asdict(settings)).encode()
    return hashlib.sha256(b"".join(parts)).hexdigest()


def load(saved: Saved | None, trait: str, key: str) -> SavedFit | None:
    """The fit of this trait with these covariates and samples, if the saved run has it."""
    if saved is None:
        return None
    if name := saved.record.get("trait_files", {}).get(trait):
        saved = load_results(f"{saved.prefix}.{name}", "assoc")
    if not saved.has(SUFFIX):
        return None
    found = SavedFit.read(saved.path(SUFFIX), key)
    if found is None:
        log.info("%s is of another trait, covariates or samples; fitting anew.", saved.path(SUFFIX))
        return None
    log.info("Using the mixed model saved in %s.", saved.path(SUFFIX))
    return found
