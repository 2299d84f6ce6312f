"""Read a VCF or BCF file from start to end, with no index."""

import io
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import IO, Any

import cyvcf2
import numpy as np
from xopen import xopen

from ships_cli.errors import InputError
from ships_cli.io.damage import damage_named
from ships_cli.io.genotypes.batches import (
    Batch,
    Header,
    Reading,
    Share,
    declared_autosomes,
    variants_in_batch,
)
from ships_cli.io.genotypes.vcf_genotypes import (
    decode_plain_calls,
    decode_records,
    dosage_field,
    lacks_ploidy,
)

_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_BATCH_BYTES, _FEWEST_LINES = 1 << 21, 16
_FIXED = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
_PASSING = {".", "PASS", "GENOTYPED", "GENOTYPED_ONLY"}  # Minimac marks typed variants so
_MAY_BE_HAPLOID = re.compile(r"(chr)?(X|23|NC_000023.*|Z|Y|W|MT?)", re.IGNORECASE)
_SITE = b"\n1\t1\t.\tA\tC\t.\t.\t.\t"


def read_vcf(path: Path, share: Share) -> Reading:
    cyvcf2.cyvcf2.set_htslib_log_level(0)
    with path.open("rb") as raw:
        size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
        if size:
            _refuse_cut_bgzf(path, raw.fileno(), size)

        def progress() -> float:
            return os.lseek(raw.fileno(), 0, os.SEEK_CUR) / size if size else 0

        with damage_named(path):
            text = io.BufferedReader(xopen(raw, "rb", threads=0), _BATCH_BYTES)  # type: ignore[type-var]
            start = text.peek()
        if not start.startswith(b"BCF\2"):
            yield from _read_text(path, text, share, progress)
        elif size:
            os.lseek(raw.fileno(), 0, os.SEEK_SET)
            yield from _read_binary(path, raw.fileno(), _decoded(start), share, progress)
        else:
            raise InputError(f"{path} is BCF in a pipe. Name the file itself, or send VCF text.")


def _refuse_cut_bgzf(path: Path, descriptor: int, size: int) -> None:
    """A file cut between two blocks unpacks without error, but lacks the empty last block."""
    start = os.pread(descriptor, 14, 0)
    is_bgzf = start[:4] == _BGZF_END[:4] and start[12:] == b"BC"
    if is_bgzf and os.pread(descriptor, 28, max(size - 28, 0)) != _BGZF_END:
        raise InputError(
            f"{path} is cut short: it lacks the block that ends a bgzipped file. "
            "Copy or download it again."
        )


def _header(path: Path, names: list[str], lines: str) -> Header:
    if not names:
        raise InputError(f"{path} lists sites only, and no samples. Give a VCF with genotypes.")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"{path} has {times} samples named {name!r}. Give each its own name.")
    return Header(
        len(names), names, declared_autosomes(lines), "GATK" in lines or "GenotypeGVCFs" in lines
    )


def _allele_counts(sites: Sequence[Sequence[Any]]) -> list[int]:
    return [alleles.count(",") + 1 + (alleles != ".") for alleles in sites[4]]


def _batch(
    sites: Sequence[Sequence[Any]],
    values: np.ndarray,
    progress: float,
    fields_of: Callable[[int], list[str]],
) -> Batch:
    """`sites` are the columns CHROM, POS, ID, REF, ALT and FILTER; `fields_of` a row's FORMAT."""
    chromosomes, positions, ids, references, alternates, filters = sites
    variants = {
        "CHR": list(map(sys.intern, chromosomes)),
        "ID": [name or "." for name in ids],
        "BP": list(positions),
        "A1": list(alternates),
        "A2": list(references),
    }
    marks = Counter(filters)
    failed = sum(n for mark, n in marks.items() if mark and not _PASSING & {*mark.split(";")})
    names = set(filter(_MAY_BE_HAPLOID.fullmatch, set(chromosomes)))
    rows = (row for row, name in enumerate(chromosomes) if name in names) if names else ()
    no_ploidy = tuple(row for row in rows if lacks_ploidy(fields_of(row)))
    return Batch(variants, values, progress, failed, no_ploidy)


