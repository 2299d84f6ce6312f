"""Where the genotypes behind a saved run are."""

from pathlib import Path

from ships_cli.io.results.files import Saved
from ships_cli.workflows.options import Filters


def saved_genotypes(saved: Saved) -> list[str] | None:
    """None if the run read them from memory or a pipe, or if any file is gone."""
    paths = _paths(saved)
    return paths if paths and all(Path(path).is_file() for path in paths) else None


def saved_place(saved: Saved) -> str:
    """For messages."""
    return ", ".join(_paths(saved)) or "any known path"


def unfiltered(saved: Saved) -> Filters:
    """To read every sample and variant, with the chromosomes as the run understood them."""
    chr_set = saved.record["filters"].get("chr_set")
    return Filters(chr_set=chr_set) if chr_set else {}


def _paths(saved: Saved) -> list[str]:
    return saved.record.get("counts", {}).get("filesets") or []
