"""The linter's view of the table of knobs: which knobs it checks, and how it models each one's evaluation."""

from __future__ import annotations

import re
from typing import Final, NamedTuple

from matchmaker.config import KNOBS, Ads, Knob, find_knob, misspelt_knob, split_prefix, without_slot_prefix

DAEMONS: Final = ("STARTD", "NEGOTIATOR", "SCHEDD")
"""The daemons that give a machine its role in a pool."""

HOST_DAEMON: Final = {
    "DEFRAG": "NEGOTIATOR",
    "JOB_ROUTER": "SCHEDD",
    "SHADOW": "SCHEDD",
    "STARTER": "STARTD",
    "COLLECTOR": "NEGOTIATOR",
    "ROOSTER": "NEGOTIATOR",
}
"""For some other daemons, the one of `DAEMONS` on whose machine they run."""

# After a comma come the sizes to retry with.
_SIZE_WITH_UNIT: Final = re.compile(r"\s*[\d.]+\s*(?:[KMGT]i?B?|B|(?=,))\s*(?:,|$)", re.IGNORECASE | re.ASCII)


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
    ignores_the_rest: bool = False
    """Whether the daemon takes the first whole expression, and ignores any text after it."""
    takes_size: bool = False
    """Whether a size with a unit, such as `2G`, may stand in place of the expression."""

    def is_size(self, text: str) -> bool:
        """Return whether a value is such a size, and so is never parsed."""
        return self.takes_size and _SIZE_WITH_UNIT.match(text) is not None


PUBLISHED_MACRO: Final = KnobUsage("STARTD", "any", "slot", "job")
"""The usage of a macro that STARTD_ATTRS puts in the slot's ad."""

_EXPRESSION_TYPES: Final = {"integer": "number", "real": "number"}


def _usage_of_row(row: Knob) -> KnobUsage:
    if row.ads is None:
        return KnobUsage(row.daemon, "switch" if row.linted and row.type == "boolean" else "text")
    my_ad, target_ad = (ad if ad in ("slot", "job") else "other" for ad in row.ads)
    # A constraint on slots has no TARGET either, but may be rewritten to do without.
    if row.ads == Ads("job"):
        target_ad = ""
    value_type = _EXPRESSION_TYPES.get(row.type, row.type)
    return KnobUsage(
        row.daemon,
        value_type,
        my_ad,
        target_ad,
        row.if_unparsed,
        takes_size=row.takes_size,
        ignores_the_rest=row.daemon == "STARTER" and row.type == "string",
    )


def _checking_order(item: tuple[str, KnobUsage]) -> tuple[int, bool]:
    """A fault in a shared macro is reported through the first knob that uses it, so the best modelled go first."""
    _, usage = item
    return DAEMONS.index(usage.daemon), usage.my_ad == "other"


POLICY_KNOBS: Final = dict(
    sorted(((row.name, _usage_of_row(row)) for row in KNOBS if row.linted), key=_checking_order)
)
"""Every knob that the linter counts as policy. Each is an expression, a switch or a text."""


def _policy_knobs_of_type(*value_types: str) -> tuple[str, ...]:
    return tuple(name for name, usage in POLICY_KNOBS.items() if usage.value_type in value_types)


EXPRESSION_KNOBS: Final = _policy_knobs_of_type("boolean", "number", "string")
SWITCH_KNOBS: Final = _policy_knobs_of_type("switch")

KNOBS_WITH_VANILLA_VARIANT: Final = tuple(name for name in POLICY_KNOBS if f"{name}_VANILLA" in POLICY_KNOBS)
NEGOTIATOR_RANK_KNOBS: Final = ("NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK", "PREEMPTION_RANK")
TAGGED_KNOBS: Final = (
    *(f"SYSTEM_PERIODIC_{action}" for action in ("HOLD", "REMOVE", "RELEASE", "VACATE")),
    "SUBMIT_REQUIREMENT",
)
"""The SYSTEM_PERIODIC knobs and their like: `X_NAMES` lists tags, and each tag has an expression `X_<tag>`."""


def usage_of(name: str) -> KnobUsage:
    """Return the usage of any knob. One that the table of knobs lacks counts as the startd's text."""
    name = split_prefix(name)[1].upper()
    if usage := POLICY_KNOBS.get(name):
        return usage
    row = find_knob(name)
    if usage := POLICY_KNOBS.get(without_slot_prefix(name)):
        return usage._replace(if_unparsed=row.if_unparsed) if row else usage
    if row is None or not row.daemon:
        return KnobUsage("STARTD", "text")
    usage = _usage_of_row(row)
    # A tag's subcode is checked as its reason is: as an expression, but not for its type.
    return usage._replace(value_type="string") if name.endswith("_SUBCODE") else usage


def is_expression_knob(name: str) -> bool:
    """Return whether a daemon parses this knob as an expression, without its being named in any list."""
    row = find_knob(name)
    if row is None or row.ads is None or re.search("<(tag|rule)>", row.name):
        return False
    return not misspelt_knob(name)  # as CONSUMPTION_POLICYY is, though it fits CONSUMPTION_<resource>


def expression_knob_named(name: str) -> str | None:
    """Return the name under which to look up an expression knob that a config sets, or None for any other knob.

    That is its bare name, unless each daemon has its own, as in `MASTER.DAEMON_SHUTDOWN`.
    """
    bare = split_prefix(name)[1]
    if not is_expression_knob(bare):
        return None
    return name if bare.upper().startswith("DAEMON_SHUTDOWN") else bare


def is_plain_text(name: str, value: str) -> bool:
    """Return whether a knob that may be either holds plain text, and not an expression."""
    row = find_knob(name)
    return bool(row and row.may_be_text) and not re.search(r"(?i)ifThenElse|strcat|\b(MY|TARGET)\.", value)


def group_configured_by(name: str) -> str | None:
    """Return `bio` for a knob such as `GROUP_QUOTA_bio`, and None for one that is not about a single group."""
    row = find_knob(name) if name.upper().startswith("GROUP_") else None
    match = row.match(name) if row and row.name.endswith("<group>") else None
    return match["group"] if match and not misspelt_knob(name) else None
