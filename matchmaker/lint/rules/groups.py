"""Accounting groups, and what a policy costs the negotiator."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from matchmaker.lint import knobs
from matchmaker.lint.analysis.formulas import TRUE
from matchmaker.lint.analysis.refutation import impossible
from matchmaker.lint.context import Pool, Unknown
from matchmaker.lint.findings import Finding, locate
from matchmaker.lint.rules.registry import nearest, rule

_MATCHING = ("START", "RANK", "PREEMPTION_REQUIREMENTS", *knobs.NEGOTIATOR_RANKS)
_NEARLY_UNIQUE = """qdate clusterid procid globaljobid enteredcurrentstatus jobstartdate jobcurrentstartdate
    lastmatchtime args arguments out err userlog remotewallclocktime""".split()


def _groups(pool: Pool) -> dict[str, str]:
    pool.settled("GROUP_NAMES")
    return {name.upper(): name for name in pool.words("GROUP_NAMES", "NEGOTIATOR")}


def _shares_surplus(pool: Pool, group: str = "") -> bool:
    generals = ("GROUP_ACCEPT_SURPLUS", "GROUP_AUTOREGROUP")
    return any(
        pool.number(f"{name}_{group}", pool.number(name)) if group else pool.number(name) for name in generals
    )


def _is_set(pool: Pool, name: str) -> bool:
    return bool(pool.knob(name).source.strip())


@rule("CA037", bad="GROUP_NAMES = bio\nGROUP_QUOTA_boi = 40", good="GROUP_NAMES = bio\nGROUP_QUOTA_bio = 40")
def quota_without_group(pool: Pool) -> Iterator[Finding]:
    """GROUP_NAMES and the knobs of the groups do not agree.

    A knob for an unlisted group does nothing, a group whose parent is unlisted is dropped, and one with no
    quota gets 0. Only the negotiator's log says so.
    """
    groups, listing = _groups(pool), pool.knob("GROUP_NAMES")
    for name in pool.names("NEGOTIATOR"):
        if (
            (found := knobs.OF_A_GROUP.fullmatch(name))
            and found[2] not in groups
            and (knob := pool.knob(name)).own
        ):
            meant, spelled = (
                nearest(found[2], groups.values(), 0.6),
                knob.definition.name if knob.definition else name,
            )
            cure = f"did you mean {meant}?" if meant else "add the group to GROUP_NAMES"
            yield Finding(knob.place(), f"{spelled} does nothing: GROUP_NAMES has no such group", cure)
    for key, name in groups.items():
        at = re.search(rf"(?<![^\s,]){re.escape(name)}(?![^\s,])", listing.text.string)
        place = (locate(listing.text, *at.span()) if at else None) or listing.place()
        if "." in key and key.rpartition(".")[0] not in groups:
            parent = name.rpartition(".")[0]
            yield Finding(
                place,
                f"{name} is dropped, as its parent {parent} is not listed",
                f"add {parent} to GROUP_NAMES",
            )
        elif (
            pool.is_whole("NEGOTIATOR")
            and not any(_is_set(pool, f"GROUP_QUOTA_{k}{key}") for k in ("", "DYNAMIC_"))
            and not _shares_surplus(pool, key)
        ):
            message = f"{name} has no quota and accepts no surplus, so its jobs get no slot"
            yield Finding(place, message, f"set GROUP_QUOTA_{name} or GROUP_QUOTA_DYNAMIC_{name}")


@rule(
    "CA038",
    bad="GROUP_NAMES = astro, bio\nGROUP_QUOTA_astro = 0.7\nGROUP_QUOTA_DYNAMIC_bio = 30",
    good="GROUP_NAMES = astro, bio\nGROUP_QUOTA_DYNAMIC_astro = 0.7\nGROUP_QUOTA_DYNAMIC_bio = "
    "0.3\nGROUP_ACCEPT_SURPLUS = True",
)
def quota_arithmetic(pool: Pool) -> Iterator[Finding]:
    """A quota is out of range, is given twice, or adds up with its siblings to more than the whole.

    A static quota counts cores and wins over a dynamic one, which is a fraction of the parent's. Unless some
    group accepts surplus, unused quota idles; that is a note.
    """
    groups = _groups(pool)
    shares: dict[str, dict[str, float]] = {}
    for key, name in groups.items():
        static, dynamic = pool.knob(f"GROUP_QUOTA_{name}"), pool.knob(f"GROUP_QUOTA_DYNAMIC_{name}")
        with suppress(Unknown):
            if _is_set(pool, static.name) and _is_set(pool, dynamic.name):
                message = f"{name} also has a static quota, which wins"
                yield Finding(
                    dynamic.place(), message, "keep one", related=(static.place(label="this wins"),)
                )
            elif _is_set(pool, dynamic.name) and not 0 <= (share := pool.number(dynamic.name)) <= 1:
                message = f"a dynamic quota is a fraction from 0 to 1, not {share:g}"
                yield Finding(
                    dynamic.place(), message, f"for a number of cores, use GROUP_QUOTA_{name}", "error"
                )
            elif _is_set(pool, dynamic.name):
                shares.setdefault(key.rpartition(".")[0], {})[dynamic.name] = pool.number(dynamic.name)
            if _is_set(pool, static.name) and 0 != (cores := pool.number(static.name)) < 1:
                message = f"a static quota counts cores, so {name} gets {cores:g} of one"
                cure = f"for a fraction of the pool, use GROUP_QUOTA_DYNAMIC_{name}"
                yield Finding(static.place(), message, cure, "error" if cores < 0 else "warning")
    for parent, siblings in shares.items():
        if (total := sum(siblings.values())) > 1.005:
            yield Finding(
                pool.knob(list(siblings)[-1]).place(),
                f"the dynamic quotas under {groups.get(parent, 'the root')} add up to {total:.3g}, "
                f"so each is scaled down",
                "make them add up to 1 at most",
            )
    if groups and not any(_shares_surplus(pool, key) for key in groups):
        message = "no group accepts surplus, so cores idle while a group is at its quota"
        yield Finding(
            pool.knob("GROUP_NAMES").place(),
            message,
            "set `GROUP_ACCEPT_SURPLUS = True` to share them",
            "note",
        )


@rule(
    "CA039",
    bad="GROUP_ACCEPT_SURPLUS = True\nCLAIM_WORKLIFE = -1",
    good="GROUP_ACCEPT_SURPLUS = True\nCLAIM_WORKLIFE = 3600",
)
def surplus_never_returned(pool: Pool) -> Iterator[Finding]:
    """A group that borrows slots can keep them.

    Quotas take nothing back. With no priority preemption and no limit on a claim's life, the borrower runs
    job after job on the same claim.
    """
    if (
        pool.number("CLAIM_WORKLIFE") < 0
        and any(_shares_surplus(pool, key) for key in _groups(pool) or [""])
        and (not pool.considers_preemption or impossible(pool.formula("PREEMPTION_REQUIREMENTS", TRUE)))
    ):
        yield Finding(
            pool.knob("CLAIM_WORKLIFE").place(),
            "groups may borrow surplus, nothing preempts them and claims never end, so a borrower can keep the slots",
            "set CLAIM_WORKLIFE to a number of seconds",
            "note",
        )


@rule(
    "CA040",
    bad="NEGOTIATOR_POST_JOB_RANK = TARGET.QDate",
    good="NEGOTIATOR_POST_JOB_RANK = TARGET.RequestCpus - MY.Cpus",
)
def too_many_autoclusters(pool: Pool) -> Iterator[Finding]:
    """The matchmaking policy names a job attribute that is nearly unique.

    Every job attribute that it names becomes significant, and jobs that differ in one are matched apart. With
    `--jobs` the classes are counted, for any attribute.
    """
    named = {
        name: (knob, node)
        for knob, node, _, name, variable in pool.each_reference()
        if knob.name in _MATCHING and variable.startswith("job.")
    }
    significant = {*named, "user", "requirements", "rank", "requestcpus", "requestmemory", "requestdisk"}
    for name, (knob, node) in named.items():
        counted, costly = "", name in _NEARLY_UNIQUE
        if jobs := pool.samples.jobs:
            with_it, without = (len(jobs.classes(names)[1]) for names in (significant, significant - {name}))
            counted = f": these jobs form {with_it:,} classes with it and {without:,} without"
            costly = with_it >= 2 * without and (costly or with_it > max(50, len(jobs) / 4))
        if costly:
            yield Finding(
                knob.place(node),
                f"{pool.spelling[name]} differs from job to job, so naming it splits the autoclusters and slows "
                f"every cycle{counted}",
                "use a coarser attribute, set by a job transform if need be",
            )
