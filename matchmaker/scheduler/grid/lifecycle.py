"""The remote life cycle: from what is stored, what is wanted and what the remote shows, to the next step."""

from __future__ import annotations

import enum

from matchmaker.scheduler.grid.backend import RemoteState


class Stage(enum.Enum):
    """`GridStage`. Each is stored before the call that it announces."""

    LOCAL = ""  # nothing exists remotely
    CREATING = "Creating"  # the name is stored; a held job of that name may exist
    LAUNCHING = "Launching"  # the id is stored; the job may have been let go
    LIVE = "Live"
    CANCELLING = "Cancelling"


class Step(enum.Enum):
    WAIT = enum.auto()
    CREATE = enum.auto()
    ADOPT = enum.auto()  # the job was created, and the answer was lost
    LAUNCH = enum.auto()
    FOLLOW = enum.auto()
    FAIL = enum.auto()
    COLLECT = enum.auto()
    CANCEL = enum.auto()
    FORGET = enum.auto()


class Seen(enum.Enum):
    ABSENT = enum.auto()
    HELD = enum.auto()
    ACTIVE = enum.auto()
    FAILED = enum.auto()

    @staticmethod
    def of(state: RemoteState | None) -> Seen:
        named = {None: Seen.ABSENT, RemoteState.HELD: Seen.HELD, RemoteState.FAILED: Seen.FAILED}
        return named.get(state, Seen.ACTIVE)


WAIT, CREATE, ADOPT, LAUNCH, FOLLOW, FAIL, COLLECT, CANCEL, FORGET = Step

# fmt: off
_WANTED = {
    #                  absent   held    active  failed
    Stage.LOCAL:      (CREATE,  CREATE, CREATE, CREATE),
    Stage.CREATING:   (CREATE,  ADOPT,  ADOPT,  ADOPT),
    Stage.LAUNCHING:  (COLLECT, LAUNCH, FOLLOW, FAIL),
    Stage.LIVE:       (COLLECT, FOLLOW, FOLLOW, FAIL),
    Stage.CANCELLING: (FORGET,  CANCEL, CANCEL, CANCEL),
}
_UNWANTED = {
    Stage.LOCAL:      (WAIT,    WAIT,   WAIT,   WAIT),
    Stage.CREATING:   (FORGET,  CANCEL, CANCEL, CANCEL),
    Stage.LAUNCHING:  (FORGET,  CANCEL, CANCEL, CANCEL),
    Stage.LIVE:       (FORGET,  CANCEL, CANCEL, CANCEL),
    Stage.CANCELLING: (FORGET,  CANCEL, CANCEL, CANCEL),
}
# fmt: on

TRANSITIONS: dict[tuple[Stage, bool, Seen], Step] = {
    (stage, wanted, seen): step
    for wanted, table in ((True, _WANTED), (False, _UNWANTED))
    for stage, row in table.items()
    for seen, step in zip(Seen, row, strict=True)
}
"""Consulted only after a survey that succeeded, so `ABSENT` never stands for "could not ask"."""
