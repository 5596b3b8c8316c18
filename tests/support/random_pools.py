"""Seeded small pools that mix every feature of the negotiator, and in which nothing rests on a tie.

Slots differ in a rank that single precision keeps, submitters in priority, and groups in their sort key.
"""

from pathlib import Path
from random import Random

from matchmaker.bench import write_text_ads

NOW = 1783286400
USERS = ["ann", "bo", "cy", "dee", "eli"]
GROUPS = ["astro", "astro.east", "astro.west", "bio", "chem"]
LABS = ['"red"', '"green"', '"blue"']
LIMITS = ['"db"', '"db:2"', '"DB, matlab"', '"sw.x"']
PREEMPTION_REQUIREMENTS = [
    "True",
    "",
    "RemoteUserPrio > SubmitterUserPrio * 1.2",
    "RemoteUserPrio > SubmitterUserPrio && time() - EnteredCurrentState > 3600",
    "RemoteUserResourcesInUse > SubmitterUserResourcesInUse + 1",
    "ResourcesInUseByUser(RemoteUser) > 2",
    "TARGET.Tier > 0 && MY.Lab != TARGET.Lab",
]
QUOTA_POLICY = (
    "SubmitterGroupResourcesInUse < SubmitterGroupQuota && RemoteGroupResourcesInUse > RemoteGroupQuota"
    " && SubmitterGroup =!= RemoteGroup"
)
SWITCHES = {
    "NEGOTIATOR_CONSIDER_PREEMPTION = False": 0.25,
    "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = True": 0.2,
    "NEGOTIATOR_MATCHLIST_CACHING = False": 0.2,
    "PREEMPTION_REQUIREMENTS_STABLE = False": 0.2,
    "PREEMPTION_RANK_STABLE = False": 0.1,
    "NEGOTIATOR_USE_SLOT_WEIGHTS = False": 0.12,
    "NEGOTIATOR_DEPTH_FIRST = True": 0.12,
    "NEGOTIATOR_IGNORE_USER_PRIORITIES = True": 0.04,
    "NEGOTIATOR_IGNORE_JOB_RANKS = True": 0.04,
    "NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES = True": 0.1,
    "USE_GLOBAL_JOB_PRIOS = True": 0.08,
    "USE_RESOURCE_REQUEST_COUNTS = False": 0.04,
    "NEGOTIATE_ALL_JOBS_IN_CLUSTER = True\nUSE_RESOURCE_REQUEST_COUNTS = True": 0.04,
    "NEGOTIATOR_SLOT_CONSTRAINT = Serial % 7 != 0": 0.08,
    "NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT = Memory > 2048": 0.08,
    "NEGOTIATOR_JOB_CONSTRAINT = RequestMemory != 1024": 0.08,
    'NEGOTIATOR_SUBMITTER_CONSTRAINT = !regexp("dee", Name)': 0.05,
    "NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD = 600": 0.05,
    "NEGOTIATOR_PRE_JOB_RANK = RemoteOwner =?= undefined": 0.3,
    "NEGOTIATOR_PRE_JOB_RANK = 0": 0.2,
    "MAX_JOBS_RUNNING = 7": 0.04,
    "START_VANILLA_UNIVERSE = SLOT.Memory >= 2 * JOB.RequestMemory": 0.04,
    "ADD_SIGNIFICANT_ATTRIBUTES = ClusterId": 0.05,
}
GROUP_SWITCHES = {
    "GROUP_ACCEPT_SURPLUS = True": 0.5,
    "GROUP_ACCEPT_SURPLUS_bio = False": 0.2,
    "GROUP_ACCEPT_SURPLUS_astro.east = True": 0.2,
    "GROUP_AUTOREGROUP = True": 0.12,
    "GROUP_AUTOREGROUP_chem = True": 0.1,
    "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION = False": 0.4,
    "NEGOTIATOR_STRICT_ENFORCE_QUOTA = False": 0.15,
    "NEGOTIATOR_USE_WEIGHTED_DEMAND = False": 0.1,
    "GROUP_QUOTA_ROUND_ROBIN_RATE = 2": 0.15,
    "GROUP_QUOTA_MAX_ALLOCATION_ROUNDS = 1": 0.1,
    f"PREEMPTION_REQUIREMENTS = {QUOTA_POLICY}": 0.35,
}


