"""Small pools, each decided by a seed: machines of several kinds, and two waves of jobs."""

from random import Random

from tests.support.whole_pool.knobs import invented_gpus
from tests.support.whole_pool.plan import Drain, Plan, Submission

_USERS = ("ann", "bob", "cy")
_GROUPS = ("physics", "biology")
_GPUS = ("6.1/11000", "7.5/15360", "8.0/40960", "8.0/81920")
_ROUNDINGS = (
    "MODIFY_REQUEST_EXPR_REQUESTCPUS = quantize(RequestCpus, {2})",
    "MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {1024})",
    "MODIFY_REQUEST_EXPR_REQUESTMEMORY = max({RequestMemory, RequestCpus * 1500})",
    "MODIFY_REQUEST_EXPR_REQUESTMEMORY = RequestMemory",
    "MODIFY_REQUEST_EXPR_REQUESTDISK = quantize(RequestDisk, {300000})",
)
_STARTS_THAT_READ_CHILDREN = (
    "(NumDynamicSlots ?: 0) < 2",
    "(NumDynamicSlots ?: 0) < 3",
    "PartitionableSlot =!= true || size(ChildCpus ?: {}) < 3",
    "PartitionableSlot =!= true || sum(ChildMemory ?: {0}) < 2500",
    "TotalSlots < 4",
    "(TARGET.RequestGPUs ?: 0) > 0 || PartitionableSlot =!= true || Cpus > size(AvailableGPUs ?: {})",
)
_STARTS = ("TARGET.RequestCpus == 1", "TARGET.Tier >= 1", "TARGET.RequestMemory <= 1024")
_GPU_NEEDS = (
    "",
    "gpus_minimum_capability = 7.5",
    "gpus_minimum_capability = 8.0",
    "gpus_maximum_capability = 7.5",
    "gpus_minimum_memory = 40000",
    "require_gpus = Capability >= 7 && GlobalMemoryMb < 50000",
    "require_gpus = GlobalMemoryMb > 20 * RequestMemory",
)


def generated_plan(seed):
    return _Generator(seed).plan()


