"""How the versions of HTCondor that we follow differ in behaviour.

They also differ in data: in their recorded defaults and templates, and in their knobs. What a new knob brought
has no flag here, but a `since` in the table of knobs.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Final

from classad import InputError


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    """One version of HTCondor, with a flag for each behaviour that not all versions share.

    Each flag's text ends with the release that changed it.
    """

    name: str
    nearest_from: tuple[int, int]
    """The oldest release that is nearer to this dialect than to the one before."""

    credits_victims: bool
    """The negotiator takes a preempted slot off its former user's usage at once. Until 25.11."""
    injects_floor: bool
    """The negotiator adds `RemoteUserFloor` to claimed slots. Since 25.8."""
    removes_more_significant_attrs: bool
    """The negotiator removes a longer list of names from the significant attributes. Since 25.5."""

    reuse_sees_slot_limits: bool
    """When it reuses a claim, the schedd evaluates `ConcurrencyLimits` against the slot. Since 24.7."""

    requires_start: bool
    """The startd exits if `START` is empty, and does not take that for true. 24.0 still does so, and 25.0 not."""
    limits_static_slots: bool
    """A static slot too requires `WithinResourceLimits`. 24.0 does not yet, and 25.0 does."""
    pads_dynamic_slot_disk: bool
    """The startd gives a dynamic slot a little more disk than it is asked for. Until 25.4."""
    takes_real_modifiers: bool
    """The startd takes a real number from `MODIFY_REQUEST_EXPR_*`. Since 24.0.16, 25.0.6 and 25.6."""
    keeps_device_order: bool
    """The ids in `MACHINE_RESOURCE_<name>` keep their order and their repeats, and are not a sorted set. Since 24.0."""
    survives_bad_slots: bool
    """The startd does not exit over slots that it cannot make, unless it is told to. Since 24.2."""
    sizes_slots_in_units: bool
    """`SLOT_TYPE_<n>` takes `memory=2G`, an amount of disk or swap, and blanks between commas. Since 25.4."""

    reads_classad_routes: bool
    """The job router takes routes that are written as ClassAds, and can read `JOB_ROUTER_ENTRIES`. Until 24.10."""
    reads_classad_transforms: bool
    """The schedd takes job transforms that are written as ClassAds. Until 25.8."""

    has_append_operator: bool
    """`KNOB += value` appends, in a config or a submit file. Since 25.11."""
    basename_takes_suffix: bool
    """`$BASENAME(PATH, SUFFIX)` removes the suffix. Since 24.12."""


_V23_9: Final = Dialect(
    name="23.9",
    nearest_from=(0, 0),
    credits_victims=True,
    injects_floor=False,
    removes_more_significant_attrs=False,
    reuse_sees_slot_limits=False,
    requires_start=True,
    limits_static_slots=False,
    pads_dynamic_slot_disk=True,
    takes_real_modifiers=False,
    keeps_device_order=False,
    survives_bad_slots=False,
    sizes_slots_in_units=False,
    reads_classad_routes=True,
    reads_classad_transforms=True,
    has_append_operator=False,
    basename_takes_suffix=False,
)
# A long-term release grows from the last feature release before it: 24.0 from 23.10, and 25.0 from 24.12.
_V24_0: Final = replace(
    _V23_9, name="24.0", nearest_from=(23, 10), takes_real_modifiers=True, keeps_device_order=True
)
_V25_0: Final = replace(
    _V24_0,
    name="25.0",
    nearest_from=(24, 7),
    reuse_sees_slot_limits=True,
    requires_start=False,
    limits_static_slots=True,
    survives_bad_slots=True,
    reads_classad_routes=False,
    basename_takes_suffix=True,
)
_V25_14: Final = replace(
    _V25_0,
    name="25.14",
    nearest_from=(25, 11),
    credits_victims=False,
    injects_floor=True,
    removes_more_significant_attrs=True,
    pads_dynamic_slot_disk=False,
    sizes_slots_in_units=True,
    reads_classad_transforms=False,
    has_append_operator=True,
)

DIALECTS: Final = {dialect.name: dialect for dialect in (_V25_14, _V25_0, _V24_0, _V23_9)}
"""By name, newest first."""
DEFAULT_DIALECT: Final = _V25_14.name

_OLDEST_RELEASE: Final = "23.0"
_RELEASE: Final = re.compile(r"(\d{1,4})\.(\d{1,4})(\.\d{1,4})?", re.ASCII)


@lru_cache(maxsize=64)
def dialect_named(name: str) -> Dialect:
    """Return the dialect of this name, or that of a release such as `24.0.12`. Raise `InputError` for any other."""
    if not _is_known(name) or not (nearest := dialect_for(name)):
        raise InputError(
            f"the version of HTCondor must be {', '.join(DIALECTS)} or another release "
            f"from {_OLDEST_RELEASE} to {DEFAULT_DIALECT}, such as 24.0.12, not {name!r}"
        )
    return DIALECTS[nearest]


def dialect_for(version: str) -> str | None:
    """Return the name of the dialect nearest to a version or a `CondorVersion` string; None if it has none."""
    found = _RELEASE.search(version)
    if not found:
        return None
    release = version_numbers(found[0])
    return next(name for name, dialect in DIALECTS.items() if release >= dialect.nearest_from)


def release_for(version: str) -> str | None:
    """Return the release in a `CondorVersion` string, or the nearest dialect if it is older or newer than we know."""
    found = _RELEASE.search(version)
    return found[0] if found and _is_known(found[0]) else dialect_for(version)


def _is_known(release: str) -> bool:
    return bool(_RELEASE.fullmatch(release)) and (
        version_numbers(_OLDEST_RELEASE) <= version_numbers(release)[:2] <= version_numbers(DEFAULT_DIALECT)
    )


def version_numbers(version: str) -> tuple[int, ...]:
    """Return `(24, 0, 12)` for `24.0.12`."""
    return tuple(map(int, version.split(".")))
