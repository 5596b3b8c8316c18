"""`matchmaker bench`: timing a pool's negotiation cycle."""

from __future__ import annotations

import dataclasses
import itertools
import json
import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classad.cli import counted, print_table, printable
from matchmaker.cli.options import format_option
from matchmaker.cli.snapshot_options import read_snapshot, snapshot_options
from matchmaker.snapshot import Snapshot

if TYPE_CHECKING:
    from matchmaker.bench import BenchReport, PeerComparison, ScaledCycle

_MAX_ROWS = 8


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
    "--plot", "plot_path", metavar="FILE.png", type=click.Path(path_type=Path), help="Also draw the figures."
)
@format_option
def command(
    snapshot: str | None,
    scales: tuple[float, ...],
    peer: Path | None,
    rounds: int,
    plot_path: Path | None,
    format: str,
    **snapshot_parts: Any,
) -> None:
    """Time a pool's negotiation cycle, and show what makes it slow."""
    from matchmaker.bench import plot_report, require_matplotlib, run_benchmark

    if "-" in snapshot_parts.values():
        raise click.UsageError("bench reads its files several times, so none can be standard input")
    if any(map(math.isnan, scales)):
        raise click.UsageError("--scale takes a number")
    if plot_path:
        if not plot_path.parent.is_dir():
            raise click.UsageError(f"there is no folder {plot_path.parent} for --plot")
        if plot_path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise click.UsageError("--plot writes a .png, .svg or .pdf file")
        require_matplotlib()  # so that a missing extra is known before the wait
    reads = itertools.count()

    def read() -> Snapshot:
        return read_snapshot(snapshot, warn=next(reads) == 0, **snapshot_parts)

    report = run_benchmark(
        read, scales=scales, peer=peer, rounds=rounds, announce=partial(click.echo, err=True)
    )
    if format == "json":
        click.echo(json.dumps(dataclasses.asdict(report)))
    else:
        _print_report(report)
    if plot_path:
        plot_report(report, plot_path)
    if report.peer and report.peer.difference:
        raise SystemExit(1)


def _print_report(report: BenchReport) -> None:
    stats = report.stats
    click.echo(
        f"One cycle of HTCondor {report.htcondor}'s rules takes {1000 * stats.cycle_seconds:,.0f} ms: "
        f"{counted(stats.slots, 'slot')}, {counted(stats.idle_jobs, 'idle job')}, "
        f"{counted(stats.requests, 'request')}, {counted(stats.spins, 'spin')}."
    )
    if report.peer:
        _print_peer(report.peer)
    _print_times("Phase", stats.phase_seconds)
    _print_times("Expression", report.breakdown.by_expression)
    _print_times("Slowest submitters", report.breakdown.by_submitter)
    _print_autoclusters(report)
    _print_fallbacks(report.breakdown.missed)
    if report.growth:
        _print_growth(report.growth)


def _print_times(title: str, seconds: Mapping[str, float]) -> None:
    rows = [(name, f"{1000 * value:,.1f}") for name, value in seconds.items()]
    click.echo()
    print_table([title, "ms>"], rows[:_MAX_ROWS])


def _print_autoclusters(report: BenchReport) -> None:
    """Print the number of autoclusters, and the attributes that multiply it."""
    count, multipliers = report.stats.autoclusters, report.breakdown.multipliers
    shown = multipliers[:_MAX_ROWS]
    click.echo(f"\n{counted(count, 'autocluster')}")
    if any(multiplier.autoclusters_without < count for multiplier in multipliers):
        print_table(["Attribute", "Values>", "Autoclusters without it>"], map(dataclasses.astuple, shown))
    elif multipliers:
        names = ", ".join(f"{multiplier.attribute} ({multiplier.values:,})" for multiplier in shown)
        click.echo(
            f"There would be as many without any one attribute. These have the most values: {printable(names)}"
        )


def _print_fallbacks(counts: Mapping[str, int]) -> None:
    """Print how often each expression went to the reference evaluator."""
    click.echo()
    if counts:
        rows = [(count, text[:100]) for text, count in counts.items()]
        print_table(["Times>", "Went to the reference evaluator"], rows)
    else:
        click.echo("Nothing missed the compiled path.")


def _print_growth(cycles: list[ScaledCycle]) -> None:
    rows = [
        (
            f"{cycle.scale:g}",
            cycle.stats.slots,
            cycle.stats.requests,
            f"{1000 * cycle.stats.cycle_seconds:,.0f}",
            f"{cycle.nanoseconds_per_request_and_slot:,.2f}",
        )
        for cycle in cycles
    ]
    click.echo()
    print_table(["Scale>", "Slots>", "Requests>", "ms>", "ns per request and slot>"], rows)


def _print_peer(peer: PeerComparison) -> None:
    threads = counted(peer.threads, "thread")
    click.echo(
        f"HTCondor {peer.version} takes {1000 * peer.seconds_less_fetching:,.0f} ms on {threads}, "
        f"less its fetching of ads; under its rules we take {1000 * peer.our_seconds:,.0f} ms."
    )
    if peer.ratio is None:
        click.echo(
            f"The results differ, so there is no ratio: {printable(str(peer.difference))}. "
            "Tied slots or submitters can cause this."
        )
    else:
        click.echo(f"The results are identical, and the ratio is {peer.ratio:,.1f}.")
