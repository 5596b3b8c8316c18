"""Comparing variants over seeds: the verdicts, the saved runs and the runners."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, nullcontext

import pytest

from classad import ExprTree, InputError
from matchmaker.simulator import Goal, Scope, Variant, compare, dask_cluster, local_processes, search, swept
from matchmaker.simulator.report import verdict
from tests.support.shared import ROOT
from tests.support.simulation import pool, slot, workload
from tests.support.waiting import eventually

POOL = pool(
    [slot(number, Rank=ExprTree("TARGET.Tier ?: 0")) for number in range(4)], "NEGOTIATOR_INTERVAL = 300"
)
JOBS = workload(
    'user = "long"; backlog = 4; per_hour = 1; run_time = "uniform(2h, 3h)"',
    'user = "urgent"; per_hour = 4; run_time = "10m"; attributes.Tier = 1',
)


def sweep(*sweeps):
    return swept([Variant("base", POOL.config)], sweeps)


def compare_retirement_times(folder, seeds=3, hours=3, values="0,20000", **options):
    variants = sweep(f"MAXJOBRETIREMENTTIME={values}")
    return compare(POOL, variants, JOBS, hours=hours, seeds=range(seeds), keep=folder, **options)


def test_retirement_trades_badput_for_the_urgent_jobs_wait(tmp_path):
    result = compare_retirement_times(tmp_path, seeds=5, values="0,20000,0.0")
    badput, wait = (
        result.cells("badput_core_hours"),
        result.cells("wait_mean_seconds", Scope("users", "urgent@x")),
    )
    assert [cell.change.verdict for cell in (*badput[1:], *wait[1:])] == ["lower", "same", "higher", "same"]
    assert "For urgent@x, the mean wait rises" in " ".join(verdict(result, 1))


def test_a_sweep_is_a_grid_and_splits_only_at_outer_commas():
    variants = sweep('RANK = ifThenElse(a, 1, 2), Owner == "x,y"', "B=1,2")
    assert [(each.config.get("RANK"), each.config.get("B")) for each in variants] == [
        (rank, b) for rank in ("ifThenElse(a, 1, 2)", 'Owner == "x,y"') for b in "12"
    ]
    many = ",".join(map(str, range(40)))
    for wrong in (["A"], ["A=1,,2"], ["A=1", "a=2"], ["A=1\nB=2"], [f"A={many}", f"B={many}"]):
        with pytest.raises(InputError, match="--sweep"):
            sweep(*wrong)


def test_an_interrupted_comparison_goes_on_from_its_finished_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("matchmaker.simulator.study.driver.cache_folder", lambda: tmp_path)

    def interrupted(study, runs):
        yield from ((run, study.simulate(run)) for run in runs[:3])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare_retirement_times(None, seeds=2, hours=1, runner=lambda: nullcontext(interrupted))
    next((tmp_path / "runs").iterdir()).write_text('{"schema": 1, "us')
    resumed = compare_retirement_times(None, seeds=2, hours=1)
    assert resumed.reused == 2 and not any((tmp_path / "runs").iterdir())
    assert resumed.outcomes == compare_retirement_times(tmp_path / "b", seeds=2, hours=1).outcomes


def test_a_kept_run_is_not_taken_for_one_with_other_inputs(tmp_path):
    def reused(snapshot=POOL, values="A=1", jobs=JOBS, hours=0.1, seeds=(0,)):
        return compare(snapshot, sweep(values), jobs, hours=hours, seeds=seeds, keep=tmp_path).reused

    assert (reused(), reused()) == (0, 1)
    other_pool = pool(
        [slot(number, Rank=ExprTree("TARGET.Tier ?: 1")) for number in range(4)], "NEGOTIATOR_INTERVAL = 300"
    )
    changes = {"snapshot": other_pool, "values": "A=2", "jobs": workload(), "hours": 0.2, "seeds": (1,)}
    assert [reused(**{name: value}) for name, value in changes.items()] == [0] * 5


@pytest.mark.long
def test_local_processes_agree_with_one_even_if_a_worker_is_killed(tmp_path):
    others = set(multiprocessing.active_children())

    def kill_one(done, total):
        if done == 2:
            os.kill((set(multiprocessing.active_children()) - others).pop().pid, signal.SIGKILL)

    result = compare_retirement_times(
        tmp_path / "a", seeds=6, hours=4, runner=local_processes(2), progress=kill_one
    )
    assert result.outcomes == compare_retirement_times(tmp_path / "b", seeds=6, hours=4).outcomes


@contextmanager
def dask_processes(folder):
    """Start a scheduler, and yield its address and a function that starts a worker."""
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common, started = [*loopback, "--scheduler-file", folder / "dask.json"], []

    def start(*words):
        started.append(subprocess.Popen([sys.executable, "-m", "dask", *words, *common], cwd=ROOT))
        return started[-1]

    try:
        start("scheduler", "--port", "0")
        eventually(
            lambda: (folder / "dask.json").exists() and (folder / "dask.json").read_text().endswith("}"), 120
        )
        address = json.loads((folder / "dask.json").read_text())["address"]
        yield address, lambda: start("worker", "--no-nanny", "--nthreads", "2", "--local-directory", folder)
    finally:
        for process in started:
            process.kill()
            process.wait()


@pytest.mark.long
def test_dask_agrees_with_one_process_even_if_a_worker_is_lost(tmp_path):
    distributed = pytest.importorskip("distributed")
    with dask_processes(tmp_path) as (address, start_worker), distributed.Client(address) as watcher:
        workers = [start_worker(), start_worker()]
        watcher.wait_for_workers(2, timeout=120)
        lost = []

        def kill_one(done, total):
            if done == 2:
                lost.extend(task for tasks in watcher.processing().values() for task in tasks)
                workers[0].kill()

        result = compare_retirement_times(
            tmp_path / "a", seeds=8, hours=4, runner=dask_cluster(address), progress=kill_one
        )
        assert lost and len(watcher.nthreads()) == 1
    assert result.outcomes == compare_retirement_times(tmp_path / "b", seeds=8, hours=4).outcomes


@pytest.mark.long
def test_a_search_on_dask_says_that_it_waits_for_a_worker_and_then_goes_on(tmp_path):
    pytest.importorskip("distributed")

    def found(**options):
        ranges, goal = ["MAXJOBRETIREMENTTIME=0..20000"], Goal("badput_core_hours")
        return search(
            POOL, [Variant.as_it_is(POOL)], ranges, goal, JOBS, hours=2, seeds=[0], budget=8, **options
        )

    workers = []
    with dask_processes(tmp_path) as (address, start_worker):
        result = found(runner=dask_cluster(address, on_waiting=lambda: workers.append(start_worker())))
    assert len(workers) == 1 and result.as_dict() == found().as_dict()
