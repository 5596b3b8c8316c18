"""Everything outside the ads that an evaluation may read."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from random import Random

from classad.model.values import Datum


@dataclass(frozen=True, slots=True)
class Environment:
    """The clock, the source of randomness, and functions that exist only here.

    `now`, a number or a callable, gives `time()` and `CurrentTime`; None reads the wall clock. `functions`
    maps lower-case names to callables that are given their arguments already evaluated. `user_maps` maps
    lower-case names to the maps that `userMap` consults: each takes a user, and gives a comma-separated list
    or None. `userHome` reads this host's accounts only if `allow_user_home` is set.
    """

    now: int | Callable[[], int] | None = None
    random: Random | None = None
    functions: Mapping[str, Callable[..., Datum]] = field(default_factory=dict)
    user_maps: Mapping[str, Callable[[str], str | None]] = field(default_factory=dict)
    allow_user_home: bool = False

    def time(self) -> int:
        """Return the present time in seconds since 1970, by this environment's clock."""
        if self.now is None:
            return int(time.time())
        return self.now() if callable(self.now) else self.now


DEFAULT_ENVIRONMENT = Environment()
