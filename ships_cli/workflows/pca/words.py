"""The closing summary of `ships pca`."""

from ships_cli.workflows.pca.tables import PcaResult
from ships_cli.workflows.run import log


def say_fit(result: PcaResult, plain: bool, asked: int) -> None:
    assert result.loadings is not None
    assert result.regions is not None
    values, fitted = result.eigenvalues, result.samples["FITTED"]
    log.info(
        "Fitted %d components on %d samples and %d %svariants.",
        *(len(values), fitted.sum(), len(result.loadings), "" if plain else "LD-thinned "),
    )
    if len(values) < asked:
        log.info("The data have no more than %d components.", len(values))
    if not fitted.all():
        log.info("Projected %d relatives and poorly called samples.", (fitted == 0).sum())
    for region in result.regions.itertuples():
        place = f"{region.CHR}:{region.BP1:,}-{region.BP2:,}"
        log.info("Left out %s (%d variants): it made a component alone.", place, region.NSNPS)
    clear = int(values["ABOVE_NOISE"].sum())
    if not clear:
        log.info("No component stands above the noise: there is no sign of structure.")
    else:
        log.info(
            "%s above the noise, with %.1f%% of the variance (PC1: %.1f%%).%s",
            "PC1 stands" if clear == 1 else f"PC1 to PC{clear} stand",
            100 * values["VARIANCE"][:clear].sum(),
            100 * values["VARIANCE"][0],
            " Later ones may too: raise --pcs to see them." * (clear == asked),
        )
    say_uncalled(result)


def say_uncalled(result: PcaResult) -> None:
    if uncalled := int((result.samples["CALLED"] == 0).sum()):
        log.warning("Samples with no call at these variants get NA: %d.", uncalled)
