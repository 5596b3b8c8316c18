"""Random pools of partitionable machines that can be built as they are, or empty, or with one obstacle lifted.

The ads are written from a description of each machine, so the empty pool owes nothing to the code that empties one.
"""

from dataclasses import dataclass, field
from random import Random

from classad.syntax import parse
from matchmaker import Snapshot
from tests.support.random_pools import NOW

_LIMITS = parse(
    "MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 && TARGET.RequestMemory <= MY.Memory"
    " && MY.Disk > 0 && TARGET.RequestDisk <= MY.Disk"
    " && (TARGET.RequestGPUs =?= undefined || MY.GPUs >= TARGET.RequestGPUs)"
)
_STARTS = ("true",) * 8 + (
    'TARGET.Owner != "cy"',
    "TARGET.RequestCpus >= 2",
    "(NumDynamicSlots ?: 0) < 3",
    "PartitionableSlot =?= true",
    "PartitionableSlot =!= true || size(ChildCpus) < 2",
)
_CLAUSES = ("true",) * 12 + ('Wing == "east"', "TotalCpus >= 8", "HasFpga =?= true")
_USERS = {"ann": "physics", "bob": "biology", "cy": "biology"}
_ROUNDING = "MODIFY_REQUEST_EXPR_REQUESTCPUS = quantize(RequestCpus, {3})"
_DISK = 10**7


@dataclass
class Machine:
    name: str
    cpus: int
    memory: int
    gpus: list  # each one's capability
    wing: str
    start: str
    drains: bool
    has_totals: bool  # as real ads do; hand-written ones may not
    claims: list = field(
        default_factory=list
    )  # each as (user, cpus, memory, the numbers of its GPUs, its limits)

    def ads(self, *, empty, drains):
        claims = [] if empty else self.claims
        children = [self._dslot(number, *claim) for number, claim in enumerate(claims, 1)]
        free = [number for number in range(len(self.gpus)) if not any(number in claim[3] for claim in claims)]
        cpus, memory = (
            whole - sum(claim[at] for claim in claims) for at, whole in ((1, self.cpus), (2, self.memory))
        )
        pslot = self._slot("slot1", cpus, memory, range(len(self.gpus)), free)
        pslot |= {
            "PartitionableSlot": True,
            "NumDynamicSlots": len(children),
            "Disk": _DISK - 1000 * len(children),
        }
        for name in ("Name", "Cpus", "Memory", "Disk", "GPUs", "RemoteUser", "CurrentRank", "State"):
            pslot[f"Child{name}"] = [child[name] for child in children]
        if self.has_totals:
            totals = {"Cpus": self.cpus, "Memory": self.memory, "Disk": _DISK, "GPUs": len(self.gpus)}
            pslot |= {f"TotalSlot{name}": amount for name, amount in totals.items()}
        if self.drains and drains:
            pslot |= {"State": "Drained", "Activity": "Retiring"}
            for ad in (pslot, *children):
                ad |= {"Draining": True, "Requirements": False}
        return [pslot, *children]

    def _dslot(self, number, user, cpus, memory, gpus, limits):
        claim = {"State": "Claimed", "Activity": "Busy", "DynamicSlot": True, "Disk": 1000}
        claim |= {"RemoteUser": f"{user}@x", "AccountingGroup": f"{_USERS[user]}.{user}@x"}
        return self._slot(f"slot1_{number}", cpus, memory, gpus, gpus) | claim | limits

    def _slot(self, name, cpus, memory, assigned, free):
        ad = {"Name": f"{name}@{self.name}", "Machine": self.name, "State": "Unclaimed", "Activity": "Idle"}
        ad |= {
            "MyCurrentTime": NOW,
            "Wing": self.wing,
            "TotalCpus": self.cpus,
            "Cpus": cpus,
            "Memory": memory,
        }
        ad |= {"MachineResources": "Cpus Memory Disk Swap GPUs", "GPUs": len(free)}
        ad |= {"Start": parse(self.start), "Requirements": parse("START && WithinResourceLimits")}
        ad |= {"WithinResourceLimits": _LIMITS, "Rank": parse("TARGET.Urgent ?: 0"), "CurrentRank": 0.0}
        ad["AvailableGPUs"] = parse("{" + ", ".join(f"GPUs_g{number}" for number in free) + "}")
        if assigned:
            ad["AssignedGPUs"] = ",".join(f"g{number}" for number in assigned)
        for number in assigned:
            ad[f"GPUs_g{number}"] = parse(f'[ Id = "g{number}"; Capability = {self.gpus[number]} ]')
        return ad


