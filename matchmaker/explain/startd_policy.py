"""What a snapshot shows of the policy of the startd behind a slot."""

from __future__ import annotations

from classad.model import Attributes
from classad.syntax import unparse_spaced
from matchmaker.config import SLOT_ATTRIBUTES, Config, without_slot_prefix


def startd_setting(knob: str, slot: Attributes, config: Config) -> str | None:
    """Return the text of a startd's knob, such as `PREEMPT`, on one slot; or None if the snapshot does not show it.

    The slot's own attribute counts first, and then a config that sets the knob for all slots and jobs.
    HTCondor's default never counts: a snapshot's config is mostly the central manager's, and says nothing of what
    a startd has set.
    """
    if (tree := slot.get(SLOT_ATTRIBUTES[knob].lower())) is not None:
        return unparse_spaced(tree)
    startd = config.for_subsystem("STARTD")
    varies = any(
        name != knob and without_slot_prefix(name) in (knob, f"{knob}_VANILLA")
        for name in startd.explicit_names()
    )
    if varies or not startd.is_known(knob):
        return None
    return startd.explicit(knob)
