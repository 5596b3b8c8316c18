"""The real server under several clients at once, and under Schemathesis."""

import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import pytest

from matchmaker.scheduler import Status
from matchmaker.scheduler.http import RemotePool
from tests.support.served import served
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

CLIENTS, ROUNDS, JOBS = 3, 200, 8

# The lock is held until the job's last process is gone, so a second run at the same time cannot take it.
JOB = """#!/bin/sh
exec 9>"lock$1"
flock -n 9 || echo "$1" >>twice
until [ -e finish ]; do sleep 0.2; done
"""


def test_jobs_held_and_released_by_several_clients_at_once_all_complete(tmp_path):
    (tmp_path / "job").write_text(JOB)
    (tmp_path / "job").chmod(0o755)
    with served(tmp_path, f"NUM_CPUS = {JOBS}\nMEMORY = 8192\nNEGOTIATOR_CYCLE_DELAY = 0.02\n") as daemon:
        daemon.submit(f"executable = {tmp_path}/job\narguments = $(Process)\nrequest_disk = 1\nqueue {JOBS}")

        def client(seed):
            pool, random, holds = RemotePool(daemon.url, daemon.token), Random(seed), Counter()
            for _ in range(ROUNDS):
                # Each round holds at least one job that is running; the clients' choices overlap.
                chosen = [f"1.{proc}" for proc in random.sample(range(JOBS), 2)]
                held = eventually(lambda ids=chosen: pool.hold(*ids, constraint="JobStatus == 2").done)
                holds.update(held)
                time.sleep(random.choice([0, 0, 0.02]))
                assert pool.release(*held).done == held
                assert len(list(pool.jobs())) == JOBS
            return holds

        with ThreadPoolExecutor(CLIENTS) as threads:
            holds = sum(threads.map(client, range(CLIENTS)), Counter())
        (tmp_path / "finish").touch()
        eventually(lambda: not list(daemon.pool.jobs()))
        ended = {str(job.id): (job.status, job["ExitCode"], job["NumHolds"]) for job in daemon.pool.history()}
    assert ended == {f"1.{proc}": (Status.COMPLETED, 0, holds[f"1.{proc}"]) for proc in range(JOBS)}
    assert holds.total() >= CLIENTS * ROUNDS
    assert not (tmp_path / "twice").exists()


def test_schemathesis_finds_no_fault(tmp_path):
    checks = "not_a_server_error,ignored_auth,status_code_conformance,content_type_conformance"
    checks += ",response_schema_conformance"
    with served(tmp_path, "START = false\n") as daemon:  # so that nothing that it makes up is ever run
        daemon.submit("executable = /bin/true\nqueue 5")
        run = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), "run", f"{daemon.url}/openapi.json"),
                *("--header", f"Authorization: Bearer {daemon.token}", "--checks", checks),
                *("--seed", "1", "--max-examples", "30", "--request-timeout", "60", "--no-color"),
                *("--suppress-health-check", "all", "--phases", "examples,coverage,fuzzing"),
            ],
            cwd=tmp_path,
            env=os.environ | {"no_proxy": "127.0.0.1"},
            capture_output=True,
            text=True,
        )
        print(run.stdout, run.stderr)
        assert run.returncode == 0
        assert daemon.process.poll() is None
        assert len([*daemon.pool.jobs(), *daemon.pool.history()]) > 5  # it was let in
