"""What all the report's charts share. No name from an ad goes into one: the page sets the legends."""

from __future__ import annotations

import base64
import io
from typing import Any, Final, NamedTuple, TypeAlias

import matplotlib
from matplotlib.figure import Figure

from matchmaker.simulator.study import Comparison

Axes: TypeAlias = Any

COLOURS: Final = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6f4e9c", "#8c6d31")
GREY: Final = "#b5b9bf"
BLACK: Final = "#222"


class Chart(NamedTuple):
    """One picture. `image` is a `data:` URL."""

    title: str
    image: str


class Panel(NamedTuple):
    """Charts side by side, with one legend of (colour, name) pairs."""

    title: str
    caption: str
    charts: list[Chart]
    legend: list[tuple[str, str]]


def variant_colours(comparison: Comparison) -> dict[int, str]:
    """Give a colour to as many variants as there are colours: the first ones, and the winner."""
    drawn = list(range(len(comparison.variants)))[: len(COLOURS)]
    if comparison.decision and (best := comparison.decision.best) is not None and best not in drawn:
        drawn[-1] = best
    return dict(zip(drawn, COLOURS, strict=False))


def new_axes(x_label: str, y_label: str, *, wide: bool, height: float = 2.7) -> Axes:
    axes = Figure(figsize=(10.4 if wide else 5.1, height), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8eaed")
    return axes


def render(title: str, axes: Axes) -> Chart:
    svg = io.BytesIO()
    # With a fixed salt and no metadata, the same results give the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": "matchmaker"}):
        axes.figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"]))
    return Chart(title, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())
