"""Telling a submit file from a config, and both from other text, by their statements."""

from __future__ import annotations

import re
from collections import Counter
from typing import Final

from matchmaker.config import is_knob

_QUEUE: Final = r"queue(?:[ \t]+[^\s=:@].*|[ \t\r]*)$"
_COMMAND: Final = r"""(?:\+|my\.)\w+ | executable | universe | arguments | requirements | output | error | initialdir
    | request_\w+ | transfer_\w+_files | should_transfer_files | on_exit_\w+ | \w+_image
    | (?!(?-i:PERIODIC_))periodic_\w+  # in capitals, it is more often a knob that has lost its SYSTEM_
"""
_FLAGS: Final = re.IGNORECASE | re.MULTILINE | re.VERBOSE | re.ASCII
_SIGN_OF_SUBMIT_FILE: Final = re.compile(rf"^[ \t]*(?:{_QUEUE} | (?:{_COMMAND})[ \t]*=)", _FLAGS)
_STATEMENT: Final = re.compile(
    rf"""^[ \t]*(?: (?P<queue>{_QUEUE})
        | (?P<name>(?P<command>{_COMMAND})|[\w.]+) [ \t]*
          (?: =(?:.*\\[ \t\r]*\n)*.* | @=(?P<tag>\w+)(?s:.*?)(?:^[ \t]*@(?P=tag)|\Z) )
        | (?P<template>use[ \t]+(?:role|policy|feature|security)\b)
        | (?P<other>(?!(?:if|elif|else|endif|include|use)\b)[^\s\#]) )""",
    _FLAGS,
)
_ALSO_IN_SUBMIT_FILES: Final = ("log", "rank", "memory", "disk", "num_cpus")
"""The knobs whose names are also commands, or common macros of submit files."""
_MOST_KNOBS_BY_CHANCE: Final = 2
_SIGN_OF_SCRIPT: Final = re.compile(r"\A#!(?!.*condor)|^#(?:SBATCH|PBS|BSUB|\$)[ \t]+-", re.MULTILINE)
_HERE_DOCUMENT: Final = re.compile(r"""<<-?[ \t]*['"]?[A-Za-z_]""")


def is_submit_file(text: str, *, needs_queue: bool = False) -> bool:
    """Return whether a text is a submit file of HTCondor's.

    One with no `queue` statement, which DAGMan or the command line may add, must have more commands than knobs.
    """
    text = _as_it_looks(text)
    if not _SIGN_OF_SUBMIT_FILE.search(text):
        return False
    count, is_script = _count_statements(text), bool(_SIGN_OF_SCRIPT.search(text))
    if count["queue"]:
        writes_one = is_script and _HERE_DOCUMENT.search(text)
        return not writes_one and bool(count["command"] or count["knob"] <= _MOST_KNOBS_BY_CHANCE)
    is_foreign = (is_script and count["other"]) or count["command in a ClassAd"] > count["command"]
    return not needs_queue and not is_foreign and count["command"] > count["knob"]


def is_config(text: str, *, needs_knob: bool = True) -> bool:
    """Return whether a text is plainly a config: it sets knobs, and most of its statements are settings."""
    count = _count_statements(text := _as_it_looks(text))
    if _SIGN_OF_SCRIPT.search(text):
        return False
    if not count["knob"]:
        return not needs_knob and not count["other"]
    return count["knob"] + count["macro"] >= count["other"]


def _as_it_looks(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\u00a0", " ")


def _count_statements(text: str) -> Counter[str]:
    return Counter(map(_kind_of, _STATEMENT.finditer(text)))


def _kind_of(statement: re.Match[str]) -> str:
    if not (name := statement["name"]):
        return "queue" if statement["queue"] else "knob" if statement["template"] else "other"
    if is_knob(name) and name.lower() not in _ALSO_IN_SUBMIT_FILES:
        return "knob"
    if not statement["command"]:
        return "macro"
    return "command in a ClassAd" if statement[0].rstrip().endswith(";") else "command"  # as in gLite's JDL
