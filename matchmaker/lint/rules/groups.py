"""Rules for accounting groups and their quotas, and for what a policy costs the negotiator."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Final

from matchmaker.config import Definition, split_words
from matchmaker.lint.analysis import TRUE_LITERAL, is_unsatisfiable
from matchmaker.lint.context import LintContext, UndeterminedKnob
from matchmaker.lint.findings import Finding, Place
from matchmaker.lint.knob_usage import NEGOTIATOR_RANK_KNOBS, KnobUsage
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.messages import some_of
from matchmaker.lint.near_misses import likely_meant
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import place_of_definition

if TYPE_CHECKING:
    from classad.columnar import AdTable


MAX_TOTAL_FRACTION: Final = 1.005
"""Dynamic quotas may add up to this, which allows for rounding."""

_TEXT: Final = KnobUsage("NEGOTIATOR", "text")
_MATCHMAKING_KNOBS: Final = ("START", "RANK", "PREEMPTION_REQUIREMENTS", *NEGOTIATOR_RANK_KNOBS)
_ALWAYS_SIGNIFICANT: Final = ("user", "requirements", "rank", "requestcpus", "requestmemory", "requestdisk")
_NEARLY_UNIQUE: Final = """qdate clusterid procid globaljobid enteredcurrentstatus jobstartdate
    jobcurrentstartdate lastmatchtime args arguments out err userlog remotewallclocktime""".split()


def _listed_groups(context: LintContext) -> dict[str, str]:
    """Return the spelling of each group in GROUP_NAMES, by its name in upper case."""
    context.require_determined("GROUP_NAMES")
    return {name.upper(): name for name in context.string_list("GROUP_NAMES", "NEGOTIATOR")}


def _parent_of(group: str) -> str:
    """Return the name of a group's parent, which is empty for the root."""
    return group.rpartition(".")[0]


def _accepts_surplus(context: LintContext, group: str | None) -> bool:
    """Return whether a group can run beyond its quota; for None, whether groups can by default."""
    for name in ("GROUP_ACCEPT_SURPLUS", "GROUP_AUTOREGROUP"):
        default = context.number(name)
        if context.number(f"{name}_{group}", if_empty=default) if group else default:
            return True
    return False


@rule("CA037", bad="GROUP_NAMES = bio\nGROUP_QUOTA_boi = 40", good="GROUP_NAMES = bio\nGROUP_QUOTA_bio = 40")
def quota_without_group(context: LintContext) -> Iterator[Finding]:
    """GROUP_NAMES and the knobs of the groups do not agree.

    A knob for an unlisted group does nothing, a group whose parent is unlisted is dropped, and one with no
    quota gets 0. Only the negotiator's log says so.
    """
    groups = _listed_groups(context)
    unlisted = _knobs_of_unlisted_groups(context, groups)
    meant = {group: likely_meant(group, groups.values(), shortest=3) for group in unlisted}
    for group in filter(meant.get, unlisted):
        first = unlisted[group][0]
        message = f"{first.name} does nothing: GROUP_NAMES has no such group"
        yield Finding(place_of_definition(first), message, f"did you mean {meant[group]}?")
    if others := [each for group, knobs in unlisted.items() if not meant[group] for each in knobs]:
        message = f"nothing reads {some_of([each.name for each in others])}: GROUP_NAMES has no such group"
        yield Finding(
            place_of_definition(others[0]), message, "add the group to GROUP_NAMES, or remove its knobs"
        )
    listing = context.knob("GROUP_NAMES")
    orphans: dict[str, list[str]] = {}
    for key, name in groups.items():
        if "." in key and _parent_of(key) not in groups:
            orphans.setdefault(_parent_of(name), []).append(name)
    for parent, names in orphans.items():
        message = f"{parent} is not listed, so the negotiator drops {some_of(names)}"
        yield Finding(_place_of_item(listing, names[0]), message, f"add {parent} to GROUP_NAMES")
    if not groups or not context.has_complete_config("NEGOTIATOR"):
        return
    explained = {*meant.values(), *(name for names in orphans.values() for name in names)}
    starved = [
        name
        for key, name in groups.items()
        if name not in explained and not _has_quota(context, key) and not _accepts_surplus(context, key)
    ]
    if starved:
        yield Finding(
            _place_of_item(listing, starved[0]),
            f"with no quota and no share of the surplus, the jobs of {some_of(starved)} get no slot",
            f"set GROUP_QUOTA_{starved[0]} or GROUP_QUOTA_DYNAMIC_{starved[0]}, or `GROUP_ACCEPT_SURPLUS = True`",
        )


