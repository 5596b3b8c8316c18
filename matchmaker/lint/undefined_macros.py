"""The macros that a config uses and does not define, and whether each is a mistake or arrives from elsewhere.

A repository seldom holds all of a config: a pilot's script appends lines, Puppet writes another file, and the
environment has `_CONDOR_*`. So a name is a mistake only if there is evidence for that.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from matchmaker.config import (
    Definition,
    MacroTable,
    MacroUse,
    NameUses,
    find_macros,
    is_dump,
    is_knob,
    is_root_file,
    knob_defaults,
    misspelt_knob,
    split_prefix,
    template_texts,
)
from matchmaker.lint.knob_usage import is_expression_knob
from matchmaker.lint.near_misses import NameIndex, edits_allowed, likely_meant

MAX_FORGOTTEN: Final = 2
"""A config that lacks more macros than this is taken to get them from elsewhere."""
MAX_DIAGNOSED: Final = 500
"""Only among so many undefined macros are slips looked for."""

_SECONDS_IN: Final = {"second": "1", "day": "(24 * $(HOUR))", "week": "(7 * 24 * $(HOUR))"}
_DESKTOP_VALUES: Final = "FEATURE:UWCS_Desktop_Policy_Values"
_DETECTED: Final = (
    "FULL_HOSTNAME",
    "HOSTNAME",
    "IP_ADDRESS",
    "USERNAME",
    "DETECTED_CPUS",
    "DETECTED_CORES",
    "DETECTED_MEMORY",
)
_SHORT_BUILT_INS: Final = ("HOUR", "LOG", "LOCK", "RUN", "BIN", "SBIN", "LIB", "SPOOL")
_KIND_OF_THING: Final = re.compile(r"[cgt]pu|(?<![a-z])[a-z](?![a-z])")
"""Matches what sets siblings apart on purpose: GPU_START from CPU_START, and LAB_A from LAB_B."""
_EXPANDED_LATER: Final = re.compile(
    r"(\w+\.)?(job_transform_|job_router_(route|transform)_|submit_template_)(?!names$)"
)
"""Matches the knobs that have macros of their own, which are expanded against a job."""
_CONDITION: Final = re.compile(r"^[ \t]*(?:el)?if[ \t!]+(?:defined[ \t]+|\$\()(\w+)\)?[ \t\r]*$", re.I | re.M)


class UndefinedMacro(NamedTuple):
    """A name that no source defines, and its first use."""

    use: MacroUse
    advice: str
    """How to put it right, if there is evidence that it is a mistake. Otherwise empty."""
    meant: Definition | None = None
    """The author's own macro that it is a slip of."""


def undefined_macros(table: MacroTable) -> dict[str, UndefinedMacro]:
    """Return each macro, by its name in lower case, that a value in use refers to and that nothing defines."""
    live = [each for last in table.definitions.values() for each in _live_definitions(last) if each.by_author]
    defined = {split_prefix(key)[1] for key in table.definitions}
    uses = [
        (definition, use, has_default)
        for definition in live
        for use, has_default in _uses_in(definition)
        if use.name.lower() not in defined and _is_undefined(table, use.name.lower())
    ]
    if not uses:
        return {}
    mentions = NameUses(table)
    names = _Names(table, unused=[each.name for each in live if not _is_read(each.name, mentions)])
    found: dict[str, UndefinedMacro] = {}
    for definition, use, has_default in uses:
        if use.name.lower() not in found and _is_read(definition.name, mentions):
            is_diagnosed = len(found) < MAX_DIAGNOSED
            macro = (
                names.diagnose(use, definition, has_default=has_default)
                if is_diagnosed
                else UndefinedMacro(use, "")
            )
            if macro.advice or not has_default:
                found[use.name.lower()] = macro
    return found


def appended_to_nothing(table: MacroTable) -> Iterator[tuple[MacroUse, str]]:
    """Yield the `$(X)` of each `X = $(X) || ...` that has no earlier value to join to, with that operator."""
    for last in table.definitions.values():
        first = last.history()[0] if last.extends else last
        if not (first.by_author and first.extends and _is_empty_by_default(table, first.name.lower())):
            continue
        text, own = first.written, rf"(\$\({re.escape(first.name)}\))"
        if found := re.match(rf"(?i)[\s(]*{own}[\s)]*(&&|\|\|)", text.string):
            yield MacroUse(first.name, text, *found.span(1)), found[2]
        elif found := re.search(rf"(?i)(&&|\|\|)[\s(]*{own}[\s)]*$", text.string):
            yield MacroUse(first.name, text, *found.span(2)), found[1]


