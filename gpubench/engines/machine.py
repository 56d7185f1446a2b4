"""The instructions that the kernels need besides arithmetic: atomics, hints, the denormal mode."""

import platform
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from gpubench.engines.jit import step
from gpubench.engines.simd import call_llvm, operation
from gpubench.protocol import Array

X86 = platform.machine().lower() in ("x86_64", "amd64")
FLUSH_DENORMALS = 0x8040
"""The bits of x86's mode that read and write denormals as zero. Arm is fast on them anyway."""

_INT32 = ir.IntType(32)
_POINTER = ir.IntType(8).as_pointer()


@step
def at(array: Array, index: int) -> Any:
    """`array[index]` without the test for a negative index."""
    return array[np.uint64(index)]


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [values[1]])


@operation
def atomic_read(_: Any, counters: Any, index: Any) -> Any:
    """A counter, and with it all that was written before it was last changed."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load_atomic(_pointer(context, builder, *call), "acquire", 8)

    return types.int64(counters, types.intp), emit


@operation
def atomic_increment(_: Any, counters: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, *call: Any) -> None:
        builder.atomic_rmw("add", _pointer(context, builder, *call), ir.IntType(64)(1), "acq_rel")

    return types.none(counters, types.intp), emit


@operation
def atomic_advance(_: Any, counters: Any, index: Any, expected: Any) -> Any:
    """Add one to a counter if it still holds `expected`, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, old = _pointer(context, builder, signature, values), values[2]
        outcome = builder.cmpxchg(pointer, old, builder.add(old, old.type(1)), "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(counters, types.intp, types.int64), emit


def _prefetch(to_write: bool) -> Callable[..., Any]:
    def define(_: Any, array: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, *call: Any) -> None:
            address = builder.bitcast(_pointer(context, builder, *call), _POINTER)
            purpose, keep, data = _INT32(int(to_write)), _INT32(3), _INT32(1)
            call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, purpose, keep, data)

        return types.none(array, types.intp), emit

    return operation(define)


prefetch = _prefetch(to_write=False)
"""Start to fetch an element into cache. An offset past the end does no harm."""
prefetch_to_write = _prefetch(to_write=True)
"""The same, and take its line from the cores that have read it."""


@operation
def pause(_: Any) -> Any:
    """Leave the core to its other hardware thread for a moment."""

    def emit(context: Any, builder: Any, *_: Any) -> None:
        if X86:
            call_llvm(builder, "llvm.x86.sse2.pause", ir.VoidType())

    return types.none(), emit


@operation
def float_mode(_: Any) -> Any:
    def emit(context: Any, builder: Any, *_: Any) -> Any:
        slot = cgutils.alloca_once_value(builder, _INT32(0))
        if X86:
            call_llvm(
                builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), builder.bitcast(slot, _POINTER)
            )
        return builder.load(slot)

    return types.uint32(), emit


@operation
def set_float_mode(_: Any, mode: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if X86:
            slot = builder.bitcast(cgutils.alloca_once_value(builder, values[0]), _POINTER)
            call_llvm(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)

    return types.none(types.uint32), emit


@operation
def lowest_bit(_: Any, word: Any) -> Any:
    """The index of the lowest set bit of a uint64 that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(types.uint64), emit
