"""The sample and variant tables of a fileset: .fam and .bim, .psam and .pvar."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.genotypes.batches import declared_autosomes
from ships_cli.io.tables.reading import (
    BLANKS,
    MISSING_WORDS,
    ODD_BYTES,
    Row,
    choose_delimiter,
    parse_numbers,
    read_pieces,
    read_rows,
    short_line,
    split_lines,
    unquoted,
    usual_width,
)
from ships_cli.runtime.parallel import SERIAL, Threads

_FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENO"]
_BIM_COLUMNS = ["CHR", "ID", "CM", "BP", "A1", "A2"]
_PVAR_NAMES = {"CHROM": "CHR", "POS": "BP", "SNP": "ID", "ALT": "A1", "REF": "A2"}
_SEX_CODES = {"1": 1, "m": 1, "male": 1, "1.0": 1, "2": 2, "f": 2, "female": 2, "2.0": 2}
# Padding, or a space in any field but the second.
_IRREGULAR_TABS = re.compile(rb" \t|\t[ \t]|^[^\t\n]* |^(?:[^\t\n]*\t){2}.* ", re.MULTILINE)
_TOP_LINES = 50
_PLAIN_CELL = r"[!$-+\--:<-~]++"  # printable ASCII, but for " # , and ;
_WIDEST_PLAIN = 12


def _full_rows(rows: list[Row]) -> int:
    """How well a delimiter suits a table of six columns whose first two are never empty."""
    return sum(min(len(row.fields), 6) for row in rows if all(row.fields[:2]))


def read_samples(path: Path) -> pd.DataFrame:
    """FID, IID, SEX (1 male, 2 female, 0 unknown) and PHENO (text)."""
    if columns := _plain_columns(path):
        names, skipped = _sample_header(zip(*columns, strict=True))
        lines = range(skipped + 1, len(columns[0]) + 1)
        return _samples(path, names[: len(columns)], lines, lambda at, _: columns[at][skipped:])
    rows = read_rows(path, _full_rows, unquote=False)
    names, skipped = _sample_header(row.fields for row in rows)
    return sample_table(path, names, rows[skipped:])


def _plain_columns(path: Path) -> list[list[str]]:
    """The cells of a narrow table as PLINK writes it, which needs no work line by line; or none."""
    text = "".join(read_pieces(path))
    first = text.partition("\n")[0]
    width, delimiter = len(first.split()), "\t" if "\t" in first else " "
    if not 1 < width <= _WIDEST_PLAIN:
        return []
    if not re.fullmatch(f"#?(?:{delimiter.join([_PLAIN_CELL] * width)}\n)++", text):
        return []
    cells = text.split()
    return [cells[place::width] for place in range(width)]


def _sample_header(rows: Iterable[Sequence[str]]) -> tuple[list[str], int]:
    """The names of the columns, and the number of rows before the first sample."""
    for depth, fields in enumerate(islice(rows, _TOP_LINES), 1):
        header = [field.strip('"').upper() for field in fields]
        if header[0] in ("#FID", "#IID") or header[:2] == ["FID", "IID"]:
            return [name.lstrip("#") for name in header], depth
    return _FAM_COLUMNS, 0


def sample_table(path: Path, names: list[str], rows: list[Row]) -> pd.DataFrame:
    """As `read_samples`, from rows whose columns have PLINK's `names`."""
    if "IID" in names:
        needed = max(min(usual_width(rows), 6, len(names)), names.index("IID") + 1)
        for line, fields in rows:
            if len(fields) < needed:
                raise short_line(path, line, len(fields), needed)

    def cells_at(place: int, default: str) -> list[str]:
        return [fields[place] if place < len(fields) else default for _, fields in rows]

    return _samples(path, names, [row.line for row in rows], cells_at)


