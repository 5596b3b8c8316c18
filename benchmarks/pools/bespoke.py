"""5,000 static slots and about 3,000 jobs, of which nearly every one has Requirements of its own."""

from benchmarks.pools import campus
from benchmarks.pools.common import GeneratedPool, priority_ads, proc_ads, scaled, user_name


def generate(rng, scale):
    slots = scaled(5_000, scale)
    return GeneratedPool(
        campus.CONFIG,
        campus.slots(rng, slots, busy=0.5),
        jobs(rng, scaled(2_800, scale), hosts=slots // 8 + 1),
        priority_ads(rng, [user_name(number) for number in range(campus.USERS)]),
    )


def clauses(rng, hosts):
    """Return what workflow tools write into each job: measured sizes, and machines to avoid after a failure."""

    def host():
        return f"n{rng.randrange(hosts)}.example.org"

    return [
        f"KFlops > {rng.randrange(10**6, 3 * 10**6)}",
        f"TARGET.Disk > {rng.randrange(10**6, 3 * 10**7)} + RequestDisk",
        f"LoadAvg < {rng.uniform(0.4, 1):.4f}",
        f"KFlops * Cpus / {rng.randrange(500, 2000)} > Runtime / {rng.randrange(20, 90)}",
        f"TARGET.Memory / TARGET.Cpus >= {rng.randrange(500, 4000)}",
        f"(Scratch ?: 0) >= {rng.randrange(100)} || KeyboardIdle > {rng.randrange(60_000)}",
        " && ".join(f'Machine != "{host()}"' for _ in range(rng.randrange(1, 4))),
        f'!stringListMember(Machine, "{host()},{host()},{host()}")',
        f'stringListMember("pkg{rng.randrange(12)}", Software) || Lab == "lab{rng.randrange(10)}"',
        f'!regexp("^n{rng.randrange(hosts)}[0-9]?[.]", Machine)',
    ]


def jobs(rng, count, hosts):
    """Yield `count` clusters, nearly all of one job."""
    for cluster in range(1, count + 1):
        chosen = [f"({clause})" for clause in rng.sample(clauses(rng, hosts), rng.randrange(2, 5))]
        ad = campus.job(rng, cluster, rng.randrange(campus.USERS), chosen)
        yield from proc_ads(ad, 3 if rng.random() < 0.02 else 1)
