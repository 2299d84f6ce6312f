"""Bit operations that the kinship kernels share."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ships_cli.kernels.jit import kernel
from ships_cli.kernels.simd import LANES, load, load_column, splat, store

BITS = 64 * LANES  # in a vector


@intrinsic
def lane_sum(typing: Any, words: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(ir.IntType(64), [args[0].type])
        name = f"llvm.vector.reduce.add.v{LANES}i64"
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), args)

    return types.int64(words), emit


@kernel
def transpose(
    words: np.ndarray,
    rows: np.ndarray,
    first_word: int,
    targets: np.ndarray,
    step: int,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Turn columns of the bit matrix words[rows], from `first_word` on, into vectors of `out`.

    Rows 512k to 512k + 511 of column c go to the offset targets[c] + k * step, unless targets[c]
    is negative. A negative row reads as all ones. Both counts are multiples of 512, and `scratch`
    has room for 512 vectors.
    """
    line = LANES * LANES
    for block in range(len(rows) // BITS):
        for column in range(0, len(targets), BITS):
            for i in range(BITS):
                row = rows[block * BITS + i]
                at = row * words.shape[1] + first_word + column // 64
                vector = load(words, at) if row >= 0 else splat(-1)
                store(scratch, (i & 63) * line + (i >> 6) * LANES, vector)
            # Each lane holds eight squares of 64 x 64 bits. Swap their ever smaller corners.
            width, mask = 32, 0xFFFFFFFF
            while width:
                for pair in range(32):
                    upper = (pair + (pair & -width)) * line
                    for at in range(upper, upper + line, LANES):
                        low, high = load(scratch, at), load(scratch, at + width * line)
                        moved = ((low >> width) ^ high) & mask
                        store(scratch, at, low ^ (moved << width))
                        store(scratch, at + width * line, high ^ moved)
                width >>= 1
                mask ^= mask << width
            for i in range(BITS):
                target = targets[column + i]
                if target >= 0:
                    vector = load_column(scratch, (i & 63) * line + (i >> 6))
                    store(out, target + block * step, vector)
