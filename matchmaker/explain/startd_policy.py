"""What a snapshot shows of the policy of the startd behind a slot."""

from __future__ import annotations

from classad.interpreter import evaluate
from classad.model import Attributes, Ref
from classad.syntax import unparse_spaced
from matchmaker.config import SLOT_ATTRIBUTES, Config, without_slot_prefix
from matchmaker.machine import startd_name
from matchmaker.snapshot import Snapshot


def startd_setting(knob: str, slot: Attributes, snapshot: Snapshot) -> str | None:
    """Return the text of a startd's knob, such as `PREEMPT`, on one slot; or None if the snapshot does not show it.

    The slot's own attribute counts first, then what its startd answered to a capture, and then a config that sets
    the knob for all slots and jobs. HTCondor's default never counts: a snapshot's config is mostly the central
    manager's, and says nothing of what a startd has set.
    """
    if (tree := slot.get(SLOT_ATTRIBUTES[knob].lower())) is not None:
        return unparse_spaced(tree)
    name = startd_name(str(evaluate(Ref("Name"), slot)))
    if name in snapshot.unasked_startds:
        return None
    if name not in snapshot.startd_configs:
        return _for_all_slots(knob, snapshot.config.for_subsystem("STARTD"))
    own = snapshot.startds.of_slot(slot)
    if own.expression(f"{knob}_VANILLA") is not None:
        return None
    return own.config.explicit(own.knob_name(knob))


def _for_all_slots(knob: str, startd: Config) -> str | None:
    varies = any(
        name != knob and without_slot_prefix(name) in (knob, f"{knob}_VANILLA")
        for name in startd.explicit_names()
    )
    if varies or not startd.is_known(knob):
        return None
    return startd.explicit(knob)