class _Generator:
    """Draws what a pool has at all, and then its machines and jobs."""

    def __init__(self, seed):
        self._random = random = Random(seed)
        self._has_gpus, self._has_licences, self._has_fpgas = map(self._chance, (0.6, 0.3, 0.3))
        self._has_limits, self._has_groups, self._has_ranks = map(self._chance, (0.25, 0.25, 0.4))
        self._users = {
            user: random.choice((*_GROUPS, None)) if self._has_groups else None
            for user in random.sample(_USERS, random.randint(1, 3))
        }

    def plan(self):
        random, knobs = self._random, self._pool_config()
        machines = [self._startd(number) for number in range(1, random.randint(2, 3) + 1)]
        earlier_clusters = random.randint(2, 3) if self._has_ranks else random.randint(0, 2)
        earlier_jobs = [self._submission(earlier=True) for _ in range(earlier_clusters)]
        removed = "ProcId == 0" if earlier_jobs and self._chance(0.4) else None
        jobs = [self._submission(earlier=False) for _ in range(random.randint(2, 4))]
        first, second = (f"m{index + 1}" for index in random.sample(range(len(machines)), 2))
        return Plan(
            machines=machines,
            knobs=knobs,
            priority_factors={
                f"{group}.{user}" if group else user: 500 * 2**rank
                for rank, (user, group) in enumerate(self._users.items())
            },
            earlier_jobs=earlier_jobs,
            removed=removed,
            earlier_drain=self._drain(first, ["graceful"]) if self._chance(0.3) else None,
            jobs=jobs,
            later_drain=self._drain(second, ["graceful", "quick", "fast"]) if self._chance(0.4) else None,
        )

    def _chance(self, probability):
        return self._random.random() < probability

    def _pool_config(self):
        random, lines = self._random, []
        if self._has_limits:
            lines.append(f"DB_LIMIT = {random.randint(1, 4)}")
        if self._has_groups:
            lines.append(f"GROUP_NAMES = {', '.join(_GROUPS)}")
            quotas = random.sample(range(2, 8), 2)
            lines += [f"GROUP_QUOTA_{group} = {quota}" for group, quota in zip(_GROUPS, quotas, strict=True)]
            lines.append(f"GROUP_ACCEPT_SURPLUS = {self._chance(0.5)}")
        self._pslots_preempt = self._has_ranks and self._chance(0.3)
        if self._pslots_preempt:
            lines += ["ALLOW_PSLOT_PREEMPTION = True", "CLAIM_PARTITIONABLE_LEFTOVERS = False"]
        if self._chance(0.25):
            lines.append("PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio")
        if self._chance(0.2):
            lines.append("NEGOTIATOR_PRE_JOB_RANK = Cpus")
        if self._chance(0.15):
            lines.append("NEGOTIATOR_DEPTH_FIRST = True")
        return _text(lines)

    # Machines

    def _startd(self, number):
        random = self._random
        cpus = random.choice((4, 4, 6, 8))
        lines = [f"NUM_CPUS = {cpus}", f"MEMORY = {cpus * random.choice((1000, 2048))}"]
        lines += self._resources(probability=1 if number == 1 else 0.5)
        layouts = (self._partitionable, self._static, self._several_types, self._consuming)
        lines += random.choices(layouts, (5, 1, 2, 1.5))[0](cpus)
        if self._has_ranks and self._chance(0.8):
            lines.append("RANK = TARGET.Tier")
        elif self._chance(0.6):
            lines.append(f"MAXJOBRETIREMENTTIME = {random.choice((1800, 7200))}")
        if self._chance(0.15):
            lines.append("MUST_MODIFY_REQUEST_EXPRS = True")
        if self._chance(0.3):
            lines.append("MachineMaxVacateTime = 120")
        return _text(lines)

    def _resources(self, probability):
        random, lines = self._random, []
        if self._has_gpus and self._chance(probability):
            models = random.sample(_GPUS, random.randint(1, 3))
            lines.append(invented_gpus(*random.choices(models, k=random.choice((2, 4, 4)))).strip())
            if self._chance(0.15):
                lines.append("OFFLINE_MACHINE_RESOURCE_GPUs = GPU-a0000001")
        if self._has_licences and self._chance(probability):
            lines.append(f"MACHINE_RESOURCE_Licences = {random.choice((2, 4))}")
        if self._has_fpgas and self._chance(probability):
            lines.append("MACHINE_RESOURCE_Fpgas = " + random.choice(("left right", "f3 f2 f1 f0")))
        return lines

    def _partitionable(self, _cpus):
        lines = [self._random.choice(_ROUNDINGS)] if self._chance(0.4) else []
        if self._chance(0.45):
            lines.append(f"START = {self._random.choice(_STARTS_THAT_READ_CHILDREN + _STARTS[:2])}")
        return lines

    def _static(self, _cpus):
        return ["NUM_SLOTS_TYPE_1 = 2", "SLOT_TYPE_1 = 50%", "SLOT_TYPE_1_PARTITIONABLE = False"]

    def _several_types(self, _cpus):
        random = self._random
        lines = ["SLOT_TYPE_1 = 50%", "NUM_SLOTS_TYPE_2 = 1", "SLOT_TYPE_2 = 50%"]
        lines.append(f"SLOT_TYPE_2_PARTITIONABLE = {self._chance(0.6)}")
        own_policies = [
            f"SLOT_TYPE_1_START = {random.choice(_STARTS + _STARTS_THAT_READ_CHILDREN[:1])}",
            f"SLOT_TYPE_2_START = {random.choice(_STARTS)}",
            f"SLOT_TYPE_1_{random.choice(_ROUNDINGS)}",
            "SLOT_TYPE_2_MachineMaxVacateTime = 60",
            "SLOT_TYPE_2_SLOT_WEIGHT = 2 * Cpus",
            _text(["STARTD_ATTRS = Ordinal, MinTier", "MinTier = 0", "SLOT1_MinTier = 1"])
            + "START = TARGET.Tier >= MinTier",
        ]
        return lines + random.sample(own_policies, 2)

    def _consuming(self, _cpus):
        policies = (
            "CONSUMPTION_CPUS = quantize(TARGET.RequestCpus, {2})",
            "CONSUMPTION_MEMORY = quantize(TARGET.RequestMemory, {1000})",
            "CONSUMPTION_DISK = quantize(TARGET.RequestDisk, {100000})",
        )
        chosen = self._random.sample(policies, self._random.randint(0, 2))
        return [] if self._pslots_preempt else ["CONSUMPTION_POLICY = True", *chosen]

    def _drain(self, startd, speeds):
        speed = self._random.choice(speeds)
        start = "TARGET.Tier >= 1" if speed == "graceful" and self._chance(0.4) else None
        return Drain(startd, speed, start, resume=self._chance(0.3))

    # Jobs

    def _submission(self, earlier):
        random = self._random
        lines = [
            f"request_cpus = {random.choice((1, 1, 1, 2, 2, 3))}",
            f"request_memory = {random.choice((100, 500, 1024, 1500, 2500))}",
            f"request_disk = {random.choice((1000, 1000, 150000))}",
            f"My.Tier = {random.choice((0, 0, 1) if earlier else (0, 1, 2))}",
        ]
        if self._has_gpus and self._chance(0.6):
            lines += [f"request_gpus = {random.choice((1, 1, 1, 2))}", random.choice(_GPU_NEEDS)]
        if self._has_licences and self._chance(0.5):
            lines.append(f"request_licences = {random.choice((1, 1, 2))}")
        if self._has_fpgas and self._chance(0.5):
            lines.append(f"request_fpgas = {random.choice((1, 1, 2))}")
        if self._has_limits and self._chance(0.5):
            lines.append("concurrency_limits = db")
        if self._chance(0.25):
            lines.append(f"rank = {random.choice(('TARGET.Memory', 'TARGET.Memory', '0 - TARGET.Cpus'))}")
        if self._chance(0.2):
            lines.append("priority = 5")
        lines.append(
            f"queue {random.randint(2, 5 if self._has_ranks else 3) if earlier else random.randint(1, 5)}"
        )
        user = random.choice(list(self._users))
        return Submission(_text(lines), user, self._users[user])


def _text(lines):
    return "".join(f"{line}\n" for line in lines if line)
