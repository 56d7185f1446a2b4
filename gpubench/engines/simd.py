"""Explicit vectors for numba kernels, which LLVM lowers to whatever the CPU has.

A vector has a dtype and a compile-time number of lanes. One that is wider than a register takes
several, so a row of a register tile is a single value. Vectors support + - * / & | ^ << >> and
comparisons, which give masks. A scalar operand is cast to the vector's dtype and broadcast.
Offsets count elements from the start of a C-contiguous array of any shape, and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gpubench.engines.jit import step
from gpubench.protocol import Array

Vector: TypeAlias = Any

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
CPU_FEATURES = frozenset(flag[1:] for flag in _FEATURES.split(",") if flag.startswith("+"))
LANES = 16 if "avx512bw" in CPU_FEATURES else 8
"""The float32 lanes of a register. NEON's 32 narrow registers count as 16 pairs."""
REGISTERS = 32 if LANES == 16 else 16
LINE_BYTES = 64
LINE = LINE_BYTES // 4
"""The 4-byte numbers of a cache line."""


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> Array:
    """An array that starts on a cache line, so that no load of a register straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + LINE_BYTES, np.uint8)
    start = -raw.__array_interface__["data"][0] % LINE_BYTES
    return np.ndarray(shape, dtype, raw, start)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    array = aligned_empty(shape, dtype)
    array.fill(0)
    return array


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def operation(define: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a function whose body emits LLVM code; integer constants reach it as literals."""
    return intrinsic(prefer_literal=True)(define)  # type: ignore[no-any-return]


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _suffix(vector: VectorType) -> str:
    return f"v{vector.lanes}{'f' if _is_float(vector) else 'i'}{vector.dtype.bitwidth}"


def _is_float(vector: VectorType) -> bool:
    return isinstance(vector.dtype, types.Float)


def _first_vector(*operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, VectorType)), None)


def broadcast(context: Any, builder: Any, value: Any, given: Any, vector: VectorType) -> Any:
    if isinstance(given, VectorType):
        return value
    blank = context.get_value_type(vector)(ir.Undefined)
    scalar = context.cast(builder, value, given, vector.dtype)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), vector.lanes)(None))


def _operands(context: Any, builder: Any, given: Any, values: Any) -> list[Any]:
    vector = _first_vector(*given)
    return [broadcast(context, builder, *pair, vector) for pair in zip(values, given, strict=True)]


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: VectorType) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(vector).as_pointer())


@operation
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """The `lanes` elements of `array` from `offset` on."""
    vector = VectorType(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=1)

    return vector(array, offset, lanes), emit


@operation
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write `vector`, which has the array's dtype, from `offset` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=1)

    return (types.none(array, offset, vector), emit) if array.dtype == vector.dtype else None


