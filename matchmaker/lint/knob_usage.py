"""The linter's view of the table of knobs: which knobs it checks, and how it models each one's evaluation."""

from __future__ import annotations

import re
from typing import Final, NamedTuple

from matchmaker.config import KNOBS, Ads, Knob, find_knob, without_slot_prefix

DAEMONS: Final = ("STARTD", "NEGOTIATOR", "SCHEDD")
"""The daemons that give a machine its role in a pool."""

HOST_DAEMON: Final = {"DEFRAG": "NEGOTIATOR", "JOB_ROUTER": "SCHEDD", "SHADOW": "SCHEDD", "STARTER": "STARTD"}
"""For some other daemons, the one of `DAEMONS` on whose machine they run."""


class KnobUsage(NamedTuple):
    """How a daemon uses a knob, as far as the linter models it."""

    daemon: str
    value_type: str
    """For an expression, what it must give: `boolean`, `number`, `string` or `any`.
    Otherwise `switch`, for True or False, or `text`, which is not parsed."""
    my_ad: str = "other"
    target_ad: str = "other"
    """Each is `slot`, `job`, `other` for an ad that is not modelled, or empty for no ad at all."""
    if_unparsed: str = ""
    """What comes of an expression that does not parse, such as `the negotiator exits`."""


PUBLISHED_MACRO: Final = KnobUsage("STARTD", "any", "slot", "job")
"""The usage of a macro that STARTD_ATTRS puts in the slot's ad."""

_EXPRESSION_TYPES: Final = {"boolean": "boolean", "integer": "number", "real": "number", "string": "string"}
_EFFECT_OF_SYNTAX_ERROR: Final = {
    "STARTD": "the startd logs that, and runs on without it",
    "NEGOTIATOR": "the negotiator exits",
    "SCHEDD": "the schedd ignores it",
}


def _usage_of_row(row: Knob) -> KnobUsage:
    if row.ads is None:
        return KnobUsage(row.daemon, "switch" if row.linted and row.type == "boolean" else "text")
    my_ad, target_ad = (ad if ad in ("slot", "job") else "other" for ad in row.ads)
    if row.ads == Ads("job") and row.daemon == "SCHEDD":
        target_ad = ""
    if_unparsed = _EFFECT_OF_SYNTAX_ERROR.get(row.daemon, "it has no effect")
    return KnobUsage(row.daemon, _EXPRESSION_TYPES[row.type], my_ad, target_ad, if_unparsed)


def _checking_order(item: tuple[str, KnobUsage]) -> tuple[int, bool]:
    """A fault in a shared macro is reported through the first knob that uses it, so the best modelled go first."""
    _, usage = item
    return DAEMONS.index(usage.daemon), usage.my_ad == "other"


POLICY_KNOBS: Final = dict(
    sorted(((row.name, _usage_of_row(row)) for row in KNOBS if row.linted), key=_checking_order)
)
"""Every knob that the linter counts as policy. Each is one of the next three kinds."""


def _policy_knobs_of_type(*value_types: str) -> tuple[str, ...]:
    return tuple(name for name, usage in POLICY_KNOBS.items() if usage.value_type in value_types)


EXPRESSION_KNOBS: Final = _policy_knobs_of_type("boolean", "number", "string")
SWITCH_KNOBS: Final = _policy_knobs_of_type("switch")
TEXT_KNOBS: Final = _policy_knobs_of_type("text")

KNOBS_WITH_VANILLA_VARIANT: Final = tuple(name for name in POLICY_KNOBS if f"{name}_VANILLA" in POLICY_KNOBS)
NEGOTIATOR_RANK_KNOBS: Final = ("NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK", "PREEMPTION_RANK")
TAGGED_KNOBS: Final = (
    *(f"SYSTEM_PERIODIC_{action}" for action in ("HOLD", "REMOVE", "RELEASE", "VACATE")),
    "SUBMIT_REQUIREMENT",
)
"""The SYSTEM_PERIODIC knobs and their like: `X_NAMES` lists tags, and each tag has an expression `X_<tag>`."""


def usage_of(name: str) -> KnobUsage:
    """Return the usage of any knob. One that the table of knobs lacks counts as the startd's text."""
    name = name.upper()
    if usage := POLICY_KNOBS.get(name) or POLICY_KNOBS.get(without_slot_prefix(name)):
        return usage
    row = find_knob(name)
    if row is None or not row.daemon:
        return KnobUsage("STARTD", "text")
    usage = _usage_of_row(row)
    # A tag's subcode is checked as its reason is: as an expression, but not for its type.
    return usage._replace(value_type="string") if name.endswith("_SUBCODE") else usage


def is_expression_knob(name: str) -> bool:
    """Return whether a daemon parses this knob as an expression, without its being named in any list."""
    row = find_knob(name)
    return row is not None and row.ads is not None and not re.search("<(tag|rule)>", row.name)


def group_configured_by(name: str) -> str | None:
    """Return `bio` for a knob such as `GROUP_QUOTA_bio`, and None for one that is not about a single group."""
    row = find_knob(name) if name.upper().startswith("GROUP_") else None
    match = row.match(name) if row and row.name.endswith("<group>") else None
    return match["group"] if match else None
