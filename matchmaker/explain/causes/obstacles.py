"""All that can keep an idle job from starting. Each obstacle falls under one of the causes that JSON gives."""

from __future__ import annotations

import enum

from matchmaker.explain.explanation import Cause


class Obstacle(enum.Enum):
    """In the order in which they are looked for. `words` follow a count of jobs in the summary of a queue."""

    NONE = "starts", "the next cycle gives them a slot"
    BAD_EXPRESSION = "broken", "a request or an expression of theirs has no usable value"
    NO_MACHINE = "never", "no machine would take them, even if it were empty"
    BAD_SUBMITTER_NAME = "broken", "the negotiator drops a submitter whose name has a blank"
    JOB_CONSTRAINT = "hidden", "NEGOTIATOR_JOB_CONSTRAINT leaves them out"
    SUBMITTER_CONSTRAINT = "hidden", "NEGOTIATOR_SUBMITTER_CONSTRAINT leaves their submitter out"
    DRAIN = "draining", "all the machines that would take them are draining"
    SLOT_CONSTRAINT = "hidden", "NEGOTIATOR_SLOT_CONSTRAINT hides all the machines that would take them"
    NOT_READY = "offers", "they are cooling down, or already have all their hosts"
    CONCURRENCY_LIMIT = "limit", "a concurrency limit that they need is full"
    CLAIM_REFUSED = "busy", "they are matched, and the startd refuses the claim for now"
    NO_ROOM = "busy", "the machines that would take them have no room now"
    SCHEDD_FULL = "offers", "their schedd is at MAX_JOBS_RUNNING, or curbs matchmaking"
    OFFLINE = "busy", "the slots that have room are offline, and have to be woken"
    TAKEN = "busy", "the slots that have room go to other jobs first"
    CEILING = "share", "their submitter's ceiling lets it have no more in this cycle"
    QUOTA = "quota", "their group's quota lets it have no more in this cycle"
    SHARE = "share", "their submitter's fair share lets it have no more in this cycle"
    PER_TURN_CAP = "offers", "the schedd offers only a submitter's first jobs in a turn"
    PASSED_OVER = "busy", "the slots won for them go to jobs ahead of them, and the schedd asks for no more"

    def __init__(self, cause: Cause, words: str) -> None:
        self.cause, self.words = cause, words

    @property
    def leaves_no_machine(self) -> bool:
        """Whether no machine would take the job, even if it were empty."""
        return self in (Obstacle.BAD_EXPRESSION, Obstacle.NO_MACHINE)
