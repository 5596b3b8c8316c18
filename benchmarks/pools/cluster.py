"""500 partitionable machines, some with GPUs, carved into about 10,000 dynamic slots, and 20,000 jobs in five groups.

Its jobs.toml keeps it busy in a simulation.
"""

from benchmarks.pools.common import NOW, GeneratedPool, priority_ads, proc_ads, scaled, user_name

USERS = 60
GROUP_SHARES = {"physics": 0.35, "bio": 0.25, "chem": 0.15, "ml": 0.15, "guest": 0.1}
CONFIG = f"""\
GROUP_NAMES = {", ".join(GROUP_SHARES)}
GROUP_ACCEPT_SURPLUS = True
NEGOTIATOR_POST_JOB_RANK = MY.Serial
MAX_JOBS_RUNNING = 100000
SYSTEM_PERIODIC_HOLD = JobStatus == 2 && (MemoryUsage > 2 * RequestMemory || time() - EnteredCurrentStatus > 259200)
SCHEDD_ENABLE_PER_USER_MATCH_LIMITS = False
""" + "".join(f"GROUP_QUOTA_DYNAMIC_{group} = {share}\n" for group, share in GROUP_SHARES.items())
WITHIN_RESOURCE_LIMITS = (
    "(MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 && TARGET.RequestMemory <= MY.Memory"
    " && MY.Disk > 0 && TARGET.RequestDisk <= MY.Disk"
    " && (TARGET.RequestGPUs =?= undefined || MY.GPUs >= TARGET.RequestGPUs))"
)
GPU_MODELS = [(7.0, 16000), (8.0, 40000), (9.0, 80000)]  # capability, and memory in MB
# What a partitionable slot lists of its dynamic slots
ROLLED_UP = (
    "Name Cpus Memory Disk GPUs State Activity RemoteUser RemoteOwner AccountingGroup CurrentRank DSlotId"
    " EnteredCurrentState RetirementTimeRemaining"
).split()
ADDED_BY_SUBMIT = [
    'TARGET.Arch == "X86_64"',
    "TARGET.Disk >= RequestDisk",
    "TARGET.Memory >= RequestMemory",
    "TARGET.Cpus >= RequestCpus",
]
STREAMS_PER_USER = 3
MEAN_CORES, MEAN_RUN_HOURS = 52, 4.1
RUN_TIME = 'run_time = "lognormal(3h, 0.8)"'
JOB_STREAM = """
[[jobs]]
user = "{user}"
group = "{group}"
per_hour = {per_hour:.2f}
batch = 20
{run_time}
cpus = {cpus}
memory = {memory}
attributes = {{ {attributes} }}
expressions = {{ {expressions} }}
"""


def generate(rng, scale):
    machines = scaled(500, scale)
    return GeneratedPool(
        CONFIG,
        slots(rng, machines),
        jobs(rng, scaled(20_000, scale), scaled(500, scale)),
        priority_ads(rng, [submitter(number) for number in range(USERS)]),
        workload(rng, machines),
    )


def group_of(user_number):
    return list(GROUP_SHARES)[user_number % len(GROUP_SHARES)]


def submitter(user_number):
    return f"{group_of(user_number)}.{user_name(user_number)}"


def list_text(values):
    return "{ " + ",".join(map(str, values)) + " }"


def slot_totals(resources):
    return {f"TotalSlot{name}": amount for name, amount in resources.items()}


