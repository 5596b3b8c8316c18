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
    CREATING = "Creating"  # the name is stored; a job of that name may exist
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
    REAP = enum.auto()  # cancel a remote job that has run, so that it can be collected
    COLLECT = enum.auto()  # ask how the remote job ended
    CANCEL = enum.auto()
    FORGET = enum.auto()  # nothing is left remotely, so clear the grid attributes


class Observed(enum.Enum):
    """What a survey shows of a job, in the cases that the table tells apart."""

    ABSENT = enum.auto()
    UNLISTED = enum.auto()
    HELD = enum.auto()
    ACTIVE = enum.auto()
    FAILED = enum.auto()
    STOPPED = enum.auto()
    ENDED = enum.auto()

    @staticmethod
    def of(remote: Sighting | None) -> Observed:
        return Observed.ABSENT if remote is None else _OBSERVED.get(remote.state, Observed.ACTIVE)


_OBSERVED = {
    RemoteState.UNLISTED: Observed.UNLISTED,
    RemoteState.HELD: Observed.HELD,
    RemoteState.FAILED: Observed.FAILED,
    RemoteState.STOPPED: Observed.STOPPED,
    RemoteState.ENDED: Observed.ENDED,
}

WAIT, CREATE, ADOPT, LAUNCH, FOLLOW, FAIL, REAP, COLLECT, CANCEL, FORGET = GridAction

# fmt: off
_WANTED = {
    #                      absent   unlisted held    active  failed  stopped ended
    GridStage.LOCAL:      (CREATE,  CREATE,  CREATE, CREATE, CREATE, CREATE, CREATE),
    GridStage.CREATING:   (CREATE,  CREATE,  ADOPT,  ADOPT,  ADOPT,  ADOPT,  ADOPT),
    GridStage.LAUNCHING:  (COLLECT, WAIT,    LAUNCH, FOLLOW, FAIL,   REAP,   COLLECT),
    GridStage.LIVE:       (COLLECT, WAIT,    FOLLOW, FOLLOW, FAIL,   REAP,   COLLECT),
    GridStage.CANCELLING: (FORGET,  WAIT,    CANCEL, CANCEL, CANCEL, CANCEL, FORGET),
}
_UNWANTED = {
    GridStage.LOCAL:      (WAIT,    WAIT,    WAIT,   WAIT,   WAIT,   WAIT,   WAIT),
    GridStage.CREATING:   (FORGET,  WAIT,    CANCEL, CANCEL, CANCEL, CANCEL, FORGET),
    GridStage.LAUNCHING:  (FORGET,  WAIT,    CANCEL, CANCEL, CANCEL, CANCEL, FORGET),
    GridStage.LIVE:       (FORGET,  WAIT,    CANCEL, CANCEL, CANCEL, CANCEL, FORGET),
    GridStage.CANCELLING: (FORGET,  WAIT,    CANCEL, CANCEL, CANCEL, CANCEL, FORGET),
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