def _knobs_of_unlisted_groups(context: LintContext, groups: dict[str, str]) -> dict[str, list[Definition]]:
    """Return the author's knobs for each group that GROUP_NAMES lacks, by its name in upper case."""
    table = context.config_of("NEGOTIATOR").table
    lists = (
        key for key in table.definitions if key.endswith("group_names")
    )  # those of other negotiators too
    listed = {
        *groups,
        *(
            name.upper()
            for key in lists
            for name in split_words(context.value_of(key, _TEXT, table.definitions[key]).source)
        ),
    }
    knobs: dict[str, list[Definition]] = {}
    for name, group in context.group_knobs.items():
        if group not in listed and (definition := context.knob(name).definition) and definition.by_author:
            knobs.setdefault(group, []).append(definition)
    return knobs


def _place_of_item(listing: KnobValue, item: str) -> Place:
    match = re.search(rf"(?<![^\s,]){re.escape(item)}(?![^\s,])", listing.text.string)
    return listing.place_between(*match.span()) if match else listing.place()


def _has_quota(context: LintContext, group: str) -> bool:
    return any(
        not context.knob(f"{prefix}_{group}").is_empty for prefix in ("GROUP_QUOTA", "GROUP_QUOTA_DYNAMIC")
    )


@rule(
    "CA038",
    bad="GROUP_NAMES = astro, bio\nGROUP_QUOTA_astro = 0.7\nGROUP_QUOTA_DYNAMIC_bio = 30",
    good="GROUP_NAMES = astro, bio\nGROUP_QUOTA_DYNAMIC_astro = 0.7\nGROUP_QUOTA_DYNAMIC_bio = "
    "0.3\nGROUP_ACCEPT_SURPLUS = True",
)
def quota_arithmetic(context: LintContext) -> Iterator[Finding]:
    """A quota is out of range, is given twice, or adds up with its siblings to more than the whole.

    A static quota counts cores and wins over a dynamic one, which is a fraction of the parent's. Unless some
    group accepts surplus, unused quota idles; that is a note.
    """
    groups = _listed_groups(context)
    for name in groups.values():
        with suppress(UndeterminedKnob):
            yield from _bad_quotas(context, name)
    yield from _oversubscribed_parents(context, groups)
    if groups and not any(_accepts_surplus(context, key) for key in groups):
        yield Finding(
            context.knob("GROUP_NAMES").place(),
            "no group accepts surplus, so cores idle while a group is at its quota",
            "set `GROUP_ACCEPT_SURPLUS = True` to share them",
            severity="note",
        )


def _quota_knobs(context: LintContext, group: str) -> tuple[KnobValue, KnobValue]:
    """Return the knobs of a group's static quota and of its dynamic one."""
    return context.knob(f"GROUP_QUOTA_{group}"), context.knob(f"GROUP_QUOTA_DYNAMIC_{group}")


def _bad_quotas(context: LintContext, group: str) -> Iterator[Finding]:
    static, dynamic = _quota_knobs(context, group)
    if not static.is_empty and not dynamic.is_empty:
        message = f"{group} also has a static quota, which wins"
        yield Finding(dynamic.place(), message, "keep one", related=(static.place(label="this wins"),))
    elif not dynamic.is_empty and not 0 <= (fraction := context.number(dynamic.name)) <= 1:
        message = f"a dynamic quota is a fraction from 0 to 1, not {fraction:g}"
        yield Finding(
            dynamic.place(), message, f"for a number of cores, use GROUP_QUOTA_{group}", severity="error"
        )
    if not static.is_empty and (cores := context.number(static.name)) != 0 and cores < 1:
        yield Finding(
            static.place(),
            f"a static quota counts cores, so {group} gets {cores:g} of one",
            f"for a fraction of the pool, use GROUP_QUOTA_DYNAMIC_{group}",
            severity="error" if cores < 0 else "warning",
        )


