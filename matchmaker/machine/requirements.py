"""The `Requirements` that a startd gives a slot: `START`, and that the job fits."""

from __future__ import annotations

from collections.abc import Collection

from classad.model import Attributes, Expr, Literal, Paren
from classad.syntax import parse
from matchmaker.machine.carving import has_consumption_policy
from matchmaker.machine.resources import STANDARD_RESOURCES, listed_resources, resource_names
from matchmaker.machine.startd_configs import SlotConfig, startd_dialect


def resource_limits(resources: Collection[str], *, by_consumption_policy: bool) -> Expr:
    """Return `WithinResourceLimits` for a slot with these resources."""
    names = sorted(resources, key=str.lower)
    if by_consumption_policy:
        clauses = [
            f"ifThenElse(TARGET._cp_orig_Request{name} =!= undefined, "
            f"TARGET.Request{name} <= MY.{name}, MY.Consumption{name} <= MY.{name})"
            for name in names
        ]
    else:
        clauses = [f"MY.{name} > 0 && TARGET.Request{name} <= MY.{name}" for name in STANDARD_RESOURCES]
        clauses += [
            f"(TARGET.Request{name} =?= undefined || MY.{name} >= TARGET.Request{name})"
            for name in names
            if name not in STANDARD_RESOURCES
        ]
    return Paren(parse(" && ".join(clauses)))


def usual_requirements(slot: Attributes, config: SlotConfig) -> dict[str, Expr]:
    """Return the attributes, but for `Start`, that bring back a slot which advertises `Requirements = false`.

    A startd does that while the slot changes hands or drains, and then leaves `Start` and `WithinResourceLimits` out.
    """
    limits = slot.get("withinresourcelimits")
    is_static = Literal(True) not in (slot.get("partitionableslot"), slot.get("dynamicslot"))
    is_from_startd = listed_resources(slot) is not None  # and not written by hand
    if (
        limits is None
        and is_from_startd
        and (not is_static or startd_dialect(slot, config).limits_static_slots)
    ):
        limits = resource_limits(resource_names(slot), by_consumption_policy=has_consumption_policy(slot))
    if limits is None:
        return {"Requirements": parse("START")}
    return {"Requirements": parse("START && (WithinResourceLimits)"), "WithinResourceLimits": limits}
