"""`ships admix` beside fastmixture2, which is found on the PATH (pip install fastmixture2)."""

from scripts.bench.case import AVX2_ONLY, Case, plink, ships

_GAIN = "{python} {here}/admix_gain.py {out}"
_COMMON = plink("plink2", "--bfile {kg_phase3} --maf 0.01 --make-bed")


def _plain(name: str, fileset: str, k: int, ratio: float, **more) -> Case:
    ours = ships(f"admix --bfile {fileset} --plain --k {k}")
    peer = f"fastmixture2 --bfile {fileset} --K {k} --threads {{threads}} --out {{out}}.fast"
    return Case(f"admix-{name}", ours, peer, times_faster=ratio, check=_GAIN, **more)


ADMIX = [
    _plain("mixtures", "{mixtures}", 5, 5),
    _plain("mixtures-avx2", "{mixtures}", 5, 5, environment=AVX2_ONLY),
    _plain("hapmap3", "{hapmap3}", 7, 3),
    _plain("1000-genomes", "{out}.peer", 12, 5, setup=(_COMMON,)),
    Case(
        "admix-choosing-k",
        ships("admix --bfile {mixtures}"),
        ships("admix --bfile {mixtures} --plain --k 5", "{out}.peer"),
        times_slower=3,
    ),
    Case(
        "admix-100k",
        ships("admix --bfile {mixtures_100k}"),
        ships("admix --bfile {mixtures_25k}", "{out}.peer"),
        times_slower=4.4,  # linear, within a tenth
        megabytes=3000,
    ),
]