class MachinePool:
    """The pool that a seed decides. `settings` has the lines of config for each kind of obstacle."""

    def __init__(self, seed):
        self._random = random = Random(seed)
        self.machines = [self._machine(f"m{number}") for number in range(random.randint(2, 5))]
        self.jobs = [ad for cluster in range(1, random.randint(3, 7)) for ad in self._cluster(cluster)]
        quotas = "".join(
            f"GROUP_QUOTA_{group} = {random.randint(0, 12)}\n" for group in ("physics", "biology")
        )
        settings = {
            "hidden": random.choice(
                ['NEGOTIATOR_SLOT_CONSTRAINT = Wing == "east"'] * 3
                + ["NEGOTIATOR_JOB_CONSTRAINT = ClusterId != 2"]
            ),
            "limit": f"DB_LIMIT = {random.randint(0, 3)}",
            "quota": f"GROUP_NAMES = physics, biology\n{quotas}GROUP_ACCEPT_SURPLUS = {random.random() < 0.3}",
            "offers": "MAX_CONCURRENT_UPLOADS_PER_USER = 1\nCLAIM_PARTITIONABLE_LEFTOVERS = False",
            "no preemption": "NEGOTIATOR_CONSIDER_PREEMPTION = False",
            "merging": "ALLOW_PSLOT_PREEMPTION = True",
            "rounding": "MUST_MODIFY_REQUEST_EXPRS = True\n" + _ROUNDING,
        }
        self.settings = {kind: lines for kind, lines in settings.items() if random.random() < 0.3}

    def snapshot(self, *, without=None):
        """Return the pool, or the pool with one kind of obstacle lifted, which may be `draining` or `share`."""
        slots = [ad for each in self.machines for ad in each.ads(empty=False, drains=without != "draining")]
        lines = [lines for kind, lines in self.settings.items() if kind != without]
        return self._snapshot(
            slots, self.jobs, [*lines, f"NEGOTIATOR_IGNORE_USER_PRIORITIES = {without == 'share'}"]
        )

    def alone_on_empty(self, job, machines):
        """Return a pool of these machines in which the job has nothing in its way but the machines themselves."""
        slots = [ad for each in machines for ad in each.ads(empty=True, drains=False)]
        return self._snapshot(slots, [job], [self.settings.get("rounding", "")])

    def _snapshot(self, slots, jobs, lines):
        priorities = [
            {"Name": f"{group}.{user}@x", "Priority": 500.0 * len(user)} for user, group in _USERS.items()
        ]
        return Snapshot(slots, jobs, priorities, "\n".join(["UID_DOMAIN = x", *lines]))

    def _machine(self, name):
        random = self._random
        cpus = random.choice((2, 4, 8, 16))
        machine = Machine(
            name=name,
            cpus=cpus,
            memory=cpus * random.choice((1024, 4096)),
            gpus=random.choices((7.5, 8.6), k=random.choice((0, 0, 2))),
            wing=random.choice(("east", "west")),
            start=random.choice(_STARTS),
            drains=random.random() < 0.15,
            has_totals=random.random() < 0.7,
        )
        memory, gpus = machine.memory, list(range(len(machine.gpus)))
        while cpus and memory and random.random() < 0.7:
            size = min(cpus, random.choice((1, 2, 4))), min(memory, random.choice((1024, 4096)))
            cpus, memory = cpus - size[0], memory - size[1]
            own_gpus = [gpus.pop(0)] if gpus and random.random() < 0.6 else []
            machine.claims.append((random.choice(list(_USERS)), *size, own_gpus, self._limits()))
        return machine

    def _limits(self):
        return {"ConcurrencyLimits": "db"} if self._random.random() < 0.25 else {}

    def _cluster(self, cluster):
        random = self._random
        user = random.choice(list(_USERS))
        clauses = [random.choice(_CLAUSES), "TARGET.Memory >= RequestMemory"]
        ad = {
            "ClusterId": cluster,
            "JobStatus": 1,
            "Owner": user,
            "AccountingGroup": f"{_USERS[user]}.{user}",
        }
        ad |= {"RequestCpus": random.choice((1, 1, 1, 1, 2, 2, 4, 8)), "RequestDisk": 1000, "Rank": 0.0}
        ad |= {
            "RequestMemory": random.choice((1024, 1024, 1024, 2048, 4096, 20480)),
            "Urgent": int(random.random() < 0.15),
        }
        if random.random() < 0.2:
            ad |= {
                "RequestGPUs": random.choice((1, 1, 2)),
                "RequireGPUs": parse(f"Capability >= {random.choice((7, 8, 9))}"),
            }
            clauses.append("countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs")
        ad |= self._limits() | {"Requirements": parse(" && ".join(clauses))}
        return [ad | {"ProcId": proc} for proc in range(random.randint(1, 4))]
