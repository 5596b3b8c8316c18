"""What the linter says that a daemon does with a knob, beside what a real one does."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

import pytest

from matchmaker.bench.peer import PeerError
from matchmaker.bench.peer.daemons import as_daemon_user, give_to_daemons, start_daemon
from matchmaker.lint import Options, lint_text
from tests.support.htcondor import htcondor_bin
from tests.support.whole_pool import knobs

pytestmark = pytest.mark.long

VERSION = "23.9"
ONE_TYPE = "SLOT_TYPE_1 = 100% ;; NUM_SLOTS_TYPE_1 = 1 ;; "

# A daemon, whether it exits as it starts, and its config, with ` ;; ` for the line ends.
FATES = """
startd     exits START =
startd     exits PREEMPT =
startd     exits MACHINEMAXVACATETIME =
startd     runs  RANK =
startd     exits START = (true
startd     exits RANK = (1
startd     exits IsOwner = (true
startd     exits SLOT_WEIGHT = (1
startd     exits HIBERNATE = (1
startd     exits START_BACKFILL = (true
startd     exits CONSUMPTION_POLICY = true ;; CONSUMPTION_MEMORY = (1
startd     runs  MODIFY_REQUEST_EXPR_REQUESTMEMORY = (1
startd     runs  DEFAULT_DRAINING_START_EXPR = (true
startd     runs  STARTD.DAEMON_SHUTDOWN = (true
startd     exits MEMORY = 2G
startd     exits MEMORY = 2048 # MiB
startd     exits MEMORY = "2048"
startd     runs  MEMORY = 2048.7
startd     exits NUM_CPUS = DETECTED_CPUS
startd     exits SLOT_TYPE_1 = 100% ;; NUM_SLOTS_TYPE_1 = two
startd     exits MAX_NUM_STARTD_LOG = many
startd     runs  MAX_STARTD_LOG = 10 Mb
negotiator exits PRIORITY_HALFLIFE = 12h
negotiator runs  PRIORITY_HALFLIFE = 0
negotiator runs  PRIORITY_HALFLIFE = 0x10
negotiator exits NEGOTIATOR_INTERVAL = 0x10
negotiator exits NEGOTIATOR_INTERVAL = 5\N{NO-BREAK SPACE}* 60
negotiator runs  NEGOTIATOR_INTERVAL = 060
negotiator runs  NEGOTIATOR_INTERVAL = true
negotiator runs  NEGOTIATOR_INTERVAL = CurrentTime
negotiator exits NEGOTIATOR_CONSIDER_PREEMPTION = yes
negotiator runs  NEGOTIATOR_CONSIDER_PREEMPTION = 2.5
negotiator exits GROUP_NAMES = a ;; GROUP_QUOTA_a = 10%
negotiator exits GROUP_NAMES = a ;; GROUP_ACCEPT_SURPLUS_a = yes
negotiator exits PREEMPTION_REQUIREMENTS = (true
negotiator exits NEGOTIATOR_SLOT_CONSTRAINT = (true
negotiator runs  NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT = (true
negotiator runs  NEGOTIATOR_JOB_CONSTRAINT = (true
negotiator exits GROUP_SORT_EXPR =
negotiator exits SEC_DEFAULT_ENCRYPTION = MANDATORY
negotiator runs  SEC_DEFAULT_ENCRYPTION = Optinal
schedd     exits MAX_JOBS_RUNNING = 10,000
schedd     runs  MAX_JOBS_RUNNING = 1e4
schedd     exits MAX_JOBS_PER_OWNER = 3000000000
schedd     exits MAX_HISTORY_LOG = 20M
schedd     runs  MAX_HISTORY_LOG = 3000000000
schedd     runs  SYSTEM_PERIODIC_HOLD = (true
schedd     runs  START_LOCAL_UNIVERSE = (true
collector  exits COLLECTOR_REQUIREMENTS = (true
collector  exits ABSENT_REQUIREMENTS = (true
defrag     exits DEFRAG_REQUIREMENTS = (true
defrag     exits DEFRAG_RANK = (1
defrag     exits DEFRAG_WHOLE_MACHINE_EXPR =
defrag     exits DEFRAG_MAX_WHOLE_MACHINES = -2
defrag     exits DEFRAG_DRAINING_SCHEDULE = peaceful
defrag     runs  DEFRAG_SCHEDULE = peaceful
master     exits DAEMON_LIST = MASTER, SCHED
"""


def tool(daemon, name, *arguments):
    command = [*as_daemon_user(), htcondor_bin() / name, *arguments]
    environment = {"CONDOR_CONFIG": str(daemon.home / "config")}
    return subprocess.run(
        command, env=environment, cwd=daemon.home, capture_output=True, text=True, timeout=60
    )


@contextlib.contextmanager
def started(kind, config):
    """Start a daemon alone, and give it once it has read its config and answers; or None, if it exits first."""
    programs = htcondor_bin()
    with contextlib.ExitStack() as stack:
        execute = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        give_to_daemons(execute)
        settings = knobs.COMMON | dict.fromkeys(("BIN", "SBIN", "LIBEXEC"), programs)
        settings |= {"EXECUTE": execute, "LOCAL_CONFIG_FILE": "local"}
        daemon = start_daemon(stack, programs, kind, settings, {"local": config}, timeout=60)
        try:
            address = f"<{daemon.address()}>"
            (daemon.home / "local").write_text("")  # or the tools would refuse it too
            daemon.wait_for(
                "it answered",
                lambda: not tool(daemon, "condor_config_val", "-address", address, "LOG").returncode,
            )
        except PeerError:
            if daemon.process.poll() is None:
                raise
        yield daemon if daemon.process.poll() is None else None


def lines(text):
    return text.replace(" ;; ", "\n") + "\n"


def messages(config):
    options = Options(VERSION, ignore=["CA044"])  # which speaks for a no-break space in any knob
    return [finding.message for finding in lint_text(config, options=options).findings]


@pytest.mark.parametrize("case", FATES.strip().splitlines())
def test_a_daemon_exits_just_where_the_linter_says_so(case):
    kind, fate, text = case.split(None, 2)
    with started(kind, lines(text)) as daemon:
        assert (daemon is None) == (fate == "exits")
    assert any("exits" in message for message in messages(lines(text))) == (fate == "exits")


@pytest.mark.parametrize(
    ("text", "attribute", "value", "claim"),
    [
        ("DISK = 20GB", "TotalDisk", "20", "does not take it as written"),
        (
            ONE_TYPE + "SLOT_TYPE_1_PARTITIONABLE = yes",
            "PartitionableSlot",
            "undefined",
            "takes it for False",
        ),
        (ONE_TYPE + "SLOT_TYPE_1_START = (true", "Start", "undefined", "go without it"),
        (ONE_TYPE + "SLOT_TYPE_1_STRAT = false", "Start", "true", "nothing reads"),
        ("IsOwner = true", "State", "Owner", None),
    ],
)
def test_a_startd_that_runs_on_has_the_slot_that_the_linter_says(text, attribute, value, claim):
    with started("startd", lines(text)) as startd:
        printed = tool(startd, "condor_status", "-direct", f"<{startd.address()}>", "-af", attribute)
    assert printed.stdout.split() == [value]
    said = " ".join(messages(lines(text)))
    assert claim in said if claim else "nothing reads" not in said
