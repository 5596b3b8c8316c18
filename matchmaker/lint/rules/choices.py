"""Rules for a word that is not one of those that its knob takes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from matchmaker.config import SUBSYSTEMS, family_of, find_words
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import settings, text_of
from matchmaker.lint.findings import Finding, Severity
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.messages import some_of
from matchmaker.lint.near_misses import likely_meant
from matchmaker.lint.rules.registry import rule


class _Choice(NamedTuple):
    """What a knob takes, in any case, and what comes of anything else."""

    usual: str
    effect: str
    pattern: str = ""
    """What else is taken, besides the `usual` words."""
    severity: Severity = "error"

    def takes(self, text: str) -> bool:
        pattern = "|".join(filter(None, (*self.usual.split(", "), self.pattern)))
        return bool(re.fullmatch(pattern, text, re.IGNORECASE | re.DOTALL))


_CHOICES: Final = {
    # Only the first letter counts.
    "SEC_<level>_<feature>": _Choice(
        "REQUIRED, PREFERRED, OPTIONAL, NEVER", "a daemon that reads it exits", "[RYTPOFN].*"
    ),
    "DEFRAG_DRAINING_SCHEDULE": _Choice("graceful, quick, fast", "condor_defrag exits"),
    "JOB_DEFAULT_NOTIFICATION": _Choice(
        "Never, Always, Complete, Start, Error", "condor_submit refuses every job that it applies to"
    ),
    "SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES": _Choice(
        "YES, NO, IF_NEEDED", "condor_submit ignores it", "TRUE|ALWAYS|FALSE|NEVER|AUTO"
    ),
    "STARTD_CRON_AUTOPUBLISH": _Choice("Never, Always, If_Changed", "the startd takes it for Never"),
    "CGROUP_MEMORY_LIMIT_POLICY": _Choice(
        "hard, soft, custom, none", "the starter sets no hard limit", severity="warning"
    ),
    "<cron>_<name>_MODE": _Choice("Periodic, WaitForExit, OneShot, OnDemand", "the job never runs"),
}
_METHODS: Final = """FS FS_REMOTE IDTOKENS IDTOKEN TOKENS TOKEN SCITOKENS SCITOKEN SSL KERBEROS PASSWORD MUNGE
    NTSSPI CLAIMTOBE ANONYMOUS""".split()


@rule("CA050", bad="SEC_DEFAULT_ENCRYPTION = MANDATORY", good="SEC_DEFAULT_ENCRYPTION = REQUIRED")
def unknown_choice(context: LintContext) -> Iterator[Finding]:
    """A knob that takes one of a few words has another, or a list of authentication methods has an unknown one."""
    for knob, choice in settings(context, lambda name: _CHOICES.get(_family_or_name(name))):
        if knob.text.known and not choice.takes(text_of(knob)):
            message = f"{knob.name} cannot be {knob.quote()}, so {choice.effect}"
            yield Finding(knob.place(), message, f"write one of {choice.usual}, alone", choice.severity)
    for knob, _ in settings(context, lambda name: name == "CGROUP_MEMORY_LIMIT_POLICY" or None):
        if text_of(knob).lower() == "hard" != text_of(knob):
            message = f"the starter compares {knob.name} with case, so {knob.quote()} sets no hard limit"
            yield Finding(knob.place(), message, "write `hard`")
    lists = [knob for knob, _ in settings(context, lambda name: _lists_methods(name) or None)]
    yield from _left_without_gsi(lists)
    for knob in lists:
        yield from _unknown_methods(knob)


def _family_or_name(name: str) -> str:
    member = family_of(name)
    return member.family if member else name


def _lists_methods(name: str) -> bool:
    return name.endswith("_METHODS") and _family_or_name(name) == "SEC_<level>_AUTHENTICATION_METHODS"


def _left_without_gsi(lists: list[KnobValue]) -> Iterator[Finding]:
    """Give one finding for all the lists in which GSI was the only method that works between machines."""
    known = (knob for knob in lists if knob.text.known)
    if knobs := [
        knob for knob in known if {item[0].upper() for item in _known_items(knob)} - {"FS"} == {"GSI"}
    ]:
        yield Finding(
            knobs[0].place(),
            f"GSI is gone, so no method works between machines in {some_of([each.name for each in knobs])}",
            "authenticate with SSL, IDTOKENS or SCITOKENS",
            related=tuple(knob.place(label="here too") for knob in knobs[1:]),
        )


def _unknown_methods(knob: KnobValue) -> Iterator[Finding]:
    for item in _known_items(knob):
        if item[0].upper() not in _METHODS and (meant := likely_meant(item[0], _METHODS, max_edits=2)):
            place = knob.place_between(*item.span())
            yield Finding(
                place, f"HTCondor skips {item[0]}, which is no authentication method", f"write {meant}"
            )


def _known_items(knob: KnobValue) -> list[re.Match[str]]:
    return [item for item in find_words(knob.source) if knob.text.part(*item.span()).known]


@rule("CA051", bad="DAEMON_LIST = MASTER, SCHED", good="DAEMON_LIST = MASTER, SCHEDD")
def unknown_daemon(context: LintContext) -> Iterator[Finding]:
    """DAEMON_LIST names a daemon for which no knob gives a program, so the master exits.

    If part of the config is missing, only a slip of one of HTCondor's names is reported, as a warning.
    """
    for knob, _ in settings(context, lambda name: name == "DAEMON_LIST" or None):
        table = knob.config.table
        for item in _known_items(knob):
            name, place = item[0], knob.place_between(*item.span())
            if table.find(name) or name.upper() in SUBSYSTEMS:
                continue
            message = f"no knob gives the program of the daemon {name}, so the master exits"
            if name.startswith("#"):
                yield Finding(place, message, "a comment must have a line of its own", severity="error")
                break
            if meant := likely_meant(name, SUBSYSTEMS):
                yield Finding(place, message, f"write {meant}", "error" if table.is_complete else "warning")
            elif table.is_complete:
                advice = f"set {name} to the program's path, or take it off the list"
                yield Finding(place, message, advice, severity="error")