def macros_from_elsewhere(table: MacroTable) -> frozenset[str]:
    """Return the undefined macros that are taken to be set outside the input. There are none if it is a whole config.

    It is if it is a dump; or a text or a root file, with no template, that lacks very few.
    """
    if any(map(is_dump, table.files.values())):
        return frozenset()
    unexplained = {key for key, macro in undefined_macros(table).items() if not macro.advice}
    is_text = "config_root" not in table.options.facts  # which reading a path sets
    looks_whole = (is_text or any(map(is_root_file, table.files))) and not table.templates
    if looks_whole and table.is_complete and sum(not is_knob(key) for key in unexplained) <= MAX_FORGOTTEN:
        return frozenset()
    tested = {name.lower() for text in table.files.values() for name in _CONDITION.findall(text)}
    unexplained |= {key for key in tested if key not in table.definitions and _is_undefined(table, key)}
    begun_elsewhere = {use.name.lower() for use, _ in appended_to_nothing(table)}
    return frozenset(key for key in unexplained if not is_expression_knob(key)) | begun_elsewhere


def _live_definitions(last: Definition) -> Iterator[Definition]:
    """Yield the assignments that may be part of a macro's value."""
    definition: Definition | None = last
    while definition:
        yield definition
        definition = definition.previous if definition.extends or definition.uncertainty else None


def _uses_in(definition: Definition) -> Iterator[tuple[MacroUse, bool]]:
    """Yield each macro that an assignment names, also as the argument of `$INT`, and whether it has a default."""
    text = definition.written
    if "$" not in text.string or _EXPANDED_LATER.match(definition.name.lower()):
        return
    for found in find_macros(text.string):
        name = found["body"].partition(",")[0] if found["function"] in ("INT", "REAL") else found["name"]
        if name and name.isidentifier() and name.upper() != "DOLLAR":
            yield MacroUse(name, text, *found.span()), found["default"] is not None


def _is_undefined(table: MacroTable, key: str) -> bool:
    return key in table.options.from_elsewhere or table.default(key) is None


def _is_empty_by_default(table: MacroTable, key: str) -> bool:
    return key in table.options.from_elsewhere or not ((default := table.default(key)) and default.length)


def _is_read(name: str, mentions: NameUses) -> bool:
    return name in mentions or is_knob(split_prefix(name)[1])


class _Names:
    """The names that an undefined one may have been meant for. `unused` are the author's that nothing reads."""

    def __init__(self, table: MacroTable, unused: list[str]) -> None:
        self._table, self._unused = table, NameIndex(unused)
        version = table.options.version
        self._own = NameIndex(each.name for each in table.definitions.values())
        self._built_in = NameIndex([*_DETECTED, *map(str.upper, knob_defaults(version))])
        desktop = template_texts(version).get(_DESKTOP_VALUES.lower(), "")
        self._desktop_values = set(re.findall(r"(?m)^\w+", desktop.lower()))

    def diagnose(self, use: MacroUse, user: Definition, *, has_default: bool) -> UndefinedMacro:
        key = use.name.lower()
        if not has_default and key in self._desktop_values:
            return UndefinedMacro(use, f"only old root files had this: add `use {_DESKTOP_VALUES}`")
        if is_knob(key) and not misspelt_knob(key):
            return UndefinedMacro(use, "")
        # A macro that nothing uses was defined for something, so it may be a little further off.
        meant = self._unused.likely_meant(key, edits_allowed(key, is_suspect=True), shortest=3)
        meant = meant or (None if has_default else self._own.likely_meant(key, shortest=4))
        if meant and _KIND_OF_THING.sub("", key) == _KIND_OF_THING.sub("", meant.lower()):
            meant = None
        if not has_default:
            meant = (
                meant
                or misspelt_knob(use.name)
                or self._built_in.likely_meant(key)
                or likely_meant(key, _SHORT_BUILT_INS, shortest=3)
            )
        if meant and not self._would_refer_to_itself(meant, use, user):
            return UndefinedMacro(use, f"write `$({meant})`", self._table.definitions.get(meant.lower()))
        if not has_default and (value := _SECONDS_IN.get(key.removesuffix("s"))):
            return UndefinedMacro(use, f"only MINUTE and HOUR are built in: add `{use.name} = {value}`")
        return UndefinedMacro(use, "")

    def _would_refer_to_itself(self, meant: str, use: MacroUse, user: Definition) -> bool:
        """Return whether the correction would give `X = $(X)`, or a circle of two macros."""
        if meant.lower() == user.name.lower():
            return user.written.string.strip() == use.written
        other = self._table.definitions.get(meant.lower())
        return other is not None and any(
            each.name.lower() == user.name.lower() for each, _ in _uses_in(other)
        )
