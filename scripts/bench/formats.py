"""Reading VCF beside a bare cyvcf2 loop, and each format through the main commands."""

from scripts.bench.case import Case, ships

_TOOL = "{python} -m scripts.bench.vcf_files"
_EXPORTS = {
    "pgen": ("--make-pgen vzs", "--pfile {out}.in"),
    "vcf": ("--export vcf bgz id-paste=iid", "--vcf {out}.in.vcf.gz"),
    "bcf": ("--export bcf id-paste=iid", "--vcf {out}.in.bcf"),
    "bgen": ("--export bgen-1.2 bits=8 ref-first", "--bgen {out}.in.bgen"),
}


def _written(kind: str, fileset: str, name: str = "in", part: str = "0 1") -> tuple[str, str]:
    file = f"{{out}}.{name}.vcf"
    return f"{_TOOL} write {kind} {{{fileset}}} {file} {part}", f"bgzip --force -l 2 {file}"


def _read(*names: str, threads: str = "1") -> str:
    return " ".join([_TOOL, "read", threads, *(f"{{out}}.{name}.vcf.gz" for name in names)])


READING = [
    *(
        Case(
            f"read-vcf/{kind}",
            _read("in"),
            f"{_TOOL} loop {{out}}.in.vcf.gz",
            times_slower=1.3,
            setup=_written(kind, "medium"),
        )
        for kind in ("calls", "gatk", "imputed")
    ),
    Case(
        "read-vcf/imputed-on-all-threads",
        _read("in", threads="{threads}"),
        f"{_TOOL} loop {{out}}.in.vcf.gz",
        times_slower=1.3,
        setup=_written("imputed", "medium"),
    ),
    Case(
        "read-vcf/two-files-in-parallel",
        _read("a", "b", threads="{threads}"),
        _read("a", "b"),
        times_faster=1.5,
        setup=(*_written("gatk", "medium", "a", "0 2"), *_written("gatk", "medium", "b", "1 2")),
    ),
    Case(
        "read-vcf/ten-times-the-size",
        _read("whole"),
        _read("tenth"),
        times_slower=10,
        setup=(
            *_written("calls", "cohort", "whole"),
            *_written("calls", "cohort", "tenth", "0 10"),
        ),
    ),
]

FORMATS = [
    *(
        Case(
            f"formats/{name}-{command}",
            ships(f"{command} {option}"),
            ships(f"{command} --bfile {{medium}}", "{out}.bed"),
            setup=(f"plink2 --bfile {{medium}} {export} --out {{out}}.in",),
        )
        for name, (export, option) in _EXPORTS.items()
        for command in ("cluster", "ld-blocks")
    ),
    *(
        Case(
            f"formats/{name}-dosages-assoc",
            ships(f"assoc {option} --pheno {{medium}}.pheno.tsv"),
            ships("assoc --bfile {medium}", "{out}.bed"),
            setup=(
                *_written("imputed", "medium"),
                *[f"plink2 --vcf {{out}}.in.vcf.gz dosage=DS {export} --out {{out}}.in"]
                * (name != "vcf"),
            ),
        )
        for name, (export, option) in _EXPORTS.items()
        if name != "bcf"
    ),
]
