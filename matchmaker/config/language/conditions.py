"""The conditions of `if` and `elif`, and which lines they let through. A truth value of None is unknown."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from matchmaker.config.dialects import release_number, template_texts
from matchmaker.config.language.errors import LanguageError
from matchmaker.config.language.macro_table import MacroTable
from matchmaker.config.language.text import HOLE, Origin
from matchmaker.config.language.words import trim

MAX_IF_DEPTH: Final = 62

_TRUTH_WORDS: Final = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False}
_NUMBER: Final = re.compile(r"-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII)
# HTCondor wants a blank somewhere in a version test, and ignores whatever follows the third number.
_VERSION_TEST: Final = re.compile(
    r"(?=.*\s)version\s*(?P<operator><=?|>=?|==?|!=)\s*v?(?P<number>\d{1,9}(?:\.\d{1,9}){1,2})(?:\.[\d.]*)?",
    re.ASCII,
)
_OLDEST_MAJOR_VERSION: Final = 6
_COMPARISONS: Final = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass
class _OpenIf:
    """An `if` whose `endif` has not been reached."""

    origin: Origin
    is_active: bool | None = False
    """Whether the lines of the present arm are read."""
    was_taken: bool | None = False
    """Whether this arm or an earlier one is read."""
    in_else: bool = False

    def enter_arm(self, condition: bool | None) -> None:
        if self.was_taken or condition is False:
            self.is_active = False
        else:
            self.is_active = condition if self.was_taken is False else None
            self.was_taken = condition


class IfStack:
    """The `if`s that are open in one file or template."""

    def __init__(self) -> None:
        self._open: list[_OpenIf] = []

    @property
    def innermost(self) -> Origin | None:
        """Where the innermost open `if` is. None outside all of them."""
        return self._open[-1].origin if self._open else None

    @property
    def is_active(self) -> bool | None:
        """Whether the lines here are read."""
        if not self._open:
            return True
        arms = [each.is_active for each in self._open]
        if False in arms:
            return False
        return None if None in arms else True

    def advance(self, keyword: str, origin: Origin, test: Callable[[], bool | None]) -> None:
        """Act on an `if`, `elif`, `else` or `endif`. The condition is tested only if it matters."""
        if keyword == "if":
            if len(self._open) >= MAX_IF_DEPTH:
                raise LanguageError(f"`if` is nested more than {MAX_IF_DEPTH} deep")
            self._open.append(_OpenIf(origin))
        elif not self._open:
            raise LanguageError(f"this `{keyword}` has no `if`")
        if keyword == "endif":
            self._open.pop()
            return
        *outer, current = self._open
        if current.in_else:
            raise LanguageError("only `endif` may follow `else`")
        current.in_else = keyword == "else"
        if current.was_taken or any(each.is_active is False for each in outer):
            current.is_active = False
            return
        condition = None
        try:
            condition = current.in_else or test()
        finally:  # a tolerant reader goes on after a bad condition, which is then unknown
            current.enter_arm(condition)


def evaluate_condition(condition: str, table: MacroTable) -> bool | None:
    """Return the truth of a condition whose macros have been expanded."""
    if HOLE in condition:
        return None
    condition = trim(condition).lower()
    value = _evaluate_positive(trim(condition.removeprefix("!")), table)
    return value if value is None else value != condition.startswith("!")


def _evaluate_positive(condition: str, table: MacroTable) -> bool | None:
    if not condition or condition in _TRUTH_WORDS:
        return _TRUTH_WORDS.get(condition, False)
    if _NUMBER.fullmatch(condition):
        return float(condition) != 0
    if test := _VERSION_TEST.fullmatch(condition):
        asked = tuple(map(int, test["number"].split(".")))
        if asked[0] >= _OLDEST_MAJOR_VERSION:
            ours = release_number(table.options.version)[: len(asked)]
            return bool(_COMPARISONS[test["operator"]](ours, asked))
    match re.findall(r"\S+", condition, re.ASCII):
        case ["defined"]:
            return False
        case ["defined", "use", name]:
            templates, category = template_texts(table.options.version), name.removesuffix(":")
            return name in templates or any(key.startswith(f"{category}:") for key in templates)
        case ["defined", name] if name in _TRUTH_WORDS or _NUMBER.fullmatch(name):
            return True
        case ["defined", name] if re.fullmatch(r"[\w./]+", name, re.ASCII):
            return _is_defined(name, table)
    raise LanguageError(
        f"`{condition}` is no condition: HTCondor takes a number, true, false, `defined NAME` "
        "or `version >= X.Y`; for an expression, put it in a macro and write `if $INT(MACRO)`"
    )


def _is_defined(name: str, table: MacroTable) -> bool | None:
    """A macro is defined if it has any text before expansion."""
    table.mentioned.add(name)
    definition = table.find(name)
    if definition is None:
        return None if table.unread_includes or table.may_be_set_elsewhere else False
    if definition.uncertainty or (definition.value.length and not definition.value.has_known_text):
        return None
    return bool(definition.value.length)
