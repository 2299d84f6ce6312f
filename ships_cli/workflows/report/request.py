"""What the user asked of a report, for each section to take its part from."""

from dataclasses import dataclass

from ships_cli.io.genotypes.filesets import GenotypeInput
from ships_cli.io.paths import PathLike


@dataclass(frozen=True)
class Request:
    labels: PathLike | None
    label_name: str | None
    region: str | None
    genotypes: GenotypeInput | None
