"""The files are made up, in the layouts that each source writes."""

import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.errors import InputError
from ships_cli.io.tables.gene_chromosomes import match_chromosomes
from ships_cli.io.tables.genes import Annotation, read_annotation
from tests.helpers import TEST_DATA

# Each has the genes Abc at 101-200 on the plus strand, and G2 at 501-900 on the minus strand.
FILES = {
    "ensembl.gff3": """##gff-version 3
##sequence-region   1 1 5000
#!genome-build A1
1|A1|chromosome|1|5000|.|.|.|ID=chromosome:1;Alias=CM000001.2,chr1,NC_900001.1
###
1|.|biological_region|10|20|0.9|+|.|logic_name=cpg
1|e|gene|101|200|.|+|.|ID=gene:G1;Name=Abc;biotype=protein_coding;description=a gene b%3B [c];gene_id=G1
1|e|mRNA|101|190|.|+|.|ID=transcript:T1;Parent=gene:G1;Name=Abc-201
1|e|ncRNA_gene|501|900|.|-|.|ID=gene:G2;biotype=lncRNA
1|e|pseudogene|501|800|.|-|.|ID=transcript:T2;Parent=gene:G2
""",  # noqa: E501
    "ensembl.gtf": """#!genome-build A1
1|e|gene|101|200|.|+|.|gene_id "G1"; gene_version "5"; gene_name "Abc"; level 2;
1|e|transcript|101|190|.|+|.|gene_id "G1"; transcript_id "T1"; gene_name "Abc";
1|e|gene|501|900|.|-|.|gene_id "G2"; gene_biotype "lncRNA";
""",
    "ncbi.gff": """##gff-version 3
NC_900001.1|RefSeq|region|1|5000|.|+|.|ID=NC_900001.1:1..5000;Name=1;chromosome=1;genome=chromosome
NC_900001.1|BestRefSeq%2CGnomon|gene|101|200|.|+|.|ID=gene-Abc;Name=Abc;gbkey=Gene;gene=Abc
NC_900001.1|Gnomon|pseudogene|501|900|.|-|.|ID=gene-G2;Name=G2;locus_tag=G2
NW_000007.1|RefSeq|region|1|900|.|+|.|ID=NW_000007.1:1..900;Name=1;chromosome=1;genome=genomic
NW_000007.1|Gnomon|gene|1|50|.|+|.|ID=gene-Far;Name=Far
""",
    "ncbi.gtf": """#gtf-version 2.2
NC_000001.11|R|gene|101|200|.|+|.|gene_id "Abc_1"; transcript_id ""; note "a; b=c"; gene "Abc";
NC_000001.11|R|gene|501|900|.|-|.|gene_id "G2"; transcript_id ""; gbkey "Gene";
""",
    "ucsc.gtf": """chr1|refGene|transcript|101|180|.|+|.|gene_id "Abc"; transcript_id "N1";
chr1|refGene|exon|101|120|.|+|.|gene_id "Abc"; transcript_id "N1"; exon_number "1";
chr1|refGene|transcript|150|200|.|+|.|gene_id "Abc"; transcript_id "N2";  gene_name "Abc";
chr1|refGene|transcript|501|900|.|-|.|gene_id "G2"; transcript_id "N3";
chr1_KI1_alt|refGene|transcript|1|90|.|-|.|gene_id "G2"; transcript_id "N3_2";
""",
    "exons.gtf": """chr1|t|exon|101|120|0.0|+|.|gene_id "Abc"; transcript_id "N1";
chr1|t|start_codon|101|103|0.0|+|.|gene_id "Abc"; transcript_id "N1";
chr1|t|exon|180|200|0.0|+|.|gene_id "Abc"; transcript_id "N1";
chr1|t|exon|501|900|0.0|-|.|gene_id "G2"; transcript_id "N3";
""",
    "phytozome.gff3": """##annot-version v1
Gm01|p|gene|101|200|.|+|.|ID=Abc.v1;Name=Abc
Gm01|p|gene|501|900|.|-|.|ID=G2.v1;Name=G2;Note=kinase%2C%20putative
scaffold_1|p|gene|1|90|.|-|.|ID=Far
##FASTA
>Gm01
ACGT
""",
    "transcripts.gff": """chr01|r|mRNA|101|200|.|+|.|ID=T1-01;Name=T1-01;Locus_id=Abc
chr01|r|mRNA|501|900|.|-|.|ID=T2-01;Locus_id=G2;Transcript variants=T2-01
""",
    "ucsc.bed": """browser position chr1:1-900
track name=genes description="my genes"
chr1|100|180|Abc|0|+|100|180|0|1|80,|0,
chr1|149|200|Abc|0|+|149|200|0|1|51,|0,
chr1|500|900|G2|0|-|500|900|0|1|400,|0,
""",
    "typed.bed": "chrom start end name score strand\n1  1e+02 200 Abc . +\n\n1 500 900 G2 . -",
    "floats.bed": "chr1|100.0|200.0|Abc|0.0|+\nchr1|500.0|900.0|G2|0.0|-\n",
    "sheet.csv": '"chr","start","end","gene","",""\n"1",100,200,"Abc",0,+\n"1",500,900,"G2",0,-\n',
}


