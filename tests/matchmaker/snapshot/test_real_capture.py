"""Captures of a whole real pool: what its daemons answer, and what the commands then make of it."""

import contextlib
import json
import os
import re
import signal
from unittest import mock

import pytest
from click.testing import CliRunner

from matchmaker import Snapshot, negotiate
from matchmaker.cli import main
from matchmaker.simulator import simulate
from matchmaker.snapshot import capture
from tests.support.simulation import workload
from tests.support.whole_pool import WholePool
from tests.support.whole_pool import pool as whole_pool

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("wide_terminal")]

STARTDS = {
    "strict": """
        Pool = "strict"
        STARTD_ATTRS = Pool
        PREEMPT = TotalJobRunTime > 3600
        STARTD.CLAIM_WORKLIFE = 77
        MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {4096})
    """,
    "lax": 'Pool = "lax"\nSTARTD_ATTRS = Pool',
    "spare": 'Pool = "spare"\nSTARTD_ATTRS = Pool',
}
CONFIG = """
ACCOUNTING_DOMAIN = accounts.example.org
SYSTEM_PERIODIC_HOLD_NAMES = slow
SYSTEM_PERIODIC_HOLD_slow = Impatient =?= true && JobStatus == 2 && time() - JobCurrentStartDate > 1800
NEGOTIATOR_SUBMITTER_CONSTRAINT = Machine == "ap1.example.org" && IsTrusted && !regexp("^eve", Name)
SCHEDD.IsTrusted = true
SCHEDD_ATTRS = IsTrusted
DEFRAG_INTERVAL = 86400
DEFRAG_DRAINING_MACHINES_PER_HOUR = 0.00001
APPEND_RANK = Memory

SEATS = 1
DB_LIMIT = $(SEATS)
PRIORITY_HALFLIFE = 100
NEGOTIATOR.PRIORITY_HALFLIFE = 200
SECOND.SEATS = 2
SECOND.PRIORITY_HALFLIFE = 86400
SECOND.NEGOTIATOR_LOG = $(LOG)/log
SECOND.NEGOTIATOR_ADDRESS_FILE = $(LOG)/address_file
THIRD.PRIORITY_HALFLIFE = 300
"""
SECRETS = """
environment = "KEY=hunter2"
+Source = "https://ann:hunter2@files.example.org/in.dat"
+remote_Environment = "KEY=hunter2"
+EC2UserData = "hunter2"
"""


class _WithLocalName(whole_pool._KeptDaemon):
    def _launcher(self):
        named = ["/bin/sh", "-c", 'exec "$@" -local-name SECOND', "sh"]
        return super()._launcher() + (named if self.kind == "negotiator" else [])


@pytest.fixture(scope="module")
def pool():
    with contextlib.ExitStack() as stack:
        with mock.patch.object(whole_pool, "_KeptDaemon", _WithLocalName):
            pool = stack.enter_context(WholePool(STARTDS, CONFIG, defrag=True))
        pool.submit('requirements = Pool == "strict"\nqueue 3', user="ann")
        pool.submit(f'requirements = Pool == "lax"\n{SECRETS}\nqueue', user="bo")
        pool.submit('requirements = Pool == "spare"\n+Impatient = true\nqueue', user="cy")
        pool.submit("queue", user="eve")
        pool.wait_for("condor_defrag's ad", lambda: "Defrag" in pool.run("condor_status", "-any"))
        yield pool


@pytest.fixture(scope="module")
def folder(pool, tmp_path_factory):
    pool.capture(folder := tmp_path_factory.mktemp("real") / "now")
    return folder


def test_each_daemon_gives_its_own_knobs(folder):
    snapshot = Snapshot.read(folder)
    strict, lax, _ = (snapshot.startd_configs[f"{name}.example.org"] for name in STARTDS)
    assert (strict.get("PREEMPT"), strict.integer("CLAIM_WORKLIFE")) == ("TotalJobRunTime > 3600", 77)
    assert (lax.get("PREEMPT"), lax.integer("CLAIM_WORKLIFE"), lax.version) == ("False", 1200, "23.9")
    config = snapshot.config
    assert [config.integer(name) for name in ("NEGOTIATOR_INTERVAL", "DEFRAG_INTERVAL")] == [86400, 86400]
    assert (config.strings("DAEMON_LIST"), snapshot.warnings) == (["DEFRAG"], ())


def test_the_negotiators_local_name_counts(folder):
    config = Snapshot.read(folder).config
    assert (config.integer("PRIORITY_HALFLIFE"), config.integer("DB_LIMIT")) == (86400, 2)


def test_the_folder_is_private_and_has_no_secret(folder):
    paths = [folder, *folder.rglob("*")]
    assert not [path for path in paths if path.stat().st_mode & 0o077]
    assert not [path for path in paths if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_simulation_follows_each_machines_and_the_schedds_policy(folder):
    run = simulate(Snapshot.read(folder), workload=workload(snapshot='run_time = "5h"'), hours=12)
    completed = {name.partition("@")[0]: user.completed_jobs for name, user in run.users.items()}
    assert completed == {"ann": 0, "bo": 1, "cy": 0, "eve": 0}
    figures = run.as_dict()
    assert figures["preemptions"]["policy"] >= 2
    assert figures["not_modelled"] == ["APPEND_RANK"]  # no default may be taken for a setting
    assert figures["lacking"] == []


@contextlib.contextmanager
def stopped(pool, name):
    os.kill(pid := pool.daemons[name].pid(), signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_startd_that_does_not_answer_is_named_by_later_commands(pool, tmp_path):
    with stopped(pool, "strict"), mock.patch.dict(os.environ, pool.environment):
        snapshot = capture(tmp_path / "now", timeout=8)
    (warning,) = snapshot.warnings
    assert warning.startswith("The policy of strict.example.org was not read (condor_config_val ")
    assert list(snapshot.startd_configs) == ["lax.example.org", "spare.example.org"]
    result = CliRunner().invoke(main, ["negotiate", str(tmp_path / "now"), "--format", "json"])
    assert f"warning: {warning}" in result.stderr and json.loads(result.stdout)["matches"]


def test_the_capture_predicts_which_jobs_start_and_for_whom(pool, folder):
    starts = negotiate(Snapshot.read(folder)).starts
    pool.cycle()
    assert {match.job for match in starts} == pool.running().keys() == {"1.0", "1.1", "2.0", "3.0"}
    matched = set(re.findall(r"Matched \S+ (\S+)", pool.log("negotiator")))
    assert {match.submitter for match in starts} == matched and "ann@accounts.example.org" in matched


def test_daemons_that_have_died_are_left_out(tmp_path):
    with WholePool({"a": ""}) as pool, mock.patch.dict(os.environ, pool.environment):
        pool.submit()
        pool.settle()
        for name in ("schedd", "negotiator"):
            os.kill(pool.daemons[name].pid(), signal.SIGKILL)  # so that its ad stays in the collector
            pool.daemons[name].process.wait()
        snapshot = capture(tmp_path / "now")
    assert (len(snapshot.slots), len(snapshot.jobs), list(snapshot.startd_configs)) == (
        1,
        0,
        ["a.example.org"],
    )
    subjects = [" ".join(warning.split()[:3]) for warning in snapshot.warnings]
    assert subjects == ["The priorities at", "The queue of", "The config of"]
