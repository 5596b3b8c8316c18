"""HTCondor's two syntaxes for arguments and for the environment. Bad text raises `ValueError`.

In the old syntax blanks part arguments and semicolons part variables. In the new one, blanks part both,
and single quotes keep a blank within a word.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

_BLANKS = " \t\r\n"
_OLD_WORD = re.compile(f"[^{_BLANKS}]+")
_QUOTED = re.compile(r"'((?:[^']|'')*+)'")
_NEW_WORD = re.compile(rf"(?:[^'{_BLANKS}]++|'(?:[^']|'')*+')++|'")
_NEEDS_QUOTES = re.compile(f"['{_BLANKS}]+")
_IN_DOUBLE_QUOTES = re.compile(r'"((?:[^"]++|"")*+)("?)(.*)', re.DOTALL)


def is_new_syntax(written: str) -> bool:
    return written.startswith('"')


def unwrap(written: str) -> str:
    """Take off the double quotes that mark the new syntax in a submit file."""
    match = _IN_DOUBLE_QUOTES.match(written)
    if match is None or not match[2]:
        raise ValueError("the double quote is never closed")
    if match[3].strip():
        raise ValueError('text follows the closing double quote; write "" for a double quote within')
    return match[1].replace('""', '"')


def unescape_old(written: str) -> str:
    if '"' in written.replace('\\"', ""):
        raise ValueError('write a double quote as \\", or put the whole value in double quotes')
    return written.replace('\\"', '"')


def split_old(text: str) -> list[str]:
    return _OLD_WORD.findall(text)


def split_new(text: str) -> list[str]:
    if "'" not in text:
        return split_old(text)
    words = _NEW_WORD.findall(text)
    if "'" in words:
        raise ValueError("a single quote is never closed; write '' within quotes for the character itself")
    return [_QUOTED.sub(lambda quoted: quoted[1].replace("''", "'"), word) for word in words]


def join_new(words: Iterable[str]) -> str:
    return " ".join([_NEEDS_QUOTES.sub(_quote, word) or "''" for word in words])


def _quote(run: re.Match[str]) -> str:
    return "'" + run[0].replace("'", "''") + "'"


def old_variables(text: str) -> dict[str, str]:
    return _variables(entry.lstrip() for entry in re.split("[;\n]", text) if entry.strip())


def new_variables(text: str) -> dict[str, str]:
    return _variables(split_new(text))


def _variables(entries: Iterable[str]) -> dict[str, str]:
    variables = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not name or not equals:
            raise ValueError(f"expected NAME=value, not {entry!r}")
        variables[name] = value
    return variables
