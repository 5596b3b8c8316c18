"""The knobs that list tags, such as JOB_TRANSFORM_NAMES, and the knobs that each tag then needs."""

from __future__ import annotations

from typing import Final, NamedTuple

from matchmaker.lint.knob_usage import DAEMONS
from matchmaker.lint.transforms import JOB_TRANSFORM, OLD_ROUTE_KNOBS, ROUTE, ROUTER_TRANSFORM, TransformKind


class ListFamily(NamedTuple):
    """Some lists, and the knobs to which their tags refer. In a knob's name, `{}` stands for the tag."""

    lists: str
    """A pattern for the lists' names."""
    daemon: str
    definitions: tuple[str, ...]
    """The knobs that define a tag. One of them is enough."""
    if_undefined: str
    """What comes of a tag that is listed and not defined."""
    options: tuple[str, ...] = ()
    """The other knobs that a tag may have."""
    reserved: tuple[str, ...] = ()
    """The words that look like tags in the names of knobs that are about the whole family."""
    also_defined_in: tuple[str, ...] = ()
    """Knobs that may define any tag."""
    lists_attributes: bool = False
    """Whether the tags are attributes, which sites often list on machines that do not define them."""


def _expressions(stem: str, *options: str, if_undefined: str) -> ListFamily:
    return ListFamily(
        f"{stem}_NAMES",
        "SCHEDD",
        (f"{stem}_{{}}",),
        if_undefined,
        options=tuple(f"{stem}_{{}}_{option}" for option in options),
        reserved=options,
    )


def _transforms(kind: TransformKind, if_undefined: str) -> ListFamily:
    return ListFamily("|".join(kind.lists), "SCHEDD", (f"{kind.prefix}{{}}",), if_undefined)


def _cron_jobs(daemon: str) -> ListFamily:
    options = "PERIOD MODE ARGS ENV CWD PREFIX KILL RECONFIG RECONFIG_RERUN JOB_LOAD CONDITION SLOTS METRICS"
    return ListFamily(
        f"{daemon}_CRON_JOBLIST",
        daemon,
        (f"{daemon}_CRON_{{}}_EXECUTABLE",),
        f"the {daemon.lower()} never runs it",
        options=tuple(f"{daemon}_CRON_{{}}_{option}" for option in options.split()),
        reserved=("MAX",),
    )


def _user_maps(daemon: str) -> ListFamily:
    definitions = ("CLASSAD_USER_MAPFILE_{}", "CLASSAD_USER_MAPDATA_{}")
    return ListFamily(r"\w+_CLASSAD_USER_MAP_NAMES", daemon, definitions, "userMap finds nothing in it")


LIST_FAMILIES: Final = (
    _expressions("SUBMIT_REQUIREMENT", "REASON", "IS_WARNING", if_undefined="the schedd does not enforce it"),
    *(
        _expressions(f"SYSTEM_PERIODIC_{action}", "REASON", "SUBCODE", if_undefined="it applies to no job")
        for action in ("HOLD", "REMOVE", "RELEASE", "VACATE")
    ),
    _transforms(JOB_TRANSFORM, "the schedd skips it"),
    ListFamily("SUBMIT_TEMPLATE_NAMES", "SCHEDD", ("SUBMIT_TEMPLATE_{}",), "no submit file can use it"),
    _transforms(ROUTE, "the router has no such route")._replace(also_defined_in=OLD_ROUTE_KNOBS),
    _transforms(ROUTER_TRANSFORM, ROUTER_TRANSFORM.if_unloadable),
    *map(_cron_jobs, ("STARTD", "SCHEDD")),
    *map(_user_maps, DAEMONS),
    ListFamily(
        "DOCKER_VOLUMES",
        "STARTD",
        ("DOCKER_VOLUME_DIR_{}",),
        "the slots advertise a volume that is never mounted",
        options=("DOCKER_VOLUME_DIR_{}_MOUNT_IF",),
    ),
    ListFamily(r"(SLOT\w+_)?STARTD_ATTRS", "STARTD", ("{}",), "no slot has it", lists_attributes=True),
    ListFamily("SUBMIT_(ATTRS|EXPRS)", "SCHEDD", ("{}",), "no job gets it", lists_attributes=True),
)
