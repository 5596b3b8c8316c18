"""A what-if on a capture, against the same pool started with those lines at the end of its configs."""

import pytest

from classad.syntax import unparse
from matchmaker import negotiate
from matchmaker.bench.peer import PeerError
from matchmaker.snapshot import read_variants
from tests.support.whole_pool import WholePool

pytestmark = pytest.mark.long

STARTDS = {
    "either": 'STARTD_ATTRS = Rack\nRack = "r1"\nSTART = TARGET.Vip =?= true || RequestCpus == 1\nRANK = 2',
    "typed": """
        STARTD_ATTRS = Rack Shelf
        Rack = "r2"
        Shelf = 1
        SLOT_TYPE_1 = cpus=2
        SLOT_TYPE_2 = cpus=1
        NUM_SLOTS_TYPE_1 = 1
        NUM_SLOTS_TYPE_2 = 2
        SLOT_TYPE_1_PARTITIONABLE = True
        SLOT_TYPE_2_START = TARGET.Vip =?= true
        RANK = 5
        MAXJOBRETIREMENTTIME = 100
    """,
}
SETTINGS = [
    'START = $(START) && Rack != "r1"',
    "SLOT_TYPE_2_RANK = $(RANK) * 3",
    "MAXJOBRETIREMENTTIME = $(MAXJOBRETIREMENTTIME:0) + 60",
    "SLOT3_Shelf = $(Shelf) + 1",
    "SLOT2_RANK = 99",
    "MODIFY_REQUEST_EXPR_REQUESTCPUS = quantize(RequestCpus, {2})",
]


def submit(pool):
    pool.submit("queue 6", user="ann")
    pool.submit("+Vip = true\nqueue 6", user="bo")
    pool.set_priority_factor("bo", 5000)  # HTCondor leaves a tie between submitters to hash order


def policies(snapshot):
    names = ("start", "rank", "maxjobretirementtime", "rack", "shelf")
    rows = map(snapshot.slots.row, range(len(snapshot.slots)))
    return {
        row.get("name").value: [(tree := row.get(name)) and unparse(tree) for name in names] for row in rows
    }


def test_settings_change_the_slots_and_the_cycle_as_they_do_in_a_real_pool(tmp_path):
    with WholePool(STARTDS) as pool:
        submit(pool)
        captured = pool.capture(tmp_path / "before")
    (variant,), _ = read_variants(captured, settings=SETTINGS)
    ours = variant.applied_to(captured).snapshot

    with WholePool({name: "\n".join([config, *SETTINGS]) for name, config in STARTDS.items()}) as pool:
        submit(pool)
        assert policies(ours) == policies(pool.capture(tmp_path / "after")) != policies(captured)
        pool.cycle()
        running = set(pool.running())
    assert {match.job for match in negotiate(ours).starts} == running
    assert {match.job for match in negotiate(captured).starts} != running


def test_a_real_startd_exits_if_start_is_empty():
    with pytest.raises(PeerError, match=r'(?s)exited.*"START" is not defined'), WholePool({"a": "START ="}):
        pass
