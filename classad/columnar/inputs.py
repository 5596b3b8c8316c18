"""The inputs of an evaluation over a table: its two sides, and what it may read besides attributes."""

from __future__ import annotations

import enum
from typing import Final


class Side(enum.IntEnum):
    """Which ad is `MY`: each row of the table, or the one other ad. The opposite one is `TARGET`."""

    ROWS = 0
    OTHER = 1


# These stand beside lower-case attribute names in the sets of what was read and of what has changed.
# No attribute is likely to have such a name.

CLOCK: Final = "<clock>"
ENVIRONMENT: Final = "<environment>"
"""The environment's functions and user maps."""
ALL_ATTRIBUTES: Final = "<everything>"
"""The whole ad. An answer that read it is not shared with any other ad."""
NO_OTHER_AD: Final = "<no other ad>"
"""Whether there is no other ad at all. `TARGET` is then `undefined`, which it is not for an empty ad."""
ROW_COUNT: Final = "<row count>"
"""The size of the table. When it changes, every result is stale."""
PER_ROW: Final = "<per row>"
"""Never changes. It marks a result that is known only for the rows, and not for a column's distinct values."""
PARAMETERS: Final = "<parameters>"
"""The literals of the other ads, in a plan that serves many of them."""
VOLATILE: Final = "<volatile>"
"""Changes every time, as `random()` does, so a result that depends on it is never cached."""
