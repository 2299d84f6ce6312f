"""Blocks in the layouts that other tools read."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.tables.writing import open_text, write_table

Writer = Callable[[Path], None]
Export = Iterator[tuple[str, Writer]]


def check_formats(formats: Iterable[str]) -> None:
    for name in formats:
        if name not in _FORMATS:
            raise InputError(f"--format {name} is unknown. Choose from {', '.join(_FORMATS)}.")


def export_files(formats: Iterable[str], blocks: pd.DataFrame, snps: pd.DataFrame) -> Export:
    """Each file's suffix and writer, from the block table and the table of its variants."""
    for name in dict.fromkeys(formats):
        for ending, writer in _FORMATS[name](blocks, snps):
            yield f".{name}{ending}", writer


def _plink(blocks: pd.DataFrame, snps: pd.DataFrame) -> Export:
    """As `plink --blocks` writes them: fixed-width columns, and no block of one SNP."""
    listed = blocks[blocks.NSNPS > 1]
    rank = pd.Index(listed.BLOCK).get_indexer(snps.BLOCK)
    order = np.lexsort((snps.BP.to_numpy(), rank))
    ids = snps.ID.to_numpy()[order[rank[order] >= 0]].tolist()
    ends = listed.NSNPS.cumsum().tolist()
    members = [ids[end - size : end] for end, size in zip(ends, listed.NSNPS, strict=True)]

    yield ".blocks", partial(_write_lines, [f"* {' '.join(block)}" for block in members])
    details = [
        f"{chromosome:>4} {first:12} {last:12} {(last - first + 1) / 1000:12g} "
        f"{len(block):6} {'|'.join(block)}"
        for chromosome, first, last, block in zip(
            listed.CHR, listed.BP1, listed.BP2, members, strict=True
        )
    ]
    header = f"{'CHR':>4} {'BP1':>12} {'BP2':>12} {'KB':>12} {'NSNPS':>6} SNPS"
    yield ".blocks.det", partial(_write_lines, [header, *details])


def _write_lines(lines: list[str], path: Path) -> None:
    with open_text(path) as file:
        file.writelines(f"{line}\n" for line in lines)


def _set(blocks: pd.DataFrame, snps: pd.DataFrame) -> Export:
    yield ".txt", partial(write_table, frame=blocks[["CHR", "BP1", "BP2", "BLOCK"]], header=False)


def _bed(blocks: pd.DataFrame, snps: pd.DataFrame) -> Export:
    intervals = blocks[["CHR", "BP1", "BP2", "BLOCK"]].assign(BP1=blocks.BP1 - 1)
    yield ".bed", partial(write_table, frame=intervals, header=False)


def _lava(blocks: pd.DataFrame, snps: pd.DataFrame) -> Export:
    loci = blocks[["BLOCK", "CHR", "BP1", "BP2"]].set_axis(["LOC", "CHR", "START", "STOP"], axis=1)
    yield ".txt", partial(write_table, frame=loci)


def _ldetect(blocks: pd.DataFrame, snps: pd.DataFrame) -> Export:
    """Edges avoid the SNPs where there is room, as readers differ on which end is included."""
    start, stop = blocks.BP1.to_numpy() - 1, blocks.BP2.to_numpy() + 1
    chromosomes = blocks.CHR.to_numpy()
    inner = np.flatnonzero(chromosomes[1:] == chromosomes[:-1])
    stop[inner] = start[inner + 1] = (stop[inner] + start[inner + 1] + 1) // 2
    tiles = pd.DataFrame({"chr": chromosomes, "start": start, "stop": stop})
    yield ".bed", partial(write_table, frame=tiles)


_FORMATS = {"plink": _plink, "set": _set, "bed": _bed, "lava": _lava, "ldetect": _ldetect}