def _samples(
    path: Path, names: list[str], lines: Sequence[int], cells_at: Callable[[int, str], list[str]]
) -> pd.DataFrame:
    """`cells_at(place, default)` gives a column, with the default for rows that end before it."""
    if not lines or "IID" not in names:
        raise InputError(f"{path} lists no samples. It needs a line of FID and IID for each.")

    def column(name: str, default: str) -> list[str]:
        return cells_at(names.index(name), default) if name in names else [default] * len(lines)

    trait = next((name for name in names if name not in [*_FAM_COLUMNS[:5], "SID"]), "PHENO")
    ids, sexes = column("IID", ""), column("SEX", "0")
    codes = {sex: _SEX_CODES.get(unquoted(sex).lower(), 0) for sex in set(sexes)}
    samples = _table(
        {
            "FID": np.fromiter(column("FID", "0"), object),
            "IID": np.fromiter(ids, object),
            "SEX": np.fromiter(map(codes.get, sexes), int),
            "PHENO": np.fromiter(map(unquoted, column(trait, "NA")), object),
        }
    )
    if len(set(ids)) < len(ids):
        _refuse_repeats(path, samples, lines)
    return samples


def _refuse_repeats(path: Path, samples: pd.DataFrame, lines: Sequence[int]) -> None:
    seen: dict[tuple[str, str], int] = {}
    for pair, line in zip(sample_ids(samples), lines, strict=True):
        if seen.setdefault(pair, line) != line:
            raise InputError(
                f"{path}, lines {seen[pair]} and {line}: the sample {' '.join(pair)!r} appears "
                "twice. Give each sample its own FID and IID."
            )


def _table(columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """Text stays in columns of objects."""
    typed = {
        name: pd.Series(cells, dtype=cells.dtype, copy=False) for name, cells in columns.items()
    }
    return pd.DataFrame(typed, copy=False)


def sample_ids(samples: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(samples["FID"].tolist(), samples["IID"].tolist(), strict=True))


def sample_rows(samples: pd.DataFrame, wanted: pd.DataFrame) -> np.ndarray:
    """The row of `samples` that has the FID and IID of each of `wanted`, or -1."""
    rows = {ids: row for row, ids in enumerate(sample_ids(samples))}
    return np.array([rows.get(ids, -1) for ids in sample_ids(wanted)])


def id_order(samples: pd.DataFrame) -> np.ndarray:
    """An order that is the same however the file lists them. IID leads, since a VCF has no FID."""
    ids = [pair[::-1] for pair in sample_ids(samples)]
    return np.array(sorted(range(len(ids)), key=ids.__getitem__))


def read_variants(path: Path, threads: Threads = SERIAL) -> tuple[pd.DataFrame, int | None]:
    """CHR, ID, BP, A1 and A2, as text but for BP; and any declared number of autosomes."""
    pieces, top = read_pieces(path), ""
    for piece in pieces:
        top += piece
        if not piece.startswith("##", piece.rfind("\n", 0, -1) + 1):
            break
    names, delimiter, skipped = _variant_layout(top)
    *preamble, rest = (top + "\n" * (not top.endswith("\n"))).split("\n", skipped)

    def numbered() -> Iterator[tuple[int, bytes]]:
        before = skipped
        for piece in filter(None, chain([rest], pieces)):
            yield before, (body := piece.encode(errors=ODD_BYTES))
            before += int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord("\n")))

    def parse(task: tuple[int, bytes]) -> dict[str, np.ndarray]:
        return _variant_columns(path, _cells(task[1], names, delimiter), names, task[0])

    parts = list(threads.map(parse, numbered()))
    if not sum(len(part["BP"]) for part in parts):
        raise InputError(f"{path} lists no variants. It needs a line for each.")
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in [*parts[0]]}
    first_words = re.split(r"[\s,;]+", rest[:1000].partition("\n")[0].strip())
    dotted = f"{columns['BP'][0]}.000"
    if 0 < columns["BP"].max() < 1000 and dotted in first_words[names.index("BP") :]:
        raise InputError(
            f"{path}, line {skipped + 1}: the point in the position {dotted} may mark thousands. "
            "Write positions as whole numbers of base pairs."
        )
    return _table(columns), declared_autosomes("\n".join(preamble))


