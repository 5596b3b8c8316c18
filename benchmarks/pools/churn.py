"""A pool as it is one minute later, with a twentieth of its slots and jobs changed."""

import shutil
from random import Random

from benchmarks.pools.common import global_job_id
from matchmaker.bench import read_text_ads, write_text_ads

CHURN_SECONDS = 60
CHURN_SHARE = 0.05
SLOT_IDENTITY = ("Name", "Machine", "Serial", "SlotID")


def write_churned_pool(folder, destination, seed=1):
    """Copy a snapshot folder to `destination` with some slots and jobs changed, and return `destination`."""
    rng = Random(seed)
    shutil.copytree(folder, destination)
    write_text_ads(destination / "slots.ads", churn_slots(rng, list(read_text_ads(folder / "slots.ads"))))
    write_text_ads(destination / "jobs.ads", churn_jobs(rng, list(read_text_ads(folder / "jobs.ads"))))
    return destination


def churn_slots(rng, slots):
    """Return the slots with their clocks advanced, and with some having traded everything but their identity."""
    rows = rng.sample(range(len(slots)), int(CHURN_SHARE * len(slots)))
    churned = list(slots)
    for row, next_row in zip(rows, rows[1:] + rows[:1], strict=True):
        churned[row] = slots[next_row] | {name: slots[row][name] for name in SLOT_IDENTITY}
    return [ad | {"MyCurrentTime": int(ad["MyCurrentTime"]) + CHURN_SECONDS} for ad in churned]


def churn_jobs(rng, jobs):
    """Return the jobs with some clusters replaced by new ones, which come last and ask for other amounts of disk."""
    clusters = sorted({int(job["ClusterId"]) for job in jobs})
    replaced = set(rng.sample(clusters, int(CHURN_SHARE * len(clusters))))

    def resubmit(job):
        cluster = int(job["ClusterId"]) + clusters[-1]
        return job | {
            "ClusterId": cluster,
            "GlobalJobId": global_job_id(cluster, job["ProcId"]),
            "RequestDisk": int(job["RequestDisk"]) + cluster,
        }

    kept = [job for job in jobs if int(job["ClusterId"]) not in replaced]
    return kept + [resubmit(job) for job in jobs if int(job["ClusterId"]) in replaced]
