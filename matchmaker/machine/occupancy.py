"""The attributes in which a slot says who uses it."""

from typing import Final

# What a slot advertises only while it has a claim, a job, or a preempting claim.
CLAIM_ATTRIBUTES: Final = (
    "RemoteUser",
    "RemoteOwner",
    "AccountingGroup",
    "ConcurrencyLimits",
    "PublicClaimId",
)
JOB_ATTRIBUTES: Final = (
    "JobId",
    "GlobalJobId",
    "JobStart",
    "JobRunOrigin",
    "JobRetirementEnds",
    "TotalJobRunTime",
)
PREEMPTING_ATTRIBUTES: Final = tuple(
    f"Preempting{name}" for name in ("User", "Owner", "Rank", "JobId", "AccountingGroup", "ConcurrencyLimits")
)

UNCLAIMED: Final[dict[str, str | float]] = {
    "State": "Unclaimed",
    "Activity": "Idle",
    "CurrentRank": 0.0,
    "RetirementTimeRemaining": 0,
}