def _cells(body: bytes, names: list[str], delimiter: str) -> pd.DataFrame:
    """A row for each line, as far as the last column that is needed."""
    width = max(names.index(name) for name in _BIM_COLUMNS if name != "CM") + 1
    if delimiter in ("\t", BLANKS):
        delimiter = "\t" if _only_tabs_divide(body, names) else BLANKS
    # The made-up first line sets the number of columns, so no real line can shift them.
    return pd.read_csv(
        io.BytesIO(delimiter.join("x" * width).encode() + b"\n" + body),
        sep=r"\s+" if delimiter == BLANKS else delimiter,
        header=0,
        names=range(width),
        usecols=range(width),
        index_col=False,
        # Clean positions parse as numbers, which halves the time; any others stay text.
        dtype={column: object for column in range(width) if names[column] != "BP"},
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE,
        encoding_errors=ODD_BYTES,
        low_memory=False,
    )


def _only_tabs_divide(body: bytes, names: list[str]) -> bool:
    """Then an ID may hold a space, and an empty cell does not shift the others."""
    if b" " in body and names[:2] == _BIM_COLUMNS[:2]:
        return not _IRREGULAR_TABS.search(body)
    lines = body.count(b"\n") + (not body.endswith(b"\n"))
    padded = b" " in body and (b" \t" in body or b" \n" in body)
    return not padded and body.count(b"\t") == (len(names) - 1) * lines


def _variant_layout(text: str) -> tuple[list[str], str, int]:
    """The names of the columns, the delimiter, and the number of lines before the first row."""
    lines = (match[1] for match in re.finditer(r"(.*)\n?", text))
    skipped, first = next((n, line) for n, line in enumerate(lines) if not line.startswith("##"))
    head = [first, *islice(lines, _TOP_LINES)]
    delimiter = choose_delimiter(head, _full_rows)
    for line, fields in split_lines(head, delimiter):
        header = [field.lstrip("#").upper() for field in fields]
        if header[0] in ("CHR", "CHROM", "CHROMOSOME"):
            header = [_PVAR_NAMES.get(name, name) for name in header]
            complete = {*_BIM_COLUMNS} - {"CM"} <= {*header}
            return header if complete else _BIM_COLUMNS, delimiter, skipped + line
    return _BIM_COLUMNS, delimiter, skipped


def _variant_columns(
    path: Path, chunk: pd.DataFrame, names: list[str], skipped: int
) -> dict[str, np.ndarray]:
    columns = [column.to_numpy() for _, column in chunk.items()]
    lines = chunk.index.to_numpy() + skipped + 1
    if (columns[-1] == "").any():
        table = chunk.astype(str).to_numpy(object, copy=True)
        used = np.array(
            [any(row) and not row[0].startswith(("#", "\x1a")) for row in table.tolist()]
        )
        table, lines = table[used], lines[used]
        if names is _BIM_COLUMNS:
            _restore_absent_centimorgans(table)
        columns = list(table.T)
    cells = {name: columns[names.index(name)] for name in _BIM_COLUMNS if name != "CM"}
    cells["ID"] = np.where(cells["ID"] == "", ".", cells["ID"])
    texts = [column for name, column in cells.items() if name != "ID" and column.dtype == object]
    short = np.flatnonzero(np.any([column == "" for column in texts], axis=0))
    if len(short):
        found = sum(column[short[0]] != "" for column in columns)
        raise short_line(path, int(lines[short[0]]), found, len(columns))
    return cells | {"BP": _positions(path, cells["BP"], lines)}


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
            f"{path}, line {lines[wrong[0]]}: the position {cells[wrong[0]]} is not a whole "
            "number of base pairs. The columns are chromosome, ID, cM, position, A1, A2."
        )
    return numbers.astype(np.int64)
