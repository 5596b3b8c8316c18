"""The attribute names that a config may mean, HTCondor's and its own, and the references that just miss one."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import filterfalse
from string import ascii_lowercase
from typing import Final, NamedTuple

from classad.model import Ref, Select
from matchmaker.lint.analysis import (
    NAMES_BY_AD,
    STANDARD_JOB_ATTRS,
    STANDARD_SLOT_ATTRS,
    ResolvedReference,
    is_htcondors,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.knob_usage import POLICY_KNOBS
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.near_misses import differ_on_purpose, edits_allowed, likely_meant

_SHORT_NAME: Final = 5
"""Up to this length, one letter for another, or one more at the end, makes another word: State, Stage, States."""
_NOT_NEAR_A_WORD: Final = ("cpus", "gpus", "arch", "opsys", "qdate")
"""The short names of which that is not so."""
_SHORTEST_FEATURE: Final = 10
"""Sites mark their machines with short names of their own, such as HasSsd beside HTCondor's HasSshd."""
_MISREMEMBERED_ENDINGS: Final = (("", "id"), ("time", "date"), ("ed", ""))
_MACHINE_ATTR: Final = re.compile(r"(?i)(slot\d+_(?:\d+_)?|machineattr|match_(?:exp_)?)(\w+?)(\d*)")
"""An attribute that is copied from a slot's ad under a longer name."""


class NearMiss(NamedTuple):
    """The name that a reference probably means."""

    meant: str
    source: str
    """Whose name that is: `keyword`, `scope`, `htcondor`, `config` if it sets it, or `policy` if it only reads it."""


class _Dictionary:
    """Names, indexed so that a look-up compares only those that start or end alike."""

    def __init__(self, names: Iterable[str]) -> None:
        self._short_slips: dict[str, str] = {}
        self._alike: dict[str, list[str]] = defaultdict(list)
        for name in names:
            if len(name) <= _SHORT_NAME:
                self._short_slips |= dict.fromkeys(_slips_of_short(name.lower()), name)
            else:
                for key in _ends(name):
                    self._alike[key].append(name)

    def meant_by(self, spelling: str, max_edits: int = 1) -> str | None:
        if meant := self._short_slips.get(spelling.lower()):
            return meant
        name = spelling.lower()
        alike = {
            other: None
            for key in _ends(name)
            for other in self._alike.get(key, ())
            if abs(len(other) - len(name)) <= max_edits and other.lower() != name
        }
        meant = likely_meant(spelling, list(alike), max_edits) if alike else None
        return meant if meant and not differ_on_purpose(spelling, meant) else None


def _ends(name: str) -> tuple[str, str]:
    """Return a name's start and its end. One edit cannot change both."""
    return f"{name[:2].lower()}-", f"-{name[-2:].lower()}"


def _slips_of_short(name: str) -> Iterator[str]:
    """Yield a short name with two letters swapped, with one doubled, and with an inner one dropped."""
    for at in range(len(name)):
        yield name[: at + 1] + name[at:]
        if at + 1 < len(name) and name[at] != name[at + 1]:
            yield name[:at] + name[at + 1] + name[at] + name[at + 2 :]
        if 0 < at < len(name) - 1 and len(name) > 3:
            yield name[:at] + name[at + 1 :]
        if at > 0 and name in _NOT_NEAR_A_WORD:
            yield from (
                name[:at] + letter + name[at + 1 :] for letter in ascii_lowercase if letter != name[at]
            )


@cache
def _htcondors_names() -> _Dictionary:
    common = {*STANDARD_SLOT_ATTRS, *STANDARD_JOB_ATTRS, "rank"}
    names = NAMES_BY_AD["daemon"] | NAMES_BY_AD["slot"] | NAMES_BY_AD["job"]
    return _Dictionary(each for name, each in names.items() if len(name) > _SHORT_NAME or name in common)


def _htcondor_meant(spelling: str) -> str | None:
    """Return the attribute of HTCondor's that a name, which is none of them, just misses."""
    name = spelling.lower()
    if name.startswith(("has_avx", "has_ss")):  # pilots publish many more of the processor's flags
        return None
    if name.startswith("has") and len(name) < _SHORTEST_FEATURE:
        return None
    if (copied := _MACHINE_ATTR.fullmatch(spelling)) and not is_htcondors(copied[2].lower()):
        meant = _htcondor_meant(copied[2])
        return meant and copied[1] + meant + copied[3]
    if "_" in name and (known := STANDARD_JOB_ATTRS.get(name.replace("_", ""))):
        return known.name  # the submit command, as request_memory, for the attribute
    for written, right in _MISREMEMBERED_ENDINGS:
        if name.endswith(written) and (known := STANDARD_JOB_ATTRS.get(name.removesuffix(written) + right)):
            return known.name if len(name) > 10 else None
    meant = _htcondors_names().meant_by(spelling, 1 if "_" in name else edits_allowed(name))
    # Sites have their own HAS_SINGULARITY and CPU_Family.
    return meant if meant and ("_" in meant or "_" not in name) else None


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
        return any(config.table.find(name) for config in self._context.configs.values())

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
        found = {name: miss for name, each in unknown.items() if (miss := self._missed_name(*each[0]))}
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
    def _own_names(self) -> dict[str, _Dictionary]:
        names = {"job": self.of_jobs, "slot": self.of_slots}
        return {ad: _Dictionary(sorted(filterfalse(is_htcondors, each))) for ad, each in names.items()}

    @cached_property
    def _as_written(self) -> dict[str, str]:
        """How the files spell each word, by its letters in lower case."""
        configs = (*self._context.configs.values(), *(knob.config for knob in self._context.expressions))
        tables = {id(config.table): config.table for config in configs}.values()
        texts = {text for table in tables for text in table.files.values()}
        return {word.lower(): word for text in sorted(texts) for word in re.findall(r"\w+", text)}

    def _missed_name(self, knob: KnobValue, reference: ResolvedReference) -> NearMiss | None:
        spelling = self._context.spellings[reference.name]
        if type(reference.node) is Ref:
            is_scope = any(type(node) is Select and node.base is reference.node for node in knob.nodes)
            if is_scope and (meant := _SCOPE_NAMES.meant_by(spelling)):
                return NearMiss(meant, "scope")
            if meant := "undefined" if reference.name == "defined" else _KEYWORD_NAMES.meant_by(spelling):
                return NearMiss(meant, "keyword")
        for ad, names in self._own_names.items():
            if (not reference.scope or reference.ad == ad) and (meant := names.meant_by(spelling)):
                return NearMiss(self._as_written.get(meant, meant), "config")
        meant = _htcondor_meant(spelling)
        return NearMiss(meant, "htcondor") if meant else None

    def _rarer_spellings(
        self, uses: dict[str, list[tuple[KnobValue, ResolvedReference]]]
    ) -> dict[str, NearMiss]:
        """Find the names that are written once, and are nearly one that is written more often, or earlier."""
        spellings = self._context.spellings
        names = _Dictionary(spellings[name] for name in uses)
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


_KEYWORD_NAMES: Final = _Dictionary(("true", "false", "undefined", "error"))
_SCOPE_NAMES: Final = _Dictionary(("MY", "TARGET"))
