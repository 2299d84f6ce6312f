"""Writes the three files of a PLINK 1 fileset, streaming the genotypes."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli.genotypes.view import MISSING
from ships_cli.io.tables.writing import write_table

_VARIANT_MAJOR = b"\x6c\x1b\x01"
# Multiplying four 2-bit codes, one a byte, by this gathers them in the word's top byte.
_GATHER = np.uint32(1 << 24 | 1 << 18 | 1 << 12 | 1 << 6)


def bed_rows(calls: np.ndarray) -> np.ndarray:
    """The .bed rows of A1 counts. bed-reader's own streaming writer takes one SNP a call."""
    variants, samples = calls.shape
    codes = np.zeros((variants, -(-samples // 4) * 4), np.uint8)
    for call, code in ((MISSING, 1), (1, 2), (0, 3)):
        codes[:, :samples] += (calls == call).view(np.uint8) * np.uint8(code)
    return (codes.view("<u4") * _GATHER >> 24).astype(np.uint8)


def write_bed(path: Path, packed_chunks: Iterable[np.ndarray]) -> None:
    with path.open("wb") as file:
        file.write(_VARIANT_MAJOR)
        for chunk in packed_chunks:
            file.write(chunk.data)


def write_bim(path: Path, variants: pd.DataFrame) -> None:
    write_table(path, variants.assign(CM=0)[["CHR", "ID", "CM", "BP", "A1", "A2"]], header=False)


def write_fam(path: Path, samples: pd.DataFrame) -> None:
    columns = ["FID", "IID", "PAT", "MAT", "SEX", "PHENO"]
    write_table(path, samples.assign(PAT=0, MAT=0)[columns], header=False)
