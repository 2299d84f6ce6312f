"""Bit planes for allele sharing, and lists of the bits that each sample has set.

A genotype is two bits, g >= 1 and g >= 2, so |x - y| is their Hamming distance. Each bit is stored
so that the minority of samples has it set, which makes the lists short; a third marks a missing
call. One vector holds one bit of a tile of 512 samples: sample 64b + k is bit b of byte k.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ships_cli.kernels.jit import helper, inlined, kernel
from ships_cli.kernels.products.packing import swap_bits
from ships_cli.kernels.simd import LANES, Words, element_address, load, splat, store

TILE = 512
BLOCK = 1024  # variants whose planes, for one tile, stay in the level 2 cache
# The rows of a block: both bits of each variant, their missing marks, and zeros to pad lists with.
MISSING_ROW, ZERO_ROW, BLOCK_ROWS = 2 * BLOCK, 3 * BLOCK, 3 * BLOCK + 1
GROUP = 16  # lists are padded to a multiple of this

_LOW_BITS = 0x0101010101010101
_BITS = (np.arange(256)[:, None] >> np.arange(8)) & 1
_SET_BITS = _BITS.sum(axis=1).astype(np.uint8)
_BIT_OFFSETS = (LANES * np.argsort(-_BITS, axis=1, kind="stable")).astype(np.uint16)


@intrinsic
def _load_bytes(typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = element_address(context, builder, array, *args)
        vector = context.get_value_type(Words)
        return builder.load(builder.bitcast(first, vector.as_pointer()), align=1)

    return Words(array, types.intp), emit


@intrinsic
def _copy_eight(typing: Any, target: Any, at: Any, source: Any, start: Any, added: Any) -> Any:
    """target[at:at + 8] = source[start:start + 8] + added, on flat uint16."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(16), 8)

        def address(kind: Any, array: Any, offset: Any) -> Any:
            first = element_address(context, builder, kind, array, offset)
            return builder.bitcast(first, vector.as_pointer())

        repeated = vector(ir.Undefined)
        for lane in range(8):
            short = builder.trunc(args[4], ir.IntType(16))
            repeated = builder.insert_element(repeated, short, ir.IntType(32)(lane))
        values = builder.load(address(source, *args[2:4]), align=1)
        builder.store(builder.add(values, repeated), address(target, *args[:2]), align=1)
        return context.get_dummy_value()

    return types.none(target, types.intp, source, types.intp, types.int64), emit


@kernel
def pack_planes(calls: np.ndarray, counts: np.ndarray, first: int, planes: np.ndarray) -> None:
    """Put calls[v] at variant first + v of planes[block, tile, row, lane].

    `counts` has each variant's numbers of genotypes 0, 1 and 2.
    """
    n_samples, n_tiles = calls.shape[1], planes.shape[1]
    for variant in range(len(calls)):
        zeros, ones, twos = counts[variant, 0], counts[variant, 1], counts[variant, 2]
        flip_first, flip_second = -np.int64(ones + twos > zeros), -np.int64(twos > zeros + ones)
        block, row = divmod(first + variant, BLOCK)
        for tile in range(n_tiles):
            one = two = missing = splat(0)
            for bit in range(min(8, (n_samples - tile * TILE + 63) // 64)):
                # This reads up to 63 bytes past a row: they fall on samples that do not exist.
                some = _load_bytes(calls, variant * n_samples + tile * TILE + 64 * bit)
                one = one | ((some & _LOW_BITS) << bit)
                two = two | (((some >> 1) & _LOW_BITS) << bit)
                missing = missing | (((some >> 7) & _LOW_BITS) << bit)
            called = missing ^ -1
            at = ((block * n_tiles + tile) * BLOCK_ROWS + row) * LANES
            store(planes, at, ((one | two) ^ flip_first) & called)
            store(planes, at + BLOCK * LANES, (two ^ flip_second) & called)
            store(planes, at + MISSING_ROW * LANES, missing)


@inlined
def transpose_bits(
    source: np.ndarray, first: int, second: int, target: np.ndarray, at: int
) -> None:
    """Turn two runs of four vectors into a byte for each of 512 samples, a bit from each."""
    nibbles, pairs, bits = 0x0F0F0F0F0F0F0F0F, 0x3333333333333333, 0x5555555555555555
    for r in range(4):
        low, high = load(source, first + r * LANES), load(source, second + r * LANES)
        low, high = swap_bits(low, high, 4, nibbles)
        store(target, at + r * LANES, low)
        store(target, at + (r + 4) * LANES, high)
    for half in range(at, at + 8 * LANES, 4 * LANES):
        a, c = swap_bits(load(target, half), load(target, half + 2 * LANES), 2, pairs)
        b, d = swap_bits(load(target, half + LANES), load(target, half + 3 * LANES), 2, pairs)
        a, b = swap_bits(a, b, 1, bits)
        c, d = swap_bits(c, d, 1, bits)
        store(target, half, a)
        store(target, half + LANES, b)
        store(target, half + 2 * LANES, c)
        store(target, half + 3 * LANES, d)


@helper
def list_set_bits(
    rows: np.ndarray,
    first_row: int,
    last_row: int,
    first_sample: int,
    scratch: np.ndarray,
    scratch_bytes: np.ndarray,
    lists: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """For samples of one tile from `first_sample`, list the offsets of the rows they have set."""
    stride = scratch.shape[1]
    groups = (last_row - first_row) // 8
    for group in range(groups):
        first = (first_row + 8 * group) * LANES
        transpose_bits(rows, first, first + 4 * LANES, scratch, group * stride)
    for sample in range(len(lengths)):
        start = at = sample * lists.shape[1]
        column = np.uint64(first_sample + sample)
        for group in range(groups):
            byte = scratch_bytes[np.uint64(group), column]
            _copy_eight(lists, at, _BIT_OFFSETS, 8 * byte, (first_row + 8 * group) * LANES)
            at += _SET_BITS[byte]
        length = lengths[sample] = at - start
        for padding in range(length, length + GROUP):
            lists[sample, padding] = ZERO_ROW * LANES


@helper
def list_hidden_bits(
    marks: np.ndarray, n_marks: np.ndarray, lists: np.ndarray, lengths: np.ndarray
) -> None:
    """From lists of missing marks, list the two rows of bits of the same variants."""
    for sample in range(len(lengths)):
        length = n_marks[sample]
        for entry in range(length):
            lists[sample, entry] = marks[sample, entry] - MISSING_ROW * LANES
            lists[sample, length + entry] = marks[sample, entry] - BLOCK * LANES
        for padding in range(2 * length, 2 * length + GROUP):
            lists[sample, padding] = ZERO_ROW * LANES
        lengths[sample] = 2 * length
