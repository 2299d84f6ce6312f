"""Which sequence of a gene annotation is which chromosome of the genotypes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from ships_cli.io.genotypes.chromosomes import chromosome_key
from ships_cli.io.tables.genes import Annotation

# NCBI's GTF has accessions only. These are the human chromosomes, and those of the mouse.
_ACCESSIONS = {
    f"NC_{number:06}": str(name)
    for first, autosomes in ((1, 22), (67, 19))
    for number, name in enumerate([*range(1, autosomes + 1), "X", "Y"], first)
}
_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_ROMAN = {"X" * (n // 10) + _UNITS[n % 10]: str(n) for n in range(1, 40)}
_NUMBERED = re.compile(r"(.*[A-Z]_?|)0?([1-9]\d?)([A-Z]?)")
_FRAGMENT = re.compile(r"SCAF|CONTIG|CTG|TIG|RANDOM|SUPER|^UN")
_LEAST_SHARE = 0.05  # of the genes or chromosomes, for a series of names to be the genome's


def match_chromosomes(annotation: Annotation, kinds: Mapping[str, str]) -> dict[str, str]:
    """The sequence of each chromosome that has one. `kinds` has each chromosome's KIND."""
    genes = Counter(annotation.genes["CHR"])
    sequences: dict[str, str] = {}
    for spellings in (
        ((name, name) for name in genes),
        ((alias, name) for name in genes for alias in annotation.aliases.get(name, ())),
        ((_ACCESSIONS.get(name.partition(".")[0], name), name) for name in genes),
    ):
        for spelling, name in spellings:
            sequences.setdefault(_key(spelling), name)
    numbered = _by_number({key: genes[name] for key, name in sequences.items()})
    own_numbers = {key: n for n, key in _by_number(Counter(map(_key, kinds))).items()}
    matched = {}
    for chromosome, kind in kinds.items():
        key = _key(chromosome)
        # PLINK's 23 is X, and its XY is the ends of X.
        sexed = {"X": "X", "XY": "X", "Y": "Y", "MT": "MT"}.get(kind)
        if found := sequences.get(key) or sequences.get(sexed or ""):
            matched[chromosome] = found
    # Numbers decide only where names do not: a 21st chromosome need not be called Gm21.
    if 2 * len(matched) <= len(kinds):
        for chromosome in kinds:
            other = numbered.get(own_numbers.get(_key(chromosome), ""))
            if other and sequences[other] not in matched.values():
                matched.setdefault(chromosome, sequences[other])
    return matched


def _key(name: str) -> str:
    key = chromosome_key(re.sub(r"^chr(omosome)?[_ .-]?", "", name, flags=re.IGNORECASE))
    return "MT" if key == "M" else key


def _by_number(weights: Mapping[str, int]) -> dict[str, str]:
    """Number the names if they are one series: Gm01, SL4.0ch01, 1H or I.

    Several series, such as wheat's 1A, 1B and 1D, have no one order.
    """
    series: dict[object, dict[str, str]] = defaultdict(dict)
    for key in weights:
        if key in _ROMAN and (key != "X" or "IX" in weights):
            series["roman"][_ROMAN[key]] = key
        elif (found := _NUMBERED.fullmatch(key)) and not _FRAGMENT.search(key):
            series[found[1], found[3]][found[2]] = key

    def weight(keys: Iterable[str]) -> int:
        return sum(weights[key] for key in keys)

    least = _LEAST_SHARE * weight(weights)
    large = [names for names in series.values() if weight(names.values()) >= least]
    return large[0] if len(large) == 1 else {}
