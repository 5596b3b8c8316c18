"""Costly work is done with the queue unlocked, and what another writer does meanwhile is taken into account."""

import os
import sqlite3
from contextlib import closing

import pytest

from classad import InputError
from matchmaker.scheduler import Ad, Outcome, PolicyEvaluator, Pool, Submission, selection
from matchmaker.scheduler.submit import SubmitFile

TRUE = "executable = /bin/true\n"


@pytest.fixture
def pool(tmp_path):
    with Pool(tmp_path / "pool", create=True) as pool:
        yield pool


@pytest.fixture
def other(pool):
    with Pool(pool.folder.path) as other:
        yield other


def assert_is_unlocked(pool):
    with closing(sqlite3.connect(pool.folder.queue, timeout=0)) as database:
        database.execute("BEGIN EXCLUSIVE")


def during_the_first_test_of(constraint, monkeypatch, action):
    """Run `action` when the constraint is first evaluated. Return a list that gets each ad that it is tried on."""
    value, tested = PolicyEvaluator.value, []

    def watched(self, entry, my, target=None):
        if str(getattr(entry, "name", "")) == constraint:
            tested.append(my)
            if len(tested) == 1:
                action()
        return value(self, entry, my, target)

    monkeypatch.setattr(PolicyEvaluator, "value", watched)
    return tested


def test_only_the_jobs_that_changed_meanwhile_are_tested_again(pool, other, monkeypatch):
    pool.submit(TRUE + "+Wanted = true\nqueue 5")

    def interfere():
        assert_is_unlocked(pool)
        other.set_attribute("Wanted", "false", "1.1")
        other.set_attribute("JobPrio", "7", "1.2")
        other.remove("1.3")

    tested = during_the_first_test_of("Wanted", monkeypatch, interfere)
    assert pool.hold(constraint="Wanted") == Outcome(["1.0", "1.2", "1.4"])
    assert [job.id.proc for job in tested] == [0, 1, 2, 3, 4, 1, 2]
    assert [(job["JobStatus"], job["JobPrio"]) for job in pool.jobs()] == [(5, 0), (1, 0), (5, 7), (5, 0)]


def test_a_changed_job_is_refused_if_the_constraint_is_too_costly_to_test_under_the_lock(
    pool, other, monkeypatch
):
    pool.submit(TRUE + "+Wanted = true\nqueue 2")
    monkeypatch.setattr(selection, "MAX_RECHECK_SECONDS", 0)
    tested = during_the_first_test_of("Wanted", monkeypatch, lambda: other.set_attribute("X", "1", "1.0"))
    assert pool.hold("1.0", "1.1", constraint="Wanted") == Outcome(
        ["1.1"], {"1.0": "changed while the constraint was evaluated; try again"}
    )
    assert len(tested) == 2


def test_the_check_of_a_drain_is_made_unlocked(virtual, monkeypatch):
    machine = virtual()
    machine.run(1)
    tested = during_the_first_test_of("PartitionableSlot", monkeypatch, lambda: assert_is_unlocked(machine))
    assert machine.drain(check="PartitionableSlot").done
    assert tested


def test_a_cluster_is_built_unlocked_and_again_if_its_number_is_taken(pool, other):
    numbers = []

    def build(cluster):
        assert_is_unlocked(pool)
        numbers.append(cluster)
        other.submit(TRUE + "queue")
        return Ad({"BuiltAs": cluster}), [Ad()]

    assert pool.submit_ads(build) == Submission(2, 1)
    assert numbers == [1, 2]
    assert [(job.id.cluster, "BuiltAs" in job) for job in pool.jobs()] == [(1, False), (2, True), (3, False)]
    assert pool.job("2.0")["BuiltAs"] == 2


def test_a_pipe_of_items_is_read_once_though_the_cluster_is_built_twice(pool, other, monkeypatch):
    def build_and_lose_the_number(source, cluster, submitter):
        other.submit_ads(lambda _: (Ad(), [Ad()]))
        return build(source, cluster, submitter)

    build = SubmitFile.build
    monkeypatch.setattr(SubmitFile, "build", build_and_lose_the_number)
    reader, writer = os.pipe()
    os.write(writer, b"a\nb\n")
    os.close(writer)
    with os.fdopen(reader):
        submission = pool.submit(f"{TRUE}arguments = $(x)\nqueue x from /dev/fd/{reader}")
    assert [job["Args"] for job in pool.jobs(submission.cluster)] == ["a", "b"]


def test_a_submit_file_is_refused_without_waiting_for_the_lock(pool):
    with Pool(pool.folder.path, lock_timeout=0) as other, pool.transaction(), pytest.raises(InputError):
        other.submit(TRUE)


def test_new_ads_are_printed_once_and_with_the_queue_unlocked(pool, monkeypatch):
    def watched(ad):
        assert_is_unlocked(pool)
        printed.append(ad)
        return to_json(ad)

    to_json, printed = Ad.to_json, []
    monkeypatch.setattr(Ad, "to_json", watched)
    pool.submit(TRUE + 'requirements = Machine != "bad$(Process)"\nqueue 2')
    assert len(printed) == 3


def test_a_key_that_is_used_during_the_build_adds_nothing(pool, other):
    def build(cluster):
        other.submit_ads(lambda _: (Ad(), [Ad()]), key="k")
        return Ad(), [Ad()]

    assert pool.submit_ads(build, key="k") == Submission(1, 1, repeated=True)
    assert len(list(pool.jobs())) == 1


def test_a_refused_submit_file_uses_up_no_number(pool):
    with pytest.raises(InputError):
        pool.submit(TRUE)
    assert pool.submit(TRUE + "queue").cluster == 1
