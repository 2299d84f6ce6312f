"""Vectors of 512 bits for kernels, with Python's operators.

They are LLVM's generic vectors, so one source becomes AVX-512, AVX2 or NEON code. `Words` hold
eight integers, `Reals` eight doubles and `Floats` sixteen singles. Comparisons give a mask. A
scalar operand is repeated in each lane.
Offsets count elements from the start of a C-ordered array of any shape, and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

LANES, FLOAT_LANES = 8, 16
_INDEX = ir.IntType(32)
_WORD = ir.IntType(64)


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An array that starts on a cache line, so that no vector of it straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    skip = -raw.ctypes.data % 64
    return raw[skip : skip + size].view(dtype).reshape(shape)


def aligned_vectors(*shape: int) -> np.ndarray:
    return aligned_zeros((*shape, LANES), np.int64)


class Vector(types.Type):
    def __init__(self, lane: Any, suffix: str, count: int = LANES) -> None:
        self.lane, self.suffix, self.count = lane, suffix, count
        super().__init__(name=f"Vector({count} x {suffix})")


Words = Vector(types.int64, "i64")
Reals = Vector(types.float64, "f64")
Mask = Vector(types.boolean, "i1")
Floats = Vector(types.float32, "f32", FLOAT_LANES)
FloatMask = Vector(types.boolean, "i1", FLOAT_LANES)
_LANE_TYPES = {"i64": _WORD, "f64": ir.DoubleType(), "f32": ir.FloatType(), "i1": ir.IntType(1)}


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(_LANE_TYPES[kind.suffix], kind.count))


def _kind_for(scalar: Any) -> Vector:
    return Reals if isinstance(scalar, types.Float) else Words


def _repeat(builder: Any, value: Any, count: int = LANES) -> Any:
    empty = ir.VectorType(value.type, count)(ir.Undefined)
    first = builder.insert_element(empty, value, _INDEX(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INDEX, count)(None))


def as_vectors(context: Any, builder: Any, kind: Vector, given: Any, values: Any) -> list[Any]:
    return [
        value
        if have == kind
        else _repeat(builder, context.cast(builder, value, have, kind.lane), kind.count)
        for have, value in zip(given, values, strict=True)
    ]


def _vector_among(given: Any) -> Vector | None:
    kinds = {kind for kind in given if isinstance(kind, Vector)}
    return kinds.pop() if len(kinds) == 1 else None


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    shape = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), args)


def element_address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _address(context: Any, builder: Any, kind: Any, args: Any, count: int) -> Any:
    first = element_address(context, builder, kind, *args[:2])
    return builder.bitcast(
        first, ir.VectorType(context.get_data_type(kind.dtype), count).as_pointer()
    )


def _define_operator(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            kind = _vector_among(args)
            mask = FloatMask if kind == Floats else Mask
            return (mask if compares else kind)(*args) if kind else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = _vector_among(signature.args)
        assert kind is not None
        return emit(builder, kind, *as_vectors(context, builder, kind, signature.args, args))

    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *operands)(lower)


def _instruction(on_words: str, on_reals: str) -> Callable[..., Any]:
    return lambda builder, kind, a, b: getattr(
        builder, on_reals if kind.suffix[0] == "f" else on_words
    )(a, b)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, kind, a, b: (
        builder.fcmp_ordered if kind in (Reals, Floats) else builder.icmp_signed
    )(sign, a, b)


for _function, _on_words, _on_reals in [
    (operator.add, "add", "fadd"),
    (operator.iadd, "add", "fadd"),
    (operator.sub, "sub", "fsub"),
    (operator.mul, "mul", "fmul"),
    (operator.truediv, "", "fdiv"),
    (operator.and_, "and_", ""),
    (operator.or_, "or_", ""),
    (operator.xor, "xor", ""),
    (operator.lshift, "shl", ""),
    (operator.rshift, "lshr", ""),
]:
    _define_operator(_function, _instruction(_on_words, _on_reals))
for _function, _sign in (operator.lt, "<"), (operator.gt, ">"):
    _define_operator(_function, _comparison(_sign), compares=True)


def _lanewise(name: str) -> Any:
    def typer(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            full_name = f"llvm.{name}.v{vector.count}{vector.suffix}"
            return _call(builder, full_name, args[0].type, args[0])

        return vector(vector), emit

    return intrinsic(typer)


popcount = _lanewise("ctpop")
sqrt = _lanewise("sqrt")
log = _lanewise("log")
magnitude = _lanewise("fabs")


@intrinsic
def splat(typing: Any, scalar: Any) -> Any:
    kind = _kind_for(scalar)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return as_vectors(context, builder, kind, signature.args, args)[0]

    return kind(scalar), emit


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """Eight elements of an array of 64-bit integers, or of floats (widened to doubles)."""
    kind = _kind_for(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_address(context, builder, array, args, LANES), align=1)
        narrow = array.dtype == types.float32
        return builder.fpext(vector, context.get_value_type(kind)) if narrow else vector

    return kind(array, types.intp), emit


def load_and_splat(kind: Vector) -> tuple[Any, Any]:
    """`load` and `splat` for vectors of singles."""

    def load_kind(typing: Any, array: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_address(context, builder, array, args, kind.count), align=1)

        return kind(array, types.intp), emit

    def splat_kind(typing: Any, scalar: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return as_vectors(context, builder, kind, signature.args, args)[0]

        return kind(scalar), emit

    return intrinsic(load_kind), intrinsic(splat_kind)


load_floats, splat_floats = load_and_splat(Floats)


@intrinsic
def multiply_add(typing: Any, first: Any, second: Any, added: Any) -> Any:
    """first * second + added, in one instruction where the CPU has it."""
    kind = _vector_among((first, second, added))
    assert kind is not None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = as_vectors(context, builder, kind, signature.args, args)
        return _call(builder, f"llvm.fmuladd.v{kind.count}{kind.suffix}", values[0].type, *values)

    return kind(first, second, added), emit


@intrinsic
def load_column(typing: Any, array: Any, offset: Any) -> Any:
    """Every eighth element from `offset`: one column of eight stored vectors."""
    kind = _kind_for(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = element_address(context, builder, array, *args)
        vector = context.get_value_type(kind)(ir.Undefined)
        for row in range(LANES):
            element = builder.load(builder.gep(first, [_WORD(row * LANES)]))
            vector = builder.insert_element(vector, element, _INDEX(row))
        return vector

    return kind(array, types.intp), emit


@intrinsic
def load_repeated(typing: Any, array: Any, offset: Any) -> Any:
    """One element in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, builder.load(element_address(context, builder, array, *args)))

    return _kind_for(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[2]
        if array.dtype == types.float32 and vector == Reals:
            value = builder.fptrunc(value, ir.VectorType(ir.FloatType(), LANES))
        builder.store(value, _address(context, builder, array, args, vector.count), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), emit


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element into the level 2 cache. It may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, array, args, 1), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(_INDEX, (0, 2, 1)))
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


