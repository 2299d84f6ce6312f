"""The mixed model's targets. Its "loci" stage, the fine-mapping, may add a fifth to the rest."""

from scripts.bench.case import Case, plink, ships

_TRAITS = (
    *("Obesity.EndNormalBW", "Obesity.BMI", "Obesity.BodyLength", "CD8", "MCH", "Biochem.HDL"),
    *("Biochem.LDL", "Biochem.ALP", "Biochem.Glucose", "Biochem.Tot.Cholesterol"),
)
_MOUSE = "--bfile {mouse_clean} --pheno {mouse_clean}.pheno.tsv --pheno-name"
_ONE_BY_ONE = (
    f"for trait in {' '.join(_TRAITS)}; do {{python}} -m "
    + ships(f"assoc {_MOUSE} $trait", "{out}.peer").replace("ships", "ships_cli", 1)
    + " || exit; done"
)

ASSOC = [
    Case(
        "assoc-bolt",
        ships("assoc --bfile {families}"),
        "bolt --bfile {families} --phenoUseFam --lmmInfOnly --LDscoresUseChip "
        "--numThreads {threads} --statsFile {out}.peer.stats",
        times_faster=5,
        megabytes=2000,
    ),
    Case(
        "assoc-jamma",
        ships(f"assoc {_MOUSE} {_TRAITS[0]}"),
        "jamma -bfile {out}.peer -lmm 1 -loco -outdir {out}.jamma --no-telemetry",
        times_faster=5,
        setup=(plink("plink1.9", f"{_MOUSE} {_TRAITS[0]} --allow-no-sex --make-bed"),),
    ),
    Case(
        "assoc-ten-traits",
        ships(f"assoc {_MOUSE} {','.join(_TRAITS)}"),
        f"bash -c '{_ONE_BY_ONE}'",
        times_faster=3,
    ),
    Case(
        "assoc-200k",
        ships("assoc --bfile {families_200k}"),
        ships("assoc --bfile {families}", "{out}.peer"),
        times_slower=10,
        megabytes=12_000,
    ),
]
