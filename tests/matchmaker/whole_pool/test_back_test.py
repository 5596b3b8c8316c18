"""A real pool runs short jobs, and the simulator replays its history."""

import random
import time
from dataclasses import replace

import pytest

from matchmaker.simulator import read_workload, simulate
from tests.support.simulation import mean_waits
from tests.support.whole_pool import WholePool

pytestmark = pytest.mark.long

CYCLE = 5
# As by default, a submission asks for a cycle.
CONFIG = f"""
NEGOTIATOR_INTERVAL = {CYCLE}
NEGOTIATOR_CYCLE_DELAY = 2
SUBMIT_SEND_RESCHEDULE = True
SCHEDD_SEND_RESCHEDULE = True
HISTORY = $(LOG)/history
"""
STARTDS = {"a": "NUM_CPUS = 16\nMEMORY = 32768", "b": "NUM_CPUS = 8\nMEMORY = 8192"}
# Claims are reused, so who gets a machine keeps it for long. No history tells who that is if it hangs on a fraction of
# a second, as when a user's limit is close to the free cores (see `test_close_call.py`). So the factors are far apart,
# and no claim ends until every user has a queue. Ann comes last, and goes before dee.
FACTORS = {"ann": 100, "bo": 5000, "cy": 3000, "dee": 20000}
# The first jobs are longer, so that a cycle lost at the start is a small part of any wait.
SHORT, LONGER = (6, 14), (70, 74)
# The user, the number of jobs, their cores and memory, the range of their run times, and the pause that follows.
# Four jobs of each of the first two fill the pool, wherever they land.
FIRST = [("cy", 4, 4, 2048, LONGER, 3), ("bo", 76, 2, 1024, SHORT, 3)]
LATER = [
    ("cy", 20, 4, 2048, SHORT, 4),
    ("dee", 28, 1, 1024, SHORT, 4),
    ("ann", 52, 1, 512, SHORT, 20),
    ("ann", 12, 1, 512, SHORT, 16),
    ("dee", 14, 1, 768, SHORT, 30),
]
JOBS = sum(count for _, count, *_ in FIRST + LATER)


def run_the_jobs(pool):
    draw = random.Random(0)
    for number, (user, count, cpus, memory, run_times, pause) in enumerate(FIRST + LATER, 1):
        seconds = " ".join(str(draw.randint(*run_times)) for _ in range(count))
        requests = f"request_cpus = {cpus}\nrequest_memory = {memory}"
        pool.submit(f"{requests}\narguments = $(Item)\nqueue in ({seconds})", user=user)
        if number <= len(FIRST):
            pool.wait_for("four more jobs to run", lambda number=number: len(pool.running()) == 4 * number)
        time.sleep(pause)
    for share in range(1, 5):  # in steps, each of which has the fixture's patience
        pool.wait_for("jobs to end", lambda share=share: ended(pool) >= JOBS * share // 4)
    pool.settle()


def ended(pool):
    time.sleep(1)
    return pool.daemons["schedd"].read("history").count("\n*** ")


def test_the_replay_of_a_history_gives_each_user_the_recorded_wait(tmp_path):
    with WholePool(STARTDS, CONFIG) as pool:
        for user, factor in FACTORS.items():
            pool.set_priority_factor(user, factor)
        empty = pool.capture(tmp_path / "pool")
        run_the_jobs(pool)
        (tmp_path / "history.ads").write_text(pool.run("condor_history", "-long"))
    history = read_workload(tmp_path / "history.ads")
    replay = simulate(empty, workload=history, hours=0.25)
    result = replay.as_dict()
    assert result["completed_jobs"] == result["recorded"]["jobs"] == JOBS >= 200
    recorded, replayed = mean_waits(replay, "recorded"), mean_waits(replay, "replayed")
    print(recorded, replayed)
    close_to_the_record = pytest.approx(recorded, rel=0.15, abs=CYCLE)
    assert replayed == close_to_the_record
    assert len(recorded) == len(FACTORS) and max(recorded.values()) > 6 * CYCLE, "the jobs must queue"
    swapped = replace(history, priority_factors={"ann": FACTORS["dee"], "dee": FACTORS["ann"]})
    otherwise = mean_waits(simulate(empty, workload=swapped, hours=0.25), "replayed")
    assert otherwise != close_to_the_record, "priorities must matter"