def slots(rng, count):
    """Yield each machine's partitionable slot and its dynamic ones, with the attributes that a startd gives them."""
    for serial in range(count):
        host, cores = f"n{serial}.example.org", rng.choice([32, 48, 64, 64])
        gpu_ids = {}  # by the name of the attribute that describes the device
        if serial % 12 == 0:
            capability, memory = rng.choice(GPU_MODELS)
            gpu_ids = {f"GPUs_GPU_{serial:05x}{n:03x}": f"GPU-{serial:05x}{n:03x}" for n in range(4)}
        machine = machine_ad(rng, serial, host, cores)
        for name, gpu_id in gpu_ids.items():
            machine[name] = f'[ Id = "{gpu_id}"; Capability = {capability}; GlobalMemoryMb = {memory} ]'
        total = {"Cpus": cores, "Memory": 4096 * cores, "Disk": 10**9, "GPUs": len(gpu_ids)}
        children, left, free_gpus = carve(rng, machine, serial, host, total, gpu_ids)
        parent = machine | left | slot_totals(total)
        parent |= {f"Child{name}": list_text(child[name] for child in children) for name in ROLLED_UP}
        if gpu_ids:
            parent["AssignedGPUs"] = '"' + ",".join(gpu_ids.values()) + '"'
        yield parent | {
            "Name": f'"slot1@{host}"',
            "Serial": 100 * serial,
            "SlotType": '"Partitionable"',
            "PartitionableSlot": "true",
            "State": '"Unclaimed"',
            "Activity": '"Idle"',
            "EnteredCurrentState": NOW - 86400,
            "NumDynamicSlots": len(children),
            "AvailableGPUs": list_text(free_gpus),
        }
        yield from children


def machine_ad(rng, serial, host, cores):
    """Return what all the slots of a machine share."""
    return {
        "MyType": '"Machine"',
        "Machine": f'"{host}"',
        "MyAddress": '"<127.0.0.1:9>"',
        "MyCurrentTime": NOW,
        "LastHeardFrom": NOW,
        "SlotID": 1,
        "SlotTypeID": 1,
        "Arch": '"X86_64"',
        "OpSys": '"LINUX"',
        "OpSysMajorVer": rng.choice([8, 9, 9]),
        "KFlops": rng.randrange(10**6, 4 * 10**6),
        "HasFileTransfer": "true",
        "Rack": f'"r{serial // 20}"',
        "Lab": f'"lab{rng.randrange(10)}"',
        "TotalCpus": float(cores),
        "TotalMemory": 4096 * cores,
        "SlotWeight": "Cpus",
        "MachineResources": '"Cpus Memory Disk Swap GPUs"',
        "Start": "(TARGET.Runtime ?: 0) < 259200",
        "WithinResourceLimits": WITHIN_RESOURCE_LIMITS,
        "Requirements": "START && (WithinResourceLimits)",
        "Rank": "(TARGET.Urgent =?= true) * 10",
        "CurrentRank": 0.0,
        "MaxJobRetirementTime": 0,
        "RetirementTimeRemaining": 0,
        "PslotRollupInformation": "true",
    }


