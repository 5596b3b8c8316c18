"""1,000 static slots, of which each has a shape of `START` of its own, and 2,000 jobs in 400 clusters.

Half of the slots wait for a job attribute that is theirs alone. The rest have clauses that are drawn at random,
over different attributes and in different structures. One slot in four has a `Rank` of its own too.
"""

from benchmarks.pools import campus
from benchmarks.pools.common import GeneratedPool, priority_ads, proc_ads, scaled, user_clauses, user_name

TRAITS = 40  # the numbers that jobs may carry, as Trait0 and so on


def generate(rng, scale):
    count = scaled(1_000, scale)
    return GeneratedPool(
        campus.CONFIG,
        (slot | own_policy(rng, slot["Serial"]) for slot in campus.slots(rng, count, busy=0.5)),
        jobs(rng, scaled(400, scale), labs=count),
        priority_ads(rng, [user_name(number) for number in range(campus.USERS)]),
    )


def own_policy(rng, serial):
    wanted = f"TARGET.WantLab{serial} =?= true"
    if serial % 2:
        policy = {"Start": f"{wanted} || KeyboardIdle > {rng.randrange(60_000)}"}
    else:
        policy = {"Start": condition(rng, depth=3)}
    if serial % 4 == 1:
        policy["Rank"] = f"({wanted}) * 100 + (({clause(rng)}) =?= true) * 10"
    return policy


def condition(rng, depth):
    """Return clauses joined in a random structure that is at most `depth` deep."""
    if not depth:
        return clause(rng)
    form = rng.choice(["{} || {}", "{} || {} || {}", "{} && {}", "({}) =?= true ? {} : {}"])
    return form.format(*(f"({condition(rng, rng.randrange(depth))})" for _ in range(form.count("{}"))))


def clause(rng):
    trait, user = f"Trait{rng.randrange(TRAITS)}", user_name(rng.randrange(campus.USERS))
    return rng.choice(
        [
            f"(TARGET.{trait} ?: 0) < {rng.randrange(20, 100)}",
            f"isUndefined({trait}) || {trait} * Cpus > {rng.randrange(100)}",
            f"TARGET.Runtime < {rng.randrange(3600, 90_000)}",
            f"TARGET.RequestMemory / TARGET.RequestCpus <= {512 * rng.randrange(2, 16)}",
            f"TARGET.RequestDisk < Disk / {rng.randrange(1, 5)}",
            f"KeyboardIdle > {rng.randrange(60_000)}",
            f"LoadAvg < {rng.uniform(0.3, 1):.2f}",
            f"time() - EnteredCurrentState > {rng.randrange(20_000)}",
            "TARGET.Lab =?= MY.Lab",
            f'TARGET.Owner != "{user}"',
            f'!stringListMember(TARGET.Owner, "{user},{user_name(rng.randrange(campus.USERS))}")',
            f'regexp("^lab[{rng.randrange(5)}-{rng.randrange(5, 10)}]", TARGET.Lab)',
        ]
    )


def jobs(rng, clusters, labs):
    """Yield five jobs for each cluster. It asks for up to two labs, and has a few traits."""
    for cluster in range(1, clusters + 1):
        ad = campus.job(
            rng, cluster, rng.randrange(campus.USERS), user_clauses(rng, campus.CLAUSES, campus.SITES)
        )
        ad |= {f"WantLab{rng.randrange(labs) | 1}": "true" for _ in range(rng.randrange(3))}
        ad |= {f"Trait{number}": rng.randrange(100) for number in rng.sample(range(TRAITS), 3)}
        yield from proc_ads(ad, 5)
