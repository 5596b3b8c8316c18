"""Reading and spelling strings, numbers and names.

HTCondor's strings are bytes. Ours are UTF-8 text in which any other byte is a surrogate escape.
"""

from __future__ import annotations

import math
import re

from classad.errors import ParseError
from classad.model import ERROR, UNDEFINED, Scalar, decode, encode, why_unencodable

CONSTANTS: dict[str, Scalar] = {"true": True, "false": False, "undefined": UNDEFINED, "error": ERROR}
RESERVED_WORDS = frozenset({*CONSTANTS, "is", "isnt", "parent"})

_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)", re.DOTALL)
_QUOTED_PART = {quote: re.compile(rf"{quote}((?:[^{quote}\\]++|\\.)*+){quote}", re.DOTALL) for quote in "\"'"}
_BYTE_ESCAPES = {
    **{byte: f"\\{byte:03o}" for byte in (*range(32), *range(127, 256))},
    **{ord(control): "\\" + letter for letter, control in _CONTROLS.items()},
    ord("\\"): "\\\\",
}


def read_number(spelling: str) -> int | float:
    """Return the value of an integer or a real, which may have a minus sign."""
    digits = spelling.removeprefix("-")
    if not digits.isdigit():
        return float(spelling)
    # HTCondor lets `-010` through as -10, but not `010` or `-08`.
    if digits[0] == "0" and len(digits) > 1 and (digits == spelling or "8" in digits or "9" in digits):
        raise ParseError("an integer cannot start with 0")
    digits = digits.lstrip("0")
    if not 0 < len(digits) <= 19:
        return 0
    value = -int(digits) if spelling[0] == "-" else int(digits)
    return value if -(2**63) <= value < 2**63 else 0  # HTCondor reads what does not fit as 0


def read_string(spelling: str, old: bool) -> str:
    """Return the value of a string or a quoted name, given with its quotes."""
    if not old and not spelling.isascii():  # configs, in old syntax, use such halves as marks
        check_encodable(spelling)
    quote, value = spelling[0], spelling[1:-1]
    if old:
        value = value.replace("\\" + quote, quote)
    elif "\\" in value or quote in value:
        value = _ESCAPE.sub(_unescape, "".join(_QUOTED_PART[quote].findall(spelling)))
        value = decode(encode(value))  # octal escapes may add up to a character
    if "\0" in value:
        raise ParseError("a string cannot hold a NUL character")
    return value


def _unescape(match: re.Match[str]) -> str:
    escape = match[1]
    if escape[0] in "01234567":
        return decode(bytes([int(escape, 8)]))
    return _CONTROLS.get(escape, escape)


def check_encodable(text: str) -> None:
    """Raise `ParseError` if the text holds half of a surrogate pair."""
    if cause := why_unencodable(text):
        raise ParseError(cause)


def spell_string(value: str, old: bool = False, quote: str = '"') -> str:
    """Return a string in quotes. New syntax escapes every byte that is not printable ASCII."""
    if not old:
        if not value.isascii():
            check_encodable(value)
        value = encode(value).decode("latin-1").translate(_BYTE_ESCAPES)
    return quote + value.replace(quote, "\\" + quote) + quote


def spell_real(value: float, old: bool = False, exact: bool = False) -> str:
    """Return a real with the 16 digits that HTCondor prints. `exact` adds the 17th where the value needs it."""
    if value == 0:
        return f"{value:.1f}"
    if not math.isfinite(value):
        return 'real("NaN")' if math.isnan(value) else 'real("INF")' if value > 0 else 'real("-INF")'
    text = f"{value:.16G}" if old else f"{value:.15E}"
    if exact and float(text) != value:
        text = f"{value:.17G}" if old else f"{value:.16E}"
    return text if "." in text or "E" in text else text + ".0"


def is_plain_name(name: str) -> bool:
    """Return whether a name can be written without quotes."""
    return name.isascii() and name.isidentifier() and name.lower() not in RESERVED_WORDS


def spell_name(name: str, old: bool = False) -> str:
    """Return a name as it must be written: in single quotes, unless it is plain."""
    return name if is_plain_name(name) else spell_string(name, old, "'")


def name_order(name: str) -> tuple[int, str]:
    """Return the key by which HTCondor keeps, and so prints, the attributes of an ad."""
    return len(name), name.lower()
