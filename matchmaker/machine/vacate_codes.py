"""HTCondor's numbers for why a job had to leave its slot."""

import enum


class VacateCode(enum.IntEnum):
    """The values of `VacateReasonCode`, which says why a run ended before its job did.

    Those below `JOB_POLICY` are also values of `HoldReasonCode`.
    """

    HELD = 1
    HELD_BY_STARTD = 21
    JOB_POLICY = 1000
    SYSTEM_POLICY = 1001
    START_FAILED = 1002
    NOT_STARTED = 1003
    USER_VACATED = 1004
    SHOULD_REQUEUE = 1005
    ACTIVATION_FAILED = 1006
    STARTER_ERROR = 1007
    LOST = 1008
    CLAIM_DEACTIVATED = 1009
    SLOT_VACATED = 1010
    PREEMPT = 1011
    STARTD_EXCEPTION = 1012
    SHUTDOWN = 1013
    DRAIN = 1014
    HIBERNATE = 1016
    CLAIM_RELEASED = 1017
    RANK = 1018
    PRIORITY = 1019
    VM_ERROR = 1020
    CONTAINER_ERROR = 1021
    VACATED = 1022
    REMOVED = 1023
    SCRATCH_ERROR = 1024
    CHECKPOINTED = 1025
    FIRST_ACTIVATION_REFUSAL = 1026
    LAST_ACTIVATION_REFUSAL = 1036