def read(tmp_path, text, name="genes"):
    (tmp_path / name).write_text(text.replace("|", "\t"))
    return read_annotation(tmp_path / name)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("saved", ["plain", "gzip", "windows"])
def test_every_layout_gives_the_same_genes(tmp_path, name, saved):
    data = FILES[name].replace("|", "\t").encode()
    path = tmp_path / (f"{name}.gz" if saved == "gzip" else name)
    windows = b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")
    path.write_bytes({"plain": data, "gzip": gzip.compress(data), "windows": windows}[saved])
    annotation = read_annotation(path)
    sequence = match_chromosomes(annotation, {"1": "autosome"})["1"]
    genes = annotation.genes[annotation.genes["CHR"] == sequence]
    assert genes[["BP1", "BP2", "STRAND", "GENE"]].to_numpy().tolist() == [
        [101, 200, "+", "Abc"],
        [501, 900, "-", "G2"],
    ]


def test_ensembl_gives_biotypes_aliases_and_lengths(tmp_path):
    annotation = read(tmp_path, FILES["ensembl.gff3"])
    assert annotation.genes["CODING"].tolist() == [1, 0]
    assert annotation.lengths == {"1": 5000}
    assert match_chromosomes(annotation, {"NC_900001.1": "autosome"}) == {"NC_900001.1": "1"}


def test_names_stay_text_and_fit_in_a_list(tmp_path):
    text = "1|x|gene|1|2|.|.|.|Name=a%2Cb%09c\n1|x|gene|3|4|.|+|.|Name=007\n1|x|gene|5|6|.|?|.|.\n"
    assert read(tmp_path, text).genes["GENE"].tolist() == ["a_b_c", "007", "1:5-6"]


@given(
    st.lists(st.tuples(st.integers(0, 60), st.integers(1, 15), st.sampled_from("ab")), min_size=1)
)
def test_transcripts_of_one_name_join_exactly_where_they_overlap(tmp_path_factory, rows):
    text = "".join(f"1|{start}|{start + size}|{name}\n" for start, size, name in rows)
    genes = read(tmp_path_factory.mktemp("genes"), text).genes
    covered = [(g.GENE, bp) for g in genes.itertuples() for bp in range(g.BP1, g.BP2 + 1)]
    expected = {(name, start + 1 + step) for start, size, name in rows for step in range(size)}
    assert sorted(covered) == sorted(expected)


@pytest.mark.parametrize(
    ("sequences", "chromosomes", "expected"),
    [
        ("chr1 chr2 chrX chrM", "1 2 23:X 25:XY 26:MT", "chr1 chr2 chrX chrX chrM"),
        ("1 2 23 X", "Chr01 23 3", "1 23 -"),
        ("Chromosome01 chr_2", "1 2", "Chromosome01 chr_2"),
        ("SL4.0ch00 SL4.0ch01 SL4.0ch02", "1 2", "SL4.0ch01 SL4.0ch02"),
        ("glyma.Wm82.gnm2.Gm01 glyma.Wm82.gnm2.Gm02", "Gm02", "glyma.Wm82.gnm2.Gm02"),
        ("1 2 Pt", "Gm01 Gm02 scaffold_1", "1 2 -"),
        ("chr1H chr2H chrUn", "1 2", "chr1H chr2H"),
        ("chrI chrIX chrX", "1 9 10", "chrI chrIX chrX"),
        ("I II X", "1 2 10", "I II -"),
        ("NC_000067.7 NC_000073.7 NC_000086.8", "7 X:X", "NC_000073.7 NC_000086.8"),
        ("Chr1A Chr1B", "1A 1B", "Chr1A Chr1B"),
        ("1A 1B 1D", "1 2 3", "- - -"),
        ("A01 C01", "1 2", "- -"),
        ("2L 2R 3L", "2 3", "- -"),
        ("scaffold_1 scaffold_2", "1 2", "- -"),
        ("NC_029256.1 NC_029257.1", "1 2", "- -"),
        ("CM000001 CM000012", "1 12", "- -"),
        ("chr1 chr2", "contig1 contig2", "- -"),
    ],
)
def test_chromosomes_match_only_where_the_names_leave_no_doubt(sequences, chromosomes, expected):
    kinds = {word.partition(":")[0]: word.partition(":")[2] for word in chromosomes.split()}
    matched = match_chromosomes(Annotation(pd.DataFrame({"CHR": sequences.split()})), kinds)
    assert [matched.get(name, "-") for name in kinds] == expected.split()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds no genes"),
        ("1|x|repeat|1|2|.|+|.|ID=r\n", "holds no genes"),
        ("#\n1|x|gene|1|2|.|+|.|ID=a\n1|x|gene|5", "line 3: 4 fields"),
        ("1|x|gene|1|2|.|+|.|ID=a\n1|x|gene|9|5|.|+|.|ID=b\n", "line 2: '9' and '5' are not"),
        ("1 x gene 1 2 . + . ID=a\n", "parted by tabs"),
        ("585|NM_1|chr1|+|100|200\n", "line 1: 'NM_1' and 'chr1' are not a start"),
    ],
)
def test_a_bad_file_is_refused_by_its_line(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text)


def test_genotypes_are_not_genes():
    with pytest.raises(InputError, match="not plain UTF-8 text"):
        read_annotation(TEST_DATA / "kg.bed")
