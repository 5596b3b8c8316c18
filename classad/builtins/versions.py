"""Functions on versions, which are strings in which runs of digits compare as numbers."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable

from classad.builtins.coercions import as_string
from classad.builtins.registry import Strict, builtin
from classad.model import ERROR, UNDEFINED, Datum, encode

_DIGITS = re.compile(rb"[0-9]*")


@builtin(
    "versioncmp",
    as_string,
    as_string,
    strict=Strict.UNDEFINED_FIRST,
    examples={'versioncmp("8.10", "8.9")': "1"},
)
def compare(left: str, right: str) -> int:
    """Below, at or above 0, as `left` is older than, the same as or newer than `right`."""
    ours, theirs = encode(left) + b"\0", encode(right) + b"\0"
    if ours == theirs:
        return 0
    at = next(at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    by_byte = _signed_char(ours[at]) - _signed_char(theirs[at])
    start = len(ours[:at].rstrip(b"0123456789"))
    our_digits, their_digits = (_DIGITS.findall(text, start)[0] for text in (ours, theirs))
    if not our_digits or not their_digits:
        return by_byte
    our_number, their_number = our_digits.lstrip(b"0") or b"0", their_digits.lstrip(b"0") or b"0"
    our_zeros, their_zeros = len(our_digits) - len(our_number), len(their_digits) - len(their_number)
    if our_zeros or their_zeros:  # a number with leading zeros is a fraction
        return their_zeros - our_zeros or by_byte
    return len(our_number) - len(their_number) or by_byte


def _signed_char(byte: int) -> int:
    return byte - 256 if byte > 127 else byte


def _declare_comparison(suffix: str, test: Callable[[int, int], bool], meaning: str) -> None:
    def ordered(left: str, right: str) -> bool:
        return test(compare(left, right), 0)

    ordered.__doc__ = f"Whether `left` is {meaning} `right`."
    examples = {f'version{suffix}("8.10", "8.9")': str(suffix.startswith("G")).lower()}
    builtin(f"version{suffix}", as_string, as_string, strict=Strict.UNDEFINED_FIRST, examples=examples)(
        ordered
    )


_declare_comparison("GT", operator.gt, "newer than")
_declare_comparison("GE", operator.ge, "at least")
_declare_comparison("EQ", operator.eq, "the same as")
_declare_comparison("LE", operator.le, "at most")
_declare_comparison("LT", operator.lt, "older than")


@builtin("version_in_range", examples={'version_in_range("9.0", "8.9", "10")': "true"})
def in_range(version: Datum, oldest: Datum, newest: Datum) -> Datum:
    """Whether the version lies between the two, ends included."""
    if oldest is UNDEFINED or newest is UNDEFINED:
        return UNDEFINED
    match as_string(oldest), as_string(version), as_string(newest):
        case str(low), str(middle), str(high):
            return compare(low, middle) <= 0 and compare(middle, high) <= 0
    return ERROR
