"""One policy on one plain dict at a time, as a web service would ask, beside `classad2` given the same dicts."""

from random import Random
from statistics import median

import pytest

import classad
from benchmarks.measure import time_call
from tests.support.oracle import classad2

REQUESTS = 20_000
POLICIES = {
    "values": 'role != "guest" && age >= 18 && active && (owner == "user7" || score > 0.5)',
    "a list": 'member("ops", groups) && age >= 18 && regexp("^user[1-4]", owner)',
}


def requests(keys):
    rng = Random(1)
    return [
        {
            "role": rng.choice(["admin", "staff", "guest"]),
            "age": rng.randrange(90),
            "active": rng.random() < 0.9,
            "owner": f"user{rng.randrange(10**6)}",
            "score": rng.random(),
            "groups": rng.sample(["ops", "dev", "hr", "lab", "web"], 3),
        }
        | {f"field{number}": rng.randrange(10**6) for number in range(keys - 6)}
        for _ in range(REQUESTS)
    ]


@pytest.mark.parametrize("keys", [6, 100])
@pytest.mark.parametrize("policy", POLICIES)
def test_a_policy_on_dicts_against_classad2(benchmark, record, policy, keys):
    oracle, dicts, peer_times = classad2(), requests(keys), []
    theirs, ours = oracle.ExprTree(POLICIES[policy]), classad.compile(POLICIES[policy])

    def their_answers():
        return [theirs.eval(oracle.ClassAd(each)) is True for each in dicts]

    def setup():
        peer_times.append(time_call(their_answers))

    answers = benchmark.pedantic(lambda: list(map(ours.test, dicts)), setup=setup, rounds=9, warmup_rounds=1)
    assert answers == their_answers() and 0 < sum(answers) < REQUESTS
    peer, own = (1e6 * seconds / REQUESTS for seconds in (median(peer_times), benchmark.stats.stats.median))
    record(f"A policy on {policy} in a dict of {keys} keys", peer, own, floor=1, unit="µs")
