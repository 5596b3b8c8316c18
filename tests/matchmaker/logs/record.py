"""Have real daemons end jobs in every way, and keep their logs, which are at the default debug levels.

`python -m tests.matchmaker.logs.record` writes the recordings that the quick tests read.
"""

import json
import os
import re
import signal
import time
from pathlib import Path

from tests.support.whole_pool import WholePool

RECORDINGS = Path(__file__).with_name("recordings")

_CONFIG = """
NEGOTIATOR_DEBUG = D_MATCH
STARTD_DEBUG =
HISTORY = $(LOCAL_DIR)/history
JOB_EPOCH_HISTORY = $(LOCAL_DIR)/epochs
POLLING_INTERVAL = 1
MachineMaxVacateTime = 5
STARTD_JOB_ATTRS = Label
PREEMPTION_REQUIREMENTS = True
NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = True
RANK = TARGET.Tier ?: 0
MAXJOBRETIREMENTTIME = TARGET.Retirement ?: 0
WANT_SUSPEND = TARGET.Label =?= "suspended"
SUSPEND = TotalJobRunTime > 2
CONTINUE = False
PREEMPT = (time() - JobStart > TARGET.Allowance) =?= True
WANT_VACATE = TARGET.Label =!= "killed"
WANT_HOLD = TARGET.Label =?= "held by the slot"
"""
_UNTIL_TOLD = "executable = /bin/cat\narguments = pipe\n"
_RETIRING = f"My.Retirement = 900\n{_UNTIL_TOLD}"
_ATTRIBUTES_KEPT = re.compile(
    r"\*\*\*|(\w*Vacate\w*|\w*RemoteHost|\w*StartDate|\w*Reason\w*|Num(Job|Shadow)Starts|ClusterId|ProcId|Owner|User"
    r"|GlobalJobId|JobStatus|EnteredCurrentStatus|CompletionDate|EpochWriteDate|AccountingGroup) = "
)
_OF_THIS_COMPUTER = re.compile(r"""[ "'(=]/\w|PROCAPI|passwd_cache""")


def _static(slots):
    return f"NUM_CPUS = {slots}\nNUM_SLOTS_TYPE_1 = {slots}\nSLOT_TYPE_1 = cpus=1\nSLOT_TYPE_1_PARTITIONABLE = False"


class _Script:
    """Acts on a pool, and notes why each job is to be evicted. The schedd's own log says that it was, and where."""

    def __init__(self, pool):
        self.pool = pool
        self.jobs = {}  # by machine and label
        self.causes = {}
        self.rivals = {}
        os.mkfifo(pool.home / "pipe")
        pool.set_priority_factor("best", 100)
        pool.set_priority_factor("worst", 1_000_000)

    def submit(self, machine, label, cause=None, commands="", *, user="worst", wants="true"):
        """Submit a job that runs once. `cause` is None if it is not to be evicted."""
        requirements = f'Machine == "{machine}.example.org" && (NumJobStarts ?: 0) == 0 && {wants}'
        text = f'My.Label = "{label}"\nlog = job.log\nrequirements = {requirements}\n{commands}\nqueue'
        job = self.jobs[machine, label] = f"{self.pool.submit(text, user=user)}.0"
        if cause:
            self.causes[job] = cause
        return job

    def preempt(self, machine, label, commands="", *, user):
        wants = f'(TARGET.Label =?= "{label}" || TARGET.State =!= "Unclaimed" && TARGET.Label =?= undefined)'
        rival = self.submit(machine, f"rival of {label}", None, commands, user=user, wants=wants)
        self.rivals[self.jobs[machine, label]] = rival

    def having(self, *kinds):
        return {event.job: event for event in reversed(self.pool.events()) if event.kind in kinds}

    def negotiate_until(self, what, ready):
        def negotiated():
            self.pool.negotiate()
            time.sleep(2)  # with a suspended job the pool never settles
            return ready()

        self.pool.wait_for(what, negotiated)

    def start_all(self):
        self.negotiate_until("every start", lambda: set(self.jobs.values()) <= self.having("start").keys())

    def wait_for_evictions(self):
        self.pool.wait_for(
            "every eviction", lambda: self.causes.keys() <= self.having("evict", "hold").keys()
        )

    def write(self, folder):
        """Write the logs into a new folder, and beside them what happened, as `evictions.json`."""
        starts, ends = self.having("start"), self.having("evict", "hold")
        facts = {
            job: {
                "label": label,
                "cause": self.causes[job],
                "slot": starts[job].slot,
                "run_seconds": round(ends[job].time - starts[job].time),
                "rival": self.rivals.get(job),
            }
            for (_, label), job in self.jobs.items()
            if job in self.causes
        }
        pool, schedd = self.pool, self.pool.daemons["schedd"]
        files = {f"StartLog.{machine}": pool.log(machine) for machine, _ in self.jobs}
        files |= {
            path.name: path.read_text().replace(str(pool.home), "LOCAL_DIR")
            for path in pool.home.glob("*.log")
        }
        files["NegotiatorLog"] = pool.log("negotiator")
        for name in ("history", "epochs"):
            files[name] = "".join(filter(_ATTRIBUTES_KEPT.match, schedd.read(name).splitlines(keepends=True)))
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            if lines := [
                line for line in text.splitlines(keepends=True) if not _OF_THIS_COMPUTER.search(line)
            ]:
                (folder / name).write_text("".join(lines))
        (folder / "evictions.json").write_text(json.dumps(facts, indent=1) + "\n")


