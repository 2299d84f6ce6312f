"""Hi-C contact matrices in .cool and .mcool files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.matrices.stores import Pairs, PairStore
from ships_cli.runtime.parallel import spans

_BINS_PER_READ = 1000


def read_cooler(uri: str, resolution: int | None, balance: bool) -> tuple[PairStore, pd.DataFrame]:
    """The contacts, read lazily, and their bins. `uri` is a path, or `path::group`."""
    contacts = _open(uri, resolution)
    bins = contacts.bins()[:]
    if balance and "weight" not in bins:
        raise InputError(f"{uri} has no weights. Run `cooler balance`, or leave out --balance.")
    pixels = contacts.matrix(balance=balance, as_pixels=True)
    scales = _count_scales(contacts, bins) if balance else np.ones(len(bins))

    def fetch(items: slice, width: int) -> Iterator[Pairs]:
        for span in spans(items.stop - items.start, _BINS_PER_READ):
            first, stop = items.start + span.start, items.start + span.stop
            found = pixels[first:stop, max(first - width, 0) : min(stop + width, items.stop)]
            values = found["balanced" if balance else "count"].to_numpy(float)
            values = values * scales[found["bin1_id"].to_numpy()]
            yield found["bin1_id"].to_numpy(), found["bin2_id"].to_numpy(), values

    table = {"CHR": bins["chrom"].astype(object), "START": bins["start"], "END": bins["end"]}
    return PairStore(uri, fetch), pd.DataFrame(table)


def _count_scales(contacts: Any, bins: pd.DataFrame) -> np.ndarray:
    """For each bin, what brings balanced values, whose rows sum to 1, back to the size of counts.

    `cooler balance` stores that, for the genome or for each chromosome.
    """
    with contacts.open("r") as group:
        stored = np.ravel(group["bins/weight"].attrs.get("scale", 1.0))
    codes = pd.Index(contacts.chromnames).get_indexer(bins["chrom"])
    return np.broadcast_to(stored, len(contacts.chromnames))[codes]


def _open(uri: str, resolution: int | None) -> Any:
    try:
        import cooler
    except ImportError as error:
        raise InputError(
            f"Reading {uri} needs the cooler library. Run: pip install 'ships-cli[hic]'"
        ) from error

    try:
        groups = [] if "::" in uri else cooler.fileops.list_coolers(uri)
        contacts = cooler.Cooler(_address(uri, groups, resolution))
    except (OSError, KeyError, ValueError) as error:
        raise InputError(
            f"{uri} cannot be read as a Hi-C matrix ({error}). Check it with `cooler info`."
        ) from error
    if resolution is not None and contacts.binsize not in (None, resolution):
        raise InputError(f"{uri} has bins of {contacts.binsize} bp. Leave out --resolution.")
    return contacts


def _address(uri: str, groups: list[str], resolution: int | None) -> str:
    """Early versions of the format list no group: their matrix is at the root."""
    if len(groups) < 2:
        return "::".join([uri, *groups])
    sizes = [g.removeprefix("/resolutions/") for g in groups if g.startswith("/resolutions/")]
    if str(resolution) in sizes:
        return f"{uri}::/resolutions/{resolution}"
    if sizes:
        raise InputError(f"{uri} has bins of {', '.join(sizes)} bp. Choose one with --resolution.")
    raise InputError(f"{uri} holds {len(groups)} matrices. Name one, as in {uri}::{groups[0]}")
