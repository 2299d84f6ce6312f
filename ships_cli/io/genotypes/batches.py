"""What the readers of VCF, BCF and BGEN files yield: a header, then batches of variants.

These modules also run in worker processes, so they import neither pandas nor numba.
"""

import re
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from ships_cli.errors import InputError

BATCH_CALLS = 1 << 18


@dataclass(frozen=True)
class Header:
    n_samples: int
    names: list[str] | None  # a BGEN file need not hold them
    autosomes: int | None = None
    from_gatk: bool = False  # versions 4.2.3 to 4.5 write 0/0 for a sample that has no reads


@dataclass(frozen=True)
class Batch:
    variants: dict[str, list]  # CHR ID BP A1 A2
    values: np.ndarray  # int8 calls or uint16 dosages, of shape (variants, samples)
    progress: float  # the share of the file that is read
    failed: int = 0  # records whose FILTER marks them as failed
    no_ploidy: tuple[int, ...] = ()  # rows on X, Y or MT whose dosages may count one allele or two


@dataclass(frozen=True)
class Share:
    """Of the batches of a file, every `count`-th from number `first`."""

    first: int = 0
    count: int = 1

    def has(self, batch: int) -> bool:
        return batch % self.count == self.first


Reading = Generator[Header | Batch, None, None]


def variants_in_batch(n_samples: int) -> int:
    return min(max(BATCH_CALLS // n_samples, 1), 4096)


def declared_autosomes(header: str) -> int | None:
    """The number of autosomes in the ##chrSet line that PLINK 2 writes to a .pvar or a VCF."""
    found = re.search(r"^##chrSet=<.*?(?:autosomePairCt|haploidAutosomeCt)=(\d+)", header, re.M)
    return int(found[1]) if found else None


def polyploid(place: str, ploidy: int) -> InputError:
    return InputError(
        f"{place} has genotypes of ploidy {ploidy}. ships reads haploid and diploid calls only, "
        "not polyploid or pooled ones."
    )


def expected_alternates(probabilities: np.ndarray, n_alleles: int) -> np.ndarray:
    """Each sample's expected number of alleles other than the first, counting a haploid's twice.

    The first axis holds the probabilities of 0/0, 0/1, 1/1, 0/2, ..., or of alleles 0, 1, ... in a
    haploid, and then NaN. They need not sum to 1. Zeros, or too few of them, give NaN.
    """
    width = n_alleles * (n_alleles + 1) // 2
    planes = np.full((width, *probabilities.shape[1:]), np.nan, np.float32)
    planes[: len(probabilities)] = probabilities[:width]
    haploid = np.isnan(planes[n_alleles:]).all(axis=0)
    np.copyto(planes[n_alleles:], 0, where=haploid)
    heterozygous = planes[np.cumsum(np.arange(1, n_alleles))].sum(axis=0)
    references = 2 * planes[0] + heterozygous * ~haploid
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.maximum(2 - references / planes.sum(axis=0), 0)
