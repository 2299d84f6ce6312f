"""Find the variants that two cohorts share, and read them with the same allele counted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.chromosomes import chromosome_keys

_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
_UNKNOWN_ALLELES = ("0", ".")  # PLINK's allele of a variant that is constant in the fileset
_USABLE = ("same", "swapped", "flipped", "flipped and swapped")


@dataclass(frozen=True)
class Matches:
    """Row numbers in each table, in the reference's order."""

    reference: np.ndarray
    new: np.ndarray
    swapped: np.ndarray
    counts: dict[str, int]


def match_variants(reference: pd.DataFrame, new: pd.DataFrame) -> Matches:
    """By ID or by position, whichever finds more; by both where they tell the same story."""
    tables = [_keys(variants) for variants in (reference, new)]
    routes = {key: _pair_up(tables[0], tables[1], key) for key in ("ID", "PLACE")}
    best, other = sorted(routes, key=lambda key: -routes[key]["RELATION"].isin(_USABLE).sum())
    pairs, extra = routes[best], routes[other]
    known = (tables[0][other].to_numpy()[pairs.REFERENCE], tables[1][other].to_numpy()[pairs.NEW])
    # Positions of another genome build, or made-up IDs, match only by accident.
    if 2 * (known[0] == known[1]).sum() > len(pairs):
        extra = extra[~extra.REFERENCE.isin(pairs.REFERENCE) & ~extra.NEW.isin(pairs.NEW)]
        pairs = pd.concat([pairs, extra])
    usable = pairs[pairs.RELATION.isin(_USABLE)].sort_values("REFERENCE")
    left_out = pairs[~pairs.REFERENCE.isin(usable.REFERENCE)].drop_duplicates("REFERENCE")
    counts = {
        "by_id": int((usable.KEY == "ID").sum()),
        "by_position": int((usable.KEY == "PLACE").sum()),
        "swapped": int(usable.RELATION.isin(_USABLE[1::2]).sum()),
        "strand_flipped": int(usable.RELATION.isin(_USABLE[2:]).sum()),
        **{
            cause: int((cause == left_out.RELATION).sum())
            for cause in ("ambiguous", "other_alleles", "duplicated")
        },
    }
    swapped = usable.RELATION.isin(_USABLE[1::2]).to_numpy()
    return Matches(usable.REFERENCE.to_numpy(), usable.NEW.to_numpy(), swapped, counts)


def _keys(variants: pd.DataFrame) -> pd.DataFrame:
    chromosomes = chromosome_keys(variants)
    places = zip(chromosomes, variants["BP"].tolist(), strict=True)
    columns = {
        "ID": [None if name == "." else name for name in variants["ID"].tolist()],
        "PLACE": [f"{name}:{bp}" if bp > 0 and name != "0" else None for name, bp in places],
        "ALLELES": variants["A1"].to_numpy() + " " + variants["A2"].to_numpy(),
    }
    return pd.DataFrame(columns, dtype=object)


def _pair_up(reference: pd.DataFrame, new: pd.DataFrame, key: str) -> pd.DataFrame:
    def side(table: pd.DataFrame, name: str) -> pd.DataFrame:
        named = table[[key, "ALLELES"]].dropna().reset_index(names=name)
        return named[named.groupby(key, sort=False)[key].transform("size") <= 4]  # not a filler

    pairs = side(reference, "REFERENCE").merge(side(new, "NEW"), on=key)
    codes, combinations = pd.factorize((pairs.ALLELES_x + " " + pairs.ALLELES_y).to_numpy())
    relations = np.array([_relation(*text.upper().split(" ")) for text in combinations], object)
    pairs = pairs[["REFERENCE", "NEW"]].assign(KEY=key, RELATION=relations[codes])
    # Where a site has several records, the one with the very same alleles wins.
    rank = pairs.RELATION.map({name: i // 2 for i, name in enumerate(_USABLE)}).astype(float)
    best = (rank == rank.groupby(pairs.REFERENCE).transform("min")) & (
        rank == rank.groupby(pairs.NEW).transform("min")
    )
    repeated = pairs.REFERENCE[best].duplicated(keep=False) | pairs.NEW[best].duplicated(keep=False)
    pairs.loc[rank.notna() & repeated.reindex(pairs.index, fill_value=True), "RELATION"] = (
        "duplicated"
    )
    return pairs


def _relation(first: str, second: str, new_first: str, new_second: str) -> str:
    if _COMPLEMENT.get(first) == second or _COMPLEMENT.get(new_first) == new_second:
        return "ambiguous"  # A/T and C/G read the same from the other strand
    if first in _UNKNOWN_ALLELES or second in _UNKNOWN_ALLELES:
        return "other_alleles"  # constant in the reference, where it tells no populations apart
    given = new_first, new_second
    flipped = tuple(_COMPLEMENT.get(allele, allele) for allele in given)
    for name, alleles in zip(_USABLE, (given, given[::-1], flipped, flipped[::-1]), strict=True):
        agree = zip(alleles, (first, second), strict=True)
        if all(allele == wanted or allele in _UNKNOWN_ALLELES for allele, wanted in agree):
            return name
    return "other_alleles"


@dataclass(frozen=True)
class PairedSource:
    """The matched variants of two cohorts: the reference's samples, then the new ones."""

    reference: Genotypes
    new: Genotypes
    swapped: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.swapped), self.reference.n_samples + self.new.n_samples

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        is_new = samples >= self.reference.n_samples
        new = self.new.take(samples=samples[is_new] - self.reference.n_samples).read(variants)
        np.subtract(2, new, out=new, where=self.swapped[variants, None] & (new >= 0))
        calls = np.hstack([new, self.reference.take(samples=samples[~is_new]).read(variants)])
        if is_new[: new.shape[1]].all():
            return calls
        return calls.take(np.argsort(~is_new, kind="stable").argsort(), axis=1)
