"""The sample and variant tables of a fileset: .fam and .bim, .psam and .pvar."""

import csv
import io
import re
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.tables import (
    BLANKS,
    MISSING_WORDS,
    ODD_BYTES,
    Row,
    choose_delimiter,
    parse_numbers,
    read_rows,
    read_text,
    short_line,
    split_lines,
    usual_width,
)

_FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENO"]
_BIM_COLUMNS = ["CHR", "ID", "CM", "BP", "A1", "A2"]
_PVAR_NAMES = {"CHROM": "CHR", "POS": "BP", "SNP": "ID", "ALT": "A1", "REF": "A2"}
_SEX_CODES = {"1": 1, "m": 1, "male": 1, "1.0": 1, "2": 2, "f": 2, "female": 2, "2.0": 2}
_TOP_LINES = 50


def _full_rows(rows: list[Row]) -> int:
    """How well a delimiter suits a table of six columns whose first two are never empty."""
    return sum(min(len(row.fields), 6) for row in rows if all(row.fields[:2]))


def read_samples(path: Path) -> pd.DataFrame:
    """FID, IID, SEX (1 male, 2 female, 0 unknown) and PHENO (text)."""
    rows = read_rows(path, _full_rows, unquote=False)
    names = _FAM_COLUMNS
    for depth, row in enumerate(rows[:_TOP_LINES]):
        header = [field.strip('"').upper() for field in row.fields]
        if header[0] in ("#FID", "#IID") or header[:2] == ["FID", "IID"]:
            names, rows = [name.lstrip("#") for name in header], rows[depth + 1 :]
            break
    if not rows or "IID" not in names:
        raise InputError(f"{path} lists no samples. It needs a line of FID and IID for each.")
    needed = max(min(usual_width(rows), 6, len(names)), names.index("IID") + 1)
    for line, fields in rows:
        if len(fields) < needed:
            raise short_line(path, line, len(fields), needed)

    def column(name: str, default: str) -> list[str]:
        place = names.index(name) if name in names else None
        if place is None:
            return [default] * len(rows)
        return [fields[place] if place < len(fields) else default for _, fields in rows]

    trait = next((name for name in names if name not in [*_FAM_COLUMNS[:5], "SID"]), "PHENO")
    samples = pd.DataFrame(
        {"FID": column("FID", "0"), "IID": column("IID", ""), "PHENO": column(trait, "NA")},
        dtype=object,
    )
    samples.insert(2, "SEX", [_SEX_CODES.get(sex.lower(), 0) for sex in column("SEX", "0")])
    seen: dict[tuple[str, str], int] = {}
    for pair, (line, _) in zip(sample_ids(samples), rows, strict=True):
        if seen.setdefault(pair, line) != line:
            raise InputError(
                f"{path}, lines {seen[pair]} and {line}: the sample {' '.join(pair)!r} appears "
                "twice. Give each sample its own FID and IID."
            )
    return samples


def sample_ids(samples: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(samples["FID"].tolist(), samples["IID"].tolist(), strict=True))


def read_variants(path: Path) -> pd.DataFrame:
    """CHR, ID, BP, A1 and A2; everything but BP is text."""
    text = read_text(path)
    cells, lines = _variant_cells(path, text)
    if not len(lines):
        raise InputError(f"{path} lists no variants. It needs a line for each.")
    short = np.flatnonzero(np.any([column == "" for column in cells.values()], axis=0))
    if len(short):
        line = int(lines[short[0]])
        raise short_line(path, line, len(text.split("\n", line)[line - 1].split()), 6)
    variants = pd.DataFrame({name: cells[name] for name in ("CHR", "ID", "A1", "A2")}, dtype=object)
    variants.insert(2, "BP", _positions(path, cells["BP"], lines))
    return variants


def _variant_cells(path: Path, text: str) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The five columns in use, and the line of each row."""
    skipped = 0
    for match in (found := re.finditer(r"(.*)\n?", text)):
        if not match[1].startswith("##"):
            break
        skipped += 1
    head = [match[1], *(line[1] for line in islice(found, _TOP_LINES))]
    delimiter = choose_delimiter(head, _full_rows).replace("\t", BLANKS)
    names = _BIM_COLUMNS
    for line, fields in split_lines(head, delimiter):
        header = [field.lstrip("#").upper() for field in fields]
        if header[0] in ("CHR", "CHROM", "CHROMOSOME"):
            header = [_PVAR_NAMES.get(name, name) for name in header]
            names = header if {*_BIM_COLUMNS} - {"CM"} <= {*header} else names
            skipped += line
            break
    width = max(names.index(name) for name in ("CHR", "ID", "BP", "A1", "A2")) + 1
    separator = r"\s+" if delimiter == BLANKS else delimiter
    # The made-up first line sets the number of columns, so no real line can shift them.
    body = delimiter.join("x" * width) + "\n" + "".join(text.split("\n", skipped)[skipped:])
    table = pd.read_csv(
        io.BytesIO(body.encode(errors=ODD_BYTES)),
        sep=separator,
        usecols=range(width),
        index_col=False,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE,
        encoding_errors=ODD_BYTES,
    ).to_numpy(copy=True)
    used = np.ones(len(table), bool)
    for row in np.flatnonzero(table[:, -1] == "").tolist() if len(table) else []:
        used[row] = any(table[row]) and not table[row, 0].startswith(("#", "\x1a"))
    lines = np.flatnonzero(used) + skipped + 1
    table = table if used.all() else table[used]
    if names is _BIM_COLUMNS:
        _restore_absent_centimorgans(table)
    return {name: table[:, names.index(name)] for name in _BIM_COLUMNS if name != "CM"}, lines


def _restore_absent_centimorgans(table: np.ndarray) -> None:
    """Shift five-field rows that lack cM; rows that lack an allele stay short."""
    rows = np.flatnonzero((table[:, 5] == "") & (table[:, 4] != ""))
    fourth, fifth = (
        np.array([cell.isdecimal() for cell in table[rows, column]], bool) for column in (3, 4)
    )
    numeric_alleles = fifth.all() and len(rows) == len(table)
    rows = rows[~fourth | numeric_alleles]
    table[rows, 3:] = table[rows, 2:5]


def _positions(path: Path, cells: np.ndarray, lines: np.ndarray) -> np.ndarray:
    try:
        numbers = cells.astype(np.float64)
    except ValueError:
        known = ["0" if cell.lower() in MISSING_WORDS else cell for cell in cells]
        numbers = parse_numbers(known, lambda row: f"{path}, line {lines[row]}, position")
    numbers[np.isnan(numbers)] = 0
    wrong = np.flatnonzero((numbers != np.rint(numbers)) | (np.abs(numbers) > 2**53))
    if len(wrong):
        raise InputError(
            f"{path}, line {lines[wrong[0]]}: the position {cells[wrong[0]]!r} is not a whole "
            "number of base pairs. The columns are chromosome, ID, cM, position, A1, A2."
        )
    return numbers.astype(np.int64)
