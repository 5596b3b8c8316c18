"""Functions that test a value's type or convert it."""

from __future__ import annotations

from classad.builtins.coercions import as_integer, as_real, as_string
from classad.builtins.registry import Strict, builtin
from classad.builtins.traits import RowKernel
from classad.model import ERROR, NUMBERS, UNDEFINED, AbsTime, AdValue, Datum, ListValue, RelTime, lower


@builtin(
    "isUndefined",
    row_kernel=RowKernel.IS_UNDEFINED,
    examples={"isUndefined(NoSuchName)": "true", "isUndefined(error)": "false"},
)
def is_undefined(value: Datum) -> bool:
    """Whether the value is `undefined`."""
    return value is UNDEFINED


@builtin("isError", row_kernel=RowKernel.IS_ERROR, examples={"isError(1 / 0)": "true"})
def is_error(value: Datum) -> bool:
    """Whether the value is `error`."""
    return value is ERROR


def _declare_type_test(
    name: str, kind: type, noun: str, example: str, row_kernel: RowKernel | None = None
) -> None:
    def test(value: Datum) -> bool:
        return type(value) is kind

    test.__doc__ = f"Whether the value is {noun}."
    builtin(name, row_kernel=row_kernel, examples={f"{name}({example})": "true"})(test)


_declare_type_test("isBoolean", bool, "`true` or `false`", "1 < 2", RowKernel.IS_BOOLEAN)
_declare_type_test("isInteger", int, "an integer", "7 / 2", RowKernel.IS_INTEGER)
_declare_type_test("isReal", float, "a real", "7 / 2.0", RowKernel.IS_REAL)
_declare_type_test("isString", str, "a string", '""', RowKernel.IS_STRING)
_declare_type_test("isList", ListValue, "a list", "{}")
_declare_type_test("isClassAd", AdValue, "an ad", "[a = 1]")
_declare_type_test("isAbsTime", AbsTime, "an absolute time", "absTime(0)")
_declare_type_test("isRelTime", RelTime, "a relative time", "relTime(60)")


@builtin(
    "int",
    as_integer,
    strict=Strict.ERROR_FIRST,
    row_kernel=RowKernel.TO_INTEGER,
    examples={"int(-2.9)": "-2", 'int("12 GB")': "12"},
)
def to_integer(value: int) -> int:
    """An integer, rounded towards zero. A string is read as far as it is a number."""
    return value


@builtin(
    "real",
    as_real,
    strict=Strict.ERROR_FIRST,
    row_kernel=RowKernel.TO_REAL,
    examples={'real("2.5")': "2.5", 'real("x")': "error"},
)
def to_real(value: float) -> float:
    """A real. A string is read as far as it is a number, and may be `INF` or `NaN`."""
    return value


@builtin("string", as_string, strict=Strict.ERROR_FIRST, examples={"string(1.5)": '"1.500000000000000E+00"'})
def to_string(value: str) -> str:
    """A string as it is, and any other value as it would be written."""
    return value


@builtin("bool", strict=Strict.ERROR_FIRST, examples={"bool(2)": "true", 'bool("False")': "false"})
def to_boolean(value: Datum) -> Datum:
    """A number is true unless it is 0. Of strings, only `true` and `false` have a value."""
    if type(value) in NUMBERS:
        return value != 0
    if isinstance(value, str):
        return {"true": True, "false": False}.get(lower(value), UNDEFINED)
    return abs(value.seconds) >= 1 if isinstance(value, RelTime) else ERROR
