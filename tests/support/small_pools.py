"""Ads for pools that a test spells out."""

from classad.syntax import parse
from matchmaker import Snapshot
from tests.support.random_pools import NOW

FITS = parse("START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory")


def slot(name, **more):
    """Return the ad of a free slot with one core, which takes any job that fits."""
    ad = {"Name": name, "State": "Unclaimed", "Activity": "Idle", "Cpus": 1, "Memory": 4096, "Start": True}
    return ad | {"Requirements": FITS, "Rank": 0.0, "CurrentRank": 0.0, "MyCurrentTime": NOW} | more


def busy(name, user, **more):
    """Return the ad of a slot that runs a job of `user`."""
    claim = {"State": "Claimed", "Activity": "Busy", "RemoteUser": f"{user}@x", "RemoteOwner": f"{user}@x"}
    return slot(name, **claim | more)


def jobs(cluster, owner, count=1, **more):
    """Return the ads of a cluster of idle jobs, which take any slot."""
    ad = {"ClusterId": cluster, "Owner": owner, "JobStatus": 1, "RequestCpus": 1, "RequestMemory": 1024}
    return [ad | {"ProcId": proc, "Requirements": True, "Rank": 0.0} | more for proc in range(count)]


def pool(slots, queue, config="", **priorities):
    """Return a snapshot. Each keyword gives a user's priority, or the attributes of its priority ad."""
    records = [
        {"Name": f"{user}@x"} | (value if isinstance(value, dict) else {"Priority": value})
        for user, value in priorities.items()
    ]
    return Snapshot(slots, queue, records, f"UID_DOMAIN = x\n{config}")
