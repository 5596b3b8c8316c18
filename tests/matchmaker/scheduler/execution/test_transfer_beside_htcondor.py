"""The same submit files leave the same files and the same status under our daemon and under a real pool."""

from contextlib import closing

import pytest

from matchmaker.bench.peer.daemons import give_to_daemons
from matchmaker.scheduler import Status, local_config
from tests.matchmaker.scheduler.execution.transfer_cases import ATTRIBUTES, CASES, files_in, run_cases
from tests.support.pools import MACHINE, LivePool
from tests.support.waiting import eventually
from tests.support.whole_pool import WholePool

# 23.9.6 can crash without a procd, or when it hands a used shadow a job whose $$() fails. A starter whose transfer
# has failed stays until it is killed.
CONFIG = "NEGOTIATOR_INTERVAL = 2\nUSE_PROCD = True\nSHADOW_WORKLIFE = 0\nMachineMaxVacateTime = 20"


def real_outcomes():
    with WholePool({"a": "NUM_CPUS = 24"}, CONFIG) as pool:

        def submit(folder, text):
            for path in (folder.parent, folder, *folder.rglob("*")):
                give_to_daemons(path)
            return pool.submit(f"hold = true\n{text}")

        cases = run_cases(
            pool.home,
            submit,
            start=lambda: pool.run("condor_release", "-all"),
            vacate=lambda cluster: pool.run("condor_vacate_job", cluster),
            has_ended=lambda: set(pool.run("condor_q", "-allusers", "-af", "JobStatus").split()) <= {"5"},
            wait_for=lambda ready: pool.wait_for("the jobs to end", ready),
        )
        listings = [
            pool.run(tool, "-af", "ClusterId", *ATTRIBUTES) for tool in ("condor_history", "condor_q")
        ]
        ads = {int(cluster): rest for cluster, *rest in map(str.split, "".join(listings).splitlines())}
        return {name: outcome(ads[cluster], folder) for name, (folder, cluster) in cases.items()}


def our_outcomes(home):
    with closing(LivePool(home)) as pool:
        pool.config = local_config().with_text(MACHINE)
        cases = run_cases(
            home,
            submit=lambda _, text: pool.submit(text).cluster,
            start=lambda: pool.start("NUM_CPUS = 12", "--until-empty"),
            vacate=pool.vacate,
            has_ended=lambda: pool.daemon.poll() is not None,
            wait_for=eventually,
        )
        jobs = {job.id.cluster: job for job in (*pool.history(), *pool.jobs())}
        ads = {n: [str(job[a]) if a in job else "undefined" for a in ATTRIBUTES] for n, job in jobs.items()}
        return {name: outcome(ads[cluster], folder) for name, (folder, cluster) in cases.items()}


def outcome(values, folder):
    ad = dict(zip(ATTRIBUTES, values, strict=True))
    if int(ad["JobStatus"]) == Status.HELD:
        status = f"held {ad['HoldReasonCode']} {ad['HoldReasonSubCode']}"
    else:  # HTCondor keeps the signal of an earlier eviction
        status = f"signal {ad['ExitSignal']}" if ad["ExitCode"] == "undefined" else f"exit {ad['ExitCode']}"
    return {"its status": f"{ad['JobStatus']}: {status}"} | files_in(folder)


@pytest.mark.long
def test_each_case_leaves_what_a_real_pool_does(tmp_path):
    ours, real = our_outcomes(tmp_path), real_outcomes()
    assert len(CASES) > 50
    differences = {
        (name, key): (ours[name].get(key), real[name].get(key))
        for name in CASES
        for key in ours[name] | real[name]
        if ours[name].get(key) != real[name].get(key)
    }
    assert differences == {}
