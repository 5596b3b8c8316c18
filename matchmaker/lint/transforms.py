"""The expressions inside job transforms and routes."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from matchmaker.config import Config, Definition
from matchmaker.lint.knob_usage import KnobUsage


def transform_expressions(config_of: Callable[[str], Config]) -> Iterator[tuple[str, KnobUsage, Definition]]:
    yield from ()
