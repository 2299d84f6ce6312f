"""Populations, LD blocks and block-level association from GWAS genotypes.

Each function is the command of the same name, and loads its libraries when first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ships_cli.errors import InputError

if TYPE_CHECKING:
    from ships_cli.workflows.assign import assign
    from ships_cli.workflows.assoc import assoc
    from ships_cli.workflows.cluster import cluster
    from ships_cli.workflows.compare import compare
    from ships_cli.workflows.cut import cut
    from ships_cli.workflows.ld_blocks import ld_blocks
    from ships_cli.workflows.report import write_report
    from ships_cli.workflows.segment import segment
    from ships_cli.workflows.similarity import similarity
    from ships_cli.workflows.simulate import simulate

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "assign",
    "assoc",
    "cluster",
    "compare",
    "cut",
    "ld_blocks",
    "segment",
    "similarity",
    "simulate",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # `ships_cli.report` is the package that draws, so its function has a longer name.
    module = importlib.import_module(f"ships_cli.workflows.{name.removeprefix('write_')}")
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__
