"""Single machine instructions that Python cannot express, as Numba intrinsics."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_WORD = ir.IntType(64)


def _as_real(_: Any, bits: Any) -> Any:
    return types.float64(types.int64), lambda _, builder, __, args: builder.bitcast(args[0], ir.DoubleType())


def _as_bits(_: Any, real: Any) -> Any:
    return types.int64(types.float64), lambda _, builder, __, args: builder.bitcast(args[0], _WORD)


def _trailing_zeros(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(0))


def _select(_: Any, test: Any, then: Any, otherwise: Any) -> Any:
    signature = types.int64(types.boolean, types.int64, types.int64)
    return signature, lambda _, builder, __, args: builder.select(*args)


def _operation(instruction: str) -> Callable[[int, int], int]:
    def typed(_: Any, left: Any, right: Any) -> Any:
        signature = types.int64(types.int64, types.int64)
        return signature, lambda _, builder, __, args: getattr(builder, instruction)(*args)

    return cast(Callable[[int, int], int], intrinsic(typed))


def _load_word(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.load(builder.bitcast(builder.gep(data, [args[1]]), _WORD.as_pointer()), align=1)

    return types.int64(array, types.int64), generate


as_real: Callable[[int], float] = intrinsic(_as_real)
as_bits: Callable[[float], int] = intrinsic(_as_bits)
trailing_zeros: Callable[[int], int] = intrinsic(_trailing_zeros)
select: Callable[[bool, int, int], int] = intrinsic(_select)  # `then if test else otherwise`, with no branch
load_word: Callable[[Any, int], int] = intrinsic(_load_word)  # eight bytes from any offset, unchecked

# As in C, these wrap around and round towards zero. Numba's own may assume that nothing overflows.
add, subtract, multiply = _operation("add"), _operation("sub"), _operation("mul")
quotient, remainder, shift_in_zeros = _operation("sdiv"), _operation("srem"), _operation("lshr")
