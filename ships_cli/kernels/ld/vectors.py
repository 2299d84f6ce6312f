"""Operations on the vectors of kernels/simd.py that only the LD band needs."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ships_cli.kernels.simd import LANES, Reals, Words, element_address

# A whole number added to the bits of this double is added to its value: no conversion is cheaper.
OFFSET, OFFSET_BITS = 1.5 * 2.0**52, 0x4338000000000000


def _pointer(context: Any, builder: Any, array: Any, args: Any, vector: Any) -> Any:
    first = element_address(context, builder, array, *args[:2])
    return builder.bitcast(first, vector.as_pointer())


@intrinsic
def as_reals(typing: Any, words: Any) -> Any:
    """The same bits as doubles."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(Reals))

    return Reals(Words), emit


@intrinsic
def transpose(typing: Any, array: Any, offset: Any) -> Any:
    """Turn 8 x 8 words of an int64 array, in place."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _pointer(context, builder, array, args, context.get_value_type(Words))
        places = [builder.gep(first, [ir.IntType(32)(row)]) for row in range(LANES)]
        rows, order = [builder.load(at, align=1) for at in places], ir.VectorType(ir.IntType(32), 8)
        for step in (1, 2, 4):  # swap the off-diagonal corners of every square of twice this side
            upper = order([k - step + LANES if k & step else k for k in range(LANES)])
            lower = order([k + LANES if k & step else k + step for k in range(LANES)])
            rows = [
                builder.shuffle_vector(
                    rows[i & ~step], rows[i | step], lower if i & step else upper
                )
                for i in range(LANES)
            ]
        for row, at in zip(rows, places, strict=True):
            builder.store(row, at, align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


@intrinsic
def store_bytes(typing: Any, array: Any, offset: Any, reals: Any) -> Any:
    """Eight values from 0 to 255, rounded down, into a uint8 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = builder.fptosi(args[2], ir.VectorType(ir.IntType(32), LANES))
        short = builder.trunc(whole, ir.VectorType(ir.IntType(8), LANES))
        builder.store(short, _pointer(context, builder, array, args, short.type), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, reals), emit
