"""`ships kinship` beside PLINK 2's KING table."""

from scripts.bench.case import AVX2_ONLY, Case, plink, ships

_KING = "--make-king-table --king-table-filter 0.0442"
_PAIRS_RATIO = 100  # the peer's time at 100,000 samples is projected from 10,000


def _cohort(name: str, options: str = "", **more) -> Case:
    ours = ships(f"kinship --bfile {{cohort_missing}} {options}")
    return Case(name, ours, plink("plink2", f"--bfile {{cohort_missing}} {_KING}"), **more)


def _biobank(name: str, **more) -> Case:
    return Case(
        name,
        ships("kinship --bfile {pedigrees_100k}"),
        plink("plink2", f"--bfile {{pedigrees_10k}} {_KING}"),
        times_faster=40 / _PAIRS_RATIO,
        megabytes=4000,
        check="{python} {here}/kinship_recall.py {pedigrees_100k} {out}",
        **more,
    )


KINSHIP = [
    _cohort("kinship", times_faster=6),
    _cohort("kinship-king", "--estimator king", times_faster=6),
    _cohort("kinship-avx2", times_faster=6, environment=AVX2_ONLY),
    _biobank("kinship-100k-against-10k"),
    _biobank("kinship-100k-against-10k-avx2", environment=AVX2_ONLY),
]
