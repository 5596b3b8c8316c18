"""Asks a running daemon for the knobs that a snapshot keeps. The table of knobs says which those are."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Final

from matchmaker.config import KNOBS, dialect_named, find_knob, is_captured
from matchmaker.snapshot.condor_tools import CondorTools, NoAnswer

# A knob in the output of `condor_config_val -dump`: `NAME = value`, or a block from `NAME @=tag` to `@tag`.
_DUMPED_KNOB: Final = re.compile(r"^([\w.]+) *(?:= ?(.*)|@=(\w+)\n((?s:.*?))\n@\3)$", re.MULTILINE)
_ONE_MACRO: Final = re.compile(r"\$\((\w+)\)")


def ask_for_knobs(tools: CondorTools, daemon: Sequence[str], subsystem: str, version: str) -> dict[str, str]:
    """Return a daemon's knobs as it reads them, by upper-case name. Raise `NoAnswer` unless all came.

    The tool opens a connection for each knob, so it is asked only for those that are wanted.
    """
    values = _ask(tools, daemon, subsystem, _wanted(subsystem))
    kept = {
        name: value
        for name, value in values.items()
        if is_captured(name, subsystem) and not _says_nothing(name, values, version)
    }
    if not kept:  # every daemon has some, if only by default
        raise NoAnswer("condor_config_val", "printed no knobs")
    if match_exprs := re.findall(r"[^\s,]+", kept.get("NEGOTIATOR_MATCH_EXPRS", "").upper()):
        values = _ask(tools, daemon, subsystem, map(re.escape, match_exprs))
        kept |= {name: values[name] for name in match_exprs if name in values}
    return kept


@cache
def _wanted(subsystem: str) -> list[str]:
    """Return a regular expression for each row of the table that is captured from this kind of daemon."""
    names = [knob.name for knob in KNOBS if knob.is_captured_from(subsystem)]
    # The last placeholder of SLOT<n>_<knob> is any of these knobs, but no other.
    prefix = "(SLOT(_TYPE_)?[0-9]+_)?" if subsystem == "STARTD" else ""
    plain = "|".join(re.sub(r"<\w+>", ".*", name) for name in names if not name.endswith("<knob>"))
    return [f"{prefix}({plain})"]


def _ask(
    tools: CondorTools, daemon: Sequence[str], subsystem: str, patterns: Iterable[str]
) -> dict[str, str]:
    # The tool takes an argument that begins with ^ for the name of a template.
    dump = tools.dump(daemon, rf"(^|\.)(LOCALNAME|{'|'.join(patterns)})$")
    values = {name.upper(): (line or block).strip() for name, line, _, block in _DUMPED_KNOB.findall(dump)}
    # SUBSYSTEM.KNOB overrides KNOB, and LOCALNAME.KNOB overrides both.
    for prefix in (f"{subsystem}.", f"{values.get('LOCALNAME', subsystem).upper()}."):
        for name in [name for name in values if name.startswith(prefix)]:
            values[name.removeprefix(prefix)] = values.pop(name)
    return values


def _says_nothing(name: str, values: Mapping[str, str], version: str) -> bool:
    """Return whether a knob has its default, and is better left out.

    One that follows another knob should go on doing so in a what-if, and one that we do not model needs no
    mention. Any other is kept, since the daemon's default may not be that of the nearest dialect.
    """
    if (knob := find_knob(name)) is None:
        return False
    default = knob.default_in(dialect_named(version).name) or ""
    if other := _ONE_MACRO.fullmatch(default):
        return values[name] == values.get(other[1].upper())
    return "simulator" not in knob.honoured_by and values[name].lower() == default.lower()
