"""A real pool runs short jobs, and the simulator replays its history."""

import random
import time

import pytest

from matchmaker.simulator import read_workload, simulate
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
# Each user's priority factor, and their submissions: the second, the count, the cores and the memory.
# Claims are reused, so who gets a core keeps it for long, and no history tells the fraction of a second that can
# decide that. So no two users submit at once, and the widest jobs come while there is room for them.
USERS = {
    "ann": (500, [(12, 70, 1, 512), (50, 30, 1, 512)]),
    "bo": (1500, [(0, 4, 2, 1024), (5, 30, 2, 1024)]),
    "cy": (1000, [(3, 18, 4, 2048)]),
    "dee": (2500, [(30, 40, 1, 1024), (60, 14, 1, 768)]),
}
JOBS = sum(count for _, submissions in USERS.values() for _, count, _, _ in submissions)


def run_the_jobs(pool):
    draw, start = random.Random(0), time.monotonic()
    for second, count, cpus, memory, user in sorted(
        (*each, user) for user, (_, own) in USERS.items() for each in own
    ):
        time.sleep(max(0, start + second - time.monotonic()))
        seconds = " ".join(str(draw.randint(6, 14)) for _ in range(count))
        requests = f"request_cpus = {cpus}\nrequest_memory = {memory}"
        pool.submit(f"{requests}\narguments = $(Item)\nqueue in ({seconds})", user=user)
    for share in range(1, 5):  # in steps, each of which has the fixture's patience
        pool.wait_for("jobs to end", lambda share=share: ended(pool) >= JOBS * share // 4)
    pool.settle()


def ended(pool):
    time.sleep(1)
    return pool.daemons["schedd"].read("history").count("\n*** ")


def test_the_replay_of_a_history_gives_each_user_the_recorded_wait(tmp_path):
    with WholePool(STARTDS, CONFIG) as pool:
        for user, (factor, _) in USERS.items():
            pool.set_priority_factor(user, factor)
        empty = pool.capture(tmp_path / "pool")
        run_the_jobs(pool)
        (tmp_path / "history.ads").write_text(pool.run("condor_history", "-long"))
    result = simulate(empty, workload=read_workload(tmp_path / "history.ads"), hours=0.25).as_dict()
    assert result["completed_jobs"] == result["recorded"]["jobs"] == JOBS >= 200
    recorded, replayed = (
        {user: figures["wait_mean_seconds"] for user, figures in result[side]["users"].items()}
        for side in ("recorded", "replayed")
    )
    print(recorded, replayed)
    assert replayed == pytest.approx(recorded, rel=0.15, abs=CYCLE)
    assert len(recorded) == len(USERS) and max(recorded.values()) > 6 * CYCLE, "the jobs must queue"
