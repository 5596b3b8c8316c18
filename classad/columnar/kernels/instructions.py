"""Single machine instructions that Python cannot express, as Numba intrinsics."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_WORD = ir.IntType(64)
_BLOCK = ir.VectorType(ir.IntType(8), 64)  # LLVM cuts it into the vectors that the processor has
_REALS = ir.VectorType(ir.DoubleType(), _BLOCK.count)


def _as_real(_: Any, bits: Any) -> Any:
    return types.float64(types.int64), lambda _, builder, __, args: builder.bitcast(args[0], ir.DoubleType())


def _as_bits(_: Any, real: Any) -> Any:
    return types.int64(types.float64), lambda _, builder, __, args: builder.bitcast(args[0], _WORD)


def _trailing_zeros(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(0))


def _count_ones(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


def _select(_: Any, test: Any, then: Any, otherwise: Any) -> Any:
    signature = types.int64(types.boolean, types.int64, types.int64)
    return signature, lambda _, builder, __, args: builder.select(*args)


def _operation(instruction: str) -> Callable[[int, int], int]:
    def typed(_: Any, left: Any, right: Any) -> Any:
        signature = types.int64(types.int64, types.int64)
        return signature, lambda _, builder, __, args: getattr(builder, instruction)(*args)

    return cast(Callable[[int, int], int], intrinsic(typed))


def _load(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, loaded: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.load(builder.bitcast(builder.gep(data, [offset]), loaded.as_pointer()), align=1)


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, _BLOCK.count)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _BLOCK.count)(None))


def _load_word(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _load(context, builder, array, args[0], args[1], _WORD)

    return types.int64(array, types.int64), generate


def _equal_bytes(_: Any, array: Any, offset: Any, byte: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        block = _load(context, builder, array, args[0], args[1], _BLOCK)
        return builder.bitcast(builder.icmp_unsigned("==", block, _repeated(builder, args[2])), _WORD)

    return types.int64(array, types.int64, types.uint8), generate


def _bytes_between(_: Any, array: Any, offset: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        block = builder.sub(
            _load(context, builder, array, args[0], args[1], _BLOCK), _repeated(builder, args[2])
        )
        width = _repeated(builder, builder.sub(args[3], args[2]))
        return builder.bitcast(builder.icmp_unsigned("<=", block, width), _WORD)

    return types.int64(array, types.int64, types.uint8, types.uint8), generate


def _different_bytes(_: Any, one: Any, offset: Any, other: Any, other_offset: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        left = _load(context, builder, one, args[0], args[1], _BLOCK)
        right = _load(context, builder, other, args[2], args[3], _BLOCK)
        return builder.bitcast(builder.icmp_unsigned("!=", left, right), _WORD)

    return types.int64(one, types.int64, other, types.int64), generate


def _copy_block(_: Any, source: Any, offset: Any, target: Any, target_offset: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        place = builder.gep(context.make_array(target)(context, builder, args[2]).data, [args[3]])
        block = _load(context, builder, source, args[0], args[1], _BLOCK)
        builder.store(block, builder.bitcast(place, _BLOCK.as_pointer()), align=1)

    return types.void(source, types.int64, target, types.int64), generate


def _compared_reals(relation: str) -> Callable[[Any, int, float], int]:
    def typed(_: Any, array: Any, offset: Any, bound: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            block = _load(context, builder, array, args[0], args[1], _REALS)
            return builder.bitcast(builder.fcmp_ordered(relation, block, _repeated(builder, args[2])), _WORD)

        return types.int64(array, types.int64, types.float64), generate

    return cast(Callable[[Any, int, float], int], intrinsic(typed))


def _folded_product(_: Any, left: Any, right: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(args[0], wide), builder.zext(args[1], wide))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), _WORD)

    return types.int64(types.int64, types.int64), generate


as_real: Callable[[int], float] = intrinsic(_as_real)
as_bits: Callable[[float], int] = intrinsic(_as_bits)
trailing_zeros: Callable[[int], int] = intrinsic(_trailing_zeros)
count_ones: Callable[[int], int] = intrinsic(_count_ones)
select: Callable[[bool, int, int], int] = intrinsic(_select)  # `then if test else otherwise`, with no branch
load_word: Callable[[Any, int], int] = intrinsic(_load_word)  # eight bytes from any offset, unchecked
# These three look at 64 bytes, also unchecked, and give a bit for each.
equal_bytes: Callable[[Any, int, int], int] = intrinsic(_equal_bytes)
bytes_between: Callable[[Any, int, int, int], int] = intrinsic(_bytes_between)
different_bytes: Callable[[Any, int, Any, int], int] = intrinsic(_different_bytes)
copy_block: Callable[[Any, int, Any, int], None] = intrinsic(_copy_block)  # 64 bytes, unchecked
# These compare 64 reals with a bound in the same way.
reals_below, reals_at, reals_above = _compared_reals("<"), _compared_reals("=="), _compared_reals(">")
folded_product: Callable[[int, int], int] = intrinsic(_folded_product)  # the halves of 128 bits, XORed

# As in C, these wrap around and round towards zero. Numba's own may assume that nothing overflows.
add, subtract, multiply = _operation("add"), _operation("sub"), _operation("mul")
quotient, remainder, shift_in_zeros = _operation("sdiv"), _operation("srem"), _operation("lshr")
