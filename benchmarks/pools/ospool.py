"""10,000 slots grown from real Open Science Pool ads, and 50,000 jobs of 1,000 shapes, without preemption."""

from pathlib import Path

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
from matchmaker.bench import SlotCopier, attr_string, read_text_ads

SAMPLE = Path(__file__).resolve().parents[3] / "shared" / "data" / "ospool-slots.ads.gz"
USERS = 100
CONFIG = """\
NEGOTIATOR_CONSIDER_PREEMPTION = False
NEGOTIATOR_POST_JOB_RANK = MY.Serial
"""
CLAUSES = [
    "HAS_SINGULARITY =?= true",
    'OSGVO_OS_STRING == "RHEL {v}"',
    "OpSysMajorVer >= {v}",
    "has_avx2 =?= true",
    'Microarch >= "x86_64-v3"',
    "TotalCpus >= {n}",
    "KFlops > {k}",
    'GLIDEIN_Site =!= "{site}"',
    '!stringListIMember(GLIDEIN_Site, "{site},{site2}")',
    '!regexp("^node0*{n}[0-9][.]", Machine)',
    "TARGET.Name =!= LastRemoteHost",
    "(HAS_CVMFS_oasis_opensciencegrid_org ?: false) || TotalMemory > {k} / 20",
    'versionGE(split(TARGET.CondorVersion)[1], "24.{v}.0")',
]


def generate(rng, scale, sample=SAMPLE):
    real = list(read_text_ads(sample))
    if not real:
        raise ValueError(f"{sample} holds no ads in the form of `condor_status -long`")
    sites = sorted({attr_string(ad, "GLIDEIN_Site") for ad in real})
    return GeneratedPool(
        CONFIG,
        slots(rng, scaled(10_000, scale), real),
        jobs(rng, scaled(50_000, scale), scaled(1_000, scale), sites),
        priority_ads(rng, [user_name(number) for number in range(USERS)]),
    )


def slots(rng, count, sample):
    """Yield copies of the sample's slots, each on a new machine and with a lifetime of its own."""
    copier = SlotCopier(sample, rng)
    for serial in range(count):
        ad = copier.copy(rng.choice(sample), f"node{serial:06}.example.org")
        life = rng.choice([2, 12, 20, 45, 70]) * 3600 + rng.randrange(1800)
        ad |= {"Serial": serial, "MyCurrentTime": NOW, "LastHeardFrom": NOW}
        ad |= {"GLIDEIN_ToRetire": NOW + life - 3600, "GLIDEIN_ToDie": NOW + life}
        if ad.get("State") == '"Claimed"':
            ad.pop("AccountingGroup", None)
            ad["RemoteUser"] = ad["RemoteOwner"] = f'"{user_name(rng.randrange(USERS))}@example.org"'
        else:  # what is left of a partitionable slot, which is often too little for most jobs
            ad |= {"Cpus": rng.choice([0, 1, 1, 1, 2, 4, 8]), "Memory": 128 * rng.randrange(1, 48)}
            ad["Disk"] = rng.randrange(10**5, 2 * 10**7)
        yield ad


def jobs(rng, count, shapes, sites):
    """Yield `count` jobs in `shapes` clusters, of which some ask for containers, sites or GPUs."""
    for cluster in range(1, shapes + 1):
        user_number = rng.randrange(USERS)
        ad = cluster_ad(rng, cluster, user_name(user_number), user_clauses(rng, CLAUSES, sites))
        ad["ProjectName"] = f'"project{user_number % 30:02}"'
        ad["JobDurationCategory"] = rng.choice(['"Medium"'] * 4 + ['"Long"'])
        if rng.random() < 0.6:
            ad["SingularityImage"] = rng.choice(
                [f'"osdf:///images/{user_number}.sif"', '"docker://rockylinux:9"']
            )
        if rng.random() < 0.2:
            name = rng.choice(["DESIRED_Sites", "UNDESIRED_Sites"])
            ad[name] = '"' + ",".join(rng.sample(sites, min(len(sites), rng.randrange(1, 12)))) + '"'
        if rng.random() < 0.1:
            ad |= {"RequestGPUs": 1, "RequireGPUs": f"Capability >= {rng.choice([6.0, 7.5, 8.0])}"}
            ad["Requirements"] += " && (countMatches(MY.RequireGPUs,TARGET.AvailableGPUs) >= RequestGPUs)"
        yield from proc_ads(ad, count // shapes)
