"""Genes, from a GFF3, GTF or BED file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice, takewhile
from urllib.parse import unquote

import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike
from ships_cli.io.tables.reading import (
    ODD_BYTES,
    choose_delimiter,
    holds_data,
    read_lines,
    split_lines,
)

# A file without genes, such as UCSC's GTF, is read by its transcripts, or else by their parts.
_GENE, _TRANSCRIPT, _PART, _SEQUENCE, _OTHER = range(5)
_SYMBOLS = ("gene_name", "gene_symbol", "gene", "symbol", "locus")
_GENE_NAMES = (*_SYMBOLS, "name", "gene_id", "locus_tag", "id")
_PART_NAMES = (*_SYMBOLS, "gene_id", "geneid", "locus_id", "locus_tag", "parent", "name", "id")
_BIOTYPES = ("gene_biotype", "gene_type", "biotype")
_ATTRIBUTE = re.compile(r'([^\s;="]+)(?:=([^;]*)| +"([^"]*)"| +([^\s;=]+)(?=\s*(?:;|$)))')
_ID_PREFIX = re.compile(r"^(?:gene|transcript|rna)[:-]", re.IGNORECASE)
_COLUMNS = ["CHR", "BP1", "BP2", "STRAND", "GENE", "CODING", "TRANSCRIPT"]


@dataclass(frozen=True)
class Annotation:
    """`genes` has CHR BP1 BP2 STRAND GENE CODING, with positions from 1 and both ends included.

    CODING is 0 where the file says that a gene makes no protein. `aliases` has the other names
    that the file gives its sequences, and `lengths` their lengths, where it states them.
    """

    genes: pd.DataFrame
    aliases: dict[str, list[str]] = field(default_factory=dict)
    lengths: dict[str, int] = field(default_factory=dict)


def read_annotation(path: PathLike) -> Annotation:
    lines = _records(read_lines(path))
    head = list(islice(lines, 20))
    is_gff = any(re.match(r"([^\t]*\t){3}\d+\t\d+\t[^\t]*\t[-+.?]\t", line) for _, line in head)
    # A BED12 with numbers for names has the same digits, but digits in its second column too.
    is_gff = is_gff and not any(re.match(r"[^\t]*\t\d+\t\d+\t", line) for _, line in head)
    annotation = (_read_gff if is_gff else _read_bed)(path, chain(head, lines))
    if annotation.genes.empty:
        raise InputError(f"{path} holds no genes, transcripts or exons. Give a gene annotation.")
    return annotation


def _records(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Numbered lines, without comments, UCSC's settings or a GFF3's closing sequences."""
    features = takewhile(lambda line: not line.startswith(("##FASTA", ">")), lines)
    for number, line in enumerate(features, 1):
        if holds_data(line) and not line.startswith(("#", "track ", "track\t", "browser ")):
            yield number, line


@cache
def _level(kind: str) -> int:
    kind = kind.lower()
    if kind.endswith("gene"):
        return _GENE
    if kind.endswith(("transcript", "rna")):
        return _TRANSCRIPT
    if kind in ("exon", "cds"):
        return _PART
    return _SEQUENCE if kind in ("region", "chromosome") else _OTHER


