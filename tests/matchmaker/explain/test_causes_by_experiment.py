"""Each cause that `why` gives is put to the test, on random pools of partitionable machines."""

from collections import Counter

import pytest

from matchmaker import negotiate, why, why_queue
from tests.support.machine_pools import MachinePool

LIFTABLE = ("hidden", "draining", "limit", "quota", "share", "offers")
CAUSES = {"starts", "never", "busy", *LIFTABLE}


def check_pool(seed):
    """Return the causes that the pool's jobs have."""
    pool = MachinePool(seed)
    snapshot, causes = pool.snapshot(), Counter()
    started = {match.job for match in negotiate(snapshot).starts}
    for job in pool.jobs:
        name = f"{job['ClusterId']}.{job['ProcId']}"
        answer = why(snapshot, name)
        cause, context = answer.cause, (seed, answer.verdict)
        causes[cause] += 1
        able = [each for each in pool.machines if negotiate(pool.alone_on_empty(job, [each])).starts]
        assert (cause == "starts") == (name in started), context
        assert answer.machines.could_run == len(able), context
        if cause == "never":
            assert not able, context
        elif not able:  # only by evicting: a dynamic slot may take what its parent would not carve
            assert "by rank" in answer.funnel[3].note, context
        if cause == "draining":
            seen = [
                each for each in able if "Wing" not in pool.settings.get("hidden", "") or each.wing == "east"
            ]
            assert seen and all(each.drains for each in seen), context
        if cause in LIFTABLE:
            assert why(pool.snapshot(without=cause), name).cause != cause, context
        if cause == "busy":
            assert not able or not all(each.drains for each in able), context
    assert {each.cause: each.jobs for each in why_queue(snapshot).causes} == causes, seed
    return causes


def test_some_pools_that_have_every_cause():
    causes = sum(map(check_pool, range(12, 24)), Counter())
    assert causes.keys() >= CAUSES


@pytest.mark.long
@pytest.mark.parametrize("first", [100, 200])
def test_many_pools(first):
    assert sum(map(check_pool, range(first, first + 100)), Counter()).keys() >= CAUSES
