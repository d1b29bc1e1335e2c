"""What Numba lacks for working on many rows at once: a vector type, and an exp with no branch.

A processor multiplies several floats in one instruction. The type here has a lane for each row of
a block, and LLVM splits it to suit the processor. So a sum of products stays in its registers.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from .layout import LANES, Job, Path

# No Python errors (a division by 0 gives inf) and no reference counts, so loops can be vectorised.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_INLINED = OPTIONS | {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined: Callable[[Any], Any] = njit(**_INLINED)
_inlined_and_fused: Callable[[Any], Any] = njit(fastmath={"contract"}, **_INLINED)


_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
QUARTER = LANES // 4


class _Lanes(types.Type):  # type: ignore[misc]
    """Numba's name for `_VECTOR`."""


_BLOCK = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _builtin(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Any]:
    """Pair a signature with `emit(builder, *arguments)`, which writes its LLVM instructions."""
    return signature, lambda context, builder, _, arguments: emit(builder, *arguments)


def _address(builder: Any, memory: Any, at: Any) -> Any:
    return builder.bitcast(builder.gep(memory, [at]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    kind, count = ir.FunctionType(result, [arg.type for arg in args]), args[-1].type.count
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{count}f64")
    return builder.call(function, args, **flags)


def _as_lanes(builder: Any, given: Any) -> Any:
    """Copy a single number into each lane."""
    if given.type == _VECTOR:
        return given
    first = builder.insert_element(_VECTOR(ir.Undefined), given, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _reader(kind: Any) -> Any:
    """Make a function that turns an address into the thing of this kind that is there."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind))

    return intrinsic(lambda _, address: (kind(types.int64), emit))


@intrinsic
def load(_: Any, memory: Any, at: Any) -> Any:
    """Read the lanes of a block."""

    def emit(builder: Any, memory: Any, at: Any) -> Any:
        return builder.load(_address(builder, memory, at), align=8)

    return _builtin(_BLOCK(memory, types.intp), emit)


floats, ints = _reader(types.CPointer(types.float64)), _reader(types.CPointer(types.int64))
JOB, path_at = from_dtype(np.dtype(Job)), _reader(from_dtype(np.dtype(Path)))


@intrinsic
def call(_: Any, address: Any, *arguments: Any) -> Any:
    """Call compiled code by its address."""

    def emit(builder: Any, address: Any, packed: Any) -> Any:
        args = cgutils.unpack_tuple(builder, packed)
        kind = ir.FunctionType(address.type, [arg.type for arg in args])
        return builder.call(builder.inttoptr(address, kind.as_pointer()), args)

    return _builtin(address(address, types.StarArgTuple.from_types(arguments)), emit)


@intrinsic
def store(_: Any, memory: Any, at: Any, lanes: Any) -> Any:
    """Write the lanes of a block, or a single number into all of them."""

    def emit(builder: Any, memory: Any, at: Any, given: Any) -> Any:
        builder.store(_as_lanes(builder, given), _address(builder, memory, at), align=8)

    return _builtin(types.void(memory, types.intp, lanes), emit)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c, lane by lane. The factor a may be a single number."""

    def emit(builder: Any, a: Any, b: Any, c: Any) -> Any:
        return _call(builder, "fmuladd", c.type, _as_lanes(builder, a), b, c)

    return _builtin(c(a, b, c), emit)


@intrinsic
def inner_product(_: Any, a: Any, b: Any) -> Any:
    """Return the sum over the lanes of a * b, added in whichever order is quickest."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        double = ir.DoubleType()
        total = ir.VectorType(double, QUARTER)([-0.0] * QUARTER)
        for start in range(0, LANES, QUARTER):  # LLVM would make one long chain, which is slower
            places = ir.VectorType(ir.IntType(32), QUARTER)(list(range(start, start + QUARTER)))
            factors = [builder.shuffle_vector(x, x, places) for x in (a, b)]
            total = _call(builder, "fmuladd", total.type, *factors, total)
        return _call(
            builder, "vector.reduce.fadd", double, double(-0.0), total, fastmath=["reassoc"]
        )

    return _builtin(types.float64(a, b), emit)


# The C library's exp, tanh and cosh take one number at a time, and would be most of a tanh
# network's time. These are as accurate, to a digit in the last place or two.

_ROUNDER = 1.5 * 2.0**52  # adding this leaves a small number's whole part in the lowest bits
_LOG_2, _LOG_2_REST = 0.6931471803691238, 1.9082149292705877e-10
_TAYLOR = tuple([1 / math.factorial(n) for n in range(13, 0, -1)])


_larger = inlined(lambda a, b: b if b > a else a)
_smaller = inlined(lambda a, b: b if b < a else a)


@inlined
def _power_of_two(whole: float) -> Any:
    return np.int64((np.float64(whole + _ROUNDER).view(np.int64) + 1023) << 52).view(np.float64)


@_inlined_and_fused
def _split(x: float) -> tuple[float, float]:
    """Return a whole k and a small p, such that exp(x) = 2**k * (1 + p)."""
    k = np.rint(x * (1 / math.log(2)))
    rest, p = x - k * _LOG_2 - k * _LOG_2_REST, 0.0
    for coefficient in _TAYLOR:
        p = (p + coefficient) * rest
    return k, p


@inlined
def exp(x: float) -> Any:
    k, p = _split(_smaller(_larger(x, -750.0), 720.0))
    half = np.floor(k / 2)  # in two steps, since 2**k may be out of range where the result is not
    return (1.0 + p) * _power_of_two(half) * _power_of_two(k - half)


@inlined
def tanh(x: float) -> Any:
    k, p = _split(2.0 * _smaller(abs(x), 20.0))
    rise = _power_of_two(k) * p + (_power_of_two(k) - 1.0)  # exp(2x) - 1, accurate near 0
    return math.copysign(rise / (rise + 2.0), x)


@inlined
def cosh(x: float) -> Any:
    grown = exp(abs(x))  # inf from 709.8, a little early; that only sends the row back to Python
    return 0.5 * (grown + 1.0 / grown)


# What takes the place of some of Python's functions. Numba's own forms of the last four call into
# Numba, so code that used them could not be loaded without it.
REPLACEMENTS = {
    math.exp: exp,
    math.tanh: tanh,
    math.cosh: cosh,
    max: _larger,
    min: _smaller,
    math.gamma: types.ExternalFunction("tgamma", types.float64(types.float64)),
    math.hypot: types.ExternalFunction("hypot", types.float64(types.float64, types.float64)),
}