@operation
def splat(_: Any, scalar: Any, lanes: Any) -> Any:
    """`scalar` in every lane, with the scalar's dtype."""
    vector = VectorType(types.unliteral(scalar), lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return broadcast(context, builder, values[0], scalar, vector)

    return vector(scalar, lanes), emit


@operation
def zeros(_: Any, array: Any, lanes: Any) -> Any:
    """Zeros of the array's dtype."""
    vector = VectorType(array.dtype, lanes.literal_value)
    return vector(array, lanes), lambda context, *_: context.get_value_type(vector)(None)


@operation
def holds_float64(_: Any, array: Any) -> Any:
    """A constant of the compiled code, so that the branch which it rules out is dropped."""
    return types.boolean(array), lambda *_: ir.IntType(1)(int(array.dtype == types.float64))


@operation
def iota(_: Any, dtype: Any, lanes: Any) -> Any:
    """0, 1, 2, ... as the NumPy scalar type `dtype`."""
    vector = VectorType(dtype.instance_type, lanes.literal_value)
    numbers = list(range(vector.lanes))
    return vector(dtype, lanes), lambda context, *_: context.get_value_type(vector)(numbers)


@operation
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Each lane cast to the NumPy scalar type `dtype`, as C would."""
    result = VectorType(dtype.instance_type, vector.lanes)
    widens = result.dtype.bitwidth > vector.dtype.bitwidth
    if _is_float(vector):
        name = ("fpext" if widens else "fptrunc") if _is_float(result) else "fptosi"
    elif _is_float(result):
        name = "sitofp" if vector.dtype.signed else "uitofp"
    else:
        name = ("sext" if vector.dtype.signed else "zext") if widens else "trunc"

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # The builder returns the value itself when the type stays the same.
        return getattr(builder, name)(values[0], context.get_value_type(result))

    return result(vector, dtype), emit


@operation
def bitcast(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of the NumPy scalar type `dtype`."""
    element = dtype.instance_type
    result = VectorType(element, vector.lanes * vector.dtype.bitwidth // element.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(vector, dtype), emit


@operation
def lane(_: Any, vector: Any, index: Any) -> Any:
    """One lane as a scalar."""
    return vector.dtype(vector, index), lambda _, builder, __, v: builder.extract_element(*v)


@operation
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where `mask` holds, else `other`. One of the two is a vector."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *_operands(context, builder, (chosen, other), values[1:]))

    return _first_vector(chosen, other)(mask, chosen, other), emit


@operation
def bits(_: Any, mask: Any) -> Any:
    """A mask of at most 64 lanes as a uint64, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.uint64(mask), emit


@operation
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c on floats, in one instruction where the CPU has it."""
    vector = _first_vector(a, b, c)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _operands(context, builder, signature.args, values)
        return call_llvm(builder, f"llvm.fmuladd.{_suffix(vector)}", operands[0].type, *operands)

    return vector(a, b, c), emit


def _elementwise(name: str) -> Callable[..., Any]:
    def define(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return call_llvm(builder, f"llvm.{name}.{_suffix(vector)}", values[0].type, *values)

        return vector(vector), emit

    return operation(define)


sqrt = _elementwise("sqrt")
absolute = _elementwise("fabs")


def _reduction(on_floats: str, on_signed: str, on_unsigned: str) -> Callable[..., Any]:
    def define(_: Any, vector: Any) -> Any:
        name = on_floats if _is_float(vector) else on_signed if vector.dtype.signed else on_unsigned

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            element = values[0].type.element
            start = [element(-0.0)] if name == "fadd" else []
            function = f"llvm.vector.reduce.{name}.{_suffix(vector)}"
            call = call_llvm(builder, function, element, *start, *values)
            if _is_float(vector):
                call.fastmath.add("reassoc" if start else "nnan")
            return call

        return vector.dtype(vector), emit

    return operation(define)


total = _reduction("fadd", "add", "add")
largest = _reduction("fmax", "smax", "umax")
smallest = _reduction("fmin", "smin", "umin")


def _define_operator(symbols: list[Any], emit: Callable[..., Any], gives_mask: bool) -> None:
    def typer(a: Any, b: Any) -> Any:
        vector = _first_vector(a, b)
        if vector is None or (isinstance(b, VectorType) and b != vector):
            return None
        return VectorType(types.boolean, vector.lanes) if gives_mask else vector

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _operands(context, builder, signature.args, values)
        return emit(builder, _first_vector(*signature.args), *operands)

    for symbol in symbols:
        type_callable(symbol)(lambda _: typer)
        for pair in (
            (VectorType, VectorType),
            (VectorType, types.Number),
            (types.Number, VectorType),
        ):
            lower_builtin(symbol, *pair)(lower)


def _define_arithmetic(name: str, on_floats: str, on_signed: str, on_unsigned: str) -> None:
    def emit(builder: Any, vector: VectorType, a: Any, b: Any) -> Any:
        on_integers = on_signed if vector.dtype in types.signed_domain else on_unsigned
        return getattr(builder, on_floats if _is_float(vector) else on_integers)(a, b)

    symbols = [getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")]
    _define_operator(symbols, emit, gives_mask=False)


def _define_comparison(name: str, sign: str) -> None:
    def emit(builder: Any, vector: VectorType, a: Any, b: Any) -> Any:
        if _is_float(vector):
            return (builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered)(sign, a, b)
        return (builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned)(sign, a, b)

    _define_operator([getattr(operator, name)], emit, gives_mask=True)


_define_arithmetic("add", "fadd", "add", "add")
_define_arithmetic("sub", "fsub", "sub", "sub")
_define_arithmetic("mul", "fmul", "mul", "mul")
_define_arithmetic("truediv", "fdiv", "", "")
_define_arithmetic("and", "", "and_", "and_")
_define_arithmetic("or", "", "or_", "or_")
_define_arithmetic("xor", "", "xor", "xor")
_define_arithmetic("lshift", "", "shl", "shl")
_define_arithmetic("rshift", "", "ashr", "lshr")
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define_comparison(_name, _sign)


@step
def maximum(a: Vector, b: Vector) -> Vector:
    return where(a > b, a, b)


@step
def minimum(a: Vector, b: Vector) -> Vector:
    return where(a < b, a, b)


# Adding this pushes a float32's fraction out, which leaves the nearest integer in its low bits.
_ROUNDER = 1.5 * 2**23


@step
def exp(x: Vector) -> Vector:
    """e**x on float32, within about an ulp. Clamping x to [-80, 80] keeps denormals away."""
    x = minimum(maximum(x, -80.0), 80.0)
    shifted = fma(x, 1.4426950408889634, _ROUNDER)
    twos = shifted - _ROUNDER
    # ln 2 in two parts; the first has few enough bits for an exact product.
    rest = fma(twos, 2.1219444005469057e-4, fma(twos, -0.693359375, x))
    series = fma(fma(fma(rest, 1 / 5040, 1 / 720), rest, 1 / 120), rest, 1 / 24)
    series = fma(fma(fma(fma(series, rest, 1 / 6), rest, 0.5), rest, 1.0), rest, 1.0)
    return bitcast(bitcast(series, np.int32) + (bitcast(shifted, np.int32) << 23), np.float32)


_ROUNDER_FLOAT64 = 1.5 * 2**52
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))


@step
def exp_float64(x: Vector) -> Vector:
    """e**x on float64 up to 709, in the same way. It is 0 where it would be a denormal."""
    shifted = fma(x, 1.4426950408889634, _ROUNDER_FLOAT64)
    twos = shifted - _ROUNDER_FLOAT64
    rest = fma(twos, -1.9082149292705877e-10, fma(twos, -0.6931471803691238, x))
    series = fma(rest, _EXP_SERIES[0], _EXP_SERIES[1])
    for coefficient in _EXP_SERIES[2:]:
        series = fma(series, rest, coefficient)
    scaled = bitcast(series, np.int64) + (bitcast(shifted, np.int64) << 52)
    return where(x > -708.0, bitcast(scaled, np.float64), 0.0)
