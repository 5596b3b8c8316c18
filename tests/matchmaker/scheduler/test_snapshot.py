"""`Pool.snapshot` reads the queue by column, and must give the ads that reading each job gives."""

import random

import pytest

from classad.syntax import parse, unparse
from matchmaker.scheduler import Ad, Pool

# Python takes 1, 1.0 and True to be equal. None hides the attribute of the job's cluster.
ENTRIES = [1, 1.0, True, "1", "é", -7, None, *map(parse, ["undefined", "{ 1,2 }", "Memory > Size"])]
NAMES = ["Size", "SIZE", "Sample", "Requirements", "Environment", "env"]


def texts(trees):
    return {name.lower(): unparse(tree) for name, tree in trees if name.lower() not in ("environment", "env")}


def assert_same_ads(pool):
    rows = pool.snapshot().jobs
    assert "Environment" not in rows and "Env" not in rows
    assert [texts(ad.spelled_trees()) for ad in rows] == [texts(job.spelled_trees()) for job in pool.jobs()]


@pytest.mark.parametrize("seed", range(10))
def test_each_job_has_its_own_attributes_over_its_clusters(tmp_path, seed):
    rng = random.Random(seed)

    def attributes():
        return {name: rng.choice(ENTRIES) for name in rng.sample(NAMES, rng.randrange(4))}

    def cluster(_):
        shared = Ad({"Owner": rng.choice(["ann", "bo"])} | attributes())
        return shared, [Ad(attributes()) for _ in range(rng.randrange(1, 9))]

    with Pool(tmp_path / "pool", create=True) as pool:
        for _ in range(6):
            pool.submit_ads(cluster)
        pool.remove(2)
        pool.hold(3, "4.0")
        pool.set_attribute("Sample", "Size + 1", "5.0")
        assert_same_ads(pool)


def test_running_jobs_have_what_the_scheduler_added(virtual):
    pool = virtual("NUM_CPUS = 2")
    pool.submit("executable = /bin/sleep\narguments = 1$(Process)\nenvironment = KEY=$(Process)\nqueue 5")
    pool.run(15)
    assert {job.status.name for job in pool.jobs()} == {"IDLE", "RUNNING"}
    assert_same_ads(pool)


def test_an_empty_queue_gives_no_jobs(tmp_path):
    with Pool(tmp_path / "pool", create=True) as pool:
        assert len(pool.snapshot().jobs) == 0