def every_ending(folder):
    """Static and dynamic slots lose jobs to rivals, to policy and to commands; other jobs just end."""
    machines = {"static": _static(11), "dynamic": "NUM_CPUS = 11"}
    with WholePool(machines, _CONFIG) as pool:
        script = _Script(pool)
        for machine in machines:
            for label, cause in (("outranked", "rank"), ("outdone", "priority"), ("job vacated", "vacate")):
                script.submit(machine, label, cause)
            for label in ("held", "removed"):
                script.submit(machine, label)
            script.submit(machine, "finished", None, _UNTIL_TOLD)
            script.submit(machine, "retired", None, _RETIRING)
            for label in ("too long", "killed", "suspended", "held by the slot"):
                script.submit(machine, label, "policy", "My.Allowance = 6")
        script.start_all()
        for machine in machines:
            script.preempt(machine, "outranked", "My.Tier = 5", user="best")
            script.preempt(machine, "outdone", user="best")
            script.preempt(machine, "retired", "My.Tier = 5", user="best")
        script.negotiate_until(
            "the rivals' claims", lambda: all(pool.log(m).count("claim based on") >= 3 for m in machines)
        )
        for machine in machines:
            pool.run("condor_hold", script.jobs[machine, "held"])
            pool.run("condor_rm", script.jobs[machine, "removed"])
            pool.run("condor_vacate_job", script.jobs[machine, "job vacated"])
        (pool.home / "pipe").write_text("")
        script.wait_for_evictions()
        script.start_all()
        time.sleep(4)  # or the event log would not tell these evictions from the removals
        pool.run("condor_rm", "-all")
        pool.wait_for("an empty queue", lambda: pool.schedd()["TotalJobAds"] == "0")
        script.write(folder)


def whole_machines(folder):
    """Machines are drained at each speed, taken whole by ALLOW_PSLOT_PREEMPTION, vacated and shut down."""
    machines = dict.fromkeys(("graceful", "fast", "outranked", "outdone", "vacated"), "NUM_CPUS = 2")
    machines |= {"quick": _static(2), "single": _static(1)}
    with WholePool(machines, _CONFIG + "ALLOW_PSLOT_PREEMPTION = True") as pool:
        script = _Script(pool)
        script.submit("graceful", "first", "drain")
        script.submit("quick", "first", "drain")
        script.submit("quick", "second", "drain", _RETIRING)
        script.submit("single", "first", "shutdown")
        script.submit("vacated", "first", "vacate")
        for label in ("first", "second"):
            script.submit("fast", label, "drain")
            script.submit("outranked", label, "rank")
            script.submit("outdone", label, "priority")
        script.start_all()
        for machine, commands in (("outranked", "My.Tier = 5"), ("outdone", "")):
            rival = script.submit(machine, "rival", None, f"request_cpus = 2\n{commands}", user="best")
            script.rivals |= {script.jobs[machine, label]: rival for label in ("first", "second")}
        script.start_all()
        for speed in ("graceful", "quick", "fast"):
            pool.drain(speed, f"-{speed}", "-reason", "a test")
        pool.run("condor_vacate", "-addr", f"<{pool.daemons['vacated'].address()}>")
        pool.settle()
        single = pool.daemons.pop("single")  # or the pool would take its exit for a failure
        os.kill(single.pid(), signal.SIGTERM)
        script.wait_for_evictions()
        pool.daemons["single"] = single
        script.write(folder)


def by_rank_alone(folder):
    """While PREEMPTION_REQUIREMENTS is false, a machine is taken whole. The event logs are XML and JSON."""
    config = _CONFIG + "ALLOW_PSLOT_PREEMPTION = True\nPREEMPTION_REQUIREMENTS = False"
    with WholePool({"node": "NUM_CPUS = 2"}, config) as pool:
        script = _Script(pool)
        victims = [
            script.submit("node", form, "rank", f"log = {form}.log\nMy.UserLogUseXML = {number}")
            for number, form in enumerate(("xml", "json"), 1)
        ]
        script.start_all()
        rival = script.submit("node", "rival", None, "request_cpus = 2\nMy.Tier = 5", user="best")
        script.rivals = dict.fromkeys(victims, rival)
        script.start_all()
        script.wait_for_evictions()
        script.write(folder)


SCRIPTS = (every_ending, whole_machines, by_rank_alone)

if __name__ == "__main__":
    for script in SCRIPTS:
        script(RECORDINGS / script.__name__)