class RandomPool:
    """A pool drawn from a seed: `config` is text, and `slots`, `jobs` and `priorities` are lists of ads.

    Recorded cases and tests name seeds, so the order in which values are drawn must not change.
    """

    def __init__(self, seed):
        self.random = Random(seed)
        chance = self.chance
        self.has_groups, self.has_limits, self.preempts_dslots = chance(0.4), chance(0.3), chance(0.15)
        self.has_pslots = self.preempts_dslots or chance(0.35)
        self.has_consumption_policy = self.has_pslots and not self.preempts_dslots and chance(0.35)
        self.limits_by_slot = self.has_limits and chance(0.2)
        self.schedds = ["ap1.example.org", "ap2.example.org"] if chance(0.2) else ["ap1.example.org"]
        groups = [*GROUPS, None] if self.has_groups else [None]
        pairs = [
            (self.random.choice(groups), user)
            for user in USERS[: self.random.randint(2, 5)]
            for _ in range(2)
        ]
        self.submitters = list(dict.fromkeys(pairs))
        self.serials = iter(self.random.sample(range(1, 200), 199))
        self.config = "\n".join(self._config()) + "\n"
        self.slots = [slot for host in range(self.random.randint(2, 7)) for slot in self._machine(host)]
        self.jobs = [
            job for cluster in range(1, self.random.randint(4, 12)) for job in self._cluster(cluster)
        ]
        self.priorities = list(self._priorities())

    def chance(self, probability):
        return self.random.random() < probability

    def write(self, folder):
        """Write the pool as a snapshot folder, and return its path."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "condor_config").write_text(self.config)
        for name in ("slots", "jobs", "priorities"):
            write_text_ads(folder / f"{name}.ads", getattr(self, name))
        return folder

    def _config(self):
        yield "UID_DOMAIN = example.org"
        ranks = ["MY.Serial", "(RemoteOwner =?= undefined) * MY.Serial"]
        post_job = ranks[0] if self.preempts_dslots else self.random.choice(ranks)
        yield f"NEGOTIATOR_POST_JOB_RANK = {post_job}\nPREEMPTION_RANK = -MY.Serial"
        if self.chance(0.75):
            yield f"PREEMPTION_REQUIREMENTS = {self.random.choice(PREEMPTION_REQUIREMENTS)}"
        for line, probability in (SWITCHES | (GROUP_SWITCHES if self.has_groups else {})).items():
            if self.chance(probability) and ("IGNORE_JOB_RANKS" not in line or post_job == ranks[0]):
                yield line
        if self.preempts_dslots:
            yield "ALLOW_PSLOT_PREEMPTION = True"
        if self.has_limits:
            yield f"DB_LIMIT = {self.random.randint(1, 8)}\nMATLAB_LIMIT = 2\nCONCURRENCY_LIMIT_DEFAULT_sw = 3"
        if self.limits_by_slot:  # with its cache on, HTCondor can crash on these
            yield "NET_RED_LIMIT = 1\nNET_BLUE_LIMIT = 2\nNEGOTIATOR_MATCHLIST_CACHING = False"
        if self.has_groups:
            yield from self._groups()

    def _groups(self):
        yield "GROUP_NAMES = " + ", ".join(GROUPS)
        for name, size in zip(GROUPS, self.random.sample(range(2, 13), 5), strict=True):
            yield (
                f"GROUP_QUOTA_{name} = {size}"
                if self.chance(0.5)
                else f"GROUP_QUOTA_DYNAMIC_{name} = {size / 19:.4f}"
            )
        tie_break = "".join(f'AccountingGroup == "{name}" ? {at + 1} : ' for at, name in enumerate(GROUPS))
        yield f"GROUP_SORT_EXPR = int(10 * GroupResourcesInUse / (GroupQuota + 1.01)) * 10 + ({tie_break}9)"

    def _machine(self, host):
        choice, name = self.random.choice, f"n{host}.example.org"
        machine = {
            "MyType": '"Machine"',
            "Machine": f'"{name}"',
            "MyAddress": '"<127.0.0.1:9>"',
            "MyCurrentTime": NOW,
            "Lab": choice(LABS),
            "KFlops": choice([1000, 2000, 3000]),
            "Disk": 10**7,
            "SlotWeight": "Cpus",
            "Start": choice(["true", "true", "true", 'TARGET.Lab =!= "red"', "TARGET.Tier < 2"]),
            "Requirements": "START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory",
            "Rank": choice(["0.0", "0.0", "TARGET.Tier ?: 0", "(TARGET.Lab =?= MY.Lab) * 2", "TARGET.Tier"]),
        }
        if not (self.has_pslots and self.chance(0.7)):
            return [
                self._slot(machine, f"slot{n}@{name}", busy=self.chance(0.55))
                for n in range(1, self.random.randint(2, 6))
            ]
        dynamic = machine | {"DynamicSlot": "true", "PslotRollupInformation": "true"}
        children = [
            self._slot(dynamic, f"slot1_{n}@{name}", busy=True) for n in range(1, self.random.randint(1, 5))
        ]
        parent = self._slot(machine, f"slot1@{name}", busy=False) | {"PartitionableSlot": "true"}
        parent |= {"Cpus": choice([0, 1, 3, 8]), "Memory": choice([1024, 8192, 32768])}
        parent["MachineResources"] = '"Cpus Memory Disk"'
        if self.has_consumption_policy:
            parent["ConsumptionCpus"] = "quantize(TARGET.RequestCpus, {1})"
            parent["ConsumptionMemory"] = f"quantize(TARGET.RequestMemory, {{{choice([128, 2048])}}})"
            parent["ConsumptionDisk"] = "quantize(TARGET.RequestDisk, {1024})"
        listed = [
            "Name",
            "Cpus",
            "Memory",
            "Disk",
            "CurrentRank",
            "State",
            "RemoteUser",
            "RetirementTimeRemaining",
        ]
        parent |= {
            f"Child{key}": "{" + ",".join(str(child[key]) for child in children) + "}" for key in listed
        }
        return [parent | {"NumDynamicSlots": len(children)}, *children]

    def _slot(self, machine, name, *, busy):
        choice = self.random.choice
        slot = machine | {"Name": f'"{name}"', "Serial": next(self.serials), "SlotID": 1, "CurrentRank": 0.0}
        slot |= {"Cpus": choice([1, 1, 1, 2, 4]), "Memory": choice([2048, 4096, 8192])}
        slot |= {
            "State": '"Unclaimed"',
            "Activity": '"Idle"',
            "EnteredCurrentState": NOW - choice([60, 7200]),
        }
        extras = {"GhostMultiplier": 3, "DaemonShutdown": "Serial % 2 == 0"} | (
            {} if busy or self.preempts_dslots else {"Offline": "true"}
        )
        slot |= {
            key: value for key, value in extras.items() if self.chance(0.02) and "DynamicSlot" not in slot
        }
        if not busy:
            return slot
        group, user = choice(self.submitters)
        slot |= {"State": '"Claimed"', "Activity": choice(['"Busy"'] * 5 + ['"Suspended"'])}
        slot |= {"RemoteUser": f'"{user}@example.org"', "RemoteOwner": f'"{user}@example.org"'}
        slot |= {
            "CurrentRank": choice([0.0, 0.0, 0.0, 1.0, 2.0]),
            "RetirementTimeRemaining": choice([0] * 6 + [500]),
        }
        if group:
            slot["AccountingGroup"] = f'"{group}.{user}@example.org"'
        if self.has_limits and self.chance(0.25):
            slot["ConcurrencyLimits"] = choice(LIMITS).lower()
        if self.chance(0.04) and "DynamicSlot" not in slot:
            slot |= {"PreemptingUser": f'"{choice(USERS)}@example.org"', "PreemptingRank": 1.0}
        return slot

    def _cluster(self, cluster):
        choice = self.random.choice
        group, user = choice(self.submitters)
        job = {"MyType": '"Job"', "ClusterId": cluster, "JobUniverse": 5, "MinHosts": 1, "MaxHosts": 1}
        job |= {"CurrentHosts": 0, "Owner": f'"{user}"', "User": f'"{user}@example.org"', "QDate": NOW - 100}
        job |= {"JobStatus": choice([1] * 12 + [2, 5]), "JobPrio": choice([0, 0, 0, 3]), "Lab": choice(LABS)}
        job |= {"RequestCpus": choice([1, 1, 1, 2, 4]), "RequestMemory": choice([1024, 2048, 2048, 6000])}
        job |= {"RequestDisk": 1000, "Rank": choice(["0.0", "0.0", "KFlops", "TARGET.Memory", "-Cpus"])}
        job["Requirements"] = choice(["true"] * 4 + ["KFlops > 1500", 'TARGET.Lab != "blue"', "HasGpu"])
        if self.chance(0.8):
            job["Tier"] = choice([0, 0, 1, 2])
        if group:
            job["AccountingGroup"] = f'"{group}.{user}"'
        if self.has_limits and self.chance(0.45):
            by_slot = self.limits_by_slot and self.chance(0.6)
            job["ConcurrencyLimits"] = 'strcat("net_", TARGET.Lab)' if by_slot else choice(LIMITS)
        schedd = choice(self.schedds)
        procs = range(choice([1, 2, 3, 6, 10]))
        return [job | {"ProcId": proc, "GlobalJobId": f'"{schedd}#{cluster}.{proc}#1"'} for proc in procs]

    def _priorities(self):
        names = [f"{group}.{user}" if group else user for group, user in self.submitters]
        for name, real in zip(names, self.random.sample(range(6, 90), len(names)), strict=True):
            ad = {"Name": f'"{name}@example.org"', "Priority": 100.0 * real + 7, "PriorityFactor": 1000.0}
            yield ad | {key: self.random.randint(1, 6) for key in ("Floor", "Ceiling") if self.chance(0.08)}
