"""What became of the knobs that HTCondor no longer reads. The catalogue says when most of them went."""

from __future__ import annotations

import re
from typing import Final, NamedTuple

from matchmaker.config.knobs.catalogue import CatalogueEntry
from matchmaker.config.knobs.lookup import catalogue_entry


class Retirement(NamedTuple):
    """How a knob went."""

    gone: str
    """The first series that is known to read it no more."""
    successor: str = ""
    """The knob that now does its job."""
    feature: str = ""
    """What went with it, if that had several knobs."""
    advice: str = ""


class _Row(NamedTuple):
    pattern: str
    successor: str = ""
    """This may refer to the pattern's groups."""
    feature: str = ""
    advice: str = ""
    gone: str = ""
    """Given for names that the catalogue lacks: they were put together at run time, or went before it begins."""


_ROWS: Final = (
    _Row(r"(?:HOST)?(?:ALLOW|DENY)_OWNER(?:_\w+)?", feature="the OWNER access level", gone="10.0"),
    _Row(r"HOST((?:ALLOW|DENY)_\w+)", r"\1", "HOSTALLOW and HOSTDENY", gone="9.0"),
    _Row(
        r"GSI_\w+|GSS_ASSIST_\w+|GRIDMAP",
        feature="GSI authentication",
        advice="authenticate with SSL, IDTOKENS or SCITOKENS",
        gone="23.0",
    ),
    _Row(r"\w*CKPT\w*|\w*CHECKPOINT_PLATFORM|PERIODIC_MEMORY_SYNC", feature="the standard universe"),
    _Row(r"GLEXEC\w*", feature="glexec"),
    _Row(r"QUILL\w*|DBMSD", feature="Quill"),
    _Row(r"\w*SOAP\w*|ENABLE_WEB_SERVER|WEB_ROOT_DIR", feature="the SOAP interface"),
    _Row(
        r"\w*GRID_MONITOR\w*|\w*GLOBUS\w*|GT2_GAHP|\w*JOBMANAGERS\w*|HOLD_JOB_IF_CREDENTIAL_EXPIRES",
        feature="Globus GRAM",
    ),
    _Row(r"CONDOR_DEVELOPERS\w*", feature="reporting to HTCondor's developers"),
    _Row(r"THINPOOL_(BACKING_FILE|HIDE_MOUNT)", r"LVM_\1"),
    _Row(r"THINPOOL_BACKING_SIZE_MB", "LVM_BACKING_FILE_SIZE_MB"),
    _Row(r"THINPOOL_EXTRA_SIZE_MB", "LVM_THIN_LV_EXTRA_SIZE_MB"),
    _Row(r"STARTD_VM_(?:ATTRS|EXPRS)", "STARTD_SLOT_ATTRS"),
    _Row(r"VIRTUAL_MACHINES_(CONNECTED_TO_\w+)", r"SLOTS_\1"),
    _Row(r"COLLECTOR_SOCKET_CACHE_SIZE", gone="7.8"),
    _Row(r"JOB_EPOCH_INSTANCE_DIR", "JOB_EPOCH_HISTORY_DIR"),
)
_ANY_ROW: Final = re.compile("|".join(row.pattern for row in _ROWS))


def retirement_of(name: str, version: str) -> Retirement | None:
    """Return what became of a name with no daemon's prefix, if a version no longer reads it and an older one did."""
    name = name.upper()
    row = (
        next(row for row in _ROWS if re.fullmatch(row.pattern, name))
        if _ANY_ROW.fullmatch(name)
        else _Row(".*")
    )
    entry = catalogue_entry(name) or CatalogueEntry(gone=row.gone)
    if not entry.is_gone_from(version):
        return None
    successor = re.sub(row.pattern, row.successor, name, count=1)
    return Retirement(entry.gone, successor, row.feature, row.advice)
