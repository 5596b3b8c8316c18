"""`if`, `elif` and `else`, whose conditions may be unknown."""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass
from typing import Final

from matchmaker.config.dialects import defaults as stock
from matchmaker.config.language.functions import Misuse
from matchmaker.config.language.macro_table import Table
from matchmaker.config.language.text import HOLE, Origin

_WORDS: Final = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False}
_NUMBER: Final = re.compile(r"-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_VERSION: Final = re.compile(r"version\s*(<=?|>=?|==?|!=)\s*v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?")
_ORDERS: Final = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}


@dataclass
class Branch:
    """An open `if`: whether its present arm is `live`, and whether any arm so far was. None is unknown."""

    origin: Origin
    live: bool | None
    taken: bool | None
    closed: bool = False

    def enter(self, condition: bool | None) -> None:
        if self.taken or condition is False:
            self.live = False
        else:
            self.live = condition if self.taken is False else None
            self.taken = condition


def holds(condition: str, table: Table) -> bool | None:
    """For a condition whose macros have been expanded."""
    if HOLE in condition:
        return None
    condition = condition.strip().lower()
    value = _plain(condition.removeprefix("!").strip(), table)
    return value if value is None else value != condition.startswith("!")


def _plain(condition: str, table: Table) -> bool | None:
    if not condition or condition in _WORDS:
        return _WORDS.get(condition, False)
    if _NUMBER.fullmatch(condition):
        return float(condition) != 0
    if found := _VERSION.fullmatch(condition):
        asked = tuple(int(part) for part in found.groups()[1:] if part)
        ours = stock.release(table.setting.version)[: len(asked)]
        return bool(_ORDERS.get(found[1], operator.eq)(ours, asked))
    match condition.split():
        case ["defined"]:
            return False
        case ["defined", "use", name]:
            known = stock.templates(table.setting.version)
            return name in known or any(key.startswith(name.removesuffix(":") + ":") for key in known)
        case ["defined", name] if re.fullmatch(r"[\w./]+", name):
            return name in _WORDS or bool(_NUMBER.fullmatch(name)) or _defined(name, table)
    raise Misuse(
        f"`{condition}` is no condition: HTCondor takes a number, true, false, `defined NAME` "
        "or `version >= X.Y`; for an expression, put it in a macro and write `if $INT(MACRO)`"
    )


def _defined(name: str, table: Table) -> bool | None:
    table.mentioned.add(name)
    definition = table.find(name)
    if definition is None:
        return None if table.gaps or (table.setting.tolerant and not table.whole) else False
    if definition.doubt or set(definition.value.string) == {HOLE}:
        return None
    return bool(definition.value.string)
