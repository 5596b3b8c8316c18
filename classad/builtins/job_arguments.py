"""Functions on a job's arguments and environment, which have an old (V1) and a new (V2) syntax."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from classad.builtins.coercions import items, small_integer, string
from classad.builtins.registry import Strict, builtin
from classad.model import ERROR, UNDEFINED, Datum, computed_list, encode

_SPACE = " \t\r\n"
_QUOTED = re.compile(r"'((?:[^']|'')*+)'")
_WORD = re.compile(rf"(?:[^{_SPACE}']|'(?:[^']|'')*+')++|'")
_NEEDS_QUOTES = re.compile(rf"[{_SPACE}']+")


def split_words(text: str) -> list[str] | None:
    """Split a V2 string into its words, or return None if a quote is left open."""
    words = _WORD.findall(text)
    return None if "'" in words else [_QUOTED.sub(lambda m: m[1].replace("''", "'"), word) for word in words]


def join_words(words: Iterable[str]) -> str:
    """Join words into a V2 string, quoting white space and quotes."""
    return " ".join(
        _NEEDS_QUOTES.sub(lambda m: "'" + m[0].replace("'", "''") + "'", w) or "''" for w in words
    )


@builtin("argsToList", string, small_integer, examples={"argsToList(\"-n 'a b'\")": '{ "-n","a b" }'})
def args_to_list(arguments: str, syntax: int = 2) -> Datum:
    """The words of an `Arguments` string, or with syntax 1 of an `Args` string."""
    words = re.findall(f"[^{_SPACE}]+", arguments) if syntax == 1 else split_words(arguments)
    return ERROR if words is None or syntax not in (1, 2) else computed_list(words)


@builtin("listToArgs", items, small_integer, reads_items=True, examples={'listToArgs({"a b"})': "\"a' 'b\""})
def list_to_args(words: list[Any], syntax: int = 2) -> Datum:
    """A list of words as an `Arguments` string, or with syntax 1 as an `Args` string."""
    if syntax not in (1, 2) or any(type(word) is not str for word in words):
        return ERROR
    if syntax == 2:
        return join_words(words)
    if any(char in word for word in words for char in _SPACE + "\f\v"):
        return ERROR
    return " ".join(words).lstrip(" ")


def _environment_string(settings: Iterable[str]) -> Datum:
    """Return `NAME=value` settings as a V2 string, sorted by name. A name's last setting wins."""
    variables: dict[str, str] = {}
    for setting in settings:
        name, equals, _ = setting.partition("=")
        if not name or not (equals or "$$" in name):
            return ERROR
        variables[name] = setting
    return join_words(variables[name] for name in sorted(variables, key=encode))


@builtin("envV1ToV2", string, strict=Strict.ERROR_FIRST, examples={'envV1ToV2("B=2;A=1")': '"A=1 B=2"'})
def env_v1_to_v2(env: str) -> Datum:
    """An `Env` string as an `Environment` string."""
    delimiter = env[0] if env and env[0] in "!#$%&*+,-/:;<>?@^`|~\x1f" else ";"
    settings = (part.lstrip(_SPACE) for part in re.split(f"[\n{re.escape(delimiter)}]", env))
    return _environment_string(filter(None, settings))


@builtin("mergeEnvironment", examples={'mergeEnvironment("A=1 B=2", undefined, "A=3")': '"A=3 B=2"'})
def merge_environment(*environments: Datum) -> Datum:
    """The `Environment` strings as one, in which the later settings win."""
    settings: list[str] = []
    for environment in environments:
        if environment is not UNDEFINED:
            words = split_words(environment) if isinstance(environment, str) else None
            if words is None:
                return ERROR
            settings += words
    return _environment_string(settings)
