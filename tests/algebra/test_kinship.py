"""The parts of kinship, each against plain NumPy or a property that it must have."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.algebra.kinship import screen
from ships_cli.algebra.kinship.ancestry import Panel
from ships_cli.algebra.kinship.estimator import Profiles
from ships_cli.algebra.kinship.planes import Chunk, every_pair, room_for
from ships_cli.algebra.kinship.relatives import Relatives
from ships_cli.algebra.kinship.stretches import identical_shares
from ships_cli.algebra.kinship.sums import SampleSums
from ships_cli.algebra.products import count_packed
from ships_cli.algebra.store import PackedStore
from ships_cli.genotypes.tallies import allele_frequencies
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.pairs import LEAST, PER_HET, WEIGHT_UNIT
from ships_cli.runtime.parallel import SERIAL
from tests.helpers import random_calls


def packed(calls, memory=np.inf):
    return Genotypes.of(PackedStore.fill(Genotypes.from_calls(calls), memory=memory))


def chunk_of(genotypes):
    room = room_for(genotypes.n_samples, genotypes.n_variants)
    return Chunk.of(genotypes, allele_frequencies(count_packed(genotypes)), SERIAL, room)


def sums_of(genotypes, axes):
    everyone = np.arange(genotypes.n_samples)
    sums = SampleSums(len(everyone), Panel(everyone, axes, every_pair(everyone[:20]), False, 1))
    sums.add(genotypes, chunk := chunk_of(genotypes), count_packed(genotypes))
    return sums, chunk


def estimator_of(sums):
    profiles = Profiles(sums, None)
    return profiles.estimator(profiles.causes(0))


@given(st.integers(1, 1100), st.integers(2, 2300), st.sampled_from([0, 0.3]), st.booleans())
def test_counts_equal_numpy(n_variants, n_samples, missing, on_disk):
    rng = np.random.default_rng(n_samples)
    view = packed(random_calls(n_variants, n_samples, missing), 0 if on_disk else np.inf)
    view = view.take(rng.permutation(n_variants), rng.permutation(n_samples)[:12])
    calls, chunk = view.read().T.astype(int), chunk_of(view)
    bits = np.unpackbits(chunk.weights.view(np.uint8), axis=2, bitorder="little")
    weights = np.tensordot([1, 2, 4], bits, (0, 1)).ravel()[:n_variants]
    frequency = allele_frequencies(count_packed(view))
    assert abs(np.cumsum(weights - WEIGHT_UNIT * 2 * frequency * (1 - frequency))).max() <= 0.501
    pairs = every_pair(np.arange(len(calls)))
    a, b = calls[pairs.T]
    kinds = 1, weights, a == 1, b == 1, abs(a - b) == 1, abs(a - b) == 2
    expected = [(((a >= 0) & (b >= 0)) * kind).sum(axis=1) for kind in kinds]
    assert (chunk.count_pairs(pairs) == np.transpose(expected)).all()
    own = calls >= 0, calls == 1, (calls >= 0) * weights / WEIGHT_UNIT, calls.clip(0) ** 2
    assert np.allclose(chunk.sample_sums()[:4], np.sum(own, axis=2))
    hets = np.pad(calls == 1, ((0, 0), (0, -n_variants % 64))).reshape(len(calls), -1, 64)
    near = sum((hets[..., lag:] & hets[..., :-lag]).sum(axis=(1, 2)) for lag in (4, 6))
    assert (chunk.sample_sums()[4] == near).all()
    chunk.add_squared_differences(square := np.zeros((2, len(calls), len(calls)), np.float32))
    assert (square[:, *pairs.T] == [expected[4] + 4 * expected[5], expected[1]]).all()
    assert (square == square.mT).all()


def test_the_largest_chunk_overflows_no_count():
    calls = np.tile(np.int8([0, 2, 1, 1]), (8192, 1))
    counts = chunk_of(packed(calls)).count_pairs(np.int32([[0, 1], [2, 3]]))
    assert counts.tolist() == [[8192, 57344, 0, 0, 0, 8192], [8192, 57344, 8192, 8192, 0, 0]]


def test_kinship_is_half_the_correlation_of_what_ancestry_leaves():
    calls = np.hstack([random_calls(3000, 100, seed=seed) for seed in (1, 2)])
    sums, chunk = sums_of(packed(calls), np.repeat([[1.0], [-1.0]], 100, axis=0) / np.sqrt(200))
    left = np.hstack([half - half.mean(axis=1, keepdims=True) for half in np.hsplit(calls, 2)])
    pairs, estimator = every_pair(np.arange(200)), estimator_of(sums)
    estimator.terms[:, PER_HET] = 0  # leaves out the corrections by heterozygosity
    found = estimator.estimate(pairs, chunk.count_pairs(pairs))[0]
    within = (pairs < 100).all(axis=1)  # whose mean is known from 200 samples here, not from 100
    expected = np.corrcoef(left.T)[*pairs[within].T] / 2 + (1 / 100 - 1 / 200) / 2
    assert np.std(found[within] - expected) < 0.002 > abs(np.mean(found[within] - expected))


def test_pairs_in_and_outside_the_panel_are_unrelated_alike():
    """With five panel samples of each population, plain scores put these at -0.1 and 0.06."""
    calls = np.hstack([random_calls(8000, 10, seed=seed) for seed in range(12)])
    genotypes, panel = packed(calls), np.arange(0, 120, 2)
    axes = np.linalg.svd((np.eye(12) - 1 / 12).repeat(5, axis=0))[0][:, :11]
    sums = SampleSums(120, Panel(panel, axes, every_pair(panel[:5]), False, 1))
    sums.add(genotypes, chunk := chunk_of(genotypes), count_packed(genotypes))
    (estimator := estimator_of(sums)).terms[:, PER_HET] = 0
    for ends in [0, 2], [0, 1], [1, 3]:
        pairs = (np.arange(0, 120, 10)[:, None] + ends).astype(np.int32)
        assert abs(estimator.estimate(pairs, chunk.count_pairs(pairs))[0].mean()) < 0.012


def test_the_screen_tries_the_partners_with_most_of_a_samples_rare_alleles():
    calls = random_calls(2000, 700, missing=0.05)
    genotypes = packed(calls)
    tally, (sums, chunk) = count_packed(genotypes), sums_of(genotypes, np.empty((700, 0)))
    carried, picks = (slots := screen.Slots.of(tally, 2)).pick(genotypes, SERIAL)
    bits = np.unpackbits(carried.view(np.uint8), axis=2, bitorder="little")
    minor = np.where((tally[:, 2] > tally[:, 0])[:, None], 0, 2)
    assert (bits.sum(axis=(0, 2)) == ((calls == 1) | (calls == minor)).sum(axis=0)).all()
    estimator, pairs = estimator_of(sums), every_pair(np.arange(700))
    estimator.terms[:, LEAST] = 0.02
    passes = np.zeros((700, 700), bool)
    passes[tuple(pairs.T)] = estimator.estimate(pairs, chunk.count_pairs(pairs))[0] > 0.02
    expected = set()
    for sample in range(700):
        shared = sum(bits[half][:, picks[half, sample] // 8].sum(axis=1) for half in range(2))
        assert shared[sample] == shared.max()
        for tile in np.split(np.arange(sample), [512]):
            for count in np.unique(shared[tile])[::-1]:
                if np.sum(~passes[tile[shared[tile] > count], sample]) >= 2:
                    break
                expected |= {(j, sample) for j in tile[shared[tile] == count] if passes[j, sample]}
    whole = screen.Screen(
        genotypes, slots, np.arange(2000), chunk.weights, estimator, screen.Rule(0.0, 0.0), 2
    )
    found = whole.run(chunk.planes, np.ones(700), SERIAL, SERIAL, lambda *_: None)
    assert set(map(tuple, found.tolist())) == expected and len(expected) > 500


@given(st.integers(0, 99), st.floats(0.1, 0.9))
def test_the_identical_share_of_two_lines(seed, share):
    rng = np.random.default_rng(seed)
    calls = 2 * rng.integers(0, 2, (9000, 3), np.int8)
    same = np.roll(np.arange(9000) % 3000 < 3000 * share, seed * 90)
    calls[same, 1] = calls[same, 0]
    found = identical_shares(
        packed(calls), np.array([[0, 1], [0, 2]]), np.array([share, 0]), SERIAL
    )
    assert np.allclose(found, [share, 0], atol=0.025)


def relatives_of(pairs, n, ranks=None, kinship=None):
    pairs = np.array(pairs, int).reshape(-1, 2)
    kinship = np.full(len(pairs), 0.25) if kinship is None else np.array(kinship)
    degrees = np.full(len(pairs), "sibling", object)
    return Relatives.of(pairs, kinship, degrees, np.arange(n) if ranks is None else ranks)


@given(st.integers(2, 80), st.floats(0, 0.3), st.integers(0, 99))
def test_the_unrelated_set_is_full_and_the_order_of_samples_is_nothing(n, density, seed):
    rng = np.random.default_rng(seed)
    pairs = np.argwhere(np.triu(rng.random((n, n)) < density**2, 1))
    found, order = relatives_of(pairs, n), rng.permutation(n)
    kept = found.unrelated[pairs]
    assert not kept.all(axis=1).any()
    assert set(pairs[kept[:, ::-1]]) == set(np.flatnonzero(~found.unrelated))
    assert (np.diff(np.bincount(found.family)) <= 0).all()
    assert n > 20 or (found.family[found.first] == found.family[found.second]).all()
    again = relatives_of(np.argsort(order)[pairs][::-1], n, order)
    assert (again.unrelated == found.unrelated[order]).all()
    assert (again.family == found.family[order]).all()


def test_parents_are_kept_before_their_child():
    assert relatives_of([(0, 1), (0, 2)], 3).unrelated.tolist() == [False, True, True]


def test_a_chain_of_sibships_is_not_one_family_but_a_large_sibship_is():
    sibships = np.arange(200).reshape(40, 5)
    within, between = np.vstack(list(map(every_pair, sibships))), every_pair(sibships[:, 0])[:39]
    kinship = [0.25] * len(within) + [0.125] * len(between)
    found = relatives_of(np.vstack([within, between]), 200, kinship=kinship)
    assert (found.family == np.arange(200) // 5).all()
    assert np.bincount(relatives_of(every_pair(np.arange(150)), 200).family)[0] == 150