def _read_binary(
    path: Path, descriptor: int, start: str, share: Share, progress: Callable[[], float]
) -> Reading:
    """`start` is the unpacked start of the file: htslib drops the ##chrSet line from a header."""
    with damage_named(path):
        reader = cyvcf2.VCF(descriptor)
    with closing(reader):
        with damage_named(path):
            names, lines = reader.samples, reader.raw_header + start.partition("#CHROM")[0]
        yield (header := _header(path, names, lines))
        size = variants_in_batch(header.n_samples)
        for number in count():
            with damage_named(path):
                records = list(islice(reader, size))
                rows = [
                    (r.CHROM, r.start + 1, r.ID, r.REF, ",".join(r.ALT) or ".", r.FILTER)
                    for r in (records if share.has(number) else ())
                ]
            if not records:
                return
            if rows:

                def place(row: int, rows: list[tuple] = rows) -> str:
                    return f"{path}, at {rows[row][0]}:{rows[row][1]}"

                sites = list(zip(*rows, strict=True))
                values = decode_records(iter(records), _allele_counts(sites), header, place)
                yield _batch(sites, values, progress(), partial(_binary_fields, records))


def _binary_fields(records: list[Any], row: int) -> list[str]:
    return records[row].FORMAT


def _text_fields(tails: Sequence[bytes], row: int) -> list[str]:
    return _decoded(tails[row][: tails[row].find(b"\t")]).split(":")


def _read_text(path: Path, text: IO[bytes], share: Share, progress: Callable[[], float]) -> Reading:
    """htslib parses the genotypes, but is shown neither the file's header nor its sites.

    With no ##contig lines it takes a time that grows with the square of the number of loci, and
    cyvcf2 then crashes on a blank or faulty line.
    """
    columns, first, preamble = _column_line(path, text)
    names = [name.strip() for name in _decoded(columns).split("\t")]
    fixed, names = names[: len(_FIXED)], names[len(_FIXED) :]
    if [name.upper() for name in fixed] != _FIXED[: len(fixed)]:
        raise InputError(f"{path}, line {first - 1}: the columns must start {' '.join(_FIXED)}.")
    yield (header := _header(path, names, preamble))
    numbered = "\t".join(map(str, range(len(names))))
    for number in count():
        with damage_named(path):
            lines = text.readlines(_BATCH_BYTES)
            lines += islice(text, max(_FEWEST_LINES - len(lines), 0))
        if not lines:
            return
        if share.has(number):
            numbers, fields = _split(path, lines, first, columns)

            def place(row: int, numbers: Sequence[int] = numbers) -> str:
                return f"{path}, line {numbers[row]}"

            sites = _sites(fields, place)
            rest = _allele_counts(sites), header, place
            values = decode_plain_calls(fields[8], *rest)
            if values is None:
                _require_late_calls(fields[8], place)
                with _parsed(fields[8], numbered, header.from_gatk) as records:
                    values = decode_records(records, *rest)
            yield _batch(sites, values, progress(), partial(_text_fields, fields[8]))
        first += len(lines)


def _require_late_calls(tails: Sequence[bytes], place: Callable[[int], str]) -> None:
    """htslib would end the process, without a word, at a GT that no sample's fields reach."""
    for row, tail in enumerate(tails):
        if not tail.startswith(b"GT") and "GT" in (fields := _text_fields(tails, row)):
            before = fields.index("GT")
            if all(cell.count(b":") < before for cell in tail.split(b"\t")[1:]):
                raise InputError(f"{place(row)}: no sample has a GT. Put GT first in FORMAT.")


