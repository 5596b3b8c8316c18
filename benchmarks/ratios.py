"""The results of a run of the benchmarks, as a table, as JSON and as a plot."""

import json
from typing import NamedTuple


class Ratio(NamedTuple):
    """One measurement of ours beside the peer's, which is HTCondor unless the benchmark says otherwise.

    `floor` is the least ratio that is expected, or 0 if none is. Ratios depend on the machine, so one that is
    below its floor is pointed out, and fails nothing.
    """

    work: str
    peer: float
    ours: float
    floor: float = 0
    note: str = ""
    unit: str = "s"

    @property
    def ratio(self):
        return self.peer / self.ours

    @property
    def is_speedup(self):
        """Whether this is a time in which we should beat the peer, and not merely keep level with it."""
        return self.unit == "s" and self.floor > 1


def format_figure(value):
    """Return three significant digits, or all the digits before the point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def table_lines(ratios):
    """Yield the table of measured figures, from which the docs take theirs."""
    yield f"{'Work':<46}{'Peer':>12}{'Ours':>12}{'Ratio':>9}"
    for row in ratios:
        peer, ours = (f"{format_figure(value)} {row.unit}" for value in (row.peer, row.ours))
        yield f"{row.work:<46}{peer:>12}{ours:>12}{format_figure(row.ratio):>9}  {row.note}".rstrip()


def shortfall_lines(ratios):
    """Return a line for each ratio that is below its floor."""
    return [
        f"{row.work}: {format_figure(row.ratio)} is below the floor of {row.floor:,g}"
        for row in ratios
        if row.ratio < row.floor
    ]


def save_ratios(ratios, folder):
    """Write `ratios.json` and `ratios.png` into the folder."""
    folder.mkdir(exist_ok=True)
    (folder / "ratios.json").write_text(json.dumps([row._asdict() for row in ratios], indent=1))
    plot_speedups(ratios, folder / "ratios.png")


def plot_speedups(ratios, path):
    """Draw a bar for each speed-up, on a logarithmic scale."""
    from matplotlib.figure import Figure

    rows = [row for row in ratios if row.is_speedup]
    figure = Figure(figsize=(8, 1.2 + 0.34 * len(rows)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([row.work for row in rows], [row.ratio for row in rows], color="#2a6fb0")
    labels = [f"{row.ratio:.1f}x" if row.ratio < 10 else f"{row.ratio:,.0f}x" for row in rows]
    axes.bar_label(bars, labels, padding=4)
    axes.set(
        xlim=(1, 10_000),
        xscale="log",
        xlabel="times faster than HTCondor, 0.1.0 (before) or the clock",
    )
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
