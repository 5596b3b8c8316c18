"""The names of all the attributes that HTCondor itself puts in ads, and which ads have them.

`attribute_names.json` is recorded from HTCondor by `tests/support/attribute_names.py`. Names are looked up in
lower case.
"""

from __future__ import annotations

import json
import re
from importlib.resources import files
from typing import Final

from matchmaker.lint.analysis.attributes import SLOT_ADS

NAMES_BY_AD: Final[dict[str, dict[str, str]]] = {
    ad: {name.lower(): name for name in names}
    for ad, names in json.loads(files(__package__).joinpath("attribute_names.json").read_text()).items()
}
"""HTCondor's spelling of each name, under `job`, `slot`, `daemon` for the ads of schedds, submitters and groups,
and `other` for the rest, most of which only travel between daemons."""

_SLOT_FAMILIES: Final = re.compile(
    r"slot\d+_\w+"  # another slot's, from STARTD_SLOT_ATTRS
    r"|(total|detected|assigned|available|offline|consumption|child)\w+"  # of a custom resource
    r"|(gpus_|cuda|ocl)\w+"  # a device's properties
    r"|has\w+"  # what the starter, its plug-ins and the processor can do
)
_JOB_FAMILIES: Final = re.compile(r"machineattr\w+\d|match_\w+|\w+provisioned|\w+_raw")


def is_htcondors(name: str) -> bool:
    """Return whether HTCondor uses exactly this name, in any ad."""
    return any(name in names for names in NAMES_BY_AD.values())


def only_ad_with(name: str) -> str | None:
    """Return `slot` or `job` if HTCondor puts an attribute in that ad and never in the other."""
    in_slot, in_job = name in NAMES_BY_AD["slot"], name in NAMES_BY_AD["job"]
    return None if in_slot == in_job else "slot" if in_slot else "job"


def is_named_like_slot_attribute(name: str) -> bool:
    """Return whether a name is that of a slot's attribute, or of a family of them, and not that of a job's."""
    return name not in NAMES_BY_AD["job"] and (
        name in NAMES_BY_AD["slot"] or bool(_SLOT_FAMILIES.fullmatch(name))
    )


def is_custom(variable: str) -> bool:
    """Return whether a variable's attribute is one that only a site or a user would set, never HTCondor."""
    ad, _, name = variable.partition(".")
    if not name or name in NAMES_BY_AD["slot"] or name in NAMES_BY_AD["job"]:
        return False
    return not (_SLOT_FAMILIES if ad in SLOT_ADS else _JOB_FAMILIES).fullmatch(name)


def is_custom_name(name: str) -> bool:
    """Return whether HTCondor sets an attribute of this lower-case name in neither a job nor a slot."""
    return is_custom(f"job.{name}") and is_custom(f"slot.{name}")