@contextmanager
def _parsed(tails: Sequence[bytes], samples: str, depths: bool) -> Iterator[Iterator[Any]]:
    """Records of lines from FORMAT on. Fields that are not declared stay text, which is quick."""
    forms = {tail[: tail.find(b"\t")] for tail in tails}
    used = filter(None, {dosage_field(_decoded(form).split(":")) for form in forms})
    kinds = {"GT": "1,Type=String", **dict.fromkeys(used, ".,Type=Float")}
    if depths:
        kinds["DP"] = ".,Type=Float"
    header = [
        "##fileformat=VCFv4.2",
        "##contig=<ID=1>",
        *(f'##FORMAT=<ID={name},Number={kind},Description="">' for name, kind in kinds.items()),
        "\t".join([*_FIXED, samples]),
    ]
    with tempfile.TemporaryFile(buffering=_BATCH_BYTES) as scratch:
        scratch.write("\n".join(header).encode())
        scratch.writelines(part for tail in tails for part in (_SITE, tail))
        scratch.seek(0)
        with closing(cyvcf2.VCF(scratch.fileno())) as records:
            yield records


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def _column_line(path: Path, text: IO[bytes]) -> tuple[bytes, int, str]:
    """The #CHROM line, the number of the line after it, and the lines before it."""
    preamble: list[bytes] = []
    with damage_named(path):
        for number, line in enumerate(iter(lambda: text.readline(1 << 30), b""), 1):
            line = line.removeprefix(b"\xef\xbb\xbf").strip()
            if line.upper().startswith((b"#CHROM\t", b"#CHROM \t")):
                return line, number + 1, _decoded(b"\n".join(preamble))
            if line and not line.lstrip(b'"').startswith(b"##"):
                break
            if not line.startswith(b"##contig"):  # there may be millions
                preamble.append(line)
    raise InputError(
        f"{path} is not a VCF or BCF file: its ## lines are not followed by a #CHROM line. "
        "A VCF is UTF-8 text, with tabs between the columns."
    )


def _split(
    path: Path, lines: list[bytes], first: int, columns: bytes
) -> tuple[list[int], list[Sequence[bytes]]]:
    """The numbers of the lines with records, and nine columns: the last runs from FORMAT on."""
    tabs = columns.count(b"\t")
    numbers, rows = [], []
    for number, line in enumerate(map(bytes.rstrip, lines), first):
        if line.count(b"\t") == tabs and not line.startswith(b"#"):
            numbers.append(number)
            rows.append(line.split(b"\t", 8))
        elif line.startswith(b"#CHROM") and line != columns:
            raise InputError(
                f"{path}, line {number}: a second header lists other samples. "
                "Give each file with its own --vcf, instead of joining them."
            )
        elif line.startswith(b"#") and not line.startswith((b"##", b"# ", columns)):
            raise InputError(f"{path}, line {number}: a record starts with #. Repair or remove it.")
        elif line.strip(b"\x1a") and not line.startswith(b"#"):
            found = line.count(b"\t") + 1
            raise InputError(
                f"{path}, line {number}: {found} fields where the #CHROM line has {tabs + 1}. "
                "Check that the file was copied whole, with tabs between the columns."
            )
    return numbers, list(zip(*rows, strict=True)) or [()] * len(_FIXED)


def _sites(fields: list[Sequence[bytes]], place: Callable[[int], str]) -> list[list[Any]]:
    sites: list[list[Any]] = [
        _decoded(b"\t".join(fields[column])).split("\t")[: len(fields[0])]
        for column in (0, 1, 2, 3, 4, 6)
    ]
    for row, text in enumerate(sites[1]):
        try:  # R writes 1e+05, but 1.000 may be a thousand
            position = np.nan if text.endswith(".000") and len(text) < 8 else float(text)
        except ValueError:
            position = np.nan
        if not (position.is_integer() and abs(position) < 2**53 and sites[0][row]):
            raise InputError(
                f"{place(row)}: {sites[0][row]!r} and {text!r} are not a chromosome and a position "
                "in base pairs. Write 0 for either if it is unknown."
            )
        sites[1][row] = int(position)
    return sites
