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


def machine(host, cores, claims=(), **more):
    """Return the ads of a partitionable slot with 1 GB a core, and of a dynamic slot for each claim of bo's."""
    shared = {"Machine": host, "TotalCpus": cores, "TotalMemory": 1024 * cores} | more
    dslots = [
        busy(f"slot1_{number}@{host}", "bo", DynamicSlot=True, Cpus=cpus, Memory=1024 * cpus) | shared
        for number, cpus in enumerate(claims, 1)
    ]
    left = cores - sum(claims)
    pslot = slot(
        f"slot1@{host}", PartitionableSlot=True, Cpus=left, Memory=1024 * left, NumDynamicSlots=len(claims)
    )
    pslot |= {
        f"Child{name}": [ad[name] for ad in dslots] for name in ("Name", "Cpus", "Memory", "CurrentRank")
    }
    return [pslot | shared, *dslots]


def gpus(*models):
    """Return the attributes of a slot with a free GPU for each pair of a capability and a memory."""
    ad = {"GPUs": len(models), "AssignedGPUs": ",".join(f"g{number}" for number in range(len(models)))}
    ad["AvailableGPUs"] = parse("{" + ", ".join(f"GPUs_g{number}" for number in range(len(models))) + "}")
    for number, (capability, memory) in enumerate(models):
        ad[f"GPUs_g{number}"] = parse(
            f'[ Id = "g{number}"; Capability = {capability}; GlobalMemoryMb = {memory} ]'
        )
    return ad


def gpu_job(condition):
    """Return the attributes of a job that needs one GPU that meets a condition."""
    counted = parse("countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs")
    return {"RequestGPUs": 1, "RequireGPUs": parse(condition), "Requirements": counted}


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
