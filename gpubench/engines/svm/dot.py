"""The dot product of two words, on the best instruction that the CPU has for it.

A word is one float, or an int32 that holds several 8-bit codes: four bytes with VNNI, else two
int16. Every integer form is exact: none of these instructions saturates.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from gpubench.engines import simd
from gpubench.engines.simd import CPU_FEATURES, LANES

_VNNI = ("avx512vnni" if LANES == 16 else "avxvnni") in CPU_FEATURES

CODE_DTYPE = np.uint8 if _VNNI else np.int16
PANEL_BIAS = 128 if _VNNI else 0
"""VNNI multiplies unsigned by signed bytes, so the codes of a panel are lowered by this."""


def _add_products(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    """One register of int32 sums, each plus the dot product of its words in `a` and `b`."""
    if _VNNI:
        name = f"llvm.x86.avx512.vpdpbusd.{32 * LANES}"
        return simd.call_llvm(builder, name, sums.type, sums, a, b)
    if "avx2" in CPU_FEATURES:
        name = "llvm.x86.avx512.pmaddw.d.512" if LANES == 16 else "llvm.x86.avx2.pmadd.wd"
        halves = [builder.bitcast(v, ir.VectorType(ir.IntType(16), 2 * LANES)) for v in (a, b)]
        return builder.add(sums, simd.call_llvm(builder, name, sums.type, *halves))
    for half, operand in (builder.and_, 0xFFFF), (builder.lshr, 16):
        constant = sums.type([operand] * LANES)
        sums = builder.add(sums, builder.mul(half(a, constant), half(b, constant)))
    return sums


def _lanes(builder: Any, first: Any, second: Any, start: int, count: int) -> Any:
    numbers = ir.VectorType(ir.IntType(32), count)(list(range(start, start + count)))
    return builder.shuffle_vector(first, second, numbers)


def _add_word_products(builder: Any, *vectors: Any) -> Any:
    count = vectors[0].type.count
    if count == LANES:
        return _add_products(builder, *vectors)
    halves = [
        _add_word_products(builder, *(_lanes(builder, v, v, start, count // 2) for v in vectors))
        for start in (0, count // 2)
    ]
    return _lanes(builder, halves[0], halves[1], 0, count)


@simd.operation
def add_dot(_: Any, sums: Any, word: Any, words: Any) -> Any:
    """`sums` plus the dot product of the scalar `word` with each lane of `words`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        spread = simd.broadcast(context, builder, values[1], word, sums)
        if isinstance(word, types.Float):
            name = f"llvm.fmuladd.v{sums.lanes}f{word.bitwidth}"
            return simd.call_llvm(builder, name, spread.type, spread, values[2], values[0])
        return _add_word_products(builder, values[0], spread, values[2])

    return sums(sums, word, words), emit
