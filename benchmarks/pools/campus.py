"""5,000 static slots, most of them busy, and 20,000 jobs of 1,000 shapes, under rank and priority preemption."""

from benchmarks.pools.common import (
    NOW,
    GeneratedPool,
    cluster_ad,
    priority_ads,
    proc_ads,
    scaled,
    user_clauses,
    user_name,
)

USERS = 50
CONFIG = """\
NEGOTIATOR_PRE_JOB_RANK = (RemoteOwner =?= UNDEFINED)
NEGOTIATOR_POST_JOB_RANK = (RemoteOwner =?= UNDEFINED) * MY.Serial
PREEMPTION_REQUIREMENTS = (time() - EnteredCurrentState) > 3600 && RemoteUserPrio > SubmitterUserPrio * 1.2
PREEMPTION_RANK = -TotalJobRunTime
SCHEDD_ENABLE_PER_USER_MATCH_LIMITS = False
"""
CLAUSES = [
    "OpSysMajorVer >= {v}",
    "HasAvx2 =?= true",
    "KFlops > {k}",
    'Lab =!= "lab{v}"',
    'stringListMember("pkg{v}", Software)',
    '!regexp("^n{n}[0-9][.]", Machine)',
    "LoadAvg < 0.{n} + 0.5",
    "TARGET.Name =!= LastRemoteHost",
    "ifThenElse(isUndefined(Scratch), 0, Scratch) >= {n} || Memory > 4096",
]
# No clause here names a site, but the recorded outcomes depend on drawing from this many.
SITES = range(42)


def generate(rng, scale):
    return GeneratedPool(
        CONFIG,
        slots(rng, scaled(5_000, scale)),
        jobs(rng, scaled(20_000, scale), scaled(1_000, scale)),
        priority_ads(rng, [user_name(number) for number in range(USERS)]),
    )


def slots(rng, count, busy=0.8):
    """Yield slots, of which about the share `busy` are claimed, most by the users with low numbers."""
    ages = rng.sample(range(7200, 7200 + 20 * count), count)
    for serial, age in enumerate(ages):
        ad = free_slot(rng, serial, age)
        if rng.random() < busy:
            owner = f'"{user_name(int(USERS * rng.random() ** 2))}@example.org"'
            ad |= {"State": '"Claimed"', "Activity": '"Busy"', "RemoteUser": owner, "RemoteOwner": owner}
            ad |= {"CurrentRank": rng.choice([0.0, 10.0, 10.0, 110.0]), "TotalJobRunTime": age}
        yield ad


def free_slot(rng, serial, age):
    """Return an unclaimed slot that has been so for `age` seconds. `Serial` is unique, to break ties in rank."""
    host = f"n{serial // 8}.example.org"
    ad = {
        "MyType": '"Machine"',
        "Name": f'"slot{serial % 8 + 1}@{host}"',
        "Machine": f'"{host}"',
        "MyAddress": '"<127.0.0.1:9>"',
        "MyCurrentTime": NOW,
        "Serial": serial,
        "SlotID": serial % 8 + 1,
        "Arch": '"X86_64"',
        "OpSys": '"LINUX"',
        "OpSysMajorVer": rng.choice([7, 8, 9, 9]),
        "Cpus": rng.choice([1, 1, 1, 2, 4]),
        "Memory": 1024 * rng.choice([2, 4, 8, 16]),
        "Disk": rng.randrange(10**6, 10**8),
        "KFlops": rng.randrange(10**6, 4 * 10**6),
        "LoadAvg": round(rng.random(), 2),
        "KeyboardIdle": rng.randrange(10**5),
        "HasFileTransfer": "true",
        "Lab": f'"lab{rng.randrange(10)}"',
        "SlotWeight": "Cpus",
        "State": '"Unclaimed"',
        "Activity": '"Idle"',
        "Software": '"' + ",".join(f"pkg{n}" for n in sorted(rng.sample(range(12), 8))) + '"',
        "Start": "(KeyboardIdle > 900 || TARGET.Lab =?= MY.Lab) && (TARGET.Runtime ?: 0) < 86400",
        "WithinResourceLimits": "TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory",
        "Requirements": "START && WithinResourceLimits",
        "CurrentRank": 0.0,
        "Rank": "(TARGET.Lab =?= MY.Lab) * 10 + (TARGET.Urgent =?= true) * 100",
        "EnteredCurrentState": NOW - age,
    }
    if rng.random() < 0.7:
        ad |= {"HasAvx2": "true", "Scratch": rng.randrange(100)}
    return ad


def jobs(rng, count, shapes):
    """Yield `count` jobs in `shapes` clusters of equal size."""
    for cluster in range(1, shapes + 1):
        user_number = rng.randrange(USERS)
        yield from proc_ads(
            job(rng, cluster, user_number, user_clauses(rng, CLAUSES, SITES)), count // shapes
        )


def job(rng, cluster, user_number, clauses):
    """Return a cluster's ad, with the attributes that the slots' Start and Rank read."""
    return cluster_ad(rng, cluster, user_name(user_number), clauses) | {
        "Lab": f'"lab{user_number % 14}"',
        "Runtime": rng.randrange(600, 90_000),
        "Urgent": str(rng.random() < 0.02).lower(),
    }
