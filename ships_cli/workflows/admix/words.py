"""The closing summary of `ships admix`."""

from ships_cli.admixture.evidence import MOST_CHOSEN, Evidence
from ships_cli.workflows.admix.fitting import Ancestry
from ships_cli.workflows.admix.tables import AdmixResult
from ships_cli.workflows.run import log

_MOST_LISTED = 8
_OBSCURED = (
    "There is more structure, but too few variants are unlinked to tell it from LD: see the "
    "clusters, or give --k or --supervised."
)
_ONE_REGION = (
    "In one short region, shared haplotypes look like ancestry: give more of the genome, or --k."
)


def say_result(result: AdmixResult, found: Ancestry, gradients: list[list[str]]) -> None:
    if found.fits:
        _say_fit(found)
    else:
        log.info("Gave %d samples proportions of the saved sources.", len(result.samples))
    if found.evidence is not None:
        _say_choice(max(found.fits), found.evidence)
    shares = (
        f"{row.SOURCE} {row.SHARE:.0%}" + (f" ({row.HIGHEST_IN})" if row.HIGHEST_IN else "")
        for row in result.sources.itertuples()
    )
    log.info("Shares at K = %d: %s.", found.k, ", ".join(shares))
    for pair in gradients:
        log.info(
            "Samples run without a gap from %s to %s. A cline looks like this too, and then these "
            "sources are only its ends.",
            *pair,
        )
    if result.misfit is not None:
        poor = result.misfit.query(f"K == {found.k} and POOR")["GROUP"].tolist()
        more = f" and {len(poor) - _MOST_LISTED} more" * (len(poor) > _MOST_LISTED)
        if poor:
            log.info(
                "The model fits %s badly: no mixture of the sources gives their allele "
                "frequencies, so their proportions need not mean admixture.",
                ", ".join(poor[:_MOST_LISTED]) + more,
            )
    if uncalled := int(result.proportions["Q1"].isna().sum()):
        log.warning(
            "%d samples have no call at these variants. They get NA, and equal shares in .Q files.",
            uncalled,
        )


def _say_fit(found: Ancestry) -> None:
    record, ks = found.record, list(found.fits)
    log.info(
        "Fitted K = %s on %d samples and %d %svariants; log-likelihood %.1f%s.",
        f"{ks[0]} to {ks[-1]}" if len(ks) > 1 else ks[0],
        *(record["samples_fitted"], record["variants_used"]),
        *("" if record["plain"] else "LD-thinned ", record["log_likelihood"]),
        f" at K = {found.k}" * (len(ks) > 1),
    )
    if record["samples_haploid"]:
        log.info("Counted %d homozygous samples as haploid.", record["samples_haploid"])
    if projected := len(found.samples) - record["samples_fitted"]:
        log.info("Projected %d relatives and poorly called samples.", projected)
    if record.get("samples_labelled") == len(found.samples):
        log.warning(
            "Every sample has a label, so no proportions were estimated. Leave the samples of "
            "unknown ancestry out of --labels, or --project them on this run."
        )
    if stopped := [str(k) for k, fit in found.fits.items() if not fit.converged]:
        log.warning("The likelihood was still rising at K = %s.", ", ".join(stopped))


def _say_choice(most_fitted: int, evidence: Evidence) -> None:
    k, finest = evidence.k, evidence.finest_k
    if not evidence.tells_k:
        cause = _ONE_REGION if evidence.one_region else _OBSCURED
        log.warning("These data cannot tell the number of sources. %s", cause)
        return
    words = f"The data support {k} source{'s' * (k > 1)}."
    if finest == 1:
        words += " No principal component holds in both halves of the genome."
    elif finest > k:
        words += f" Finer structure goes on to K = {finest}"
        words += " or beyond." if finest > MOST_CHOSEN else "."
    if most_fitted > _MOST_LISTED and k > _MOST_LISTED:
        words += (
            " Any group that is distinct throughout the genome counts, such as a family of lines;"
            f" --k 2-{_MOST_LISTED} shows the main ones."
        )
    if finest < most_fitted <= MOST_CHOSEN:
        words += f" Beyond K = {finest}, sources fit mostly noise."
    log.info("%s", words + f" {_OBSCURED}" * evidence.obscured)
    if evidence.one_region and k > 1:
        log.warning("%s", _ONE_REGION)
