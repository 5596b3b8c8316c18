"""Rules for the lists, such as JOB_TRANSFORM_NAMES, whose items name other knobs."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from matchmaker.config import Definition
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import MissingKnob, TagLists, tag_lists, tags_in
from matchmaker.lint.findings import Finding
from matchmaker.lint.messages import some_of
from matchmaker.lint.near_misses import likely_meant
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import place_of_definition


@rule(
    "CA056",
    bad="SUBMIT_REQUIREMENT_NAMES = Narrow\nSUBMIT_REQUIREMENT_Narow = RequestCpus <= 16",
    good="SUBMIT_REQUIREMENT_NAMES = Narrow\nSUBMIT_REQUIREMENT_Narrow = RequestCpus <= 16",
)
def listed_but_undefined(context: LintContext) -> Iterator[Finding]:
    """A list names a transform, route, requirement, periodic rule, cron job, map or volume that is not defined.

    The daemon skips it, and at most logs that. STARTD_ATTRS and SUBMIT_ATTRS often name what only some machines
    define, so a name there is reported only if a macro that nothing uses is spelt nearly the same.
    """
    for lists in context.shared(tag_lists):
        for missing in lists.missing:
            listed = missing.listed
            problem = f"{listed.knob.name} has {listed.tag}, but {missing.name} is not set"
            message = f"{problem}, so {lists.family.if_undefined}"
            if missing.slip:
                yield _slip(lists, missing, missing.slip, message)
            elif not lists.family.lists_attributes and lists.is_complete:
                advice = f"set it, or take {listed.tag} off the list"
                yield Finding(listed.place, message, advice, explains="line")


def _slip(lists: TagLists, missing: MissingKnob, slip: Definition, message: str) -> Finding:
    """Report two spellings of one name, at the definition unless the tag's other knobs are spelt as that is."""
    listed = missing.listed
    tag, _ = lists.split(slip.name.upper()) or ("", "")
    if tag and lists.has_options(tag) and not (lists.has_options(listed.tag) or lists.defines(listed.tag)):
        related = place_of_definition(slip, "this is set")
        return Finding(
            listed.place, message, f"spell it as {slip.name} does", related=(related,), explains="line"
        )
    advice = f"rename {slip.name} to {missing.name}" + (", or correct the list" if tag else "")
    return Finding(
        place_of_definition(slip),
        message,
        advice,
        related=(listed.place._replace(label="listed here"),),
        explains="line",
    )


@rule(
    "CA057",
    bad="JOB_TRANSFORM_NAMES = A\nJOB_TRANSFORM_A = SET A 1\nJOB_TRANSFORM_NAMES = B\nJOB_TRANSFORM_B = SET B 1",
    good="JOB_TRANSFORM_NAMES = A\nJOB_TRANSFORM_A = SET A 1\n"
    "JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) B\nJOB_TRANSFORM_B = SET B 1",
)
def defined_but_unlisted(context: LintContext) -> Iterator[Finding]:
    """A transform, requirement, cron job or the like is defined, but its list does not name it.

    That is a usual way to switch one off, and then only a note. It is a warning if a later line replaces the whole
    list where it could have added to it, or if a name is misspelt.
    """
    for lists in context.shared(tag_lists):
        explained: set[str] = set()
        for finding, dropped in _replaced_lists(lists):
            explained.update(map(str.upper, dropped))
            yield finding
        if not lists.family.lists_attributes:
            yield from _strays(lists, explained)


def _replaced_lists(lists: TagLists) -> Iterator[tuple[Finding, list[str]]]:
    """Report each line that starts a list afresh, with the defined tags that it drops.

    A list that is emptied, or that keeps some of its tags, was replaced on purpose. So are a CE's sample routes.
    """
    for knob in lists.lists:
        for earlier, later in pairwise(knob.definition.history() if knob.definition else ()):
            if later.extends or not later.by_author or earlier.uncertainty or later.uncertainty:
                continue
            before, after = tags_in(earlier.value.string), set(tags_in(later.value.string.upper()))
            dropped = [tag for tag in before if not lists.has(tag) and lists.defines(tag)]
            is_deliberate = (
                not after or not after.isdisjoint(map(str.upper, before)) or "ROUTE_NAMES" in knob.name
            )
            if dropped and not is_deliberate and lists.knows_all_tags:
                finding = Finding(
                    place_of_definition(later),
                    f"this replaces {knob.name}, and so drops {some_of(dropped)}",
                    f"to add to the list, write `{later.name} = $({later.name}) ...`",
                    related=(place_of_definition(earlier, "the list until then"),),
                    explains="line",
                )
                yield finding, dropped


def _strays(lists: TagLists, explained: set[str]) -> Iterator[Finding]:
    """Report the family's knobs that belong to no listed tag, but for the tags whose absence is `explained`."""
    family = lists.family
    slips = {each.slip.name.upper() for each in lists.missing if each.slip}
    explained = explained | {parts[0] for parts in map(lists.split, slips) if parts}
    unlisted: list[Definition] = []
    for name, definition in lists.strays.items():
        tag, form = lists.split(name) or ("", "")
        if name in slips or tag in explained or (form in family.options and lists.defines(tag)):
            continue
        place = place_of_definition(definition)
        if family.lists.isidentifier() and likely_meant(name, [family.lists]):
            yield Finding(place, f"nothing reads {definition.name}", f"write {family.lists}", explains="line")
            return
        if meant := lists.option_meant_by(name):
            yield Finding(place, f"nothing reads {definition.name}", f"write {meant}", explains="line")
        elif form in family.definitions:
            unlisted.append(definition)
        elif form in family.options and (meant := lists.tag_meant_by(tag)):
            explained.add(tag)
            message = f"nothing reads {definition.name}: {tag} is neither listed nor defined, unlike {meant}"
            yield Finding(place, message, "spell the two alike", explains="line")
        elif form in family.options and lists.knows_all_tags:
            is_wanted = any(not lists.sets(form.format(each)) for each in lists.listed)
            message = f"{definition.name} has no effect: {tag} is neither listed nor defined"
            yield Finding(place, message, severity="warning" if is_wanted and "REASON" in form else "note")
    if unlisted and lists.knows_all_tags:
        where = family.lists if family.lists.isidentifier() else "any list of names"
        message = f"not in {where}, and so not in use: {some_of([each.name for each in unlisted])}"
        yield Finding(place_of_definition(unlisted[0]), message, severity="note")
