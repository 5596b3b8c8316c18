"""Everything outside the ads that an evaluation may read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from random import Random

from classad.values import Datum


@dataclass(frozen=True, slots=True)
class Environment:
    """The clock, the source of randomness, and functions that exist only here.

    `now` fixes `time()` and `CurrentTime`; None reads the wall clock. `functions` maps lower-case names
    to callables that are given their arguments already evaluated.
    """

    now: int | None = None
    random: Random | None = None
    functions: Mapping[str, Callable[..., Datum]] = field(default_factory=dict)


DEFAULT_ENVIRONMENT = Environment()
