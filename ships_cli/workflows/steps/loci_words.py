"""The loci of a trait, for the closing summary."""

from typing import Any

import pandas as pd

from ships_cli.association.loci.fine_mapping import LEVEL

_LISTED_LOCI, _LISTED_GENES = 10, 3


def loci_summary(loci: pd.DataFrame) -> list[str]:
    if loci.empty:
        return [f"No locus: no block has P_ADJ < {LEVEL}."]
    count = "1 locus" if len(loci) == 1 else f"{len(loci):,} loci"
    shown = f"; the strongest {_LISTED_LOCI}" if len(loci) > _LISTED_LOCI else ""
    lines = [_locus_words(locus) for locus in loci.head(_LISTED_LOCI).itertuples()]
    columns = [column for column in zip(*lines, strict=True) if any(column)]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    rows = ["  " + "  ".join(line).rstrip() for line in zip(*padded, strict=True)]
    return [f"{count}{shown}:", *rows]


def _locus_words(locus: Any) -> list[str]:
    p = f"{locus.P:.1e}" if locus.LOG10_P < 300 else f"1e-{locus.LOG10_P:.0f}"
    credible = f"credible set of {locus.NCREDIBLE}" if locus.NSETS else "no credible set"
    if locus.NSETS > 1:
        credible = f"{locus.NSETS} credible sets"
    if locus.NSETS and pd.isna(locus.LEAD_SET):
        credible += ", without the lead"
    genes = ""
    if pd.notna(locus.GENES):
        nearest, *others = locus.GENES.split(",")
        distance = f"{locus.GENE_DISTANCE / 1000:,.1f} kb from"
        genes = f"{distance if locus.GENE_DISTANCE else 'in'} {nearest}"
        if others:
            genes += f"; also {', '.join(others[: _LISTED_GENES - 1])}"
        if len(others) >= _LISTED_GENES:
            genes += ", ..."
    blocks = f"{locus.NBLOCKS} block{'s' * (locus.NBLOCKS > 1)}"
    place = f"{locus.CHR}:{locus.BP}"
    name = "" if place == locus.LEAD else locus.LEAD
    return [locus.LOCUS, place, name, f"P {p}", blocks, credible, genes]
