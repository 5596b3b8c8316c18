"""The functions of the configuration language, such as `$INT(X)` and `$Fnx(PATH)`."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable
from typing import Final, TypeAlias

from classad import ParseError
from classad.interpreter import evaluate
from classad.model import Call, Datum, ListValue, Literal
from classad.syntax import parse, unparse, walk

NAMES: Final = (
    "INT|REAL|STRING|EVAL|SUBSTR|CHOICE|RANDOM_CHOICE|RANDOM_INTEGER|BASENAME|DIRNAME|F[abdfnpquwx]*+"
)
Lookup: TypeAlias = Callable[[str], str | None]

_FORMAT: Final = re.compile(r"([^%]*%[-+ #0]*\d{0,3}(?:\.\d{0,3})?)l{0,2}([a-zA-Z])([^%]*)")
_VARYING: Final = frozenset({"random", "time", "userhome"})


class Misuse(Exception):
    """A call that HTCondor refuses."""


class Unknowable(Exception):
    """A call whose result depends on where or when HTCondor makes it."""


def environment(variable: str, fallback: str | None, allowed: bool) -> str:
    if not allowed:
        raise Unknowable(f"it takes {variable} from the daemon's environment")
    return os.environ.get(variable, "UNDEFINED" if fallback is None else fallback)


def call(function: str, body: str, lookup: Lookup, version: str) -> str:
    def text(argument: str) -> str:
        value = lookup(argument)
        return argument if value is None else value

    first, *rest = (argument.strip() for argument in body.split(","))
    form = body.partition(",")[2]
    match function:
        case "INT":
            return _format(form or "%d", int(_number(text(first))), "diuxXo")
        case "REAL":
            return _format(form or "%.16G", float(_number(text(first))), "eEfgG")
        case "STRING":
            value = _value(text(first))
            return _format(form or "%s", value if type(value) is str else text(first), "s")
        case "EVAL":
            return _spelled(_value(text(body)))
        case "SUBSTR":
            return _substring(lookup(first) or "", [int(_number(text(argument))) for argument in rest])
        case "CHOICE":
            items = re.split(r"\s*,\s*", text(rest[0])) if len(rest) == 1 else rest
            if not 0 <= (index := int(_number(text(first)))) < len(items):
                raise Misuse(f"has no item {index}")
            return items[index]
        case "RANDOM_CHOICE" | "RANDOM_INTEGER":
            if {first} != set(rest[:1] if function == "RANDOM_INTEGER" else [first, *rest]):
                raise Unknowable(f"each daemon draws its own ${function}")
            return first
        case "BASENAME" if rest and version != "23.9":
            return _path("nx", text(first)).removesuffix(form)
        case _:
            return _path({"BASENAME": "nx", "DIRNAME": "p"}.get(function, function[1:]), text(body))


def _value(text: str) -> Datum | None:
    try:
        tree = parse(text, old=True)
    except ParseError:
        return None
    if any(isinstance(node, Call) and node.name.lower() in _VARYING for node in walk(tree)):
        raise Unknowable(f"`{text}` depends on when and where it is evaluated")
    return evaluate(tree)


def _number(text: str) -> float:
    value = int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else _value(text)
    if not (type(value) is int or type(value) is bool or (type(value) is float and math.isfinite(value))):
        raise Misuse(f"needs a number, not `{text}`")
    return value


def _spelled(value: Datum | None) -> str:
    if type(value) is ListValue:
        return "{ " + ",".join(unparse(item) for item in value.items) + " }"
    if value is None or type(value) is str:
        return value or ""
    if isinstance(value, int | float):
        return unparse(Literal(value))
    raise Unknowable("$EVAL gives a nested ad or a time")


def _format(form: str, value: object, kinds: str) -> str:
    found = _FORMAT.fullmatch(form)
    if not found or found[2] not in kinds:
        raise Misuse(f"needs a format with one of %{', %'.join(kinds)}")
    if type(value) is int and found[2] in "uxXo":
        value %= 1 << 64
    return "".join(found.groups()) % value


def _substring(text: str, bounds: list[int]) -> str:
    if not bounds:
        raise Misuse("needs a start")
    return text[bounds[0] :][: bounds[1] if len(bounds) > 1 else None]


def _path(options: str, path: str) -> str:
    if len(path) > 1 and path[0] == path[-1] == '"':
        path = path[1:-1]
    if "f" in options and not path.startswith("/"):
        raise Unknowable("$Ff depends on the daemon's working folder")
    if "u" in options:
        path = path.replace("\\", "/")
    cut = path.rfind("/") + 1
    folder, file = path[:cut], path[cut:]
    dot = file.rfind(".") if "." in file else len(file)
    if "d" in options:
        folder = "/".join(folder.split("/")[-options.count("d") - 1 :])
    elif "p" not in options:
        folder = ""
    name = file[:dot] if "n" in options or (folder and "x" in options) else ""
    if set(options) & set("pdnx"):
        path = folder + name + (file[dot:] if "x" in options else "")
    if "b" in options and "n" not in options:
        path = path.removeprefix(".") if "x" in options else path.removesuffix("/")
    if "w" in options:
        path = path.replace("/", "\\")
    quote = "" if "q" not in options else "'" if "a" in options else '"'
    return quote + path + quote
