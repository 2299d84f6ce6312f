"""`ships pca`: principal components of a cohort, or its places on saved ones."""

from typing import Unpack

from ships_cli.algebra.pca import USUAL_COUNT
from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import GenotypeInput
from ships_cli.io.paths import PathLike
from ships_cli.workflows.options import Shared, split_options
from ships_cli.workflows.pca.tables import PcaResult, fitted_tables
from ships_cli.workflows.pca.words import say_fit
from ships_cli.workflows.run import start_run
from ships_cli.workflows.steps.cohort import read_cohort
from ships_cli.workflows.steps.components import plain_components, principal_components
from ships_cli.workflows.steps.store import packed_cohort

MOST_COMPONENTS = 200


def pca(
    genotypes: GenotypeInput,
    out: PathLike | None = None,
    *,
    pcs: int | None = None,
    plain: bool = False,
    project: PathLike | None = None,
    kinship: PathLike | None = None,
    **shared: Unpack[Shared],
) -> PcaResult:
    """The leading `pcs` components (10), fitted on unrelated samples and LD-thinned variants.

    `plain` fits all samples and variants. `project` names a saved run to place the samples on.
    """
    if pcs is not None and not 1 <= pcs <= MOST_COMPONENTS:
        raise InputError(f"--pcs must be between 1 and {MOST_COMPONENTS}, not {pcs}.")
    given = {"--plain": plain or None, "--project": project, "--kinship": kinship}
    if len(named := [name for name, value in given.items() if value is not None]) > 1:
        raise InputError(f"{named[0]} and {named[1]} do not go together. Leave one out.")
    filters, resources = split_options(shared)
    with start_run("pca", out, resources) as run:
        if project is not None:
            from ships_cli.workflows.pca.projection import load_reference, projected_tables

            reference = load_reference(run, project, pcs)
            cohort, source = read_cohort(run, genotypes, filters)
            result, record = projected_tables(run, cohort, reference)
        else:
            cohort, source = read_cohort(run, genotypes, filters)
            if plain:
                found, record = plain_components(run, cohort, pcs or USUAL_COUNT), {}
            else:
                from ships_cli.workflows.steps.relatives import find_relatives

                cohort = packed_cohort(run, cohort)
                relatives, kin_record = find_relatives(run, cohort, kinship)
                found = principal_components(run, cohort, relatives, pcs or USUAL_COUNT)
                record = dict(kin_record)
            result = fitted_tables(cohort, found)
            record |= {
                "plain": plain,
                "variants_used": len(found.variants),
                "samples_fitted": int(found.fitted.sum()),
                "noise_limit": found.axes.noise_limit,
                "fitted_call_rate": found.called[found.fitted].mean(),
            }
            say_fit(result, plain, pcs or USUAL_COUNT)
        run.write_tables(result, "pcs")
        run.describe(source, record)
    return result
