"""What the pools share: the clock, the users, and jobs in the form that condor_submit gives them."""

from collections.abc import Iterable
from typing import NamedTuple

NOW = 1783286400
RANKS = ["0.0", "0.0", "KFlops", "TARGET.Memory", "(OpSysMajorVer == 9) * 100 + KFlops / 100000"]
ADDED_BY_SUBMIT = [
    '(TARGET.Arch == "X86_64")',
    '(TARGET.OpSys == "LINUX")',
    "(TARGET.Disk >= RequestDisk)",
    "(TARGET.Memory >= RequestMemory)",
    "(TARGET.HasFileTransfer)",
]


class GeneratedPool(NamedTuple):
    """The parts of a snapshot. An ad maps each name to its source text, so a string has its quotes."""

    config: str
    slots: Iterable[dict]
    jobs: Iterable[dict]
    priorities: Iterable[dict]
    workload: Iterable[str] | None = None  # the text of a jobs.toml, in parts


def scaled(size, scale):
    return max(1, int(size * scale))


def user_name(number):
    return f"user{number:03}"


def user_clauses(rng, templates, sites):
    """Return up to four of the clauses that a user might write, with their blanks filled in."""
    blanks = {"v": rng.choice([7, 8, 9]), "n": rng.randrange(1, 40), "k": rng.randrange(10**6, 2 * 10**6)}
    blanks |= {"site": rng.choice(sites), "site2": rng.choice(sites)}
    return [f"({template.format(**blanks)})" for template in rng.sample(templates, rng.randrange(5))]


def cluster_ad(rng, cluster, owner, clauses):
    """Return what the jobs of a cluster share. Its Requirements are the `clauses`, and those that submit adds."""
    memory = 512 * rng.randrange(1, 17)
    return {
        "MyType": '"Job"',
        "TargetType": '"Machine"',
        "ClusterId": cluster,
        "JobStatus": 1,
        "JobUniverse": 5,
        "Owner": f'"{owner}"',
        "User": f'"{owner}@example.org"',
        "Cmd": '"/bin/sleep"',
        "Iwd": '"/tmp"',
        "QDate": NOW - 86400 + cluster,
        "JobPrio": rng.choice([0, 0, 0, 5]),
        "MinHosts": 1,
        "MaxHosts": 1,
        "CurrentHosts": 0,
        "ImageSize": 43,
        "DiskUsage": 43,
        "NumJobStarts": 0,
        "ShouldTransferFiles": '"YES"',
        "RequestCpus": rng.choice([1, 1, 1, 1, 2, 4, 8]),
        "RequestDisk": 2**19 * rng.randrange(1, 40),
        "RequestMemory": rng.choice([memory, f"ifThenElse(MemoryUsage =!= undefined,MemoryUsage,{memory})"]),
        "Requirements": " && ".join([*clauses, *ADDED_BY_SUBMIT]),
        "Rank": rng.choice(RANKS),
    }


def global_job_id(cluster, proc):
    return f'"ap1.example.org#{cluster}.{proc}#1"'


def proc_ads(ad, count):
    """Yield the jobs of a cluster, from its ad."""
    for proc in range(count):
        yield ad | {"ProcId": proc, "Args": f'"{proc}"', "GlobalJobId": global_job_id(ad["ClusterId"], proc)}


def priority_ads(rng, names):
    """Yield an accounting ad for each name, with priorities that all differ, so that no submitters tie."""
    for name, real in zip(names, rng.sample(range(10, 100 * len(names)), len(names)), strict=True):
        yield {
            "MyType": '"Accounting"',
            "Name": f'"{name}@example.org"',
            "Priority": 100.0 * real,
            "PriorityFactor": 1000.0,
        }
