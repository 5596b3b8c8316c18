"""The functions of the macro language, such as `$INT(X)` and `$Fnx(PATH)`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Final, TypeAlias

from classad import ParseError
from classad.builtins import BUILTINS
from classad.interpreter import evaluate
from classad.model import Call, Datum, ListValue, Literal, Value
from classad.syntax import parse, unparse, walk
from matchmaker.config.dialects import Dialect
from matchmaker.config.language.errors import LanguageError, UnknowableError
from matchmaker.config.language.words import split_words, trim

FUNCTION_NAMES: Final = (
    "INT|REAL|STRING|EVAL|SUBSTR|CHOICE|RANDOM_CHOICE|RANDOM_INTEGER|BASENAME|DIRNAME|F(?i:[abdfnpquwx]*+)"
)
"""A pattern for the name of each function but `$ENV`, whose argument has the syntax of a macro."""

MacroLookup: TypeAlias = Callable[[str], str | None]
"""Returns the expanded value of a macro, or None if there is no macro of that name."""

_FORMAT: Final = re.compile(
    r"(?P<start>[^%]*%[-+ #0]*\d{0,3}(?:\.\d{0,3})?)l{0,2}(?P<conversion>[a-zA-Z])(?P<end>[^%]*)"
)
_SMALL_INTEGER: Final = re.compile(r"-?[0-9]{1,18}")


def call_function(
    function: str, body: str, lookup: MacroLookup, dialect: Dialect, directory: str | None = None
) -> str:
    """Return the result of `$function(body)`. `directory` is the one that `$Ff` puts before a relative path."""

    def resolve(argument: str) -> str:
        """An argument stands for the macro that it names, if there is one, and otherwise for itself."""
        value = lookup(argument)
        return argument if value is None else value

    first, *rest = (trim(argument) for argument in body.split(","))
    after_first = body.partition(",")[2]
    match function:
        case "INT":
            return _printf(after_first or "%d", int(_number(resolve(first))), "diuxXo")
        case "REAL":
            result = _printf(after_first or "%.16G", float(_number(resolve(first))), "eEfgG")
            return f"{result}.0" if after_first and "." not in result else result
        case "STRING":
            value = _evaluate(resolve(first))
            return _printf(after_first or "%s", value if type(value) is str else resolve(first), "s")
        case "EVAL":
            return _as_text(_evaluate(resolve(body)))
        case "SUBSTR":
            return _substring(lookup(first) or "", [int(_number(resolve(argument))) for argument in rest])
        case "CHOICE":
            items = re.split(r"\s*,\s*", resolve(rest[0]), flags=re.ASCII) if len(rest) == 1 else rest
            if not 0 <= (index := int(_number(resolve(first)))) < len(items):
                raise LanguageError(f"has no item {index}")
            return items[index]
        case "RANDOM_CHOICE" | "RANDOM_INTEGER":
            # The result is known only if there is just one to draw.
            if function == "RANDOM_INTEGER":
                outcomes = {first, rest[0] if rest else ""}
            elif rest or (listed := lookup(first)) is None:
                outcomes = {first, *rest}
            else:
                outcomes = set(split_words(listed))
            if len(outcomes) != 1:
                raise UnknowableError(f"each daemon draws its own ${function}")
            return outcomes.pop()
        case "BASENAME" if rest and dialect.basename_takes_suffix:
            name, suffix = _path_parts("nx", resolve(first)), rest[-1]
            return name[: len(name) - len(suffix)] if name.lower().endswith(suffix.lower()) else name
        case "BASENAME":
            return _path_parts("nx", resolve(body))
        case "DIRNAME":
            return _path_parts("p", resolve(body))
        case _:
            return _path_parts(function[1:].lower(), resolve(body), directory)


def _evaluate(text: str) -> Datum | None:
    """Evaluate a ClassAd expression in no ad. None if it does not parse."""
    try:
        tree = parse(text, old=True)
    except ParseError:
        return None
    called = (BUILTINS.get(node.name.lower()) for node in walk(tree) if isinstance(node, Call))
    if any(function and not function.deterministic for function in called):
        raise UnknowableError(f"`{text}` depends on when and where it is evaluated")
    return evaluate(tree)


def _number(text: str) -> float:
    value = int(text) if _SMALL_INTEGER.fullmatch(text) else _evaluate(text)
    if not (type(value) is int or type(value) is bool or (type(value) is float and math.isfinite(value))):
        raise LanguageError(f"needs a number, not `{text}`")
    return value


def _as_text(value: Datum | None) -> str:
    """Write a value as `$EVAL` does: a string has no quotes."""
    if type(value) is ListValue:
        return "{ " + ",".join(unparse(item) for item in value.items) + " }"
    if value is None or type(value) is str:
        return value or ""
    if isinstance(value, int | float | Value):
        return unparse(Literal(value))
    raise UnknowableError("$EVAL gives a nested ad or a time")


def _printf(form: str, value: object, conversions: str) -> str:
    """Format a value as C does, with a format that has exactly one of these conversions."""
    found = _FORMAT.fullmatch(form)
    if not found or found["conversion"] not in conversions:
        raise LanguageError(f"needs a format with one of %{', %'.join(conversions)}")
    if type(value) is int and found["conversion"] in "uxXo":
        value %= 1 << 64
    return "".join(found.groups()) % value


def _substring(text: str, bounds: list[int]) -> str:
    """`bounds` are a start and perhaps a length. A negative one counts from the end."""
    if not bounds:
        raise LanguageError("needs a start")
    return text[bounds[0] :][: bounds[1] if len(bounds) > 1 else None]


def _path_parts(options: str, path: str, directory: str | None = None) -> str:
    """Return what `$F` makes of a path.

    The options choose its parts: `p` the folder, `d` one more level of the folder, `n` the name and `x` the
    extension. `f` makes it absolute first. `b` drops a final slash or the extension's dot, `u` and `w` turn
    the slashes, and `q` adds double quotes, or with `a` single ones.
    """
    if len(path) > 1 and path[0] == path[-1] == '"':
        path = path[1:-1]
    if "f" in options and not path.startswith("/"):
        if directory is None:
            raise UnknowableError("$Ff depends on the daemon's working folder")
        path = f"{directory.rstrip('/')}/{path.removeprefix('./')}"
    if "u" in options:
        path = path.replace("\\", "/")
    cut = path.rfind("/") + 1
    folder, file = path[:cut], path[cut:]
    dot = file.rfind(".") if "." in file[1:] else len(file)  # a leading dot begins no extension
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
    if "q" not in options:
        return path
    return f"'{path}'" if "a" in options else f'"{path}"'
