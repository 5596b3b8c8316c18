"""Small pools and workloads for the simulator's tests."""

import io
import tempfile
from pathlib import Path

from classad import ExprTree
from matchmaker import Snapshot
from matchmaker.simulator.workloads.synthetic import read_synthetic
from matchmaker.snapshot import Variant, read_machines

NOW = 1783286400
FITS = ExprTree("TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory")


def slot(number, **more):
    usual = {"Name": f"slot{number}@node", "MyCurrentTime": NOW, "Cpus": 1, "Memory": 4096, "Disk": 10**7}
    return usual | {"State": "Unclaimed", "Activity": "Idle", "Requirements": FITS, "Rank": 0.0} | more


def busy(user, seconds):
    """Return the attributes of a slot that has been running a job of this user for so long."""
    who = {"RemoteUser": f"{user}@x", "RemoteOwner": f"{user}@x", "JobStart": NOW - seconds}
    return who | {"State": "Claimed", "Activity": "Busy", "CurrentRank": 0.0}


def job(cluster, owner, **more):
    usual = {"ClusterId": cluster, "ProcId": 0, "Owner": owner, "JobStatus": 1, "Requirements": True}
    return usual | {"RequestCpus": 1, "RequestMemory": 128, "RequestDisk": 1} | more


def pool(slots, config="", jobs=(), priorities=()):
    """Return a snapshot. `slots` is a list of ads, or a number of plain slots."""
    slots = [slot(number) for number in range(1, slots + 1)] if isinstance(slots, int) else slots
    return Snapshot(slots, jobs, priorities, "UID_DOMAIN = x\n" + config)


def workload(*streams, snapshot=""):
    """Return a synthetic workload. Each stream is the keys of a `[[jobs]]` table, with `; ` between them."""
    tables = [f"[snapshot]; {snapshot}", *(f"[[jobs]]; {stream}" for stream in streams)]
    return read_synthetic(io.StringIO("\n".join(tables).replace("; ", "\n")), "jobs.toml")


def machines(*groups, outages=()):
    """Return what a machines file says. Each group is the keys of a table, with `; ` between them."""
    tables = [*(f"[[machines]]; {each}" for each in groups), *(f"[[outages]]; {each}" for each in outages)]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "machines.toml")).write_text("\n".join(tables).replace("; ", "\n"))
        return read_machines(path)


def with_machines(snapshot, changes):
    return Variant("other machines", snapshot.config, machines=changes)


def no_slots(config=""):
    return Snapshot((), (), (), "UID_DOMAIN = x\n" + config, now=NOW)


def mean_waits(outcome, side):
    """Return each user's mean wait in a back-test, on the side `recorded` or `replayed`."""
    return {user: each["wait_mean_seconds"] for user, each in outcome.as_dict()[side]["users"].items()}
