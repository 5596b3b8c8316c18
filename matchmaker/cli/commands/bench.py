from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classad.cli import counted, print_table
from matchmaker.cli.snapshot_options import format_option, read_snapshot, snapshot_options

if TYPE_CHECKING:
    from matchmaker.bench import Peer, Report

_MOST_ROWS = 8


@click.command("bench")
@click.argument("snapshot", required=False)
@snapshot_options
@click.option(
    "--scale",
    "scales",
    multiple=True,
    type=click.FloatRange(0, 1000, min_open=True),
    help="Also time the pool at this many times its size.",
)
@click.option(
    "--peer",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Also run the condor_negotiator in this folder, on loopback.",
)
@click.option(
    "--rounds",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="The fastest of so many cycles counts.",
)
@click.option(
    "--plot", "picture", metavar="FILE.png", type=click.Path(path_type=Path), help="Also draw the figures."
)
@format_option
def command(
    snapshot: str | None,
    scales: tuple[float, ...],
    peer: Path | None,
    rounds: int,
    picture: Path | None,
    format: str,
    **parts: Any,
) -> None:
    """Time a pool's negotiation cycle, and show what makes it slow."""
    from matchmaker.bench import plot, report

    if "-" in parts.values():
        raise click.UsageError("bench reads its files several times, so none can be standard input")
    if any(map(math.isnan, scales)):
        raise click.UsageError("--scale takes a number")
    if picture:
        if not picture.parent.is_dir():
            raise click.UsageError(f"there is no folder {picture.parent} for --plot")
        if picture.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise click.UsageError("--plot writes a .png, .svg or .pdf file")
        plot.figure_class()  # so that a missing extra is known before the wait
    read = partial(read_snapshot, snapshot, **parts)
    found = report.measure(
        read, scales=scales, peer=peer, rounds=rounds, announce=partial(click.echo, err=True)
    )
    if format == "json":
        click.echo(json.dumps(dataclasses.asdict(found)))
    else:
        _print(found)
    if picture:
        plot.plot(found, picture)
    if found.peer and found.peer.difference:
        raise SystemExit(1)


def _times(title: str, seconds: Mapping[str, float]) -> None:
    click.echo()
    print_table(
        [title, "ms>"], ((name, f"{1000 * value:,.1f}") for name, value in list(seconds.items())[:_MOST_ROWS])
    )


def _print(report: Report) -> None:
    stats, parts = report.stats, report.breakdown
    click.echo(
        f"One cycle of HTCondor {report.htcondor}'s rules takes {1000 * stats.cycle_seconds:,.0f} ms: "
        f"{counted(stats.slots, 'slot')}, {counted(stats.idle_jobs, 'idle job')}, "
        f"{counted(stats.requests, 'request')}, {counted(stats.spins, 'spin')}."
    )
    if report.peer:
        _print_peer(report.peer)
    _times("Phase", stats.phase_seconds)
    _times("Expression", parts.by_expression)
    _times("Slowest submitters", parts.by_submitter)
    click.echo(f"\n{counted(stats.autoclusters, 'autocluster')}")
    if any(each.autoclusters_without < stats.autoclusters for each in parts.multipliers):
        print_table(
            ["Attribute", "Values>", "Autoclusters without it>"],
            map(dataclasses.astuple, parts.multipliers[:_MOST_ROWS]),
        )
    elif parts.multipliers:
        names = ", ".join(f"{each.attribute} ({each.values:,})" for each in parts.multipliers[:_MOST_ROWS])
        click.echo(f"There would be as many without any one attribute. These have the most values: {names}")
    click.echo("" if parts.missed else "\nNothing missed the compiled path.")
    if parts.missed:
        print_table(
            ["Times>", "Went to the reference evaluator"],
            ((n, text[:100]) for text, n in parts.missed.items()),
        )
    if report.growth:
        click.echo()
        print_table(
            ["Scale>", "Slots>", "Requests>", "ms>", "ns per request and slot>"],
            (
                (
                    f"{size.scale:g}",
                    size.stats.slots,
                    size.stats.requests,
                    f"{1000 * size.stats.cycle_seconds:,.0f}",
                    f"{size.nanoseconds_per_request_and_slot:,.2f}",
                )
                for size in report.growth
            ),
        )


def _print_peer(peer: Peer) -> None:
    threads = counted(peer.threads, "thread")
    click.echo(
        f"HTCondor {peer.version} takes {1000 * peer.seconds_less_fetching:,.0f} ms on {threads}, "
        f"less its fetching of ads; under its rules we take {1000 * peer.our_seconds:,.0f} ms."
    )
    if peer.ratio is None:
        click.echo(
            f"The results differ, so there is no ratio: {peer.difference}. Tied slots or submitters can cause this."
        )
    else:
        click.echo(f"The results are identical, and the ratio is {peer.ratio:,.1f}.")
