"""`$$(...)` in a job's attributes, which is filled in from the slot's ad when the job starts."""

from __future__ import annotations

import re
from functools import partial
from typing import NamedTuple

from classad import InputError, ParseError
from classad.interpreter import evaluate
from classad.model import Call, Expr
from classad.syntax import parse, unparse
from matchmaker.scheduler.model import ENVIRONMENT_ATTRIBUTES, Ad, Entry, as_entry, as_tree

_MACRO = re.compile(
    r"\$\$\((?:\[(?P<expression>.*?)\]|(?P<name>[\w./]+)(?::(?P<default>[^)]*))?)\)", re.ASCII | re.DOTALL
)


class CannotExpand(InputError):
    """A macro names what the slot lacks, or is no expression."""

    def __init__(self, name: str) -> None:
        # The reason goes into the job's ad, so it must not itself hold a macro.
        super().__init__(f"Cannot expand $$ expression ({name.replace('$$(', '$$ (')}).")


class Expansion(NamedTuple):
    """A job as its slot sees it, and the `MATCH_*` attributes that keep in the queue what went into that."""

    job: Ad
    match_attributes: dict[str, Entry]


def expand_match_macros(job: Ad, slot: Ad) -> Expansion:
    """Fill in each `$$(Attr)`, `$$(Attr:default)` and `$$([expression])`, or raise `CannotExpand`."""
    expanded, matched = Ad(None, job), dict[str, Entry]()
    for key, (name, entry) in job.entries().items():
        if key.startswith("match_") or not isinstance(entry, str | Expr):
            continue
        text = entry if isinstance(entry, str) else unparse(entry, old=True)
        if "$$(" not in text:
            continue
        # No part of the environment may show in a reason, or under another name.
        is_secret, is_quoted = key in ENVIRONMENT_ATTRIBUTES, isinstance(entry, Expr)
        fill = partial(
            _value_of, job=job, slot=slot, matched={} if is_secret else matched, is_quoted=is_quoted
        )
        try:
            text = _MACRO.sub(fill, text)
            entry = as_entry(_parse(text, name)) if is_quoted else text
        except CannotExpand:
            if is_secret:
                raise CannotExpand(f"in {name}") from None
            raise
        expanded.put(name, entry)
        matched[f"MATCH_EXP_{name}"] = entry
    return Expansion(expanded, matched)


def _value_of(macro: re.Match[str], *, job: Ad, slot: Ad, matched: dict[str, Entry], is_quoted: bool) -> str:
    """Return the text for one macro. `is_quoted` says that it stands in a string within an expression."""
    name, value = macro["name"], object()
    if name is None:
        source = macro["expression"].replace('\\"', '"') if is_quoted else macro["expression"]
        name = f"[{source}]"
        value = evaluate(Call("string", (_parse(source, name),)), job, slot)
    elif name.lower() == "dollardollar":
        value = "$$"
    elif (entry := slot.entry(name.lower())) is not None or (entry := macro["default"]) is not None:
        matched[f"MATCH_{name}"] = entry
        value = entry if isinstance(entry, str) else unparse(as_tree(entry), old=True)
    if not isinstance(value, str):
        raise CannotExpand(name)
    return value.replace('"', '\\"') if is_quoted else value


def _parse(text: str, name: str) -> Expr:
    try:
        return parse(text, old=True)
    except ParseError:
        raise CannotExpand(name) from None