@intrinsic
def low_reals(typing: Any, words: Any) -> Any:
    """The low 32 bits of each word as a double; AVX2 cannot convert all 64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        low = builder.trunc(args[0], ir.VectorType(_INDEX, LANES))
        return builder.sitofp(low, context.get_value_type(Reals))

    return Reals(Words), emit


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    kind = _vector_among((chosen, other)) or _kind_for(chosen)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        both = as_vectors(context, builder, kind, signature.args[1:], args[1:])
        return builder.select(args[0], *both)

    return kind(mask, chosen, other), emit


def _extreme(sign: str) -> Any:
    def typer(typing: Any, first: Any, second: Any) -> Any:
        kind = _vector_among((first, second)) or Reals

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            a, b = as_vectors(context, builder, kind, signature.args, args)
            return builder.select(builder.fcmp_ordered(sign, a, b), a, b)

        return kind(first, second), emit

    return intrinsic(typer)


# Both give their second argument where the first is NaN.
smaller = _extreme("<")
larger = _extreme(">")


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.vector.reduce.or.v{mask.count}i1", ir.IntType(1), args[0])

    return types.boolean(mask), emit


@intrinsic
def total(typing: Any, reals: Any) -> Any:
    """The sum of the lanes, in the same order on every CPU."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = [builder.extract_element(args[0], _INDEX(lane)) for lane in range(reals.count)]
        while len(parts) > 1:
            half = len(parts) // 2
            parts = [builder.fadd(a, b) for a, b in zip(parts[:half], parts[half:], strict=True)]
        return parts[0]

    return reals.lane(reals), emit
