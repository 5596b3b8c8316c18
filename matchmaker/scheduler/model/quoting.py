"""HTCondor's two syntaxes for arguments and for the environment. Bad text raises `ValueError`.

In the old syntax blanks part arguments and semicolons part variables. In the new one, blanks part both,
and single quotes keep a blank within a word.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Final

_BLANKS: Final = " \t\r\n"
_OLD_WORD: Final = re.compile(f"[^{_BLANKS}]+")
_QUOTED: Final = re.compile(r"'((?:[^']|'')*+)'")
_NEW_WORD: Final = re.compile(rf"(?:[^'{_BLANKS}]++|'(?:[^']|'')*+')++|'")
_NEEDS_QUOTES: Final = re.compile(f"['{_BLANKS}]+")
_IN_DOUBLE_QUOTES: Final = re.compile(r'"((?:[^"]++|"")*+)("?)(.*)', re.DOTALL)


def is_new_syntax(written: str) -> bool:
    """Whether a submit file's value is in the new syntax, which it marks with double quotes."""
    return written.startswith('"')


def strip_double_quotes(written: str) -> str:
    """Take off the double quotes that mark the new syntax in a submit file."""
    match = _IN_DOUBLE_QUOTES.match(written)
    if match is None or not match[2]:
        raise ValueError("the double quote is never closed")
    if match[3].strip(_BLANKS):
        raise ValueError('text follows the closing double quote; write "" for a double quote within')
    return match[1].replace('""', '"')


def unescape_old_arguments(written: str) -> str:
    """Turn each `\\"` of a submit file's value in the old syntax into a double quote."""
    if '"' in written.replace('\\"', ""):
        raise ValueError('write a double quote as \\", or put the whole value in double quotes')
    return written.replace('\\"', '"')


def split_old_arguments(text: str) -> list[str]:
    return _OLD_WORD.findall(text)


def split_new_arguments(text: str) -> list[str]:
    """Return the words, without their single quotes."""
    if "'" not in text:
        return split_old_arguments(text)
    words = _NEW_WORD.findall(text)
    if "'" in words:
        raise ValueError("a single quote is never closed; write '' within quotes for the character itself")
    return [_QUOTED.sub(lambda quoted: quoted[1].replace("''", "'"), word) for word in words]


def join_new_arguments(words: Iterable[str]) -> str:
    """Write words in the new syntax, with quotes only where they are needed."""
    return " ".join([_NEEDS_QUOTES.sub(_quote, word) or "''" for word in words])


def _quote(run: re.Match[str]) -> str:
    return "'" + run[0].replace("'", "''") + "'"


def parse_old_environment(text: str) -> dict[str, str]:
    return _variables(entry.lstrip(_BLANKS) for entry in re.split("[;\n]", text) if entry.strip(_BLANKS))


def parse_new_environment(text: str) -> dict[str, str]:
    return _variables(split_new_arguments(text))


def _variables(entries: Iterable[str]) -> dict[str, str]:
    """Split each `NAME=value`."""
    variables = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not name or not equals:
            raise ValueError(f"expected NAME=value, not {entry!r}")
        variables[name] = value
    return variables
