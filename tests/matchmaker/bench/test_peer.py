"""The harness for HTCondor's own daemons, and our negotiator against them."""

import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from matchmaker import Snapshot
from matchmaker.bench.peer import PeerError, daemons, first_difference, knobs, logs, real_cycle, version_of
from matchmaker.bench.peer.sanitize import freeze_clock, sanitize_job, sanitize_slot
from matchmaker.config import Config
from tests.support.cases import CASES
from tests.support.htcondor import htcondor_bin
from tests.support.live import disagreement, is_tie_free

FAKE_ADDRESS = "<127.0.0.1:4000>"


def test_no_address_file_or_claim_id_reaches_the_daemons():
    real_address = '"<192.0.2.7:9618?addrs=192.0.2.7-9618&noUDP>"'
    ad = {
        "MyAddress": real_address,
        "Shadow": real_address,
        "ClaimId": '"secret"',
        "UserLog": '"/home/ann/log"',
    }
    slot, job = sanitize_slot(ad, FAKE_ADDRESS, 5), sanitize_job(ad, FAKE_ADDRESS, 5)
    assert slot["MyAddress"] == slot["Shadow"] == job["Shadow"] == f'"{FAKE_ADDRESS}"'
    assert "ClaimId" not in slot | job and "UserLog" not in job


def test_the_clock_stops_everywhere_but_in_strings():
    assert freeze_clock('time() - MY.CurrentTime > size("time()")', 5) == '5 - 5 > size("time()")'


def test_a_knob_cannot_expand_or_run_on():
    assert daemons.daemon_config({"A": "$(B)\nC = 1"}) == "A = $(DOLLAR)(B) C = 1\n\n"


def test_only_the_matching_policy_reaches_the_daemons():
    config = Config.parse("CLASSAD_USER_LIBS = /no/such.so\nSHADOW = /no/such\nGROUP_QUOTA_a = 3\n")
    passed_on = knobs.policy_knobs(config, "NEGOTIATOR", 5)
    assert passed_on["GROUP_QUOTA_A"] == "3"
    assert not {"CLASSAD_USER_LIBS", "SHADOW"} & passed_on.keys()


def test_the_negotiators_expressions_on_a_slot_read_the_clock_from_it():
    config = Config.parse("PREEMPTION_RANK = time()\nGROUP_SORT_EXPR = time()\n")
    passed_on = knobs.policy_knobs(config, "NEGOTIATOR", 5)
    assert (passed_on["PREEMPTION_RANK"], passed_on["GROUP_SORT_EXPR"]) == ("MY.PeerClock", "5")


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
    assert logs.parse_assignments(log) == []
    assert logs.parse_assignments(log + "Negotiation ended") == [
        ("a", "5.0"),
        ("b", "5.1"),
        ("c", None),
        ("d", None),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="the daemons are started through setpriv")
@pytest.mark.parametrize(("program", "cause"), [("false", "exited"), ("tail", "took more than")])
def test_a_daemon_that_dies_or_sticks_is_given_up_on(program, cause):
    with ExitStack() as stack:
        programs = Path(stack.enter_context(TemporaryDirectory()))  # pytest's own is closed to other users
        programs.chmod(0o755)
        (programs / "condor_stub").write_text(f"#!/bin/sh\nexec {program} -f /dev/null\n")
        (programs / "condor_stub").chmod(0o755)
        daemon = daemons.start_daemon(stack, programs, "stub", {})
        daemon.timeout = 0.1 if program == "tail" else 60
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
