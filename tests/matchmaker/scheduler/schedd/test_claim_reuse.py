"""A claim's next job passes the tests of HTCondor's `FindRunnableJob`, which the negotiator's schedds apply too."""

import pytest

from tests.support.pools import VirtualPool


def claims_used(folder, config, second_job):
    """Run two jobs, one after the other, on one slot. Return the claim of each that started."""
    claims = []
    with VirtualPool(folder, f"NUM_SLOTS = 1\n{config}") as pool:
        pool.add("+Seconds = 100")
        pool.add(second_job)
        for seconds in (50, 200):
            pool.run(seconds)
            claims += [slot["PublicClaimId"] for slot in pool.slots() if "JobId" in slot]
    return claims


@pytest.mark.parametrize(
    ("config", "second_job", "expected"),
    [
        ("", "", ["claim-1", "claim-1"]),
        ("START_VANILLA_UNIVERSE = JOB.Banned =!= true", "+Banned = true", ["claim-1"]),
        ("", "concurrency_limits = db", ["claim-1", "claim-2"]),
        ("CLAIM_RECYCLING_CONSIDER_LIMITS = False", "concurrency_limits = db", ["claim-1", "claim-1"]),
    ],
)
def test_the_next_job(tmp_path, config, second_job, expected):
    assert claims_used(tmp_path / "pool", config, second_job) == expected
