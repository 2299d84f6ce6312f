"""Every command and main option, on shapes that nothing was tuned to."""

from scripts.bench.case import AVX2_ONLY, Case, ships
from scripts.bench.inputs import SHAPES

_ON_EVERY_SHAPE = (
    "kinship",
    "pca",
    "cluster",
    "admix",
    "ld-blocks",
    "assoc",
    "similarity --format npy",
)
_CLUSTER = ships("cluster --bfile {medium}")
_BLOCKS = ships("ld-blocks --bfile {medium}")
_SIMILARITY = ships("similarity --bfile {medium} --format npy")
_LIMITS = "{python} -m scripts.bench.kernel_limits"
_SERIAL = "{python} -m scripts.bench.serial_share"
_LARGE = (
    "kinship --bfile {pedigrees_100k}",
    "pca --bfile {families}",
    "cluster --bfile {biobank_100k}",
    "admix --bfile {mixtures_25k}",
    "ld-blocks --bfile {families}",
    "assoc --bfile {families}",
    "similarity --bfile {families} --format npy",
)

_OPTIONS = (
    *(f"kinship{option}" for option in ("", " --estimator king", " --degree 1")),
    *(f"pca{option}" for option in ("", " --plain", " --pcs 50")),
    *(f"admix{option}" for option in ("", " --k 2-8", " --k 4 --plain")),
    "cluster",
    "cluster --method paper",
    "cluster --k 8",
    "cluster --bootstrap 20",
    "cluster --route landmarks",
    "cluster --maf 0.2 --geno 0.01 --mind 0.05",
    "cluster --report",
    "ld-blocks",
    *(f"ld-blocks --ld {statistic}" for statistic in ("r2", "hap-r2", "dprime", "carrier-r2")),
    *(f"ld-blocks --select {rule}" for rule in ("slope", "broken-stick", "independent")),
    "ld-blocks --band-kb 500",
    "ld-blocks --min-ld 0.5",
    "ld-blocks --bootstrap 5",
    "ld-blocks --format plink --format bed",
    "ld-blocks --report",
    *(f"similarity --format {kind}" for kind in ("npy", "tsv", "plink")),
    "assoc",
    "assoc --model plain",
    "assoc --no-structure",
    "assoc --report",
    "assign --ref-bfile {medium} --ref-labels {medium}.labels.tsv",
)


def _name(options: str) -> str:
    words = [word.removeprefix("--") for word in options.split()]
    return "options/" + ("assign" if words[0] == "assign" else "-".join(words))


def _api(function: str, source: str) -> str:
    return f"{{python}} -m scripts.bench.api_call {function} {source} {{medium}} {{threads}}"


BREADTH = [
    Case("start/help", "ships --help", seconds=0.15),
    *(
        Case(f"start/{command}", ships(f"{command} --bfile {{tiny}}"), seconds=1)
        for command in ("cluster", "ld-blocks")
    ),
    *(
        Case(f"first-run/{name}", command, command, extra_seconds=10, cold=True)
        for name in (command.split()[0] for command in _ON_EVERY_SHAPE)
        for command in [ships(f"{name} --bfile {{tiny}}")]
    ),
    *(
        Case(f"{shape}/{command.split()[0]}", ships(f"{command} --bfile {{{shape}}}"))
        for shape in SHAPES
        for command in _ON_EVERY_SHAPE
    ),
    *(Case(_name(options), ships(f"{options} --bfile {{medium}}")) for options in _OPTIONS),
    Case("options/assoc-case-control", ships("assoc --bfile {cases}")),
    *(
        Case(f"options/gap-{of}", f"ships gap --bfile {{medium}} --of {of} --threads {{threads}}")
        for of in ("samples", "snps")
    ),
    Case(
        "saved/cluster-similarity",
        ships("cluster --similarity {out}.similarity.npy"),
        setup=(_SIMILARITY,),
    ),
    *(
        Case(
            f"saved/{name}-project",
            ships(f"{name} --bfile {{medium}} --project {{out}}.{name}", "{out}.new"),
            setup=(ships(f"{name} --bfile {{medium}}"),),
        )
        for name in ("pca", "admix")
    ),
    Case("saved/segment", ships("segment --matrix {out}.similarity.npy"), setup=(_SIMILARITY,)),
    Case("saved/cut-clusters", "ships cut {out}.clusters --k 2 --out {out}.new", setup=(_CLUSTER,)),
    Case(
        "saved/cut-blocks",
        "ships cut {out}.blocks --select slope --out {out}.new",
        setup=(_BLOCKS,),
    ),
    Case(
        "saved/join",
        "ships join {out}1.assoc {out}2.assoc --out {out}.new",
        setup=tuple(
            ships(f"assoc --bfile {{medium}} --no-structure --chr {number}", f"{{out}}{number}")
            for number in (1, 2)
        ),
    ),
    Case("saved/report", "ships report {out}", setup=(_CLUSTER, _BLOCKS)),
    Case("saved/compare", "ships compare {biobank_100k}.labels.tsv {biobank_100k}.labels.tsv"),
    Case("simulate", ships("simulate M20 --samples 5000 --snps 100000")),
    *(
        Case(f"kernels/{name}", _LIMITS, environment=environment, prints=True)
        for name, environment in (("native", {}), ("avx2", AVX2_ONLY))
    ),
    *(
        Case(f"serial/{command.split()[0]}", f"{_SERIAL} {command} --out {{out}}", prints=True)
        for command in _LARGE
    ),
    *(
        Case(f"api/{function}-{source}", _api(function, source), command)
        for function in ("kinship", "pca", "cluster", "admix", "ld_blocks", "assoc")
        for command in [ships(f"{function.replace('_', '-')} --bfile {{medium}}")]
        for source in ("fileset", "array")[: 1 if function == "assoc" else 2]  # it needs a map
    ),
    *(
        Case(f"avx2/{name}", command, command, environment=AVX2_ONLY)
        for name, command in (
            ("similarity", ships("similarity --bfile {cohort_missing} --format npy")),
            ("cluster", ships("cluster --bfile {cohort_missing}")),
            ("cluster-1000-genomes", ships("cluster --bfile {kg_phase3}")),
            ("ld-blocks", ships("ld-blocks --bfile {study} --ld r2 --band 1000")),
        )
    ),
]
