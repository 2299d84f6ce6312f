"""What chromosome names mean."""

import functools
import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import Cohort

log = logging.getLogger("ships_cli")

HUMAN_AUTOSOMES = 22
_AFTER_AUTOSOMES = ("X", "Y", "XY", "MT")  # PLINK numbers them in this order
_NAMED_KINDS = {
    **{kind: kind for kind in _AFTER_AUTOSOMES},
    **{"0": "unplaced", "M": "MT", "PAR1": "XY", "PAR2": "XY"},
    # In birds, Z and W divide the sexes as well. Z is diploid in males, so it is not an X.
    **{"Z": "XY", "W": "Y"},
    **{"NC_000023": "X", "NC_000024": "Y", "NC_012920": "MT"},
}
_EIGENSOFT_KINDS = {"90": "MT", "91": "XY"}
_MOST_BESIDE_EIGENSOFT = 60  # beside higher numbers, 90 and 91 are two more scaffolds
# Codes 1 to 26, rounded up from the longest of any build since hg18.
_HUMAN_MEGABASES = (
    *(250, 244, 202, 194, 183, 173, 161, 147, 151, 136, 136, 134, 115),
    *(108, 103, 97, 85, 81, 64, 67, 49, 52, 157, 63, 157, 0.02),
)
_PROBED_VARIANTS, _PROBED_SAMPLES = 2000, 2000


def _is_code(key: str) -> bool:
    """A longer number is the name of a scaffold."""
    return key.isdecimal() and len(key) < 10


@functools.lru_cache(1 << 16)
def chromosome_key(name: str) -> str:
    """One spelling for `chr1`, `Chr01` and `1`."""
    key = name.strip('"').upper().removeprefix("CHR")
    return str(int(key)) if _is_code(key) else key


def chromosome_keys(variants: pd.DataFrame) -> np.ndarray:
    """The `chromosome_key` of each variant."""
    codes, names = pd.factorize(variants["CHR"].to_numpy())
    return np.array([chromosome_key(name) for name in names], object)[codes]


def classify_chromosomes(cohort: Cohort, chr_set: int | None) -> Cohort:
    """Add the KIND of each variant's chromosome, and spell each chromosome as it first appears."""
    codes, names = pd.factorize(cohort.variants["CHR"].to_numpy())
    keys = np.array([chromosome_key(name) for name in names], object)
    named = dict(_NAMED_KINDS)
    if {"IX", "XI"} <= set(keys):  # Roman numerals
        del named["X"]
    autosomes = chr_set or cohort.autosomes
    numbers = {int(key) for key in keys if _is_code(key)}
    if not numbers - {90, 91} - {*range(_MOST_BESIDE_EIGENSOFT + 1)} and (autosomes or 0) < 86:
        named |= _EIGENSOFT_KINDS
        numbers -= {90, 91}
    if autosomes or (max(numbers, default=0) <= 26 and _numbered_as_human(cohort, keys, codes)):
        first = (autosomes or HUMAN_AUTOSOMES) + 1
        named |= {str(code): kind for code, kind in enumerate(_AFTER_AUTOSOMES, first)}
    kinds = np.array([named.get(key.partition(".")[0], "autosome") for key in keys], object)
    spellings: dict[str, str] = {}
    spelled = [spellings.setdefault(key, name) for key, name in zip(keys, names, strict=True)]
    variants = cohort.variants.assign(
        CHR=pd.Series(np.array(spelled, object)[codes], dtype=object),
        KIND=pd.Series(kinds[codes], dtype=object),
    )
    return replace(cohort, variants=variants, all_variants=variants, autosomes=autosomes)


def _numbered_as_human(cohort: Cohort, keys: np.ndarray, codes: np.ndarray) -> bool:
    """Whether 23 to 26 can be X, Y, XY and MT: they are haploid where they must be."""
    present = set(keys)
    if not present & {"23", "24", "25", "26"}:
        return True
    if {"23", "X"} <= present:
        return False
    sex = cohort.samples["SEX"].to_numpy()
    for code, haploid in (("23", sex == 1), ("24", sex != 2), ("26", sex >= 0)):
        if code in present and haploid.any():
            variants = np.flatnonzero((keys == code)[codes])
            if _look_diploid(cohort.genotypes.take(variants, haploid)):
                return False
    low = np.isin(keys, [str(code) for code in range(1, HUMAN_AUTOSOMES + 1)])[codes]
    if not low.any() or _look_diploid(cohort.genotypes.take(low)):
        return True
    # In inbred lines and pseudo-haploid samples everything looks haploid, so the map decides.
    ends = np.zeros(len(keys))
    np.maximum.at(ends, codes, cohort.variants["BP"].to_numpy() / 1e6)
    lengths = {str(code): length for code, length in enumerate(_HUMAN_MEGABASES, 1)}
    shares = [end / lengths[key] for key, end in zip(keys, ends, strict=True) if key in lengths]
    too_short = {"1", "22"} <= present and 1 < ends[keys == "1"].max() < lengths["1"] / 2
    return bool(max(shares) <= 1 and not too_short)


def _look_diploid(genotypes: Genotypes) -> bool:
    """Whether three samples in four have a fair share of the expected heterozygous calls."""
    some = slice(None, None, 1 + genotypes.n_samples // _PROBED_SAMPLES)
    calls = genotypes.thinned(_PROBED_VARIANTS).take(samples=some).read()
    called = calls >= 0
    frequency = (calls * called).sum(axis=1) / np.maximum(2 * called.sum(axis=1), 1)
    expected = (2 * frequency * (1 - frequency)) @ called
    return bool(np.quantile((calls == 1).sum(axis=0) / np.maximum(expected, 1), 0.25) > 0.25)


def on_chromosomes(
    variants: pd.DataFrame, wanted: str | int | Sequence[str | int], chr_set: int | None
) -> np.ndarray:
    """Which variants lie on a list such as `1-22,X`. A code and a name match each other."""
    listed = wanted if isinstance(wanted, Sequence) and not isinstance(wanted, str) else [wanted]
    codes, names = pd.factorize(variants["CHR"].to_numpy())
    kinds = variants["KIND"].to_numpy()[np.unique(codes, return_index=True)[1]]
    numbers = {kind: n for n, kind in enumerate(_AFTER_AUTOSOMES, (chr_set or HUMAN_AUTOSOMES) + 1)}
    keys = [chromosome_key(name) for name in names]
    places = np.array(
        [
            int(key) if _is_code(key) else numbers.get(kind, -1)
            for key, kind in zip(keys, kinds, strict=True)
        ]
    )
    chosen, unknown = np.zeros(len(names), bool), []
    text = re.sub(r"\s*[-–]\s*", "-", ",".join(map(str, listed)))
    for word in re.findall(r"[^,\s]+", text):
        key = chromosome_key(word)
        ends = [chromosome_key(end) for end in word.split("-")]
        bounds = [int(end) if end.isdecimal() else numbers.get(end, -1) for end in ends]
        if key in keys:
            chosen[[known == key for known in keys]] = True
        elif not key.isdecimal() and key in numbers:
            chosen |= kinds == key
        elif len(bounds) <= 2 and min(bounds) >= 0:
            if bounds[0] > bounds[-1]:
                raise InputError(f"--chr {word} runs backwards. Write the lower chromosome first.")
            chosen |= (places >= bounds[0]) & (places <= bounds[-1])
        else:
            unknown.append(word)
    if unknown and chosen.any():
        log.warning("--chr lists %s, which no chromosome is called.", ", ".join(unknown[:10]))
    return chosen[codes]
