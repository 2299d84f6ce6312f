"""Read a BGEN file from start to end. The first allele is taken as REF, as UK Biobank has it."""

import logging
import sys
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from bgen import BgenReader

from ships_cli.errors import InputError
from ships_cli.genotypes.dosages import encode_dosages
from ships_cli.io.genotypes.batches import (
    Batch,
    Header,
    Reading,
    Share,
    expected_alternates,
    polyploid,
    variants_in_batch,
)

_UNKNOWN = ("", ".", "NA", "---")


def read_bgen(path: Path, share: Share) -> Reading:
    # bgen logs to the root logger, which gives itself a handler for good if it has none.
    logging.root.addHandler(silence := logging.NullHandler())
    try:
        with BgenReader(path, delay_parsing=True) as reader:
            header = reader.header
            if not header.nsamples:
                raise InputError(f"{path} holds no samples.")
            yield Header(header.nsamples, reader.samples if header.has_sample_ids else None)
            size = variants_in_batch(header.nsamples)
            for number in count():
                rows, values = [], np.empty((size * share.has(number), header.nsamples), np.float32)
                seen = 0
                for seen, variant in enumerate(islice(reader, size), 1):
                    if len(values):
                        values[seen - 1] = _dosages(path, variant)
                        rows.append(_site(variant))
                if not seen:
                    return
                if rows:
                    columns = map(list, zip(*rows, strict=True))
                    variants = dict(zip(("CHR", "ID", "BP", "A1", "A2"), columns, strict=True))
                    progress = (number * size + seen) / max(header.nvariants, 1)
                    yield Batch(variants, encode_dosages(values[:seen]), progress)
    except InputError:
        raise
    except (ValueError, RuntimeError, IndexError, OverflowError) as error:
        raise InputError(
            f"{path} cannot be read as BGEN ({error}). Check that it was copied whole."
        ) from error
    finally:
        logging.root.removeHandler(silence)


def _site(variant: Any) -> tuple[str, str, int, str, str]:
    chromosome, (reference, *others) = variant.chrom, variant.alleles
    name = next((name for name in (variant.rsid, variant.varid) if name not in _UNKNOWN), ".")
    chromosome = "0" if chromosome in _UNKNOWN else sys.intern(chromosome)
    return chromosome, name, variant.pos, ",".join(others) or ".", reference


def _dosages(path: Path, variant: Any) -> np.ndarray:
    """Expected counts of any allele but the first; a haploid's count twice."""
    ploidy, n_alleles = variant.ploidy, len(variant.alleles)
    if (highest := ploidy.max()) > 2:
        raise polyploid(f"{path}, at {variant.chrom}:{variant.pos},", highest)
    if n_alleles == 2 and ploidy.min() == 2:
        return variant.alt_dosage
    if variant.is_phased:
        references = variant.probabilities[:, ::n_alleles]
        dosages = 2 - references[:, 0] - np.where(ploidy == 2, references[:, -1], references[:, 0])
    else:
        dosages = expected_alternates(variant.probabilities.T, n_alleles)
    return np.where(ploidy > 0, np.maximum(dosages, 0), np.nan)
