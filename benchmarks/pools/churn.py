"""A pool one minute on, with a twentieth of its slots and jobs changed."""

import shutil
from random import Random

from matchmaker.bench.text_ads import read_ads, write_ads

SECONDS, SHARE = 60, 0.05
IDENTITY = ("Name", "Machine", "Serial", "SlotID")


def write_later(folder, destination, seed=1):
    """Some slots trade all but their names, and some clusters make way for new ones with other requests."""
    rng = Random(seed)
    shutil.copytree(folder, destination)
    slots, jobs = list(read_ads(folder / "slots.ads")), list(read_ads(folder / "jobs.ads"))
    rows = rng.sample(range(len(slots)), int(SHARE * len(slots)))
    for row, other in zip(rows, [slots[row] for row in rows[1:] + rows[:1]], strict=True):
        slots[row] = other | {name: slots[row][name] for name in IDENTITY}
    write_ads(
        destination / "slots.ads",
        (ad | {"MyCurrentTime": int(ad["MyCurrentTime"]) + SECONDS} for ad in slots),
    )
    clusters = sorted({int(job["ClusterId"]) for job in jobs})
    gone = set(rng.sample(clusters, int(SHARE * len(clusters))))

    def resubmitted(job):
        cluster = int(job["ClusterId"]) + clusters[-1]
        name = f'"ap1.example.org#{cluster}.{job["ProcId"]}#1"'
        return job | {
            "ClusterId": cluster,
            "GlobalJobId": name,
            "RequestDisk": int(job["RequestDisk"]) + cluster,
        }

    kept = [job for job in jobs if int(job["ClusterId"]) not in gone]
    write_ads(
        destination / "jobs.ads", kept + [resubmitted(job) for job in jobs if int(job["ClusterId"]) in gone]
    )
    return destination
