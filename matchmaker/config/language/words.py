"""Dividing a user's text as HTCondor does: only ASCII has blanks and digits.

Python's own `strip`, `split` and `isdecimal` would also take a no-break space, or the digits of any script.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

BLANKS: Final = " \t\n\r\f\v"
_WORD: Final = re.compile(r"[^ \t\r\n,]+")


def trim(text: str) -> str:
    return text.strip(BLANKS)


def unquote(text: str) -> str:
    """Take off one pair of double quotes, if it encloses the text."""
    return text[1:-1] if text.startswith('"') and text.endswith('"') else text


def split_words(text: str) -> list[str]:
    """Return the items of a list that blanks or commas part."""
    return _WORD.findall(text)


def find_words(text: str) -> Iterator[re.Match[str]]:
    """Like `split_words`, with the place of each item."""
    return _WORD.finditer(text)


def split_at(separator: str, text: str) -> list[str]:
    """Return the items of a list whose items may hold blanks. Empty ones are left out."""
    return [item for part in text.split(separator) if (item := trim(part))]


def is_digits(text: str) -> bool:
    return text.isascii() and text.isdecimal()
