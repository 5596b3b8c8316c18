"""Rules for a value that its knob cannot take."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Final

from matchmaker.config import (
    CatalogueEntry,
    catalogue_entry,
    dialect_named,
    family_of,
    find_knob,
    is_knob,
    leading_number,
    split_prefix,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import number_in, refusal_of, settings, text_of
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.messages import spell_duration
from matchmaker.lint.rules.registry import rule

_EFFECT_OF_REFUSAL: Final = {
    "": "a daemon that reads it exits",
    "TOOL": "the tools that read it refuse it",
    "DEFRAG": "condor_defrag exits when it reads it",
}
_PRIORITY_FACTORS: Final = ("DEFAULT_PRIO_FACTOR", "REMOTE_PRIO_FACTOR", "NICE_USER_PRIO_FACTOR")

_COMMENT: Final = re.compile(r'[^"]*?(#)')
_QUANTITY: Final = re.compile(r"(\d{1,15}(?:\.\d{1,15})?) *([a-z]+)", re.IGNORECASE | re.ASCII)
_SCALES: Final = {
    "seconds": {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3600, "d|days?": 86400},
    "MiB": {"mi?b?": 1, "gi?b?": 2**10, "ti?b?": 2**20},
    "KiB": {"ki?b?": 1, "mi?b?": 2**10, "gi?b?": 2**20, "ti?b?": 2**30},
}
_TRUTH_OF_WORD: Final = dict.fromkeys(("yes", "y", "on", "t", "enabled"), True) | dict.fromkeys(
    ("no", "n", "off", "f", "disabled"), False
)


@rule("CA047", bad="NEGOTIATOR_CONSIDER_PREEMPTION = no", good="NEGOTIATOR_CONSIDER_PREEMPTION = False")
def invalid_setting(context: LintContext) -> Iterator[Finding]:
    """A knob that takes a number, or True or False, has another value, or a number out of its range.

    HTCondor takes any expression that gives one, such as `12 * 3600`. It takes no units, quotes or `yes`, and
    no comment after the value. For most knobs the daemon then exits.
    """
    version = context.configs["STARTD"].release
    for knob, entry in settings(context, lambda name: _typed_entry(name, version)):
        if wanted := _refusal_if_sure(knob, entry):
            reader = entry.reader.lower().replace("_", " ")
            effect = _EFFECT_OF_REFUSAL.get(entry.reader, f"the {reader} exits when it reads it")
            yield _invalid(knob, wanted, effect)
    for knob, (entry, effect) in settings(context, _lenient_entry):
        if wanted := _refusal_if_sure(knob, entry):
            yield _invalid(knob, wanted, effect)
    for knob, _ in settings(context, lambda name: name in _PRIORITY_FACTORS or None):
        taken = leading_number(text_of(knob))  # the accountant evaluates nothing
        if knob.text.known and text_of(knob)[len(taken) :].lstrip()[:1] not in ("", "#"):
            yield _invalid(knob, "a plain number", f"the negotiator reads it as {taken or 0}")


def _typed_entry(name: str, version: str) -> CatalogueEntry | None:
    entry = catalogue_entry(name)
    if entry and entry.type and not entry.is_gone_from(version) and not entry.is_newer_than(version):
        return entry
    return None


def _lenient_entry(name: str) -> tuple[CatalogueEntry, str] | None:
    """Return the type of a knob whose daemon runs on with a bad value, and what it does in that case."""
    if name == "DISK":
        return CatalogueEntry("long"), "the startd does not take it as written"
    if name.endswith("_PARTITIONABLE") and (member := family_of(name)) and not member.tag:
        return CatalogueEntry("boolean"), "the startd takes it for False"
    return None


def _refusal_if_sure(knob: KnobValue, entry: CatalogueEntry) -> str | None:
    if knob.text.known:
        return refusal_of(knob, entry)
    if entry.type != "initial" and _COMMENT.match(knob.source):  # whatever the unknown part is
        return "True or False" if entry.type == "boolean" else "a number"
    return None


def _invalid(knob: KnobValue, wanted: str, effect: str) -> Finding:
    message = f"{knob.name} must be {wanted}, not {knob.quote()}, so {effect}"
    return Finding(knob.place(), message, _advice(knob), severity="error")


def _advice(knob: KnobValue) -> str:
    text = text_of(knob)
    if _COMMENT.match(text):
        return "a comment must have a line of its own"
    if odd := next((char for char in text if not char.isascii()), None):
        return f"retype it without the character U+{ord(odd):04X} {unicodedata.name(odd, '')}".rstrip()
    if text[0] in "\"'":
        return "remove the quotes"
    if text.lower() in _TRUTH_OF_WORD:
        return f"write {_TRUTH_OF_WORD[text.lower()]}"
    if quantity := _QUANTITY.fullmatch(text):
        row = find_knob(split_prefix(knob.name)[1])
        for spellings, scale in _SCALES.get(row.unit if row else "", {}).items():
            if row and re.fullmatch(spellings, quantity[2].lower()):
                return f"it is in {row.unit}: write {round(float(quantity[1]) * scale)}"
        return "write a number with no unit"
    if text.isidentifier() and (knob.config.table.find(text) or is_knob(text)):
        return f"for the macro's value, write $({text})"
    return ""


_IF_EMPTY_SINCE_25_0: Final = {
    "START": (True, "it keeps no job out"),
    "SUSPEND": (False, "it suspends no job"),
    "CONTINUE": (True, "a suspended job resumes at once"),
    "PREEMPT": (False, "it evicts no job"),
    "KILL": (False, "it cuts no job's vacate time short"),
    "WANT_SUSPEND": (False, "no job is suspended"),
    "WANT_VACATE": (True, "an evicted job gets its vacate time"),
}
"""What a newer startd takes each of these for if it is empty, and what follows. An older one exits."""
_ALWAYS_REQUIRED: Final = {
    "MACHINEMAXVACATETIME": "the startd",
    "DEFRAG_WHOLE_MACHINE_EXPR": "condor_defrag",
    "GROUP_SORT_EXPR": "the negotiator",
    "ROOSTER_UNHIBERNATE": "condor_rooster",
}


@rule("CA049", bad="START =", good="START = True")
def empty_policy(context: LintContext) -> Iterator[Finding]:
    """A knob that a daemon cannot do without is set to nothing.

    An empty value does not bring the default back. Before 25.0 the startd exits if START, PREEMPT or one of
    their kin is empty. Since then it takes an empty START, CONTINUE or WANT_VACATE for True, and the others
    for False.
    """
    required = _ALWAYS_REQUIRED
    if dialect_named(context.configs["STARTD"].release).requires_start:
        required = required | dict.fromkeys(_IF_EMPTY_SINCE_25_0, "the startd")
    written = set(context.all_explicit_names)
    for knob in map(context.knob, sorted(written.intersection((*_IF_EMPTY_SINCE_25_0, *required)))):
        if not (knob.is_authored and knob.is_empty and knob.is_determined) or knob.undefined_macros:
            continue
        if daemon := required.get(knob.name):
            message = f"{knob.name} is empty, so {daemon} exits"
            yield Finding(knob.place(), message, "give it a value, or remove the line", severity="error")
        else:
            taken, effect = _IF_EMPTY_SINCE_25_0[knob.name]
            message = f"{knob.name} is empty, so {effect}; a startd older than 25.0 exits"
            yield Finding(knob.place(), message, f"write {taken} if that is meant", severity="error")


def _looks_like_hours(number: float) -> bool:
    """Whether a count of seconds is short and not round, as 12, 24 and 72 are."""
    return 2 <= number <= 168 and number % 5 != 0


_WRONG_UNIT_IF: Final[dict[str, Callable[[float], bool]]] = {
    "PRIORITY_HALFLIFE": _looks_like_hours,
    "MAXJOBRETIREMENTTIME": _looks_like_hours,
    "MEMORY": lambda mib: 1 < mib <= 64 or mib > 13 * 2**20,
    "RESERVED_MEMORY": lambda mib: 1 < mib <= 8 or mib >= 2**20 * 0.95,
    "DISK": lambda kib: 1 < kib <= 4096,
}


@rule("CA052", bad="PRIORITY_HALFLIFE = 24", good="PRIORITY_HALFLIFE = 24 * 3600")
def setting_in_another_unit(context: LintContext) -> Iterator[Finding]:
    """A plain number makes sense only in another unit than its knob's.

    Times are in seconds, MEMORY and RESERVED_MEMORY in MiB, and DISK in KiB.
    """
    for knob, is_wrong in settings(context, _WRONG_UNIT_IF.get):
        number = number_in(knob) if knob.text.known else None
        if number is not None and is_wrong(number) and (row := find_knob(split_prefix(knob.name)[1])):
            amount = spell_duration(number) if row.unit == "seconds" else _spell_size(number, row.unit)
            yield Finding(
                knob.place(),
                f"{knob.name} is in {row.unit}, so this is {amount}",
                f"give it in {row.unit}",
                explains="line",
            )


def _spell_size(number: float, unit: str) -> str:
    units = ["KiB", "MiB", "GiB", "TiB"]
    index = units.index(unit)
    while number >= 1024 and index < len(units) - 1:
        number, index = number / 1024, index + 1
    return f"{number:.4g} {units[index]}"
