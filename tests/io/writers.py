"""Write genotypes in each format without the product's code.

`values` are (variants, samples): counts of allele A, negative where missing. The samples are s0,
s1, ..., and the variants rs0, rs1, ... with REF G, as `write_fileset` has them.
"""

from pathlib import Path

import numpy as np
import pytest

from ships_cli.genotypes.dosages import NO_DOSAGE, ONE_ALLELE, read_dosages
from tests.helpers import write_fileset

COLUMNS = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"
HEADER = (
    "##fileformat=VCFv4.2\n"
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">\n'
    '##FORMAT=<ID=HDS,Number=.,Type=Float,Description="">\n'
    '##FORMAT=<ID=GP,Number=G,Type=Float,Description="">\n'
)


def names_of(values):
    return [f"s{i}" for i in range(values.shape[1])]


def sites_of(values, chromosomes):
    chromosomes = [1] * len(values) if chromosomes is None else chromosomes
    return [(str(name), 1000 * (i + 1), f"rs{i}") for i, name in enumerate(chromosomes)]


def vcf_text(values, chromosomes=None, contigs=False):
    def cell(value):
        call = "./." if value < 0 else ("0/0", "0|1", "1/1")[round(value)]
        return call if values.dtype.kind != "f" or value < 0 else f"{call}:{value:.6g}"

    sites, form = sites_of(values, chromosomes), "GT:DS" if values.dtype.kind == "f" else "GT"
    declared = {f"##contig=<ID={site[0]}>\n": None for site in sites if contigs}
    lines = ["\t".join([COLUMNS, *names_of(values)])]
    for site, row in zip(sites, values.tolist(), strict=True):
        lines.append("\t".join([*map(str, site), "G\tA\t.\tPASS\t.", form, *map(cell, row)]))
    return HEADER + "".join(declared) + "\n".join(lines) + "\n"


def convert(source, target, mode):
    """With htslib: `wz` is bgzipped VCF, and `wb` BCF."""
    import cyvcf2

    reader = cyvcf2.VCF(str(source))
    writer = cyvcf2.Writer(str(target), reader, mode=mode)
    for record in reader:
        writer.write_record(record)
    writer.close()
    return Path(target)


def write_bgen(path, values, chromosomes=None, named=True):
    from bgen import BgenWriter

    names = names_of(values) if named else None
    with BgenWriter(str(path), values.shape[1], samples=names) as writer:
        for (chromosome, position, name), row in zip(
            sites_of(values, chromosomes), values, strict=True
        ):
            chances = np.maximum(1 - np.abs(row[:, None].astype(float) - np.arange(3)), 0)
            chances[row < 0] = np.nan
            writer.add_variant("", name, chromosome, position, ["G", "A"], chances, bit_depth=24)
    Path(f"{path}.bgi").unlink()
    return path


def write_pgen(prefix, values, chromosomes=None, preamble=""):
    pgenlib = pytest.importorskip("pgenlib")
    dosages, (p, n) = values.dtype.kind == "f", values.shape
    with pgenlib.PgenWriter(f"{prefix}.pgen".encode(), n, p, False, dosage_present=dosages) as out:
        append = out.append_dosages_batch if dosages else out.append_biallelic_batch
        append(np.where(values < 0, -9, values).astype(values.dtype))
    sites = "".join("{}\t{}\t{}\tG\tA\n".format(*site) for site in sites_of(values, chromosomes))
    Path(f"{prefix}.pvar").write_text(f"{preamble}#CHROM\tPOS\tID\tREF\tALT\n{sites}")
    Path(f"{prefix}.psam").write_text("\n".join(["#IID", *names_of(values), ""]))
    return Path(f"{prefix}.pgen")


def write_as(form, prefix, values, chromosomes=None):
    """The option and the path of `values` in one of FORMATS."""
    path = Path(f"{prefix}.{form}")
    if form == "bed":
        write_fileset(prefix, values, chromosomes)
        Path(f"{prefix}.fam").write_text("".join(f"0 {s} 0 0 0 -9\n" for s in names_of(values)))
        return "--bfile", path
    if form == "pgen":
        return "--pfile", write_pgen(prefix, values, chromosomes)
    if form == "bgen":
        return "--bgen", write_bgen(path, values, chromosomes)
    text = Path(f"{prefix}.vcf")
    text.write_text(vcf_text(values, chromosomes, contigs=form != "vcf"))
    if form != "vcf":
        convert(text, path, "wb" if form == "bcf" else "wz")
        text.unlink()
    return "--vcf", path


FORMATS = ("pgen", "vcf", "vcf.gz", "bcf", "bgen")


def random_dosages(n_variants, n_samples, seed=0):
    """Multiples of 1/64, which every format holds exactly; every seventh variant is typed."""
    rng = np.random.default_rng(seed)
    calls = rng.binomial(2, rng.uniform(0.1, 0.9, (n_variants, 1)), (n_variants, n_samples))
    values = np.clip(calls + np.rint(rng.normal(0, 15, calls.shape)) / 64, 0, 2)
    values[::7] = calls[::7]
    return np.where(rng.random(calls.shape) < 0.02, -9, values)


def dosages_of(cohort):
    """As they were read, with NaN for missing."""
    if cohort.dosages is None:
        return np.where(cohort.genotypes.read() < 0, np.nan, cohort.genotypes.read())
    values = read_dosages(cohort.dosages)
    return np.where(values == NO_DOSAGE, np.nan, values / ONE_ALLELE)
