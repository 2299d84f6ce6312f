"""Megabase-scale, nearly independent regions: their limits, and the choice of their number."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ships_cli.blocks.independent_search import Splits, cheapest_splits
from ships_cli.errors import InputError

# Defaults are lengths, turned into SNP counts at the chromosome's own density.
_BAND_BP = 2_000_000
_MIN_SIZE_BP = 500_000
_MAX_SIZE_BP = 5_000_000
# Sparser panels are treated as this dense: a megabase of them is too few SNPs to be a region.
_LEAST_SNPS_PER_BP = 20 / 1_000_000
MAX_AUTOMATIC_BAND = 2000

# n r² of two unlinked SNPs is chi-squared on one degree; this is its 99.9th percentile.
_CHANCE_QUANTILE = 10.83
# Large cohorts detect r² that comes from faint structure and that no boundary can avoid.
_LOWEST_FLOOR, _HIGHEST_FLOOR = 0.01, 0.5

# A boundary is worth adding when it cuts under this share of what an arbitrary one would,
# beyond what even the best one cuts.
_BOUNDARY_PRICE = 0.05
# Solving at most this many values of K keeps the work linear in the number of SNPs.
_MOST_COUNTS = 500


@dataclass(frozen=True)
class RegionLimits:
    """What the user asked for; None is chosen from the data. Sizes are in SNPs."""

    min_size: int | None = None
    max_size: int | None = None
    r2_floor: float | None = None
    k: int | None = None
    band: int | None = None

    def __post_init__(self) -> None:
        counts = {"--min-size": self.min_size, "--max-size": self.max_size, "--k": self.k}
        for option, value in counts.items():
            if value is not None and value < 1:
                raise InputError(f"{option} must be at least 1, not {value}.")
        if self.r2_floor is not None and not 0 <= self.r2_floor <= 1:
            raise InputError(f"--r2-floor must be between 0 and 1, not {self.r2_floor}.")
        if self.min_size and self.max_size and self.min_size > self.max_size:
            raise InputError(
                f"--min-size {self.min_size} is above --max-size {self.max_size}. "
                "Lower the first or raise the second."
            )


@dataclass(frozen=True)
class RegionPlan:
    """One chromosome's settings, known to be possible."""

    n_snps: int
    band: int
    r2_floor: float
    min_size: int
    max_size: int
    k: int | None

    @property
    def possible_counts(self) -> range:
        return range(-(-self.n_snps // self.max_size), self.n_snps // self.min_size + 1)

    @property
    def is_whole(self) -> bool:
        """Too short to split."""
        return self.n_snps < 2 * self.min_size

    @property
    def solved_counts(self) -> range:
        possible = self.possible_counts
        last = min(possible[-1], max(possible[0] + _MOST_COUNTS - 1, self.k or 0))
        return range(max(possible[0], last - _MOST_COUNTS + 1), last + 1)


@dataclass(frozen=True)
class Regions:
    starts: np.ndarray  # 0-based rank of each region's first SNP
    crossing: np.ndarray  # summed r² across each region's right edge
    cost: float  # summed r² between regions
    total: float  # summed r² in the whole band
    costs: dict[str, np.ndarray]  # the columns K COST SHARE SELECTED


def plan_regions(
    positions: dict[str, np.ndarray], n_samples: int, limits: RegionLimits
) -> dict[str, RegionPlan]:
    """Settle every chromosome's limits from its sorted base-pair positions, or refuse them.

    A scaffold shorter than the minimum size is one region. One too short for `limits.k` regions
    gets as many as it can, as long as some chromosome holds that many.
    """
    longest = max(map(len, positions.values()))
    if limits.min_size is not None and limits.min_size > longest:
        raise InputError(
            f"--min-size {limits.min_size} is more than the {longest} SNPs of the longest "
            "chromosome. Lower it."
        )
    floor = limits.r2_floor
    if floor is None:
        floor = round(min(max(_CHANCE_QUANTILE / n_samples, _LOWEST_FLOOR), _HIGHEST_FLOOR), 4)
    plans = {name: _plan(bp, floor, limits) for name, bp in positions.items()}
    most = {name: plan.possible_counts.stop - 1 for name, plan in plans.items()}
    if limits.k and limits.k <= max(most.values()):
        plans = {name: replace(plan, k=min(limits.k, most[name])) for name, plan in plans.items()}
    for name in sorted(plans, key=most.__getitem__, reverse=True):
        _require_possible(name, plans[name])
    return plans


def _plan(positions: np.ndarray, floor: float, limits: RegionLimits) -> RegionPlan:
    n_snps = len(positions)
    density = _snps_per_bp(positions)
    smallest, largest = round(density * _MIN_SIZE_BP), round(density * _MAX_SIZE_BP)
    # Automatic sizes give way to what was asked for, and leave the boundaries room to move.
    if limits.k:
        even = -(-n_snps // limits.k)
        smallest, largest = min(smallest, even // 4), max(largest, 3 * even)
    if limits.max_size:
        smallest = min(smallest, limits.max_size // 4)
    if limits.min_size:
        largest = max(largest, 4 * limits.min_size)
    band = limits.band or min(round(density * _BAND_BP), MAX_AUTOMATIC_BAND)
    return RegionPlan(
        n_snps,
        band=max(1, min(band, n_snps - 1)),
        r2_floor=floor,
        min_size=min(limits.min_size or max(smallest, 1), n_snps),
        max_size=min(limits.max_size or largest, n_snps),
        k=limits.k,
    )


def _snps_per_bp(positions: np.ndarray) -> float:
    """The density around the median SNP, which a centromere's gap does not dilute."""
    reach, length = _MIN_SIZE_BP, int(positions[-1] - positions[0]) + 1
    if length <= reach:  # as below, without its cost on thousands of scaffolds
        return max(len(positions) / length, _LEAST_SNPS_PER_BP)
    sample = positions[:: max(1, len(positions) // 1000)]
    near = np.searchsorted(positions, sample + reach) - np.searchsorted(positions, sample - reach)
    spanned = np.minimum(sample + reach, positions[-1] + 1) - np.maximum(
        sample - reach, positions[0]
    )
    return max(float(np.median(near / spanned)), _LEAST_SNPS_PER_BP)


def _require_possible(chromosome: str, plan: RegionPlan) -> None:
    possible = plan.possible_counts
    cut = f"The {plan.n_snps} SNPs of chromosome {chromosome} cannot be cut into"
    sizes = f"regions of {plan.min_size} to {plan.max_size} SNPs"
    if not possible:
        raise InputError(f"{cut} {sizes}. Lower --min-size or raise --max-size.")
    if plan.k is not None and plan.k not in possible:
        remedy = "raise --max-size" if plan.k < possible[0] else "lower --min-size"
        raise InputError(
            f"{cut} {plan.k} {sizes}. Give --k from {possible[0]} to {possible[-1]}, or {remedy}."
        )


_ZERO = np.zeros(1)
_ONE_REGION_COSTS = {
    "K": np.ones(1, int),
    "COST": _ZERO,
    "SHARE": _ZERO,
    "SELECTED": np.ones(1, np.int8),
}


def one_region(total: float) -> Regions:
    """What `find_regions` gives a chromosome that is too short to split."""
    return Regions(_ONE_REGION_COSTS["K"] - 1, _ZERO, 0.0, total, _ONE_REGION_COSTS)


def find_regions(tiles: Iterable[np.ndarray], plan: RegionPlan) -> Regions:
    """`tiles` are consecutive rows of the r² band: float32, `plan.band` lags, 0 past the end."""
    counts = plan.solved_counts
    sizes = range(plan.min_size, plan.max_size + 1)
    splits = cheapest_splits(tiles, plan.n_snps, plan.band, plan.r2_floor, sizes, counts)
    solved = np.array(counts)
    k = plan.k or _choose_k(splits, plan.band)
    starts = splits.starts(k)
    table = {
        "K": solved,
        "COST": splits.costs,
        "SHARE": splits.costs / (splits.total or 1),
        "SELECTED": (solved == k).astype(np.int8),
    }
    ends = np.append(starts[1:], plan.n_snps)
    cost = float(splits.costs[counts.index(k)])
    return Regions(starts, splits.crossing[ends], cost, splits.total, table)


def _choose_k(splits: Splits, band: int) -> int:
    """Each boundary is judged by all the r² across it. By cost alone, a second cut beside a bad
    one would look cheap, as they share their pairs."""
    # Chance and population structure put some r² across every position. A chromosome only a few
    # bands long cannot show how much.
    crossing = splits.crossing
    unavoidable = crossing[band:-band].min() if len(crossing) > 4 * band else 0.0
    excess = np.maximum(crossing - unavoidable, 0)
    losses = splits.sum_at_boundaries(excess - _BOUNDARY_PRICE * excess.mean())
    return splits.counts[int(losses.argmin())]
