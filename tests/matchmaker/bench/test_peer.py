"""The harness for HTCondor's own daemons, and our negotiator against them."""

import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from matchmaker import Snapshot
from matchmaker.bench.peer import PeerError, daemons, first_difference, logs, real_cycle, version_of
from matchmaker.bench.peer.sanitize import freeze, sealed_job, sealed_slot
from tests.support.cases import CASES
from tests.support.htcondor import htcondor_bin
from tests.support.live import disagreement, is_tie_free

OURS = "<127.0.0.1:4000>"


def test_no_address_file_or_claim_id_reaches_the_daemons():
    theirs = '"<192.0.2.7:9618?addrs=192.0.2.7-9618&noUDP>"'
    ad = {"MyAddress": theirs, "Shadow": theirs, "ClaimId": '"secret"', "UserLog": '"/home/ann/log"'}
    slot, job = sealed_slot(ad, OURS, 5), sealed_job(ad, OURS, 5)
    assert slot["MyAddress"] == slot["Shadow"] == job["Shadow"] == f'"{OURS}"'
    assert "ClaimId" not in slot | job and "UserLog" not in job


def test_the_clock_stops_everywhere_but_in_strings():
    assert freeze('time() - MY.CurrentTime > size("time()")', 5) == '5 - 5 > size("time()")'


def test_a_knob_cannot_expand_or_run_on():
    assert daemons.config_text({"A": "$(B)\nC = 1"}) == "A = $(DOLLAR)(B) C = 1\n\n"


def test_the_first_difference_is_named():
    ours = {"matches": [{"job": "1.0"}], "rejections": []}
    assert first_difference(ours, ours) is None
    assert (
        first_difference(ours, ours | {"matches": []})
        == 'match 1 is {"job": "1.0"} here and null in HTCondor'
    )
    assert first_difference(ours, ours | {"rejections": [{}]}).startswith("rejection 1")


def test_a_schedd_may_pass_a_slot_on_or_have_no_use_for_it():
    log = "".join(
        f"Received match for job {job} (delivered=1): {rest}\n"
        for job, rest in [
            ("5.0", "a"),
            ("5.0", "b\nRematched b to job 5.1"),
            ("5.0", "c"),
            ("6.0", "d\nRejecting match to d because no more shadows"),
        ]
    )
    assert logs.handovers(log) == []
    assert logs.handovers(log + "Negotiation ended") == [("a", "5.0"), ("b", "5.1"), ("c", None), ("d", None)]


@pytest.mark.skipif(sys.platform != "linux", reason="the daemons are started through setpriv")
@pytest.mark.parametrize(("program", "cause"), [("false", "exited"), ("tail", "took more than")])
def test_a_daemon_that_dies_or_sticks_is_given_up_on(program, cause):
    with ExitStack() as stack:
        programs = Path(stack.enter_context(TemporaryDirectory()))  # pytest's own is closed to other users
        programs.chmod(0o755)
        (programs / "condor_stub").write_text(f"#!/bin/sh\nexec {program} -f /dev/null\n")
        (programs / "condor_stub").chmod(0o755)
        daemon = daemons.start(stack, programs, "stub", {})
        daemon.patience = 0.1 if program == "tail" else 60
        with pytest.raises(PeerError, match=f"condor_stub {cause}"):
            daemon.port()
    assert daemon.process.poll() is not None and not daemon.home.exists()


@pytest.mark.long
@pytest.mark.parametrize("name", ["rankpreempt-incident", "mixed-1", "pslot-12", "groups-3"])
def test_the_daemons_decide_as_was_recorded(name, tmp_path):
    programs, folder = htcondor_bin(), CASES[name].write(tmp_path)
    snapshot = Snapshot.read(folder, htcondor="23.9")
    assert version_of(programs).startswith("23.9.")
    assert real_cycle(programs, folder, snapshot.config, snapshot.now).outcome == CASES[name].outcomes["23.9"]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(40))
def test_a_generated_pool_against_a_running_negotiator(seed):
    assert is_tie_free(seed)
    assert disagreement(htcondor_bin(), seed) is None
