"""Open PLINK filesets, or an array, as a cohort."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.genotypes.view import MISSING, Genotypes, Index, Source
from ships_cli.io.genotypes.plink_tables import read_samples, read_variants, sample_ids
from ships_cli.io.genotypes.sources import BedSource, JoinedSource, PgenSource
from ships_cli.io.paths import PathLike

GenotypeInput = PathLike | Sequence[PathLike] | np.ndarray

_BED_SET, _PGEN_SET = (".bed", ".bim", ".fam"), (".pgen", ".pvar", ".psam")
_CONVERTERS = {
    ".vcf": "plink2 --vcf {file}",
    ".vcf.gz": "plink2 --vcf {file}",
    ".vcf.bgz": "plink2 --vcf {file}",
    ".bcf": "plink2 --bcf {file}",
    ".ped": "plink --file {prefix}",
    ".map": "plink --file {prefix}",
    ".tped": "plink --tfile {prefix}",
    ".bgen": "plink2 --bgen {file} ref-first",
    ".pvar.zst": "plink2 --pfile {prefix} vzs",
}


@dataclass(frozen=True)
class Cohort:
    """The analysed samples and variants, with their genotypes.

    Rows of `samples` and `variants` match columns and rows of `genotypes`. The index of
    `variants` is each one's row in `all_variants`, which lists every variant of the input.
    """

    samples: pd.DataFrame
    variants: pd.DataFrame
    all_variants: pd.DataFrame
    genotypes: Genotypes  # hard calls: the nearest, where the file has dosages
    dosages: Genotypes | None = None  # the same rows and columns of a `DosageSource`

    @property
    def measured(self) -> Genotypes:
        """What to test for association: the dosages, if there are any."""
        return self.dosages or self.genotypes

    def take(self, variants: Index = slice(None), samples: Index = slice(None)) -> "Cohort":
        return replace(
            self,
            samples=self.samples.iloc[samples].reset_index(drop=True),
            variants=self.variants.iloc[variants],
            genotypes=self.genotypes.take(variants, samples),
            dosages=self.dosages and self.dosages.take(variants, samples),
        )


def locate(genotypes: GenotypeInput) -> list[list[Path]]:
    """The genotype, variant and sample file of each fileset named."""
    if isinstance(genotypes, np.ndarray):
        return []
    names = [genotypes] if isinstance(genotypes, str | os.PathLike) else list(genotypes)
    if not names:
        raise InputError("No genotypes are given. Name a fileset with --bfile or --pfile.")
    filesets = [_members(os.fspath(name)) for name in names]
    if len({files[0].resolve() for files in filesets}) < len(filesets):
        raise InputError("A fileset is given twice. Name each once.")
    return filesets


def open_cohort(genotypes: GenotypeInput, threads: int = 1) -> Cohort:
    if isinstance(genotypes, np.ndarray):
        return _cohort_of_array(genotypes)
    filesets = locate(genotypes)
    samples = read_samples(filesets[0][2])
    sources: list[Source] = []
    tables, orders = [], []
    for calls, variant_file, sample_file in filesets:
        own = samples if sample_file == filesets[0][2] else read_samples(sample_file)
        orders.append(_sample_order(samples, own, filesets[0][2], sample_file))
        tables.append(read_variants(variant_file))
        shape, path = (len(tables[-1]), len(own)), calls.absolute()
        source = (
            BedSource(path, shape, threads) if path.suffix == ".bed" else PgenSource(path, shape)
        )
        source.check()
        sources.append(source)
    variants = pd.concat(tables, ignore_index=True)
    joined = sources[0] if len(sources) == 1 else JoinedSource(sources, orders)
    return Cohort(samples, variants, variants, Genotypes.of(joined))


def _members(name: str) -> list[Path]:
    candidates = [(name, _BED_SET)]
    for suffixes in (_BED_SET, _PGEN_SET):
        candidates += [(name[: -len(end)], suffixes) for end in suffixes if name.endswith(end)]
    candidates += [(name.removesuffix("."), _BED_SET), (name, _PGEN_SET)]
    sets = [[Path(prefix + end) for end in suffixes] for prefix, suffixes in candidates]
    files = next((files for files in sets if files[0].is_file()), sets[-3 if len(sets) > 3 else 0])
    absent = [file for file in files if not file.is_file()]
    if not absent:
        return files
    for end, command in _CONVERTERS.items():
        prefix = name.removesuffix(end).removesuffix(".pgen")
        if Path(prefix + end).is_file() and (end == ".pvar.zst" or not files[0].is_file()):
            call = command.format(file=shlex.quote(prefix + end), prefix=shlex.quote(prefix))
            raise InputError(
                f"{prefix + end} is not a PLINK binary fileset that ships reads. Convert it with: "
                f"{call} --make-bed --out {shlex.quote(prefix)}"
            )
    raise InputError(
        f"{absent[0]} does not exist. A fileset is three files with one prefix: "
        f"{', '.join(file.suffix for file in files)}."
    )


def _sample_order(
    samples: pd.DataFrame, own: pd.DataFrame, first_file: Path, own_file: Path
) -> np.ndarray:
    if own is samples:
        return np.arange(len(samples))
    places = {pair: place for place, pair in enumerate(sample_ids(own))}
    wanted = sample_ids(samples)
    if odd := places.keys() ^ set(wanted):
        raise InputError(
            f"{first_file} and {own_file} list different samples ({' '.join(min(odd))!r} is in "
            "only one). Filesets given together must hold the same samples."
        )
    return np.array([places[pair] for pair in wanted])


def _cohort_of_array(array: np.ndarray) -> Cohort:
    """Samples by variants on one chromosome; NaN, masked or negative entries are missing."""
    if array.ndim != 2 or not array.size or array.dtype.kind not in "iufb":
        raise InputError("A genotype array must be numeric, of shape (samples, variants).")
    values = np.ma.getdata(array)
    called = (values >= 0) & ~np.ma.getmaskarray(array)
    if (called & (values != 0) & (values != 1) & (values != 2)).any():
        raise InputError("A genotype array holds 0, 1, 2, and NaN or a negative for missing.")
    calls = np.full(array.shape[::-1], MISSING, np.int8)
    np.copyto(calls, values.T, casting="unsafe", where=called.T)
    names = [f"s{sample + 1}" for sample in range(len(array))]
    samples = pd.DataFrame({"FID": names, "IID": names, "PHENO": "NA"}, dtype=object)
    samples.insert(2, "SEX", 0)
    ids = [f"v{variant + 1}" for variant in range(len(calls))]
    variants = pd.DataFrame({"CHR": "1", "ID": ids, "A1": "1", "A2": "2"}, dtype=object)
    variants.insert(2, "BP", np.arange(1, len(calls) + 1))
    return Cohort(samples, variants, variants, Genotypes.from_calls(calls))
