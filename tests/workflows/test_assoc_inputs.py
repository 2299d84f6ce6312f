import numpy as np
import pandas as pd
import pytest

import ships_cli
from scripts.accuracy import kinship as known
from ships_cli.io.genotypes.filesets import open_cohort
from tests.blocks.reference import linked_calls
from tests.helpers import TEST_DATA, random_calls, write_fileset

N = 200
MALE = np.arange(N) % 2 == 0
NOISE = np.random.default_rng(0).normal(size=N)


@pytest.fixture(scope="module")
def bfile(tmp_path_factory):
    calls = random_calls(120, N)
    calls[80:, MALE] = calls[80:, MALE] > 0  # X, with males coded 0/1
    prefix = tmp_path_factory.mktemp("awkward") / "x"
    return write_fileset(prefix, calls, np.repeat(["1", "2", "X"], 40), sex=2 - MALE)


def assoc(bfile, trait, **options):
    return ships_cli.assoc(bfile, pheno=pd.Series(trait), no_structure=True, **options)


def test_a_trait_that_differs_by_sex_is_not_found_on_x(bfile):
    for covar in (None, pd.Series(MALE * 1.0)):
        assert assoc(bfile, 3 * MALE + NOISE, covar=covar).blocks["P_ADJ"].min() > 0.05


def test_the_runs_of_a_job_array_serve_as_blocks(bfile, tmp_path):
    runs = [tmp_path / name for name in ("1", "2", "X")]
    for out in runs:
        ships_cli.ld_blocks(bfile, out, chr=out.name)
    assert assoc(bfile, NOISE, blocks=runs).blocks.equals(assoc(bfile, NOISE).blocks)
    with pytest.raises(ships_cli.InputError, match="both cover chromosome 1"):
        assoc(bfile, NOISE, blocks=[runs[0], runs[0]])


def test_a_stray_code_among_cases_and_controls_is_refused(bfile):
    with pytest.raises(ships_cli.InputError, match="line 8: -99"):
        assoc(bfile, np.where(np.arange(N) == 7, -99, 1 + (NOISE > 0)))


def test_zeros_that_count_as_missing_are_mentioned(bfile, caplog):
    assert len(assoc(bfile, np.arange(N) % 3).samples) == 133
    assert "67 values of 0 count as missing" in caplog.text


def test_one_region_without_a_map_is_refused_or_doubted(tmp_path, caplog):
    def run(calls):
        unmapped = write_fileset(tmp_path / "x", calls, [0] * len(calls), [0] * len(calls))
        ships_cli.assoc(unmapped, pheno=NOISE[: calls.shape[1]])

    megabase = open_cohort(TEST_DATA / "hapmap_chr22").genotypes.read()
    for region in linked_calls([20] * 15, N, flip=0.01), megabase:
        with pytest.raises(ships_cli.InputError, match="must lie in one region"):
            run(region)
    run(known.strangers(np.random.default_rng(0), 120, 3000, 0.2, regions=2)[0].T)
    assert "absorbs the loci" in caplog.text


def test_yes_and_no(bfile):
    found = assoc(bfile, np.where(NOISE > 0, "Yes", "No"))
    assert found.samples["TRAIT"].tolist() == (NOISE > 0).tolist()


def test_an_empty_covariate_is_named(bfile):
    with pytest.raises(ships_cli.InputError, match="column age is empty"):
        assoc(bfile, NOISE, covar=pd.DataFrame({"age": np.full(N, np.nan)}))
