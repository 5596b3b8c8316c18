"""The pool itself: starting it, acting on it, and waiting until the collector knows what has happened."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import matchmaker.snapshot
from matchmaker.bench.peer import PeerError, wire
from matchmaker.bench.peer.daemons import DaemonProcess, as_daemon_user, give_to_daemons
from matchmaker.bench.peer.knobs import DEFAULT_DOMAIN
from matchmaker.bench.peer.wire import CommandCode
from matchmaker.bench.text_ads import attr_number, attr_string
from tests.support.htcondor import htcondor_bin
from tests.support.whole_pool import knobs
from tests.support.whole_pool.event_log import parse_events

PATIENCE = 120  # seconds for any one step; only a pool that is stuck needs them
_POLL_SECONDS = 0.1
_ENVIRONMENT_LOCK = threading.Lock()
# What changes while a pool is on its way from one state to the next.
_SLOT_PROGRESS = ("Name", "State", "Activity", "JobId", "PartitionableSlot", "NumDynamicSlots", "Draining")
_SCHEDD_PROGRESS = ("TotalIdleJobs", "TotalRunningJobs", "TotalJobAds", "NumPendingClaims")
_SEQUENCE_NUMBER = "UpdateSequenceNumber"


class _KeptDaemon(DaemonProcess):
    """A daemon whose shadows, starters and jobs end with it."""

    def _launcher(self):
        return [sys.executable, "-I", "-S", str(Path(__file__).with_name("keeper.py")), *super()._launcher()]

    def pid(self):
        """Return the id of the daemon itself, which is its keeper's first child."""
        keeper = self.process.pid
        return int(Path(f"/proc/{keeper}/task/{keeper}/children").read_text().split()[0])

    def stop(self):
        self.process.terminate()
        self.process.wait()


