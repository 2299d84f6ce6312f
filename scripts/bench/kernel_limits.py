"""Each counting kernel's speed on one thread, as a share of what the CPU's instructions allow.

Counting means: combine two 64-bit words, count the bits, add. Its limit is measured with loops
that do nothing else, on data in the first-level cache. The kernels' times include packing the
calls and writing the results.
"""

import time
from collections.abc import Callable

import numpy as np

from ships_cli.algebra.ld_band import ld_band
from ships_cli.algebra.sharing import allele_sharing
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.jit import helper, kernel
from ships_cli.kernels.simd import LANES, load, popcount, splat, store
from ships_cli.runtime.parallel import SERIAL
from ships_cli.simulation.scenarios import simulate_cohort

_PROBE_WORDS = 2048
_PROBE_ROUNDS = 20_000
_BAND = 1000


@kernel
def _count_each(words, rounds, out):
    first = second = splat(0)
    for key in range(rounds):
        for at in range(0, len(words), 2 * LANES):
            first += popcount(load(words, at) ^ key)
            second += popcount(load(words, at + LANES) ^ key)
    store(out, 0, first + second)


@helper
def _carry_save(low, a, b):
    odd = a ^ b
    return (a & b) | (odd & low), odd ^ low


@helper
def _fold_four(words, at, key, ones, twos):
    first, ones = _carry_save(ones, load(words, at) ^ key, load(words, at + LANES) ^ key)
    at += 2 * LANES
    second, ones = _carry_save(ones, load(words, at) ^ key, load(words, at + LANES) ^ key)
    fours, twos = _carry_save(twos, first, second)
    return ones, twos, fours


@kernel
def _count_by_carry_save(words, rounds, out):
    """Faster where the CPU has no vector popcount: it needs one for every eight vectors."""
    ones = twos = fours = total = splat(0)
    for key in range(rounds):
        for at in range(0, len(words), 8 * LANES):
            ones, twos, first = _fold_four(words, at, key, ones, twos)
            ones, twos, second = _fold_four(words, at + 4 * LANES, key, ones, twos)
            eights, fours = _carry_save(fours, first, second)
            total += popcount(eights)
    store(out, 0, total + ones + twos + fours)


def _seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):  # the first compiles
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def _in_memory(samples: int, snps: int, missing: float) -> Genotypes:
    cohort = simulate_cohort("M1", samples=samples, snps=snps, missing=missing)
    return Genotypes.from_calls(cohort.genotypes.read())


def main() -> None:
    words, out = np.arange(_PROBE_WORDS), np.zeros(LANES, np.int64)
    probes = (_count_each, _count_by_carry_save)
    fastest = min(
        _seconds(lambda probe=probe: probe(words, _PROBE_ROUNDS, out)) for probe in probes
    )
    limit = _PROBE_WORDS * _PROBE_ROUNDS / fastest
    print(f"limit: {limit / 1e9:.1f}e9 counted words/s")

    def show(name: str, genotype_pairs: float, counts: float, work: Callable[[], object]) -> None:
        """`counts` is the bits that the method must count for each pair of complete calls."""
        rate = genotype_pairs / _seconds(work)
        print(f"{name}: {rate / 1e9:.0f}e9 genotype pairs/s, {rate * counts / 64 / limit:.0%}")

    for missing in (0, 0.01):
        note = f"{missing:.0%} missing"
        square = _in_memory(2000, 50_000, missing)
        pairs = square.n_samples**2 / 2 * square.n_variants
        # Allele sharing adds a row only for each bit that is set, the rarer state of its plane.
        calls = square.read(slice(2000))
        shares = np.array([(calls >= copies).mean(axis=1) for copies in (1, 2)])
        bits = np.minimum(shares, 1 - shares).sum(axis=0).mean()
        show(f"allele sharing, {note}", pairs, bits, lambda g=square: allele_sharing(g, SERIAL))
        for samples in (605, 10_000):
            long = _in_memory(samples, 10_000, missing)
            pairs = (long.n_variants - _BAND / 2) * _BAND * samples
            show(f"r2, {samples} samples, {note}", pairs, 2, lambda g=long: ld_band(g, _BAND))


if __name__ == "__main__":
    main()