def _read_gff(path: PathLike, lines: Iterable[tuple[int, str]]) -> Annotation:
    rows: list[tuple[object, ...]] = []
    aliases, lengths, best = {}, {}, _PART
    for number, line in lines:
        fields = line.split("\t", 8)
        if len(fields) < 9:
            raise InputError(
                f"{path}, line {number}: {len(fields)} fields where GFF3 and GTF have 9, parted "
                "by tabs. Download the file again, or correct the line."
            )
        level = _level(fields[2])
        if level > best and level != _SEQUENCE:
            continue
        sequence, (start, end) = fields[0].strip(), _ends(path, number, fields[3], fields[4], 0)
        notes = {
            key.lower(): "".join(value).strip() for key, *value in _ATTRIBUTE.findall(fields[8])
        }
        if level == _SEQUENCE:
            if start == 1 and (names := _sequence_names(notes)):
                aliases[sequence], lengths[sequence] = names, end
            continue
        if level == _GENE and "parent" in notes:  # Ensembl's transcript of a pseudogene
            continue
        if level < best:
            rows, best = [], level
        keys = _GENE_NAMES if level == _GENE else _PART_NAMES
        name = next(filter(None, map(notes.get, keys)), f"{sequence}:{start}-{end}")
        name = _ID_PREFIX.sub("", unquote(name, errors=ODD_BYTES))
        biotype = next(filter(None, map(notes.get, _BIOTYPES)), fields[2])
        coding = biotype in ("protein_coding", "protein_coding_gene", "gene") or (
            level != _GENE and biotype == fields[2]
        )
        transcript = notes.get("transcript_id") or notes.get("parent") if level == _PART else None
        rows.append((sequence, start, end, fields[6], name, coding, transcript or number))
    return Annotation(_merged(rows), aliases, lengths)


def _sequence_names(notes: dict[str, str]) -> list[str]:
    """Ensembl lists aliases. NCBI also gives an unplaced scaffold the name of its chromosome."""
    if notes.get("genome") == "mitochondrion":
        return ["MT"]
    if notes.get("genome") == "chromosome":
        return [notes.get("chromosome") or notes.get("linkage-group") or notes.get("name", "")]
    return notes["alias"].split(",") if "alias" in notes else []


def _read_bed(path: PathLike, lines: Iterable[tuple[int, str]]) -> Annotation:
    numbered = dict(lines)
    numbers, texts = list(numbered), list(numbered.values())
    rows: list[tuple[object, ...]] = []
    for place, fields in split_lines(texts, choose_delimiter(texts)):
        if place <= 2 and not rows and not any(cell[:1].isdecimal() for cell in fields):
            continue  # a title, or a header
        sequence, low, high, name, _, strand, *_ = *fields, *[""] * 5
        start, end = _ends(path, numbers[place - 1], low, high, 1)
        name = name if name.strip(".") else f"{sequence}:{start}-{end}"
        rows.append((sequence, start, end, strand, name, True, place))
    return Annotation(_merged(rows))


def _ends(path: PathLike, line: int, start: str, end: str, shift: int) -> tuple[int, int]:
    try:
        # R writes 100000 as 1e+05.
        low, high = float(start), float(end)
        if 0 <= low <= high < 2**53 and low.is_integer() and high.is_integer():
            return min(int(low) + shift, int(high)), int(high)
    except ValueError:
        pass
    raise InputError(
        f"{path}, line {line}: {start[:30]!r} and {end[:30]!r} are not a start and an end. Give "
        "GFF3 or GTF (9 columns, parted by tabs), or BED (chromosome, start, end, name)."
    )


def _merged(rows: list[tuple[object, ...]]) -> pd.DataFrame:
    """Join the parts of a transcript, and then the overlapping transcripts of one name."""
    table = pd.DataFrame(rows, columns=_COLUMNS, dtype=object)
    table = table.astype({"BP1": "int64", "BP2": "int64", "CODING": "int8"})
    table["STRAND"] = table["STRAND"].where(table["STRAND"].isin(["+", "-"]), ".")
    # Results list genes with commas, in a table of tabs.
    table["GENE"] = pd.Series(
        [re.sub(r"[\s,]+", "_", name) for name in table["GENE"]], dtype=object
    )
    joined = {"BP1": "min", "BP2": "max", "STRAND": "first", "CODING": "max"}
    table = table.groupby(["CHR", "GENE", "TRANSCRIPT"], sort=False, as_index=False).agg(joined)
    table = table.sort_values("BP1", kind="stable")
    gene = table.groupby(["CHR", "GENE"], sort=False).ngroup()
    reach = table["BP2"].groupby(gene).cummax().groupby(gene).shift(fill_value=-1)
    table["COPY"] = (table["BP1"] > reach).groupby(gene).cumsum()
    table = table.groupby(["CHR", "GENE", "COPY"], sort=False, as_index=False).agg(joined)
    return table[_COLUMNS[:-1]]