def _oversubscribed_parents(context: LintContext, groups: dict[str, str]) -> Iterator[Finding]:
    """Report siblings whose dynamic quotas add up to more than 1. Those that `_bad_quotas` reports do not count."""
    fractions_by_parent: dict[str, dict[KnobValue, float]] = {}
    for key, name in groups.items():
        static, dynamic = _quota_knobs(context, name)
        with suppress(UndeterminedKnob):
            if (
                static.is_empty
                and not dynamic.is_empty
                and 0 <= (fraction := context.number(dynamic.name)) <= 1
            ):
                fractions_by_parent.setdefault(_parent_of(key), {})[dynamic] = fraction
    for parent, fractions in fractions_by_parent.items():
        if (total := sum(fractions.values())) > MAX_TOTAL_FRACTION:
            *_, last_sibling = fractions
            yield Finding(
                last_sibling.place(),
                f"the dynamic quotas under {groups.get(parent, 'the root')} add up to {total:.3g}, "
                "so each is scaled down",
                "make them add up to 1 at most",
            )


@rule(
    "CA039",
    bad="GROUP_ACCEPT_SURPLUS = True\nCLAIM_WORKLIFE = -1",
    good="GROUP_ACCEPT_SURPLUS = True\nCLAIM_WORKLIFE = 3600",
)
def surplus_never_returned(context: LintContext) -> Iterator[Finding]:
    """A group that borrows slots can keep them.

    Quotas take nothing back. With no priority preemption and no limit on a claim's life, the borrower runs
    job after job on the same claim.
    """
    if not context.number("CLAIM_WORKLIFE") < 0:
        return
    if not any(_accepts_surplus(context, group) for group in _listed_groups(context) or [None]):
        return
    if not context.considers_preemption or is_unsatisfiable(
        context.effective_formula("PREEMPTION_REQUIREMENTS", if_empty=TRUE_LITERAL)
    ):
        yield Finding(
            context.knob("CLAIM_WORKLIFE").place(),
            "groups may borrow surplus, nothing preempts them and claims never end, so a borrower can keep the slots",
            "set CLAIM_WORKLIFE to a number of seconds",
            severity="note",
        )


@rule(
    "CA040",
    bad="NEGOTIATOR_POST_JOB_RANK = TARGET.QDate",
    good="NEGOTIATOR_POST_JOB_RANK = TARGET.RequestCpus - MY.Cpus",
)
def too_many_autoclusters(context: LintContext) -> Iterator[Finding]:
    """The matchmaking policy names a job attribute that is nearly unique.

    Every job attribute that it names becomes significant, and jobs that differ in one are matched apart. With
    `--jobs` the classes are counted, for any attribute.
    """
    last_uses = {
        reference.name: (knob, reference.node)
        for knob, reference in context.each_reference()
        if knob.name in _MATCHMAKING_KNOBS and reference.ad == "job"
    }
    significant = {*last_uses, *_ALWAYS_SIGNIFICANT}
    for name, (knob, node) in last_uses.items():
        is_costly, evidence = name in _NEARLY_UNIQUE, ""
        if jobs := context.samples.jobs:
            with_it, without = _count_classes(jobs, significant), _count_classes(jobs, significant - {name})
            is_costly = with_it >= 2 * without and (is_costly or with_it > max(50, len(jobs) / 4))
            evidence = f": these jobs form {with_it:,} classes with it and {without:,} without"
        if is_costly:
            yield Finding(
                knob.place(node),
                f"{context.spellings[name]} differs from job to job, so naming it splits the autoclusters and "
                f"slows every cycle{evidence}",
                "use a coarser attribute, set by a job transform if need be",
            )


def _count_classes(jobs: AdTable, attributes: set[str]) -> int:
    _, representatives = jobs.group_by(attributes)
    return len(representatives)
