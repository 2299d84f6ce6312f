"""A vector of singles that fills two registers, with a lane for each of GROUP samples or variants.

Lanes never mix, so the width changes the speed alone. It has the operators of kernels/simd.py.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ships_cli.kernels.jit import target
from ships_cli.kernels.simd import Vector, as_vectors, load_and_splat

GROUP = 32 if "+avx512f" in target()[2] else 16
Lanes = Vector(types.float32, "f32", GROUP)
_BITS = ir.VectorType(ir.IntType(32), GROUP)
_FRACTION_BITS, _BIAS = 23, 127
HEADROOM = 100  # `fraction` gives 2^HEADROOM to twice that, so four tiny factors cannot underflow

load_lanes, splat_lanes = load_and_splat(Lanes)


@intrinsic
def element(typing: Any, array: Any, offset: Any) -> Any:
    """One element, counted from the start of an array of any shape."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.load(builder.gep(data, [args[1]]))

    return array.dtype(array, types.intp), emit


@intrinsic
def where_bit(typing: Any, bits: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes whose bit is set in an integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = builder.trunc(args[0], ir.IntType(GROUP))
        both = as_vectors(context, builder, Lanes, signature.args[1:], args[1:])
        return builder.select(builder.bitcast(word, ir.VectorType(ir.IntType(1), GROUP)), *both)

    return Lanes(bits, chosen, other), emit


@intrinsic
def exponent(typing: Any, lanes: Any) -> Any:
    """The power of two that `fraction` takes out."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shifted = builder.lshr(builder.bitcast(args[0], _BITS), _BITS([_FRACTION_BITS] * GROUP))
        field = builder.and_(shifted, _BITS([255] * GROUP))
        return builder.sitofp(builder.sub(field, _BITS([_BIAS + HEADROOM] * GROUP)), args[0].type)

    return Lanes(Lanes), emit


@intrinsic
def fraction(typing: Any, lanes: Any) -> Any:
    """The magnitude, with its power of two set to HEADROOM."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        low = builder.and_(builder.bitcast(args[0], _BITS), _BITS([2**_FRACTION_BITS - 1] * GROUP))
        power = _BITS([(_BIAS + HEADROOM) << _FRACTION_BITS] * GROUP)
        return builder.bitcast(builder.or_(low, power), args[0].type)

    return Lanes(Lanes), emit
