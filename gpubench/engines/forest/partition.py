"""Divides a node's rows between its children, keeping their order.

`codes` are the rows' in the chosen feature. Those up to `threshold` go left.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from gpubench.engines import simd
from gpubench.engines.forest.splitter import WIDTH
from gpubench.engines.jit import step
from gpubench.protocol import Array

_NO_CODE = 1 << 30
_AVX512 = "avx512f" in simd.CPU_FEATURES


@step
def codes_at_cut(codes: Array, threshold: int) -> tuple[int, int]:
    """The largest code on the left and the smallest on the right.

    Like `code_range`, it reads on into the padding, which repeats the first code.
    """
    last_left, first_right = simd.zeros(codes, WIDTH), simd.splat(np.int32(_NO_CODE), WIDTH)
    for start in range(0, len(codes), WIDTH):
        own = simd.load(codes, start, WIDTH)
        last_left = simd.maximum(last_left, simd.where(own <= threshold, own, 0))
        first_right = simd.minimum(first_right, simd.where(own > threshold, own, _NO_CODE))
    return simd.largest(last_left), simd.smallest(first_right)


@step
def partition(items: Array, codes: Array, threshold: int, spare: Array) -> int:
    """Move the left side's items to the front, and count them."""
    left = whole = 0
    if _AVX512:
        whole = len(items) - len(items) % WIDTH
        for start in range(0, whole, WIDTH):
            own, sides = simd.load(items, start, WIDTH), simd.load(codes, start, WIDTH)
            simd.store(spare, start - left, _packed(own, sides > threshold)[0])
            going, count = _packed(own, sides <= threshold)
            simd.store(items, left, going)
            left += count
    for position in range(whole, len(items)):
        items[np.uintp(left)] = spare[np.uintp(position - left)] = items[np.uintp(position)]
        left += codes[np.uintp(position)] <= threshold
    right = items[left:]
    for position in range(len(right)):
        right[position] = spare[position]
    return left


@simd.operation
def _packed(_: Any, vector: Any, mask: Any) -> Any:
    """The lanes where `mask` holds, moved to the front, and how many they are. Needs AVX-512."""
    result = types.Tuple((vector, types.int64))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, chosen = values
        name = f"llvm.x86.avx512.mask.compress.v{WIDTH}{lanes.type.element.intrinsic_name}"
        packed = simd.call_llvm(builder, name, lanes.type, lanes, lanes, chosen)
        count = builder.ctpop(builder.bitcast(chosen, ir.IntType(WIDTH)))
        return context.make_tuple(builder, result, (packed, builder.zext(count, ir.IntType(64))))

    return result(vector, mask), emit
