"""`why` on whole real pools."""

import pytest

from classad.columnar import AdTable
from classad.syntax import parse
from matchmaker import Snapshot, why, why_queue
from matchmaker.snapshot import emptied
from tests.support.whole_pool import WholePool
from tests.support.whole_pool.analysis import answers
from tests.support.whole_pool.cases import unpacked
from tests.support.whole_pool.recording import Recording

AMOUNTS = ("cpus", "memory", "disk", "gpus", "availablegpus", "numdynamicslots", "totalslots", "childcpus")


@pytest.mark.parametrize("name", ["gpus-are-devices", "start-counts-children"])
def test_a_machine_emptied_is_the_machine_before_its_jobs_came(name, tmp_path):
    recording = Recording.read(unpacked(name, tmp_path))
    busy = AdTable({name: parse(text, old=True) for name, text in ad.items()} for ad in recording.after)
    ours, real = emptied(Snapshot(busy, [])).slots, recording.before.slots
    assert len(busy) > len(ours) == len(real) == 1
    assert [*map(ours.row(0).get, AMOUNTS)] == [*map(real.row(0).get, AMOUNTS)]


@pytest.mark.long
def test_busy_is_not_too_small_and_draining_is_not_busy(tmp_path):
    with WholePool({"n": "NUM_CPUS = 8\nMEMORY = 32768"}) as pool:
        pool.submit("queue 6")
        pool.cycle()
        pool.submit("request_cpus = 8\nqueue 2")
        pool.submit("request_memory = 204800\nqueue 3")
        busy = pool.capture(tmp_path / "busy")
        pool.drain("n", "-graceful")
        draining = pool.capture(tmp_path / "draining")
    assert [why(busy, job).cause for job in ("1.0", "2.0", "3.0")] == ["running", "busy", "never"]
    assert {each.cause: each.jobs for each in why_queue(busy).causes} == {"busy": 2, "never": 3}
    assert [why(draining, job).cause for job in ("2.0", "3.0")] == ["draining", "never"]


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 1])
def test_never_agrees_with_better_analyze(seed, tmp_path):
    """It does not ask a startd whether it would carve the slot, so a trial settles any difference."""
    found = answers(seed, tmp_path / "now")
    assert {each.by_why for each in found} == {True, False}
    for each in found:
        assert each.by_why in (each.by_analysis_if_empty, each.by_trial), each
        assert each.by_why or not each.by_analysis or each.by_trial is False, each
