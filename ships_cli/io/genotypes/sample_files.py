"""The samples of a VCF or BGEN file: its own names, or an Oxford .sample file."""

from pathlib import Path

import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.genotypes.batches import Header
from ships_cli.io.genotypes.names import Fileset
from ships_cli.io.genotypes.plink_tables import sample_table
from ships_cli.io.tables.reading import Row, read_rows

_NAMES = {"ID_1": "FID", "ID_2": "IID", "ID": "IID"}
_TYPES = {"0", "D", "C", "P", "B"}


def stream_samples(fileset: Fileset, header: Header) -> pd.DataFrame:
    """As `read_samples`. A name alone is an IID, with FID 0 as in PLINK 2."""
    path = fileset.genotypes
    if fileset.samples is None:
        if header.names is None:
            raise InputError(f"{path} holds no sample IDs. Give its .sample file with --sample.")
        return sample_table(path, ["IID"], [Row(i, [n]) for i, n in enumerate(header.names, 1)])
    samples = _read_oxford(fileset.samples)
    if len(samples) != header.n_samples:
        raise InputError(
            f"{fileset.samples} lists {len(samples)} samples, but {path} holds {header.n_samples}. "
            "Give the .sample file that came with it; to leave samples out, use --remove."
        )
    return _in_own_order(samples, header.names) if header.names else samples


def _read_oxford(path: Path) -> pd.DataFrame:
    rows = read_rows(path, lambda rows: any(map(_has_ids, rows[:30])))
    depth = next((i for i, row in enumerate(rows[:30]) if _has_ids(row)), None)
    if depth is None:
        raise InputError(
            f"{path} is not a .sample file. It needs the header ID_1 ID_2 missing, a line of "
            "types such as 0 0 0, and then a line for each sample."
        )
    names = [_NAMES.get(name, name) for name in map(str.upper, rows[depth].fields)]
    if "IID" not in names:
        names[names.index("FID")] = "IID"
    rows, types = rows[depth + 1 :], [""] * len(names)
    if rows and rows[0].fields[0] == "0" and {*rows[0].fields} - {""} <= _TYPES:
        if sum(map(bool, rows[0].fields)) < sum(map(bool, names[:-1])):
            raise InputError(
                f"{path}, line {rows[0].line}: there are fewer types than columns. "
                "Give each column a type, and a name without spaces."
            )
        types, rows = [*rows[0].fields, *types], rows[1:]
    trait = next((i for i in range(len(names)) if types[i] in ("P", "B")), None)
    # SID marks a column that is no trait.
    names = [name if name in ("FID", "IID", "SEX") else "SID" for name in names]
    if trait is not None:
        names[trait] = "PHENO"
    samples = sample_table(path, names, rows)
    if trait and types[trait] == "B":  # 0 is a control here, and missing in PLINK's coding
        samples["PHENO"] = samples["PHENO"].replace({"0": "1", "1": "2"})
    return samples


def _has_ids(row: Row) -> bool:
    return any(field.upper() in _NAMES for field in row.fields[:2])


def _in_own_order(samples: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A .sample file that was sorted since is put back, if the BGEN file has the same IDs."""
    for ids in (samples["IID"], samples["FID"] + "_" + samples["IID"], samples["FID"]):
        if ids.is_unique and {*ids} == {*names}:
            return samples.iloc[pd.Index(ids).get_indexer(names)].reset_index(drop=True)
    return samples
