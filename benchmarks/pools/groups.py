"""4,000 partitionable slots and their dynamic slots, and 20,000 jobs, in a tree of 84 groups five deep."""

import itertools

from benchmarks.pools import campus
from benchmarks.pools.common import GeneratedPool, priority_ads, proc_ads, scaled, user_clauses, user_name

FAN_OUT = (3, 3, 2, 1, 2)  # the children of each group, level by level
USERS_PER_GROUP = 3
# Quotas are all different, so the added 1 keeps idle groups from tying.
CONFIG = """\
NEGOTIATOR_CONSIDER_PREEMPTION = False
NEGOTIATOR_POST_JOB_RANK = MY.Serial
SCHEDD_ENABLE_PER_USER_MATCH_LIMITS = False
GROUP_ACCEPT_SURPLUS = True
NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION = False
GROUP_SORT_EXPR = ifThenElse(GroupQuota > 0, (GroupResourcesInUse + 1) / GroupQuota, 3.3e+38)
"""


def generate(rng, scale):
    names = group_names()
    members = [group for group in names if group.count(".") >= 2 for _ in range(USERS_PER_GROUP)]
    submitters = [f"{group}.{user_name(number)}" for number, group in enumerate(members)]
    return GeneratedPool(
        CONFIG + quotas(rng, names),
        slots(rng, scaled(4_000, scale), submitters),
        jobs(rng, scaled(20_000, scale), scaled(1_000, scale), submitters),
        priority_ads(rng, submitters),
    )


def group_names():
    """Return names such as `group_a0.b2`, level by level."""
    return [
        "group_" + ".".join(f"{'abcde'[level]}{index}" for level, index in enumerate(path))
        for depth in range(1, len(FAN_OUT) + 1)
        for path in itertools.product(*map(range, FAN_OUT[:depth]))
    ]


def quotas(rng, names):
    """Return the config that declares the groups and their dynamic quotas."""
    lines = ["GROUP_NAMES = " + ", ".join(names)]
    for name in names:
        depth = name.count(".")
        # From the third level down a group keeps part of its quota for its own members.
        share = rng.uniform(0.7, 1) if depth < 3 else rng.uniform(0.5, 0.8)
        lines.append(f"GROUP_QUOTA_DYNAMIC_{name} = {share / FAN_OUT[depth]:.6f}")
        if rng.random() < 0.1:
            lines.append(f"GROUP_ACCEPT_SURPLUS_{name} = False")
    return "\n".join(lines) + "\n"


def slots(rng, count, submitters):
    """Yield `count` partitionable slots, each followed by up to three busy dynamic slots."""
    for serial in range(count):
        host = f"n{serial}.example.org"
        machine = campus.free_slot(rng, serial, age=7200 + serial)
        machine |= {"Machine": f'"{host}"', "SlotID": 1, "Rank": 0.0}
        yield machine | {
            "Name": f'"slot1@{host}"',
            "SlotType": '"Partitionable"',
            "PartitionableSlot": "true",
            "Cpus": rng.choice([0, 1, 1, 2, 2, 4, 8]),
            "Memory": 512 * rng.randrange(1, 40),
        }
        for child in range(1, rng.randrange(1, 5)):
            submitter = rng.choice(submitters)
            owner = f'"{submitter.rpartition(".")[2]}@example.org"'
            yield machine | {
                "Name": f'"slot1_{child}@{host}"',
                "SlotType": '"Dynamic"',
                "DynamicSlot": "true",
                "State": '"Claimed"',
                "Activity": '"Busy"',
                "RemoteUser": owner,
                "RemoteOwner": owner,
                "AccountingGroup": f'"{submitter}@example.org"',
            }


def jobs(rng, count, shapes, submitters):
    """Yield `count` jobs in `shapes` clusters of equal size, each in its submitter's group."""
    for cluster in range(1, shapes + 1):
        user_number = rng.randrange(len(submitters))
        ad = campus.job(rng, cluster, user_number, user_clauses(rng, campus.CLAUSES, campus.SITES))
        yield from proc_ads(ad | {"AccountingGroup": f'"{submitters[user_number]}"'}, count // shapes)
