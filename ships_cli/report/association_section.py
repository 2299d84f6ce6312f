"""The report's section on association."""

from functools import partial
from typing import Any

import pandas as pd

from ships_cli.report.association_figures import LEVEL, manhattan_figure, path_figure, qq_figure
from ships_cli.report.page import Picture, Section, Table, plural

_LISTED_BLOCKS = 15
_COLUMNS = {
    **{"BLOCK": ("Block", ""), "CHR": ("Chromosome", "")},
    **{"BP1": ("Start", ",d"), "BP2": ("End", ",d"), "NSNPS": ("SNPs", ",d")},
    **{"P": ("P", ".2g"), "P_ADJ": ("Adjusted P", ".2g"), "SELECTED": ("Selected", "")},
}


def association_section(
    tests: pd.DataFrame,
    path: pd.DataFrame,
    norms: pd.DataFrame,
    record: dict[str, Any],
) -> Section:
    tested = tests[tests["P"].notna()].reset_index(drop=True)
    summary = (
        f"Of {plural(len(tested), 'block')} tested, {(tested['P_ADJ'] < LEVEL).sum():,} reached an "
        f"adjusted P below {LEVEL}, and the group lasso selected {tests['SELECTED'].sum():,}."
    )
    cases = f", {record['cases']:,} of them cases" if record["cases"] else ""
    summary = (
        f"A {record['model']} model of {plural(record['samples'], 'sample')}{cases}. {summary}"
    )
    parts: list[Picture | Table] = []
    if len(tested):
        parts += [
            Picture(
                "manhattan",
                "Association by block",
                "Each point is one LD block. Its P does not depend on the lasso's selection; "
                "adjusted P controls the family-wise error.",
                partial(manhattan_figure, tested),
            ),
            Picture(
                "qq",
                "Observed against expected P",
                "With no association, independent blocks fall in the grey band 95% of the time.",
                partial(qq_figure, tested["LOG10_P"], record["inflation"]),
            ),
        ]
    if len(norms):
        caption = (
            "Blocks enter as the penalty falls; the largest effects at the chosen penalty (dashed) "
            "are named. That penalty is the highest whose cross-validation error is within one "
            "standard error (bars) of the lowest."
        )
        draw = partial(path_figure, path, norms, tests)
        parts.append(Picture("lasso-path", "The group lasso path", caption, draw))
    best = tested.nlargest(_LISTED_BLOCKS, "LOG10_P")
    best = best.assign(SELECTED=best["SELECTED"].map({1: "yes", 0: "no"}))
    parts.append(Table("The blocks of smallest P", "", best, _COLUMNS))
    return Section(f"Association with {record['trait']}", summary, parts)
