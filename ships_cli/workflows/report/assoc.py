"""The report's section on association."""

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.results.files import Saved
from ships_cli.report.association_section import AssocTables, association_section
from ships_cli.report.manhattan import LEVEL, NO_BLOCK
from ships_cli.report.page import Section
from ships_cli.workflows.report.locus import locus_views
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import Run

_DRAWN_LOCI, _DRAWN_LOCI_OF_MANY_TRAITS = 10, 3
_VARIANT_COLUMNS = {
    "ID": "ID",
    "base_pair_location": "BP",
    "BLOCK": "BLOCK",
    "neg_log_10_p_value": "LOG10_P",
}


def section(run: Run, saved: Saved, request: Request) -> Section:
    tests = saved.table(".tsv")
    path, norms = saved.table_if_any(".path.tsv"), saved.table_if_any(".norms.tsv")
    brief = request.analyses.count("assoc") > 1
    if not saved.has(".loci.tsv"):
        if request.region is not None and "blocks" not in request.analyses:
            raise InputError(
                f"--region needs the variants' P-values, and {saved.path('.json')} is of a release "
                "that saved none. Run `ships assoc` again, or `ships ld-blocks` with this --out."
            )
        return association_section(AssocTables(tests, path, norms), {}, saved.record, brief)
    loci, credible = saved.table(".loci.tsv"), saved.table(".credible.tsv")
    tables = AssocTables(tests, path, norms, _variants(saved, tests), loci, credible)
    views = locus_views(
        run, saved, request, tables, _DRAWN_LOCI_OF_MANY_TRAITS if brief else _DRAWN_LOCI
    )
    return association_section(tables, views, saved.record, brief)


def _variants(saved: Saved, tests: pd.DataFrame) -> pd.DataFrame:
    """With the fileset's chromosome names, which GWAS-SSF does not keep."""
    variants = saved.table(".variants.tsv", usecols=list(_VARIANT_COLUMNS))
    variants = variants.rename(columns=_VARIANT_COLUMNS).dropna(subset="LOG10_P")
    blocks = pd.Index(tests["BLOCK"]).get_indexer(variants["BLOCK"])
    chromosomes = np.append(tests["CHR"].to_numpy(object), NO_BLOCK)[blocks]
    variants = variants.assign(
        CHR=pd.Series(chromosomes, variants.index, dtype=object),
        BP=variants["BP"].where(blocks >= 0, 0),
        SIGNIFICANT=np.append(tests["P_ADJ"] < LEVEL, False)[blocks],
    )
    return variants.reset_index(drop=True)
