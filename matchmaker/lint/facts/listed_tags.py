"""One family of lists in one config: the tags that are listed, beside the knobs that are defined."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Final, NamedTuple

from matchmaker.config import (
    HOLE,
    Definition,
    find_words,
    is_knob,
    split_prefix,
    split_words,
    without_attribute_prefix,
    without_slot_prefix,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts.list_families import LIST_FAMILIES, ListFamily
from matchmaker.lint.findings import Place
from matchmaker.lint.knob_usage import KnobUsage
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.macro_uses import used_macros
from matchmaker.lint.near_misses import edits_allowed, likely_meant

_SHORT_TAG: Final = 4
"""Shorter tags, such as CPU and GPU, are often one letter apart on purpose."""
_MAX_COMPARISONS: Final = 100_000
"""No slips are looked for among more pairs of names than this."""


class ListedTag(NamedTuple):
    """A tag as it is spelt in a list, where it begins at the offset `start`."""

    tag: str
    knob: KnobValue
    start: int

    @property
    def place(self) -> Place:
        return self.knob.place_between(self.start, self.start + len(self.tag))

    @property
    def is_authored(self) -> bool:
        return self.knob.text.has_own_text(self.start, self.start + len(self.tag))


class MissingKnob(NamedTuple):
    """A knob that a listed tag needs, and the definition that was probably meant to be it, if there is one."""

    listed: ListedTag
    name: str
    slip: Definition | None


class _Knobs:
    """The knobs that one daemon's config sets, by name in upper case, whichever daemon's prefix they have."""

    def __init__(self, context: LintContext, daemon: str) -> None:
        self._table = context.config_of(daemon).table
        self.all = [(split_prefix(key)[1].upper(), each) for key, each in self._table.definitions.items()]
        self.by_name = dict(self.all)
        self.lists = [
            each for each in self.all if each[0].endswith(("NAMES", "LIST", "ATTRS", "EXPRS", "VOLUMES"))
        ]

    @cached_property
    def unused(self) -> dict[str, Definition]:
        """Those that the author gave a value, and that no line refers to."""
        used = used_macros(self._table)
        return {
            name: each
            for name, each in self.by_name.items()
            if each.by_author and each.value.string and name.lower() not in used
        }


def tag_lists(context: LintContext) -> list[TagLists]:
    """Return the lists of each family, but for those that an earlier context has checked."""
    knobs = {daemon: _Knobs(context, daemon) for daemon in context.configs if not context.repeats(daemon)}
    return [
        TagLists(context, family, knobs[family.daemon]) for family in LIST_FAMILIES if family.daemon in knobs
    ]


def tags_in(text: str) -> list[str]:
    return [without_attribute_prefix(item) for item in split_words(text)]


class TagLists:
    """The lists of one family. Tags and the names of knobs are in upper case, wherever they are keys."""

    def __init__(self, context: LintContext, family: ListFamily, knobs: _Knobs) -> None:
        self.family, self._context, self._knobs = family, context, knobs
        usage = KnobUsage(family.daemon, "text")
        self.lists = [
            context.value_of(name, usage, each)
            for name, each in knobs.lists
            if re.fullmatch(family.lists, name)
        ]
        self.listed = {
            tag.upper(): ListedTag(tag, knob, item.end() - len(tag))
            for knob in self.lists
            for item in find_words(knob.text.string)
            if re.fullmatch(r"\w+", tag := without_attribute_prefix(item[0]))
        }

    @property
    def is_complete(self) -> bool:
        return self._context.has_complete_config(self.family.daemon)

    @property
    def knows_all_tags(self) -> bool:
        def is_sure(knob: KnobValue) -> bool:
            return HOLE not in knob.text.string and not knob.undefined_macros and not knob.is_uncertain

        return self.is_complete and all(map(is_sure, self.lists))

    def has(self, tag: str) -> bool:
        """Return whether a tag is listed. HTCondor has a list of its own of the attributes that slots need."""
        is_published = (
            self.family.lists.endswith("STARTD_ATTRS") and tag.lower() in self._context.startd_attrs
        )
        return is_published or tag.upper() in self.listed

    def sets(self, name: str) -> bool:
        return name.upper() in self._knobs.by_name

    def defines(self, tag: str) -> bool:
        return any(self.sets(each.format(tag)) for each in self.family.definitions)

    def has_options(self, tag: str) -> bool:
        return any(self.sets(each.format(tag)) for each in self.family.options)

    def split(self, name: str) -> tuple[str, str] | None:
        """Return the tag in a knob's name and the form of that name, such as `A` and `X_{}_REASON`."""
        for form in (*self.family.options, *self.family.definitions):
            before, after = form.split("{}")
            if name.startswith(before) and name.endswith(after) and len(name) > len(before + after):
                return name[len(before) : len(name) - len(after)], form
        return None

    @cached_property
    def _expected(self) -> dict[str, str]:
        """Every knob that a listed tag may have, each with its spelling."""
        forms = (*self.family.definitions, *self.family.options)
        names = (form.format(each.tag) for each in self.listed.values() for form in forms)
        return {name.upper(): name for name in names}

    @cached_property
    def strays(self) -> dict[str, Definition]:
        """The knobs that begin as the family's do, and that neither a list nor another line refers to."""
        family = self.family
        starts = tuple(form.partition("{}")[0] for form in family.definitions)
        return {
            name: each
            for name, each in self._knobs.unused.items()
            if name.startswith(starts)
            and without_slot_prefix(name) not in self._expected
            and not re.fullmatch(family.lists, name)
            and (self.split(name) or ("",))[0] not in family.reserved
        }

    @cached_property
    def missing(self) -> list[MissingKnob]:
        """The knobs that the tags which the author listed need, and lack."""
        if any(map(self.sets, self.family.also_defined_in)):
            return []
        authored = (each for each in self.listed.values() if each.is_authored)
        lacking = [(each, name) for each in authored if (name := self._lacks(each.tag))]
        if lacking and len(lacking) * len(self._candidates) > _MAX_COMPARISONS:
            return [MissingKnob(each, name, None) for each, name in lacking]
        return [MissingKnob(each, name, self._slip_for(each.tag, name)) for each, name in lacking]

    def _lacks(self, tag: str) -> str | None:
        name = self.family.definitions[0].format(tag)
        if not self.defines(tag):
            return None if self.family.lists_attributes and self._is_slot_attribute(name) else name
        if name.endswith("_EXECUTABLE"):
            period, mode = (name.removesuffix("EXECUTABLE") + option for option in ("PERIOD", "MODE"))
            given = self._knobs.by_name.get(mode.upper())
            if given and given.value.string.lower() not in ("periodic", "waitforexit"):
                return None
            return None if self.sets(period) else period
        return None

    def _is_slot_attribute(self, name: str) -> bool:
        return name.upper() in self._set_for_some_slots

    @cached_property
    def _set_for_some_slots(self) -> set[str]:
        return {without_slot_prefix(name) for name in self._knobs.by_name if name.startswith("SLOT")}

    @cached_property
    def _candidates(self) -> dict[str, Definition]:
        """The definitions that could be slips for missing ones."""
        if self.family.lists_attributes:
            listed = {tag.upper() for _, each in self._knobs.lists for tag in tags_in(each.value.string)}
            return {
                name: each for name, each in self.strays.items() if name not in listed and not is_knob(name)
            }
        return {name: each for name, each in self._knobs.unused.items() if name not in self._expected}

    def _slip_for(self, tag: str, name: str) -> Definition | None:
        max_edits = 1 if self.family.lists_attributes else edits_allowed(tag, is_suspect=True)
        names = (name, *(form.format(tag) for form in self.family.definitions[1:]))
        near = (likely_meant(each, self._candidates.keys(), max_edits) for each in names)
        return next((self._candidates[each] for each in near if each), None)

    def option_meant_by(self, name: str) -> str | None:
        """Return the unset knob of a listed tag of which a stray's name is a slip."""
        return (
            likely_meant(name, self._unset)
            if 0 < len(self._unset) * len(self.strays) <= _MAX_COMPARISONS
            else None
        )

    def tag_meant_by(self, tag: str) -> str | None:
        """Return the tag that is listed or defined, of which a stray option's tag is a slip."""
        if len(self._known_tags) * len(self.strays) > _MAX_COMPARISONS:
            return None
        return likely_meant(tag, self._known_tags, shortest=_SHORT_TAG)

    @cached_property
    def _known_tags(self) -> list[str]:
        parts = filter(None, map(self.split, self.strays))
        return [*self.listed, *(tag for tag, form in parts if form in self.family.definitions)]

    @cached_property
    def _unset(self) -> list[str]:
        return [spelling for name, spelling in self._expected.items() if not self.sets(name)]