def carve(rng, machine, serial, host, total, gpu_ids):
    """Claim about nine tenths of a machine. Return the dynamic slots, the resources left, and the free GPUs."""
    children, left, free_gpus = [], total, list(gpu_ids)
    while left["Cpus"] > rng.randrange(total["Cpus"] // 5) and left["Memory"] >= 4096:
        cpus = min(left["Cpus"], rng.choice([1, 1, 1, 1, 2, 4, 8]))
        user_number, age = rng.randrange(USERS), rng.randrange(20_000)
        gpus = [free_gpus.pop(0)] if free_gpus and rng.random() < 0.15 else []
        memory = min(left["Memory"], 1024 * cpus * rng.randrange(1, 5))
        size = {"Cpus": cpus, "Memory": memory, "Disk": 2**21, "GPUs": len(gpus)}
        left = {name: left[name] - size[name] for name in left}
        number, owner = len(children) + 1, f'"{user_name(user_number)}@example.org"'
        child = machine | size | slot_totals(size)
        child |= {
            "Name": f'"slot1_{number}@{host}"',
            "Serial": 100 * serial + number,
            "SlotType": '"Dynamic"',
            "DynamicSlot": "true",
            "ParentSlotId": 1,
            "DSlotId": number,
            "State": '"Claimed"',
            "Activity": '"Busy"',
            "RemoteUser": owner,
            "RemoteOwner": owner,
            "AccountingGroup": f'"{submitter(user_number)}@example.org"',
            "EnteredCurrentState": NOW - age,
            "TotalJobRunTime": age,
            "AvailableGPUs": list_text(gpus),
        }
        if gpus:
            child["AssignedGPUs"] = f'"{gpu_ids[gpus[0]]}"'
        children.append(child)
    return children, left, free_gpus


def demand(rng, user_number):
    """Return what one kind of job requests, and the clauses of its Requirements."""
    cpus = rng.choice([1, 1, 1, 1, 1, 2, 4, 8])
    requests = {
        "RequestCpus": cpus,
        "RequestMemory": 512 * cpus * rng.randrange(1, 9),
        "Runtime": 3600 * rng.randrange(1, 72),
    }
    own = ["OpSysMajorVer >= 9", f"KFlops > {rng.randrange(10, 20)}00000", f'Lab =!= "lab{user_number % 10}"']
    clauses = rng.sample(own, rng.randrange(3)) + ADDED_BY_SUBMIT
    if group_of(user_number) == "ml" and rng.random() < 0.15:
        requests |= {"RequestGPUs": 1, "RequireGPUs": f"Capability >= {rng.choice([7.0, 8.0])}"}
        clauses.append("countMatches(MY.RequireGPUs,TARGET.AvailableGPUs) >= RequestGPUs")
    return requests, clauses


def jobs(rng, count, shapes):
    """Yield `count` jobs in `shapes` clusters of equal size, each in its owner's group."""
    for cluster in range(1, shapes + 1):
        user_number = rng.randrange(USERS)
        requests, clauses = demand(rng, user_number)
        ad = requests | {
            "MyType": '"Job"',
            "TargetType": '"Machine"',
            "ClusterId": cluster,
            "JobStatus": 1,
            "JobUniverse": 5,
            "Owner": f'"{user_name(user_number)}"',
            "User": f'"{user_name(user_number)}@example.org"',
            "AccountingGroup": f'"{submitter(user_number)}"',
            "Cmd": '"/bin/sleep"',
            "Iwd": '"/tmp"',
            "QDate": NOW - 86400 + cluster,
            "JobPrio": 0,
            "MinHosts": 1,
            "MaxHosts": 1,
            "CurrentHosts": 0,
            "ImageSize": 43,
            "DiskUsage": 43,
            "RequestDisk": 2**20,
            "Requirements": " && ".join(f"({clause})" for clause in clauses),
            "Rank": rng.choice(["0.0", "0.0", "KFlops"]),
            "Urgent": str(rng.random() < 0.02).lower(),
        }
        yield from proc_ads(ad, count // shapes)


def workload(rng, machines):
    """Yield the parts of a jobs.toml whose streams together ask for about nine tenths of the cores."""
    yield f"[snapshot]\n{RUN_TIME}\n"
    cores_per_stream = 0.9 * MEAN_CORES * machines / (STREAMS_PER_USER * USERS)
    for user_number in STREAMS_PER_USER * list(range(USERS)):
        attributes, clauses = demand(rng, user_number)
        cpus, memory = attributes.pop("RequestCpus"), attributes.pop("RequestMemory")
        per_hour = cores_per_stream / cpus / MEAN_RUN_HOURS
        expressions = {"Requirements": " && ".join(clauses)}
        if "RequireGPUs" in attributes:
            expressions["RequireGPUs"] = attributes.pop("RequireGPUs")
            per_hour /= 8  # GPUs are scarce
        attributes["Urgent"] = str(rng.random() < 0.02).lower()
        yield JOB_STREAM.format(
            user=user_name(user_number),
            group=group_of(user_number),
            per_hour=per_hour,
            run_time=RUN_TIME,
            cpus=cpus,
            memory=memory,
            attributes=", ".join(f"{name} = {value}" for name, value in attributes.items()),
            expressions=", ".join(f"{name} = '{text}'" for name, text in expressions.items()),
        )
