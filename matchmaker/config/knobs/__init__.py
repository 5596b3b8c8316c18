"""What each knob is: who reads it, its type, range and default, and which of our parts honour it.

`table` is the data, with one row for each knob or family of knobs. `knob` explains a row's fields, and
`lookup` finds the row for a name. The table has the knobs that we model or analyse. HTCondor's others are known
from its source: `catalogue` has those that it reads by name, and `families` those whose names it builds.
`retired` says what became of those that are gone, and `spelling` which knob a name is a slip of.
"""

from matchmaker.config.knobs.catalogue import CatalogueEntry
from matchmaker.config.knobs.families import SUBSYSTEMS, family_of
from matchmaker.config.knobs.knob import Ads, Component, Knob
from matchmaker.config.knobs.lookup import (
    SLOT_ATTRIBUTES,
    catalogue_entry,
    closest_knob,
    find_knob,
    is_captured,
    is_knob,
    split_prefix,
    without_slot_prefix,
)
from matchmaker.config.knobs.retired import Retirement, retirement_of
from matchmaker.config.knobs.spelling import misspelt_knob, misspelt_subsystem
from matchmaker.config.knobs.table import KNOBS

__all__ = [
    "KNOBS",
    "SLOT_ATTRIBUTES",
    "SUBSYSTEMS",
    "Ads",
    "CatalogueEntry",
    "Component",
    "Knob",
    "Retirement",
    "catalogue_entry",
    "closest_knob",
    "family_of",
    "find_knob",
    "is_captured",
    "is_knob",
    "misspelt_knob",
    "misspelt_subsystem",
    "retirement_of",
    "split_prefix",
    "without_slot_prefix",
]
