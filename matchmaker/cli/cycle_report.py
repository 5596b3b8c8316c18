"""Prints a cycle's result, and the difference between two cycles, as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import click

from classad.cli import counted, print_table, printable
from matchmaker.machine import Refusal
from matchmaker.negotiator import Difference, Match, Result
from matchmaker.snapshot import Omissions, abridged

_MAX_LISTED = 20


def print_omissions(omitted: Omissions) -> None:
    if omitted.notes:
        click.secho("\nAssumed", bold=True)
    for note in omitted.notes:
        click.echo(f"  {printable(note)}")


def _format_seconds(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def print_summary(result: Result) -> None:
    stats = result.stats
    causes = Counter[str | None](match.preemption for match in result.matches)
    click.echo(
        f"{counted(stats.slots, 'slot')} and {counted(stats.idle_jobs, 'idle job')} in "
        f"{counted(stats.autoclusters, 'autocluster')}, negotiated as HTCondor {result.htcondor} would"
    )
    click.echo(f"\n{counted(len(result.matches), 'match', 'matches')}")
    labels = {None: "to free slots", "rank": "by rank preemption", "priority": "by priority preemption"}
    for cause, label in labels.items():
        click.echo(f"{causes[cause]:>9,}  {label}")
    _print_starts(result)
    if any(match.dslots for match in result.matches):
        click.echo(f"{counted(len(result.evictions), 'eviction')}, counting each dynamic slot")
    click.echo(counted(len(result.rejections), "rejection"))
    for reason, count in Counter(rejection.reason for rejection in result.rejections).most_common():
        click.echo(f"{count:>9,}  {printable(reason)}")
    click.echo(
        f"\nThe cycle took {_format_seconds(stats.cycle_seconds)} for {counted(stats.requests, 'request')} in "
        f"{counted(stats.spins, 'spin')}, after {_format_seconds(stats.load_seconds)} of loading.\n"
    )


def _print_starts(result: Result) -> None:
    """Say how many jobs start and why, unless that is one for each match."""
    steps = Counter(
        {"matches that the schedd has no job for": -sum(not match.job for match in result.matches)}
    )
    steps.subtract(f"refused by the startd, because {reason.value}" for _, reason in result.refused_matches)
    steps["more jobs then fit into the rest of partitionable slots"] = len(result.leftover_matches)
    if any(steps.values()):
        click.echo(counted(len(result.starts), "job starts", "jobs start"))
    for label, count in steps.items():
        if count:
            click.echo(f"{count:>+9,}  {label}")


def print_submitters(result: Result) -> None:
    evicted = Counter(str(match.preempted) for match in result.evictions)
    counts = {
        "Matched>": Counter(match.submitter for match in result.matches),
        "Starts>": Counter(match.submitter for match in result.starts),
        "Evicts>": Counter(match.submitter for match in result.evictions),
        "Evicted>": evicted,
        "Rejections>": Counter(rejection.submitter for rejection in result.rejections),
    }
    if counts["Starts>"] == counts["Matched>"]:
        del counts["Starts>"]
    print_table(
        ["Submitter", "Priority>", "Usage>", "Idle>", *counts],
        (
            (name, f"{priority:,.0f}", f"{usage:,g}", idle, *(count[name] for count in counts.values()))
            for name, priority, usage, idle in result.submitters
        ),
    )
    for name in sorted(evicted.keys() - {submitter.name for submitter in result.submitters}):
        click.echo(
            f"{printable(name)} loses {counted(evicted[name], 'slot')} whose own ads are not in the cycle."
        )


def _victims(match: Match) -> str:
    if not match.preemption:
        return ""
    children = (f"{user} on {name}" for name, user in zip(match.dslots, match.dslot_users, strict=False))
    return f"{', '.join(children) or match.preempted} (by {match.preemption})"


def print_matches(matches: Iterable[Match], refusals: Mapping[Match, Refusal] | None = None) -> None:
    rows = [
        [match.job or "none", match.submitter, match.slot, _victims(match)]
        + ([refusals[match].value if match in refusals else ""] if refusals else [])
        for match in matches
    ]
    print_table(["Job", "Submitter", "Slot", "Evicts", *(["Refused because"] if refusals else [])], rows)


def print_difference(difference: Difference, unknown: Sequence[str], *, all_matches: bool) -> None:
    """Print who gains and who loses. `unknown` are the changed knobs that a cycle does not act on."""
    if not difference and unknown:
        names = printable(abridged(unknown))
        click.echo(f"Not known. The two cycles agree, but they cannot show what {names} would do.")
        return
    if not difference:
        click.echo("The change makes no difference to which jobs start or are evicted in this cycle.")
        return
    refusals = dict(difference.refused)
    print_table(
        ["Submitter", "Jobs before>", "after>", "Evicted before>", "after>"],
        ((name, *counts) for name, counts in difference.submitters.items()),
    )
    refused_title = "Claims that the startds now refuse"
    for title, matches in (
        ("Jobs that gain a slot", difference.gained),
        ("Jobs that lose theirs", difference.lost),
        (refused_title, list(refusals)),
        ("Evictions that are new", difference.evicted),
        ("Evictions that no longer happen", difference.spared),
    ):
        if matches:
            shown = matches if all_matches else matches[:_MAX_LISTED]
            hint = " (--matches lists them all)" if len(shown) < len(matches) else ""
            click.echo(f"\n{title}: {len(matches):,}{hint}")
            print_matches(shown, refusals if title == refused_title else None)
