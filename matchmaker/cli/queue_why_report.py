"""Prints what `why` says of a whole queue as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

import click

from classad.cli import counted, print_list, print_paragraph, print_table
from matchmaker.explain import QueueExplanation, figure, listed
from matchmaker.snapshot import abridged

_MAX_USERS: Final = 5
_MAX_CLUSTERS: Final = 4
_MAX_EXPLAINED: Final = 8
_MAX_SLOTS: Final = 2


def print_queue_explanation(queue: QueueExplanation) -> None:
    print_paragraph(queue.verdict, bold=True)
    others = {"running": queue.running_jobs, "held": queue.held_jobs}
    if counts := [f"{count:,} {status}" for status, count in others.items() if count]:
        print_paragraph(f"The queue also has {listed(counts)}.")
    for detail in queue.details:
        print_paragraph(detail)
    if queue.causes:
        click.echo()
        rows = (
            (each.jobs, cause.cause or "unknown", each.reason)
            for cause in queue.causes
            for each in cause.reasons
        )
        print_table(["Jobs>", "Cause", "Because"], rows, wrap=True)
    if users := list(_users(queue)):
        click.echo()
        print_table(["Jobs>", "Cause", "User", "Clusters (jobs)"], users, wrap=True)
    print_list("What stops the jobs that no machine takes", _hopeless_clusters(queue))
    print_list(
        "What would free the most jobs (each has been tried)",
        (f"{each.change}: {each.effect}." for each in queue.changes),
    )
    _print_groups(queue)
    _print_capacity(queue)


def _users(queue: QueueExplanation) -> Iterator[tuple[object, ...]]:
    for cause in queue.causes:
        if cause.cause == "starts":
            continue
        name, shown, rest = cause.cause or "unknown", cause.users[:_MAX_USERS], cause.users[_MAX_USERS:]
        for user in shown:
            clusters = [f"{each.cluster} ({each.jobs:,})" for each in user.clusters]
            yield user.jobs, name, user.user, abridged(clusters, _MAX_CLUSTERS)
        if rest:
            yield sum(user.jobs for user in rest), name, counted(len(rest), "other"), ""


def _hopeless_clusters(queue: QueueExplanation) -> Iterator[str]:
    hopeless = [cause for cause in queue.causes if cause.cause in ("never", "broken")]
    clusters = [each for cause in hopeless for user in cause.users for each in user.clusters]
    explained = sorted((each for each in clusters if each.because), key=lambda each: -each.jobs)[
        :_MAX_EXPLAINED
    ]
    for each in explained:
        yield f"Job {each.example}: {each.because}."
    if explained and (more := len(clusters) - len(explained)):
        yield f"For the other {counted(more, 'cluster')}, name one of its jobs."


def _print_groups(queue: QueueExplanation) -> None:
    if queue.groups:
        click.echo()
        print_table(
            [f"Group (in {queue.unit})", "Quota>", "Used>", "Demand>", "Surplus>", "Accepts", "Idle jobs>"],
            (
                (
                    group.group,
                    *map(figure, (group.quota, group.used, group.demand)),
                    figure(group.surplus),
                    "yes" if group.accepts_surplus else "no",
                    group.idle_jobs,
                )
                for group in queue.groups
            ),
            fold=True,
        )


def _print_capacity(queue: QueueExplanation) -> None:
    rows = []
    for each in sorted(queue.idle_capacity, key=lambda each: (each.resource != "cores", -each.amount)):
        noun = each.resource.removesuffix("s") if each.amount == 1 else each.resource
        rows.append((figure(each.amount), noun, f"{each.reason} ({abridged(each.slots, _MAX_SLOTS)})"))
    if rows:
        click.echo()
        print_table(["Unused>", "", "After the next cycle, these are"], rows, wrap=True)
