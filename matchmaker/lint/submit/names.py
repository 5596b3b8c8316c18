"""The names in a submit file: which are commands, which are used as macros, and which are slips of the keyboard."""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Final

from classad.model import Ref
from matchmaker.config import HOLE, Definition, MacroUse, find_macros
from matchmaker.lint.analysis import STANDARD_JOB_ATTRS, STANDARD_SLOT_ATTRS, is_custom_name
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.macro_uses import builds_macro_names, used_macros
from matchmaker.lint.near_misses import differ_on_purpose, edits_allowed, likely_meant, suggest_name

if TYPE_CHECKING:
    from matchmaker.scheduler.submit import Inspection

MAX_UNDEFINED_MACROS: Final = 50
"""Only so many are compared with all that the file defines."""

_REQUESTS: Final = ("request_cpus", "request_disk", "request_gpus", "request_memory")
_COUNTERS: Final = ("Cluster", "ClusterId", "Process", "ProcId", "ItemIndex")
_OTHER_WORDS_FOR_COUNTERS: Final = {"proc": "ProcId", "processid": "ProcId", "process_id": "ProcId"}
_SET_BY_DAGMAN: Final = ("dag_status", "failed_count", "job", "retry", "max_retries", "dag_parent_names")


class SubmitNames:
    """`own_commands` is the text that defines the access point's own, and `external` has patterns for macros."""

    def __init__(self, inspection: Inspection, own_commands: str, external: Collection[str]) -> None:
        from matchmaker.scheduler.submit import COMMANDS, is_command

        self._inspection, self._definitions = inspection, inspection.macros.definitions
        self._commands, self._is_command = COMMANDS, is_command
        self._own_commands, self._external = set(re.findall(r"\w+", own_commands)), external

    def is_read(self, key: str) -> bool:
        """Return whether condor_submit takes a lower-case name for a command or an attribute, as was meant."""
        return (key.startswith("my.") or self._is_command(key)) and key not in self.misspelt_commands

    def command_spelt(self, name: str) -> str | None:
        """Return the command that a name is, if that has an underscore and so is no attribute's name."""
        return name.lower() if "_" in name and name.lower() in self._commands else None

    @cached_property
    def _macro_uses(self) -> list[tuple[Definition, MacroUse, bool]]:
        """Each `$(NAME)`, with the definition that holds it and whether it has a default."""
        return [
            (each, MacroUse(found["name"], each.written, *found.span()), found["default"] is not None)
            for last in self._definitions.values()
            for each in last.history()
            for found in find_macros(each.written.string)
            if found["name"] and HOLE not in found["name"]
        ]

    @cached_property
    def unused_macros(self) -> dict[str, Definition]:
        """The definitions that are no commands, and that nothing in the file refers to."""
        if builds_macro_names(self._inspection.macros):
            return {}
        used = used_macros(self._inspection.macros).union(_SET_BY_DAGMAN)
        return {
            key: definition
            for key, definition in self._definitions.items()
            if definition.by_author
            and not ("." in key or key in used or key in self._own_commands or self._is_command(key))
        }

    @cached_property
    def misspelt_commands(self) -> dict[str, str]:
        """The command that was meant, for each lower-case name that is a slip."""
        requests = (key for key in self._definitions if key.startswith("request_") and key not in _REQUESTS)
        meant = {key: self._request_meant(key) for key in requests}
        meant |= {key: self._command_meant(key) for key in self.unused_macros}
        return {key: command for key, command in meant.items() if command}

    def _request_meant(self, key: str) -> str | None:
        """Any `request_<word>` asks for a resource of that name."""
        if key in self._own_commands:
            return None
        exact_start = (each for each in _REQUESTS if len(key) > len("request_me") and each.startswith(key))
        meant = next(exact_start, None) or likely_meant(key, _REQUESTS, max_edits=2 if "mem" in key else 1)
        return None if meant and differ_on_purpose(key, meant) else meant

    def _command_meant(self, key: str) -> str | None:
        if f"request_{key}" in _REQUESTS and f"request_{key}" not in self._definitions:
            return f"request_{key}"
        return likely_meant(key, self._commands, edits_allowed(key, is_suspect=True))

    def misspelt_macros(self) -> Iterator[tuple[MacroUse, str]]:
        """Yield each use of a macro that is not defined and is a slip for one that is, with that one's name."""
        uses = [(each, use) for each, use, has_default in self._macro_uses if not has_default]
        undefined = filter(self._is_undefined, dict.fromkeys(use.name.lower() for _, use in uses))
        slips = {key: self._macro_meant(key) for key in islice(undefined, MAX_UNDEFINED_MACROS)}
        for definition, use in uses:
            if (meant := slips.get(use.name.lower())) and meant.lower() != definition.name.lower():
                yield use, meant

    def _is_undefined(self, key: str) -> bool:
        is_given = key in _SET_BY_DAGMAN or any(fnmatchcase(key, each.lower()) for each in self._external)
        return not (is_given or key in self._inspection.variables or self._inspection.macros.find(key))

    def _macro_meant(self, key: str) -> str | None:
        counter = _OTHER_WORDS_FOR_COUNTERS.get(key) or (key != "clusters" and likely_meant(key, _COUNTERS))
        if counter or not self._inspection.macros.is_complete:
            return counter or None
        own = [each.name for name, each in self._definitions.items() if not self.is_read(name)]
        # That a macro is never used is evidence too, so its name may be short, or further off.
        unused = [
            each.name for name, each in self.unused_macros.items() if name not in self.misspelt_commands
        ]
        return (
            likely_meant(key, [*own, *sorted(self._inspection.variables)])
            or next((name for name in unused if sorted(name.lower()) == sorted(key)), None)
            or suggest_name(key, unused, cutoff=0.75)
        )

    def is_no_attribute(self, value: KnobValue, *ads: Container[str]) -> bool:
        """Return whether a value has names in it, and neither HTCondor nor any of the `ads` has one of them."""
        nodes = (node for node in value.nodes if type(node) is Ref and value.is_known(node))
        names = {node.name.lower() for node in nodes} - {"currenttime"}
        if any(
            likely_meant(name, [*STANDARD_JOB_ATTRS, *STANDARD_SLOT_ATTRS], shortest=10) for name in names
        ):
            return False  # the rules for misspelt attributes have better advice
        others = names - {value.name.lower().removeprefix("+")}
        return bool(names) and all(
            is_custom_name(name) and not any(name in ad for ad in ads) for name in others
        )
