"""The life cycle of a grid job, as a table.

What to do next depends on three things: the stage that is stored in the job's ad, whether the job should still
run, and what the remote system reports of it.
"""

from __future__ import annotations

import enum

from matchmaker.scheduler.grid.backend import RemoteState, Sighting


class GridStage(enum.Enum):
    """How far a job has come on the remote system: its attribute `GridStage`.

    A stage is stored before the remote call that it announces, so a daemon that restarts knows which call may
    have been made.
    """

    LOCAL = ""  # nothing exists remotely
    CREATING = "Creating"  # the name is stored; a held job of that name may exist
    LAUNCHING = "Launching"  # the id is stored; the job may have been released
    LIVE = "Live"
    CANCELLING = "Cancelling"


class GridAction(enum.Enum):
    """What the manager does next for a job."""

    WAIT = enum.auto()
    CREATE = enum.auto()  # create the remote job, on hold
    ADOPT = enum.auto()  # store the id of a job that was created, but whose id was lost
    LAUNCH = enum.auto()  # release the remote job
    FOLLOW = enum.auto()  # copy its state to the local job
    FAIL = enum.auto()  # hold the local job, and cancel the remote one
    COLLECT = enum.auto()  # ask how the remote job ended
    CANCEL = enum.auto()
    FORGET = enum.auto()  # nothing is left remotely, so clear the grid attributes


class Observed(enum.Enum):
    """What a survey shows of a job, in the four cases that the table tells apart."""

    ABSENT = enum.auto()
    HELD = enum.auto()
    ACTIVE = enum.auto()
    FAILED = enum.auto()

    @staticmethod
    def of(remote: Sighting | None) -> Observed:
        if remote is None:
            return Observed.ABSENT
        special = {RemoteState.HELD: Observed.HELD, RemoteState.FAILED: Observed.FAILED}
        return special.get(remote.state, Observed.ACTIVE)


WAIT, CREATE, ADOPT, LAUNCH, FOLLOW, FAIL, COLLECT, CANCEL, FORGET = GridAction

# fmt: off
_WANTED = {
    #                      absent   held    active  failed
    GridStage.LOCAL:      (CREATE,  CREATE, CREATE, CREATE),
    GridStage.CREATING:   (CREATE,  ADOPT,  ADOPT,  ADOPT),
    GridStage.LAUNCHING:  (COLLECT, LAUNCH, FOLLOW, FAIL),
    GridStage.LIVE:       (COLLECT, FOLLOW, FOLLOW, FAIL),
    GridStage.CANCELLING: (FORGET,  CANCEL, CANCEL, CANCEL),
}
_UNWANTED = {
    GridStage.LOCAL:      (WAIT,    WAIT,   WAIT,   WAIT),
    GridStage.CREATING:   (FORGET,  CANCEL, CANCEL, CANCEL),
    GridStage.LAUNCHING:  (FORGET,  CANCEL, CANCEL, CANCEL),
    GridStage.LIVE:       (FORGET,  CANCEL, CANCEL, CANCEL),
    GridStage.CANCELLING: (FORGET,  CANCEL, CANCEL, CANCEL),
}
# fmt: on

TRANSITIONS: dict[tuple[GridStage, bool, Observed], GridAction] = {
    (stage, wanted, observed): action
    for wanted, table in ((True, _WANTED), (False, _UNWANTED))
    for stage, row in table.items()
    for observed, action in zip(Observed, row, strict=True)
}
"""The action by (stage, whether the job is wanted, what was observed).

It is consulted only after a survey that succeeded, so `ABSENT` never stands for "could not ask".
"""
