"""From the names that users give to the files of each fileset, and its format."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike

# Each format goes by the name of its option.
_PLINK_ENDINGS = {"bfile": (".bed", ".bim", ".fam"), "pfile": (".pgen", ".pvar", ".psam")}
_STREAM_ENDINGS = {"vcf": (".vcf", ".bcf"), "bgen": (".bgen",)}
_COMPRESSED = ("", ".gz", ".bgz", ".zst")
_TEXT_PLINK = {".ped": "--file", ".map": "--file", ".tped": "--tfile"}
_DESCRIPTIONS = {
    "bfile": "a PLINK 1 fileset",
    "pfile": "a PLINK 2 fileset",
    "vcf": "a VCF or BCF file",
    "bgen": "a BGEN file",
}


@dataclass(frozen=True)
class Named:
    """A name, with the option that gave it: bfile, pfile, vcf, bgen or sample."""

    option: str
    name: str
    stem: str = "--"  # how the option starts, as in --ref-vcf

    def __fspath__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Fileset:
    format: str
    genotypes: Path
    variants: Path | None = None  # None where the genotype file lists them itself
    samples: Path | None = None

    @property
    def files(self) -> list[Path]:
        return [file for file in (self.genotypes, self.variants, self.samples) if file]


def locate(names: Sequence[PathLike]) -> list[Fileset]:
    """A .sample file among the names serves every BGEN file; several serve one each."""
    beside_bgen = any(os.fspath(name).lower().endswith(".bgen") for name in names)
    named = [n if isinstance(n, Named) else _guess(os.fspath(n), beside_bgen) for n in names]
    samples = [Path(each.name) for each in named if each.option == "sample"]
    n_bgen = sum(each.option == "bgen" for each in named)
    if samples and (not n_bgen or len(samples) not in (1, n_bgen)):
        raise InputError(
            f"There are {len(samples)} .sample files for {n_bgen} BGEN files. --sample goes with "
            "--bgen: give one for all, or one for each."
        )
    if not named:
        raise InputError(
            "No genotypes are given. Name them with --bfile, --pfile, --vcf or --bgen."
        )
    own_samples = iter(samples * n_bgen)
    filesets = [
        _fileset(each, next(own_samples, None) if each.option == "bgen" else None)
        for each in named
        if each.option != "sample"
    ]
    if len({fileset.genotypes.resolve() for fileset in filesets}) < len(filesets):
        raise InputError("A fileset is given twice. Name each once.")
    return filesets


def names_to_reopen(filesets: list[Fileset]) -> list[str]:
    """Names that `locate` takes for the same files, from any folder."""
    samples = [each.samples for each in filesets if each.format == "bgen" and each.samples]
    if len(samples) < sum(each.format == "bgen" for each in filesets):
        samples = []  # none was given, so these are found again beside their BGEN files
    files = [each.genotypes for each in filesets] + samples[: 1 if len({*samples}) == 1 else None]
    return [os.fspath(file.absolute()) for file in files]


def _guess(name: str, beside_bgen: bool) -> Named:
    other = "sample" if beside_bgen or name.endswith(".sample") else "vcf"
    is_file = Path(name).exists() and not Path(name).is_dir()
    return Named(_format_found(name) or (other if is_file else "bfile"), name)


def _format_found(name: str) -> str | None:
    """The format that exists under a name or a prefix."""
    for option, endings in _STREAM_ENDINGS.items():
        if Path(name).is_file() and name.lower().endswith(_with_compression(endings)):
            return option
    ending_first = sorted(_PLINK_ENDINGS, key=lambda option: _prefix(name, option) == name)
    for option in ending_first:
        if _plink_files(name, option)[0].is_file():
            return option
    return None


def _with_compression(endings: Sequence[str]) -> tuple[str, ...]:
    return tuple(ending + packed for ending in endings for packed in _COMPRESSED)


def _prefix(name: str, option: str) -> str:
    endings = (*_with_compression(_PLINK_ENDINGS[option]), ".")
    return next((name.removesuffix(end) for end in endings if name.endswith(end)), name)


def _plink_files(name: str, option: str) -> list[Path]:
    calls, *tables = _PLINK_ENDINGS[option]
    prefix = name if Path(name + calls).is_file() else _prefix(name, option)
    files = [Path(prefix + calls)]
    for table in tables:
        forms = [Path(prefix + ending) for ending in _with_compression([table])]
        forms.sort(key=lambda form: form != Path(name))
        files.append(next((form for form in forms if form.is_file()), forms[0]))
    return files


def _fileset(named: Named, samples: Path | None) -> Fileset:
    option, name = named.option, named.name
    found = _format_found(name)
    if option in _STREAM_ENDINGS:
        path = Path("/dev/stdin" if name == "-" else name)
        if found in (None, option) or (found in _PLINK_ENDINGS and _is_other_file(name, found)):
            path.stat()  # the usual error for an absent file
            if option == "bgen" and samples is None and path.with_suffix(".sample").is_file():
                samples = path.with_suffix(".sample")
            return Fileset(option, path, samples=samples)
    else:
        # A PLINK 2 fileset given as --bfile is plain enough.
        kind = "pfile" if found == "pfile" else option
        files = _plink_files(name, kind)
        if all(file.is_file() for file in files):
            return Fileset(kind, *files)
        if found is None or files[0].is_file():
            raise _absent(named, files)
    raise _other_format(named, name, found)


def _is_other_file(name: str, option: str) -> bool:
    return Path(name).is_file() and Path(name) not in _plink_files(name, option)


def _other_format(named: Named, name: str, found: str | None) -> InputError:
    return InputError(
        f"{name} is {_DESCRIPTIONS[str(found)]}. Give it as {named.stem}{found} "
        f"{shlex.quote(name)}, not with {named.stem}{named.option}."
    )


def _absent(named: Named, files: list[Path]) -> InputError:
    name = named.name
    if not files[0].is_file():
        for option, endings in _STREAM_ENDINGS.items():
            for ending in _with_compression(endings):
                if Path(name + ending).is_file():
                    return _other_format(named, name + ending, option)
        for ending, flag in _TEXT_PLINK.items():
            if Path((prefix := name.removesuffix(ending)) + ending).is_file():
                return InputError(
                    f"{prefix + ending} is in one of PLINK's text formats. Convert it with: plink "
                    f"{flag} {shlex.quote(prefix)} --allow-extra-chr --make-bed "
                    f"--out {shlex.quote(prefix)}"
                )
    absent = next(file for file in files if not file.is_file())
    return InputError(
        f"{absent} does not exist. A fileset is three files with one prefix: "
        f"{', '.join(file.suffix for file in files)}."
    )
