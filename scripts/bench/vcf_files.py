"""Write a VCF, or read one. Arguments, of which the first is one of three:

write calls|gatk|imputed PREFIX FILE PART PARTS: one of PARTS equal parts of a fileset
loop FILE: a bare cyvcf2 loop over the genotypes, and any dosages
read THREADS FILE...: as ships reads them, dosages included
"""

import sys
from pathlib import Path

import numpy as np

_FIELDS = {
    "GT": "1,Type=String",
    "AD": "R,Type=Integer",
    "DP": "1,Type=Integer",
    "GQ": "1,Type=Integer",
    "PL": "G,Type=Integer",
    "DS": "1,Type=Float",
    "GP": "3,Type=Float",
}
_FORMATS = {"calls": "GT", "gatk": "GT:AD:DP:GQ:PL", "imputed": "GT:DS:GP"}
_CALLS = ("0/0", "0/1", "1/1")
_LEVELS = 64  # of depth or of doubt, for each call


def _cell(kind: str, call: int, level: int) -> str:
    if kind == "gatk":
        depth = 8 + level // 2
        alternate, likelihoods = depth * call // 2, [3 * depth * abs(call - g) for g in range(3)]
        quality = f"{depth}:{min(3 * depth, 99)}:{','.join(map(str, likelihoods))}"
        return f"{_CALLS[call]}:{depth - alternate},{alternate}:{quality}"
    if kind == "imputed":
        dosage = abs(call - 0.7 * (level / _LEVELS) ** 12)
        chances = ",".join(f"{max(1 - abs(dosage - g), 0):.3f}" for g in range(3))
        return f"{_CALLS[round(dosage)]}:{round(dosage, 3):g}:{chances}"
    return _CALLS[call]


def write(kind: str, prefix: str, file: str, part: str, parts: str) -> None:
    from bed_reader import open_bed

    bed, rng = open_bed(f"{prefix}.bed"), np.random.default_rng(1)
    cells = np.array(
        [[_cell(kind, call, level) for level in range(_LEVELS)] for call in range(3)]
        + [["./."] * _LEVELS],
        object,
    )
    with Path(file).open("w") as out:
        print("##fileformat=VCFv4.2", file=out)
        out.writelines(f"##contig=<ID={name}>\n" for name in dict.fromkeys(bed.chromosome))
        out.writelines(f'##FORMAT=<ID={k},Number={v},Description="">\n' for k, v in _FIELDS.items())
        print("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *bed.iid, sep="\t", file=out)
        for i in np.array_split(np.arange(bed.sid_count), int(parts))[int(part)]:
            calls = np.maximum(bed.read(np.s_[:, i], dtype="int8", num_threads=1)[:, 0], -1)
            site = bed.chromosome[i], bed.bp_position[i], bed.sid[i], bed.allele_2[i]
            row = "\t".join(cells[calls, rng.integers(_LEVELS, size=len(calls))].tolist())
            print(*site, bed.allele_1[i], ".", "PASS", ".", _FORMATS[kind], row, sep="\t", file=out)


def loop(file: str) -> None:
    from cyvcf2 import VCF

    for record in VCF(file):
        record.gt_types  # noqa: B018
        if "DS" in record.FORMAT:
            record.format("DS")


def read(threads: str, *files: str) -> None:
    from ships_cli.io.genotypes.filesets import open_cohort

    open_cohort(files, int(threads), dosages=True)


if __name__ == "__main__":
    {"write": write, "loop": loop, "read": read}[sys.argv[1]](*sys.argv[2:])
