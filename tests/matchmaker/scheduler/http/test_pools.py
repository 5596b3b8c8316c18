"""The pool as each token finds it."""

import dataclasses

import pytest

from classad import InputError
from matchmaker.scheduler import why_in_pool, why_queue_in_pool
from matchmaker.scheduler.http import limits
from matchmaker.scheduler.http.pools import ReadTokenPool, WriteTokenPool

JOB = 'executable = /bin/true\nenvironment = "KEY=s3cret"\n+Copy = Environment\n'


def test_no_slot_and_no_explanation_shows_the_read_token_an_environment(virtual):
    machine = virtual("STARTD_JOB_ATTRS = Environment, Copy\nSTARTD_PARTITIONABLE_SLOT_ATTRS = Environment\n")
    machine.submit(JOB + "queue\nrequirements = Copy == TARGET.Name\nqueue")
    machine.run(5)
    assert ["s3cret" in repr(slot) for slot in machine.slots()] == [True, True]
    with ReadTokenPool(machine.folder.path, clock=machine.clock) as pool:
        shown = [pool.slots(), pool.events("1.0"), dataclasses.asdict(why_queue_in_pool(pool))]
        shown += [why_in_pool(pool, job, "slot1@host") for job in ("1.0", "1.1", None)]
        assert "s3cret" not in repr(shown)
        probe = 'regexp("s3", Copy)'
        assert pool.slots(constraint=probe) == list(pool.jobs(constraint=probe)) == []


@pytest.mark.parametrize(("limit", "value"), [("MAX_SUBMITTED_JOBS", 10), ("MAX_WRITTEN_BYTES", 5000)])
def test_a_large_submission_is_refused(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with WriteTokenPool(tmp_path / "pool", create=True) as pool:
        with pytest.raises(InputError, match=f"at most {value:,}"):
            pool.submit(JOB + "arguments = $(Process)\nqueue 1000")
        assert pool.submit(JOB + "queue 10")[:2] == (1, 10)


TEXT = "x" * 900
ACTIONS = {
    "hold": lambda pool, *jobs, **chosen: pool.hold(*jobs, reason=TEXT, **chosen),
    "release": lambda pool, *jobs, **chosen: pool.release(*jobs, reason=TEXT, **chosen),
    "remove": lambda pool, *jobs, **chosen: pool.remove(*jobs, reason=TEXT, **chosen),
    "set-attribute": lambda pool, *jobs, **chosen: pool.set_attribute("Note", f'"{TEXT}"', *jobs, **chosen),
}


@pytest.mark.parametrize("action", ACTIONS.values(), ids=ACTIONS)
def test_an_action_whose_text_is_too_much_for_all_its_jobs_changes_none(tmp_path, monkeypatch, action):
    with WriteTokenPool(tmp_path / "pool", create=True) as pool:
        pool.submit(JOB + "hold = true\nqueue 10")
        monkeypatch.setattr(limits, "MAX_WRITTEN_BYTES", 5000)
        with pytest.raises(InputError, match="at most 5,000 bytes, so this text fits 5 jobs"):
            action(pool, 1)
        assert not any(TEXT in str(job.to_json()) for job in pool.jobs())
        assert len(action(pool, 1, constraint="ProcId < 5").done) == 5
