"""Register tiles: tuples of vectors, with loops over them that are unrolled as they compile."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types

from gpubench.engines.simd import VectorType, operation


def _lanes(indices: Sequence[int]) -> Any:
    return ir.VectorType(ir.IntType(32), len(indices))(list(indices))


@operation
def keep_rolled(_: Any) -> Any:
    """Stop LLVM from unrolling the loop around this, which would spill a tile's registers."""

    def emit(context: Any, builder: Any, *_: Any) -> None:
        nothing = builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        nothing.attributes.add("convergent")

    return types.none(), emit


@operation
def repeated(_: Any, value: Any, count: Any) -> Any:
    """A tuple of `count` times `value`."""
    result = types.UniTuple(types.unliteral(value), count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_tuple(builder, result, [values[0]] * len(result))

    return result(value, count), emit


@operation
def each(typing: Any, function: Any, items: Any, rest: Any) -> Any:
    """The tuple of `function(index, item, *rest)` for each of `items`."""
    call = typing.resolve_function_type(function, (types.intp, items.dtype, *rest), {})
    result = types.UniTuple(call.return_type, len(items))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        run = context.get_function(function, call)
        shared = [builder.extract_value(values[2], index) for index in range(len(rest))]
        outcomes = [
            run(builder, [ir.IntType(64)(index), builder.extract_value(values[1], index), *shared])
            for index in range(len(items))
        ]
        return context.make_tuple(builder, result, outcomes)

    return result(function, items, rest), emit


@operation
def joined(_: Any, vectors: Any) -> Any:
    """A power of two of vectors, end to end."""
    result = VectorType(vectors.dtype.dtype, vectors.dtype.lanes * len(vectors))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = [builder.extract_value(values[0], index) for index in range(len(vectors))]
        while len(parts) > 1:
            both = _lanes(range(2 * parts[0].type.count))
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [builder.shuffle_vector(*pair, both) for pair in pairs]
        return parts[0]

    return result(vectors), emit


@operation
def totals(_: Any, vector: Any, count: Any) -> Any:
    """The sums of 2 or 4 equal parts of a float vector, in far fewer steps than one by one."""
    result = VectorType(vector.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def add(sums: Any, first: list[int], distance: int) -> Any:
            both = (_lanes([index + shift for index in first]) for shift in (0, distance))
            return builder.fadd(*(builder.shuffle_vector(sums, sums, lanes) for lanes in both))

        # Pairs of parts are merged within groups of four lanes, where shuffles are cheapest.
        sums, size = values[0], vector.lanes // result.lanes
        for picks in [(0, size, 1, size + 1), (0, 1, size, size + 1)]:
            if sums.type.count > size:
                pairs = range(0, sums.type.count, 2 * size)
                first = [p + g + pick for p in pairs for g in range(0, size, 4) for pick in picks]
                sums = add(sums, first, 2)
        while (half := sums.type.count // 2) >= result.lanes:
            sums = add(sums, list(range(half)), half)
        return sums

    return result(vector, count), emit
