"""From a capture, `simulate` gives a real pool's order of starts and evictions.

Each step follows from an earlier one, or comes seconds after it, so the order holds on a busy computer.
"""

import pytest

from tests.support.whole_pool import invented_gpus
from tests.support.whole_pool.scenario import FOR_EVER, Scenario, ShortJob, run_for_real, simulate

ONE_CORE = "NUM_CPUS = 1\n"
ONCE = "requirements = (NumJobStarts ?: 0) == 0\n"

SCENARIOS = {
    "a claim is reused, in order of job priority, until no job fits it": Scenario(
        startd=ONE_CORE,
        running=[ShortJob("first", "worst", 1)],
        waiting=[
            ShortJob("rival", "best", 1),
            ShortJob("large", "worst", 1, "request_memory = 4096\npriority = 9"),
            ShortJob("later", "worst", 1),
            ShortJob("sooner", "worst", 1, "priority = 5"),
        ],
        order=[f"start {name} on slot1_1" for name in ("sooner", "later", "rival", "large")],
    ),
    "a claim past its work life is not reused": Scenario(
        startd=ONE_CORE + "CLAIM_WORKLIFE = 0",
        running=[ShortJob("first", "worst", 1)],
        waiting=[ShortJob("second", "worst", 1), ShortJob("rival", "best", 1)],
        order=["start rival on slot1_1", "start second on slot1_1"],
    ),
    "a machine with no RANK keeps a claim for jobs that rank it no lower than the first": Scenario(
        startd=ONE_CORE,
        running=[ShortJob("first", "worst", 1, "rank = 5")],
        waiting=[
            ShortJob("lower", "worst", 1, "rank = 4"),
            ShortJob("higher", "worst", 1, "rank = 7"),
            ShortJob("equal", "worst", 1, "rank = 5"),
            ShortJob("rival", "best", 1),
        ],
        order=[f"start {name} on slot1_1" for name in ("higher", "equal", "rival", "lower")],
    ),
    "a job is preempted by rank only once it has retired": Scenario(
        startd=ONE_CORE
        + "RANK = TARGET.Urgent =?= true\nMAXJOBRETIREMENTTIME = 3600\nMachineMaxVacateTime = 1",
        running=[ShortJob("first", "best", 1)],
        waiting=[
            ShortJob("spared", "best", 4),
            ShortJob("retired", "best", FOR_EVER, "max_job_retirement_time = 4"),
            ShortJob("urgent", "worst", 1, "My.Urgent = true"),
        ],
        order=[
            "start spared on slot1_1",
            "start retired on slot1_1",
            "evict retired, start urgent on slot1_1",
            "start retired on slot1_1",
        ],
    ),
    "PREEMPT evicts the job that runs for too long, and ends its claim": Scenario(
        startd=ONE_CORE + "PREEMPT = TotalJobRunTime > TARGET.Allowance",
        running=[ShortJob("first", "worst", 1)],
        waiting=[
            ShortJob("quick", "worst", 1, "My.Allowance = 60"),
            ShortJob("slow", "worst", 30, ONCE + "My.Allowance = 4"),
            ShortJob("last", "worst", 1),
            ShortJob("rival", "best", 1),
        ],
        order=[
            "start quick on slot1_1",
            "start slow on slot1_1",
            "evict slow",
            "start rival on slot1_1",
            "start last on slot1_1",
        ],
    ),
    "GPUs that are busy at the capture come back, each with its properties": Scenario(
        startd=invented_gpus("6.1/11000", "8.0/40960", "8.0/81920"),
        running=[
            ShortJob("first", "worst", 10, "request_gpus = 1\ngpus_minimum_capability = 8.0"),
            ShortJob("second", "worst", 1, "request_gpus = 1\ngpus_minimum_capability = 8.0"),
            ShortJob("stays", "worst", FOR_EVER),
        ],
        waiting=[
            ShortJob("pair", "middle", 1, "request_gpus = 2\ngpus_minimum_capability = 8.0"),
            ShortJob("largest", "best", 1, "request_gpus = 1\ngpus_minimum_memory = 80000"),
            ShortJob("all", "worst", 1, "request_gpus = 3"),
        ],
        order=["start largest on slot1_2", "start pair on slot1_1", "start all on slot1_1"],
    ),
    "condor_defrag makes room for a job that needs the whole machine": Scenario(
        startd="""
            NUM_CPUS = 2
            MAXJOBRETIREMENTTIME = 3600
            MachineMaxVacateTime = 1
            STARTD_JOB_ATTRS = Label
            STARTD_PARTITIONABLE_SLOT_ATTRS = Label
        """,
        config="""
            DEFRAG_INTERVAL = 1
            DEFRAG_DRAINING_MACHINES_PER_HOUR = 3600
            # So that it waits for the capture, and for this job to be well under way.
            DEFRAG_REQUIREMENTS = ChildLabel[0] == "retires" && ChildRetirementTimeRemaining[0] < 3597
        """,
        defrag=True,
        running=[
            ShortJob("first", "worst", 1),
            ShortJob("endless", "middle", FOR_EVER, ONCE + "max_job_retirement_time = 0"),
        ],
        waiting=[
            ShortJob("retires", "worst", 15),
            ShortJob("small", "worst", 1),
            ShortJob("whole", "best", 1, "request_cpus = 2"),
        ],
        order=[
            "start retires on slot1_1",
            "evict endless",
            "start whole on slot1_1",
            "start small on slot1_1",
        ],
    ),
    "a job that stays suspended is evicted": Scenario(
        startd="""
            NUM_CPUS = 1
            WANT_SUSPEND = True
            SUSPEND = TARGET.Label == "paused" && TotalJobRunTime > 3
            CONTINUE = False
            PREEMPT = time() - EnteredCurrentActivity > 2
        """,
        running=[ShortJob("first", "worst", 1)],
        waiting=[ShortJob("paused", "worst", 30, ONCE), ShortJob("rival", "best", 1)],
        order=[
            "start paused on slot1_1",
            "suspend paused",
            "resume paused",
            "evict paused",
            "start rival on slot1_1",
        ],
    ),
}


@pytest.mark.long
@pytest.mark.parametrize("name", SCENARIOS)
def test_a_simulation_follows_the_real_pool(name, tmp_path):
    scenario, capture = SCENARIOS[name], tmp_path / "capture"
    assert scenario.arranged(run_for_real(scenario, capture)) == scenario.order
    assert scenario.arranged(simulate(scenario, capture)) == scenario.order
