"""What chromosome names mean."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import Cohort

HUMAN_AUTOSOMES = 22
KINDS = ("autosome", "X", "Y", "XY", "MT", "unplaced")
_AFTER_AUTOSOMES = ("X", "Y", "XY", "MT")  # PLINK numbers them in this order
_NAMED_KINDS = {
    **{kind: kind for kind in _AFTER_AUTOSOMES},
    **{"0": "unplaced", "M": "MT", "PAR1": "XY", "PAR2": "XY"},
    # In birds, Z and W divide the sexes as well. Z is diploid in males, so it is not an X.
    **{"Z": "XY", "W": "Y"},
    **{"NC_000023": "X", "NC_000024": "Y", "NC_012920": "MT"},
}
_PROBED_VARIANTS, _PROBED_SAMPLES = 2000, 2000


def chromosome_key(name: str) -> str:
    """One spelling for `chr1`, `Chr01` and `1`."""
    key = name.strip('"').upper().removeprefix("CHR")
    return str(int(key)) if key.isdecimal() and len(key) < 10 else key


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
    if chr_set is not None or _numbered_as_human(cohort, keys, codes):
        first = (chr_set or HUMAN_AUTOSOMES) + 1
        named |= {str(code): kind for code, kind in enumerate(_AFTER_AUTOSOMES, first)}
    kinds = np.array([named.get(key.partition(".")[0], "autosome") for key in keys], object)
    spellings: dict[str, str] = {}
    spelled = [spellings.setdefault(key, name) for key, name in zip(keys, names, strict=True)]
    variants = cohort.variants.assign(
        CHR=pd.Series(np.array(spelled, object)[codes], dtype=object),
        KIND=pd.Series(kinds[codes], dtype=object),
    )
    return replace(cohort, variants=variants, all_variants=variants)


def _numbered_as_human(cohort: Cohort, keys: np.ndarray, codes: np.ndarray) -> bool:
    """Whether 23 to 26 can be X, Y, XY and MT: no higher code, and haploid where they must be."""
    if any(key.isdecimal() and len(key) < 10 and int(key) > 26 for key in keys):
        return False
    sex = cohort.samples["SEX"].to_numpy()
    for code, haploid in (("23", sex == 1), ("24", sex != 2), ("26", sex >= 0)):
        if code in keys and haploid.any():
            variants = np.flatnonzero((keys == code)[codes])
            if _look_diploid(cohort.genotypes.take(variants, haploid)):
                return False
    return True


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
            int(key) if key.isdecimal() and len(key) < 10 else numbers.get(kind, -1)
            for key, kind in zip(keys, kinds, strict=True)
        ]
    )
    chosen = np.zeros(len(names), bool)
    for word in re.findall(r"[^,\s]+", ",".join(map(str, listed))):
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
    return chosen[codes]