class WholePool:
    """A collector, a negotiator, a schedd and startds. Use it in a `with` block, which starts and stops them.

    `startds` maps a host's short name to its own config, as text. It has one partitionable slot of 4 cores unless
    that says otherwise. `config` is read by every daemon, before its own. With `defrag`, condor_defrag runs too.
    A cycle runs only when `cycle` asks for one, unless `config` sets NEGOTIATOR_INTERVAL.
    """

    def __init__(self, startds, config="", *, defrag=False):
        self._programs = htcondor_bin()
        self._startds = startds
        self._config = config
        self._defrag = defrag
        self._stack = contextlib.ExitStack()
        self.daemons = {}  # by kind, and a startd by its short name

    def __enter__(self):
        with self._stack:
            self._start()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _start(self):
        self.home = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="whole-pool-")))
        give_to_daemons(self.home)
        self._knobs = knobs.COMMON | dict.fromkeys(("BIN", "SBIN", "LIBEXEC"), self._programs)
        self._knobs["DAEMON_LIST"] = "COLLECTOR NEGOTIATOR SCHEDD STARTD" + (
            " DEFRAG" if self._defrag else ""
        )
        collector = self._start_daemon("collector")
        self._port = collector.port()
        self._knobs["COLLECTOR_HOST"] = self.address = collector.address()
        self._start_daemon("schedd", own_knobs={"EVENT_LOG": self.home / "schedd" / "events"})
        for name, config in self._startds.items():
            own = {"NETWORK_HOSTNAME": f"{name}.{DEFAULT_DOMAIN}", "EXECUTE": self.home / name / "execute"}
            self._start_daemon("startd", name, knobs.STARTD | own, config)
        self.environment = {
            "CONDOR_CONFIG": str(self.home / "schedd" / "config"),
            "PATH": f"{self._programs}{os.pathsep}{os.defpath}",
        }
        self.wait_for("every daemon is advertised", self._all_advertised)
        # Its first cycle, which differs from the rest, then finds the slots and no jobs.
        self._start_daemon("negotiator")
        self.wait_for(
            "the first cycle", lambda: self.cycles() and self._query(CommandCode.QUERY_NEGOTIATORS, "Name")
        )
        if self._defrag:
            self._start_daemon("defrag").port()

    def _start_daemon(self, kind, name=None, own_knobs=None, own_config=""):
        home = self.home / (name or kind)
        (home / "execute").mkdir(parents=True)
        settings = self._knobs | (own_knobs or {}) | {"LOCAL_CONFIG_FILE": home / "local"}
        files = {"local": f"{self._config}\n{own_config}\n"}
        self.daemons[home.name] = daemon = _KeptDaemon(self._programs, kind, home, settings, files, PATIENCE)
        self._stack.callback(daemon.stop)
        return daemon

    def _all_advertised(self):
        slots = self._query(CommandCode.QUERY_SLOTS, "Machine", "TotalSlots")
        totals = {slot["Machine"]: attr_number(slot, "TotalSlots") for slot in slots}
        complete = len(totals) == len(self._startds) and len(slots) >= sum(totals.values())
        return complete and self._query(CommandCode.QUERY_SCHEDDS, "Name")

    # Acting

    def run(self, tool, *arguments, input=None):
        """Run one of HTCondor's tools against the pool, and return what it printed."""
        command = [*as_daemon_user(), self._programs / tool, *map(str, arguments)]
        done = subprocess.run(
            command,
            input=input,
            env=self.environment,
            cwd=self.home,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        if done.returncode:
            raise PeerError(f"{tool} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def submit(self, text="queue", *, user=None, group=None):
        """Submit a file's text, and return its cluster. Unless it says otherwise a job sleeps for 15 minutes.

        One account owns all the jobs, so `user` and `group` name the submitter through the accounting group.
        """
        names = {"accounting_group_user": user, "accounting_group": group}
        header = knobs.JOB + "".join(f"{key} = {name}\n" for key, name in names.items() if name)
        return int(self.run("condor_submit", "-terse", "-", input=f"{header}{text}\n").partition(".")[0])

    def set_priority_factor(self, submitter, factor):
        self.run("condor_userprio", "-setfactor", f"{submitter}@{DEFAULT_DOMAIN}", factor)

    def cycle(self):
        """Let the negotiator have one cycle, and wait until the jobs that it starts are running."""
        self.settle()
        self.negotiate()
        self.settle()

    def negotiate(self):
        """Let the negotiator have one cycle on what the collector has now, and wait only for its end."""
        before = self.cycles()
        wire.send(self.daemons["negotiator"].port(), [wire.message(CommandCode.RESCHEDULE)])
        self.wait_for("the end of the cycle", lambda: self.cycles() > before)

    @contextlib.contextmanager
    def startds_paused(self):
        """Stop the startds' processes for a moment, so that whatever is sent to them waits."""
        pids = [self.daemons[name].pid() for name in self._startds]
        try:
            for pid in pids:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in pids:
                os.kill(pid, signal.SIGCONT)

    def drain(self, startd, *options):
        """Run condor_drain on the startd of this short name."""
        return self.run("condor_drain", *options, f"{startd}.{DEFAULT_DOMAIN}")

    def capture(self, folder, *, settle=True):
        """Capture the pool into a new folder, and return the `Snapshot`."""
        if settle:
            self.settle()
        with _ENVIRONMENT_LOCK, mock.patch.dict(os.environ, self.environment):
            return matchmaker.snapshot.capture(folder)

    # Looking

    def slots(self):
        """Return the collector's slot ads by name, as text: `slots()[name]["Cpus"] == "4"`."""
        return dict(sorted((attr_string(ad, "Name"), ad) for ad in self._query(CommandCode.QUERY_SLOTS)))

    def schedd(self):
        """Return the schedd's ad, as text."""
        return self._query(CommandCode.QUERY_SCHEDDS)[0]

    def running(self):
        """Return the slot of each running job, as the schedd knows it: `{"1.0": "slot1_1@a.example.org"}`."""
        listing = self.run("condor_q", "-allusers", "-constraint", "JobStatus == 2", "-af:j", "RemoteHost")
        return dict(line.split() for line in listing.splitlines())

    def events(self):
        """Return the `JobEvent`s so far, in order."""
        return parse_events(self.daemons["schedd"].read("events"))

    def log(self, daemon):
        return self.daemons[daemon].read("log")

    def cycles(self):
        """Return how many cycles have ended."""
        return self.log("negotiator").count("Finished Negotiation")

    def _query(self, command, *names):
        return wire.query(self._port, command, *names)

    # Waiting

    def wait_for(self, what, ready):
        """Call `ready` until it returns something true, and return that. Fail at once if a daemon has exited."""
        deadline = time.monotonic() + PATIENCE
        while not (answer := ready()):
            for name, daemon in self.daemons.items():
                if daemon.process.poll() is not None:
                    tail = daemon.read("log", -1500) + daemon.read("output", -1500)
                    raise PeerError(f"{name} exited while we waited for {what}:\n{tail}")
            if time.monotonic() > deadline:
                raise PeerError(f"waited {PATIENCE} s for {what}; the pool has {self._progress()[0]}")
            time.sleep(_POLL_SECONDS)
        return answer

    def settle(self):
        """Wait until no job is about to start or is being evicted, and the collector knows the pool as it is.

        That is so once the schedd and every slot have twice been advertised anew, and have said the same.
        """
        last, since = None, {}

        def has_settled():
            nonlocal last, since
            state, sequence_numbers = self._progress()
            if state != last:
                last, since = state, sequence_numbers
            return _is_at_rest(*state) and all(sequence_numbers[ad] >= since[ad] + 2 for ad in since)

        self.wait_for("the pool to settle", has_settled)

    def _progress(self):
        """Return the state of the schedd and of the slots, and how often each of their ads has been sent."""
        (schedd,) = self._query(CommandCode.QUERY_SCHEDDS, _SEQUENCE_NUMBER, *_SCHEDD_PROGRESS)
        slots = self._query(CommandCode.QUERY_SLOTS, _SEQUENCE_NUMBER, *_SLOT_PROGRESS)
        sequence_numbers = {ad.get("Name"): int(ad.pop(_SEQUENCE_NUMBER)) for ad in (schedd, *slots)}
        return (schedd, sorted(slots, key=lambda slot: slot["Name"])), sequence_numbers


def _is_at_rest(schedd, slots):
    """Return whether the schedd and the startds agree on how many jobs run, and no slot is between two jobs."""
    states = [
        (attr_string(slot, "State"), attr_string(slot, "Activity"))
        for slot in slots
        if slot.get("PartitionableSlot") != "true"
    ]
    in_between = (
        any(state in ("Matched", "Preempting") for state, _ in states) or ("Claimed", "Idle") in states
    )
    return not in_between and sum(state == "Claimed" for state, _ in states) == int(
        schedd["TotalRunningJobs"]
    )
