"""The table of ratios that a run ends with, and its picture."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Ratio(NamedTuple):
    work: str
    peer: float
    ours: float
    target: float
    note: str = ""
    unit: str = "s"

    @property
    def ratio(self):
        return self.peer / self.ours


class Finished(NamedTuple):
    output: bytes
    seconds: float
    peak_bytes: int


def run(*command, **environment):
    """A whole command. A small launcher keeps our own memory out of its peak."""
    launcher = (
        "import os, resource, subprocess, sys, time; started = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True); "
        "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    with tempfile.TemporaryFile() as output:
        words = [sys.executable, "-c", launcher, *map(str, command)]
        done = subprocess.run(
            words, stdout=output, stderr=subprocess.PIPE, env=os.environ | environment, check=True
        )
        seconds, kibibytes = done.stderr.split()[-2:]
        output.seek(0)
        return Finished(output.read(), float(seconds), 1024 * int(kibibytes))


def seconds_of(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def table(ratios):
    yield f"{'Work':<46}{'Peer':>12}{'Ours':>12}{'Ratio':>9}{'Target':>8}"
    for row in ratios:
        figures = "".join(f"{f'{_figure(value)} {row.unit}':>12}" for value in (row.peer, row.ours))
        verdict = "met" if row.ratio >= row.target else "SHORT"
        goal = f"{row.target:>8,g}  {verdict:<6}" if row.target else " " * 16
        yield f"{row.work:<46}{figures}{_figure(row.ratio):>9}{goal}{row.note}".rstrip()


def save(ratios, folder):
    folder.mkdir(exist_ok=True)
    (folder / "ratios.json").write_text(json.dumps([row._asdict() for row in ratios], indent=1))
    draw(ratios, folder / "ratios.png")


def draw(ratios, path: Path):
    from matplotlib.figure import Figure

    rows = [row for row in ratios if row.unit == "s" and row.target > 1]
    figure = Figure(figsize=(8, 1.2 + 0.34 * len(rows)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a6fb0" if row.ratio >= row.target else "#d9822b" for row in rows]
    axes.barh([row.work for row in rows], [row.ratio for row in rows], color=colours)
    axes.scatter(
        [row.target for row in rows],
        range(len(rows)),
        marker="|",
        s=260,
        color="black",
        label="target",
        zorder=3,
    )
    for place, row in enumerate(rows):
        axes.text(
            1.12 * max(row.ratio, row.target), place, f"{row.ratio:,.{int(row.ratio < 10)}f}x", va="center"
        )
    axes.set(
        xscale="log",
        xlim=(1, 10_000),
        xlabel="times faster than HTCondor, or for a simulation than the clock",
    )
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="best")
    figure.savefig(path, dpi=110)
