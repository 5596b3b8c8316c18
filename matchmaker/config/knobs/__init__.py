"""What each knob is: who reads it, its type, range and default, and which of our parts honour it.

`table` is the data, with one row for each knob or family of knobs. `knob` explains a row's fields, and
`lookup` finds the row for a name.
"""

from matchmaker.config.knobs.knob import Ads, Component, Knob
from matchmaker.config.knobs.lookup import (
    SLOT_ATTRIBUTES,
    closest_knob,
    find_knob,
    is_captured,
    is_knob,
    without_slot_prefix,
)
from matchmaker.config.knobs.table import KNOBS

__all__ = [
    "KNOBS",
    "SLOT_ATTRIBUTES",
    "Ads",
    "Component",
    "Knob",
    "closest_knob",
    "find_knob",
    "is_captured",
    "is_knob",
    "without_slot_prefix",
]
