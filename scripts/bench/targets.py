"""The speed and memory targets: against other programs, and at scale."""

from scripts.bench.blocks import PLINK_R2
from scripts.bench.case import Case, plink, ships

_DISTANCE = "--distance square bin4 ibs flat-missing"
_SNPSTATS = "Rscript {here}/snpstats_ld.R {study} 100"
_REGIONS = "--select independent --band 1000 --r2-floor 0.02 --min-size 100 --max-size 1500 --k 50"


def _truth(name: str) -> str:
    return f"ships compare {{out}}.clusters.tsv {{{name}}}.labels.tsv --quiet"


PEERS = [
    *(
        Case(
            name,
            ships(f"similarity --bfile {fileset} --format npy"),
            plink("plink1.9", f"--bfile {fileset} {_DISTANCE}"),
            times_faster=ratios[0],
            with_avx512=ratios[1],
            megabytes=600,
        )
        for name, fileset, ratios in (
            ("similarity", "{cohort}", (4, 10)),
            ("similarity-missing", "{cohort_missing}", (8, 15)),
        )
    ),
    Case(
        "blocks-band-1000",
        ships("ld-blocks --bfile {study} --ld r2 --band 1000"),
        plink("plink1.9", f"--bfile {{study}} {PLINK_R2}"),
        times_faster=5,
        with_avx512=7,
        megabytes=700,
    ),
    Case(
        "blocks-band-100",
        ships("ld-blocks --bfile {study} --band 100"),
        _SNPSTATS,
        times_faster=6,
        with_avx512=15,
    ),
    Case(
        "blocks-hap-r2",
        ships("ld-blocks --bfile {study} --ld hap-r2 --band 100"),
        _SNPSTATS,
        times_faster=8,
    ),
    Case(
        "independent-regions",
        ships(f"ld-blocks --bfile {{kg_eur_chr22}} {_REGIONS}"),
        "{bigsnpr} {here}/bigsnpr_split.R {kg_eur_chr22} {threads}",
        times_faster=20,
    ),
    Case(
        "cluster-1000-genomes",
        ships("cluster --bfile {kg_phase3}"),
        plink("plink2", "--bfile {kg_phase3} --pca 10"),
        times_faster=2.5,
        with_avx512=4,
    ),
    *(
        Case(
            f"cluster-{method}",
            ships(f"cluster --bfile {{cohort_missing}} --method {method}"),
            plink("plink1.9", f"--bfile {{cohort_missing}} {_DISTANCE}"),
            times_faster=ratios[0],
            with_avx512=ratios[1],
            check=_truth("cohort_missing"),
        )
        for method, ratios in (("calibrated", (7, 10)), ("paper", (1, 1)))
    ),
    Case(
        "pca-plain",
        ships("pca --bfile {families} --plain"),
        plink("plink2", "--bfile {families} --pca 10 approx"),
        times_faster=10,
        megabytes=1500,
    ),
    Case(
        "cut-blocks",
        "ships cut {out}.blocks --fraction 0.1 --out {out}.again",
        setup=(ships("ld-blocks --bfile {study} --band 100"),),
        seconds=1.5,  # "about a second"
    ),
    Case(
        "assoc",
        ships("assoc --bfile {gwas} --model plain"),
        "{python} {here}/peer_skglm.py {gwas} {out}.assoc {out}.blocks --limit 300",
        times_faster=5,
        megabytes=2000,
        setup=(ships("ld-blocks --bfile {gwas}"),),
        quote_peer=True,  # it says whether it finished; if not, the ratio is a lower bound
    ),
    Case(
        "report-1000-genomes",
        "ships report {out} --labels {kg_phase3}.labels.tsv",
        setup=(ships("cluster --bfile {kg_phase3}"),),
        seconds=10,
    ),
]


SCALE = [
    Case("biobank-10k", ships("cluster --bfile {biobank_10k}"), check=_truth("biobank_10k")),
    Case(
        "biobank-100k",
        ships("cluster --bfile {biobank_100k}"),
        plink("plink2", "--bfile {biobank_100k} --pca 10 approx"),
        times_faster=4,
        megabytes=4000,
        check=_truth("biobank_100k"),
    ),
    *(
        Case(
            f"{name.replace('_', '-')}-saved-relatives",
            ships(f"cluster --bfile {{{name}}} --kinship {{out}}.kinship"),
            setup=(ships(f"kinship --bfile {{{name}}}"),),
        )
        for name in ("biobank_100k", "biobank_500k")
    ),
    Case(
        "biobank-500k",
        ships("cluster --bfile {biobank_500k}"),
        ships("cluster --bfile {biobank_100k}", "{out}.peer"),
        times_slower=6,
        megabytes=12_000,
        check=_truth("biobank_500k"),
    ),
    Case("biobank-500k-blocks", ships("ld-blocks --bfile {biobank_500k} --band 100")),
    Case(
        "dense-linear-in-p",
        ships("ld-blocks --bfile {dense} --band 100"),
        ships("ld-blocks --bfile {dense_tenth} --band 100", "{out}.peer"),
        times_slower=10,
        megabytes=1500,
    ),
    Case(
        "dense-linear-in-h",
        ships("ld-blocks --bfile {dense} --ld r2 --band 1000 --memory 6000"),
        ships("ld-blocks --bfile {dense} --ld r2 --band 100", "{out}.peer"),
        times_slower=10,
        megabytes=6000 * 2**20 / 1e6,
    ),
]
