"""Relatives, populations, LD blocks and associated loci from GWAS genotypes.

Each function is the command of the same name, and loads its libraries when first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ships_cli.errors import InputError

if TYPE_CHECKING:
    from ships_cli.workflows.admix.function import admix
    from ships_cli.workflows.assign.function import assign
    from ships_cli.workflows.assoc.function import assoc
    from ships_cli.workflows.cluster.function import cluster
    from ships_cli.workflows.compare.function import compare
    from ships_cli.workflows.cut.function import cut
    from ships_cli.workflows.join.function import join
    from ships_cli.workflows.kinship.function import kinship
    from ships_cli.workflows.ld_blocks.function import ld_blocks
    from ships_cli.workflows.pca.function import pca
    from ships_cli.workflows.report.function import write_report
    from ships_cli.workflows.segment.function import segment
    from ships_cli.workflows.similarity.function import similarity
    from ships_cli.workflows.simulate.function import simulate

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "admix",
    "assign",
    "assoc",
    "cluster",
    "compare",
    "cut",
    "join",
    "kinship",
    "ld_blocks",
    "pca",
    "segment",
    "similarity",
    "simulate",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # `ships_cli.report` is the package that draws, so its function has a longer name.
    module = importlib.import_module(f"ships_cli.workflows.{name.removeprefix('write_')}.function")
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__
