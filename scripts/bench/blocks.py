"""LD blocks: the default beside r², on AVX2 too, and on very many variants or scaffolds."""

from scripts.bench.case import AVX2_ONLY, Case, plink, ships

PLINK_R2 = "--r2 --ld-window 1001 --ld-window-kb 100000 --ld-window-r2 0.999"

BLOCKS = [
    *(
        Case(
            f"blocks/default-{name}",
            ships(f"ld-blocks --bfile {{{name}}}"),
            ships(f"ld-blocks --bfile {{{name}}} --ld r2", "{out}.peer"),
            times_slower=1.3,
        )
        for name in ("study", "medium", "tall", "wide", "scaffolds", "kg_eur_chr22")
    ),
    Case(
        "blocks/band-1000-avx2",
        ships("ld-blocks --bfile {study} --ld r2 --band 1000"),
        plink("plink1.9", f"--bfile {{study}} {PLINK_R2}"),
        times_faster=5,
        environment=AVX2_ONLY,
    ),
    Case("blocks/regions-scaffolds", ships("ld-blocks --bfile {scaffolds} --select independent")),
    Case(
        "blocks/cut-wide",
        "ships cut {out}.blocks --max-kb 50 --out {out}.again --threads {threads}",
        setup=(ships("ld-blocks --bfile {wide}"),),
    ),
]
