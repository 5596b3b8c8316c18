"""The attribute names that a config may mean, HTCondor's and its own, and the references that just miss one."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property
from itertools import filterfalse
from typing import Final, NamedTuple

from classad.model import Ref, Select
from matchmaker.lint.analysis import (
    ResolvedReference,
    is_htcondors,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts.dictionary import Dictionary, htcondor_meant
from matchmaker.lint.knob_usage import POLICY_KNOBS
from matchmaker.lint.knob_value import KnobValue

FATAL_IF_UNDEFINED: Final = ("WANT_VACATE", "IS_OWNER")
"""The startd exits if one of these is undefined, so a name in them that no ad has may be the cause of an error."""

_NOT_QUITE_UNDEFINED: Final = ("defined", "undef")


class NearMiss(NamedTuple):
    """The name that a reference probably means."""

    meant: str
    source: str
    """Whose name that is: `keyword`, `scope`, `htcondor`, `config` if it sets it, or `policy` if it only reads it."""


class Vocabulary:
    """The attributes that one config gives to its ads, by their names in lower case, and the slips among the rest."""

    def __init__(self, context: LintContext) -> None:
        self._context = context

    @cached_property
    def of_jobs(self) -> set[str]:
        """The attributes that SUBMIT_ATTRS, a transform, a route or the submit file gives to jobs."""
        requests = {f"request{name}" for name in self._context.custom_resources}
        return (self._context.possibly_added_attrs - self._context.custom_resources) | requests

    @cached_property
    def of_slots(self) -> set[str]:
        """The macros that the startd publishes, and its custom resources."""
        prefixes = ("", "total", "totalslot", "detected", "assigned")
        return {
            *self._context.startd_attrs,
            *(prefix + name for prefix in prefixes for name in self._context.custom_resources),
        }

    def is_macro(self, name: str) -> bool:
        """Return whether the config or HTCondor's defaults define a macro, and not only whether they might."""
        found = (config.table.find(name) for config in self._context.configs.values())
        return any(each and (each.origin or each.value.known) for each in found)

    @cached_property
    def read_from_jobs(self) -> set[str]:
        """The attributes that some expression looks for in a job."""
        return {each.name for _, each in self._context.each_reference() if each.ad == "job"}

    def near_miss(self, reference: ResolvedReference) -> NearMiss | None:
        """Return what a reference probably means, if nothing gives an attribute its name."""
        return self._near_misses.get(reference.name)

    @cached_property
    def _near_misses(self) -> dict[str, NearMiss]:
        uses: dict[str, list[tuple[KnobValue, ResolvedReference]]] = defaultdict(list)
        for knob, reference in self._context.each_reference():
            uses[reference.name].append((knob, reference))
        unknown = {name: each for name, each in uses.items() if not self._is_known(name)}
        found = {name: miss for name, each in unknown.items() if (miss := self._missed_name(each[0][1]))}
        return found | self._rarer_spellings({name: unknown[name] for name in unknown if name not in found})

    def _is_known(self, name: str) -> bool:
        context = self._context
        return (
            is_htcondors(name)
            or name in self.of_jobs
            or name in self.of_slots
            or name in context.startd_job_attrs
            or name.upper() in POLICY_KNOBS
            or any(name in table for table in (context.samples.slots, context.samples.jobs) if table)
            # The name of a macro is no slip of the keyboard, though the macro may not be published.
            or self.is_macro(name)
        )

    @cached_property
    def _own_names(self) -> dict[str, Dictionary]:
        names = {"job": self.of_jobs, "slot": self.of_slots}
        return {ad: Dictionary(sorted(filterfalse(is_htcondors, each))) for ad, each in names.items()}

    @cached_property
    def _as_written(self) -> dict[str, str]:
        """How the files spell each word, by its letters in lower case."""
        configs = (*self._context.configs.values(), *(knob.config for knob in self._context.expressions))
        tables = {id(config.table): config.table for config in configs}.values()
        texts = {text for table in tables for text in table.files.values()}
        return {word.lower(): word for text in sorted(texts) for word in re.findall(r"\w+", text)}

    @cached_property
    def _used_as_scopes(self) -> set[int]:
        """The ids of the nodes that stand before a dot."""
        return {id(node.base) for _, node in self._context.each_node() if type(node) is Select}

    def _missed_name(self, reference: ResolvedReference) -> NearMiss | None:
        spelling = self._context.spellings[reference.name]
        if type(reference.node) is Ref:
            if id(reference.node) in self._used_as_scopes and (meant := _SCOPE_NAMES.meant_by(spelling)):
                return NearMiss(meant, "scope")
            if (
                meant := "undefined"
                if reference.name in _NOT_QUITE_UNDEFINED
                else _KEYWORD_NAMES.meant_by(spelling)
            ):
                return NearMiss(meant, "keyword")
        for ad, names in self._own_names.items():
            if (not reference.scope or reference.ad == ad) and (meant := names.meant_by(spelling)):
                return NearMiss(self._as_written.get(meant, meant), "config")
        meant = htcondor_meant(spelling)
        return NearMiss(meant, "htcondor") if meant else None

    def _rarer_spellings(
        self, uses: dict[str, list[tuple[KnobValue, ResolvedReference]]]
    ) -> dict[str, NearMiss]:
        """Find the names that are written once, and are nearly one that is written more often, or earlier."""
        spellings = self._context.spellings
        names = Dictionary(spellings[name] for name in uses)
        pairs = {name: meant.lower() for name in uses if (meant := names.meant_by(spellings[name]))}
        counts = {
            name: len({knob.place(each.node)[:3] for knob, each in uses[name]})
            for name in (*pairs, *pairs.values())
        }
        found: dict[str, NearMiss] = {}
        for name, other in reversed(pairs.items()):
            # A job's Sites may well list the values of a slot's Site.
            is_plural = name.removesuffix("s") == other.removesuffix("s")
            if counts[name] == 1 and other not in found and not is_plural:
                found[name] = NearMiss(spellings[other], "policy")
        return found


_KEYWORD_NAMES: Final = Dictionary(("true", "false", "undefined", "error"))
_SCOPE_NAMES: Final = Dictionary(("MY", "TARGET"))
