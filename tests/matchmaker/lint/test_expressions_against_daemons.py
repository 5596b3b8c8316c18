"""What the rules for scopes and clocks say of an attribute, beside what HTCondor 23.9's daemons give it."""

import pytest

from tests.support.whole_pool import WholePool

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def pool():
    with WholePool({"plain": "", "latched": "CpuBusy = True\nSTARTD_LATCH_EXPRS = CpuBusy"}) as pool:
        yield pool


def machines(pool, constraint):
    """Query the collector, as the negotiator and condor_defrag do with their constraints on slots."""
    names = pool.run("condor_status", "-constraint", constraint, "-af", "Name")
    return [each for each in ("plain", "latched") if each in names]


def test_a_constraint_on_slots_has_no_target(pool):
    assert machines(pool, "MY.Cpus > 0") == ["plain", "latched"]
    assert machines(pool, "TARGET.Cpus > 0") == []


def test_cpu_busy_time_is_absent_or_a_timestamp(pool):
    assert machines(pool, "CpuBusyTime is undefined") == ["plain"]
    assert machines(pool, "CpuBusyTime > time() - 3600") == ["latched"]
