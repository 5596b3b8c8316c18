"""The expressions that stand for rules of HTCondor's."""

import itertools

from classad.interpreter import evaluate
from classad.syntax import parse
from matchmaker.negotiator.matching import JOBS_THAT_FIT


def test_the_jobs_that_fit_are_the_lesser_of_the_quotients_that_are_known():
    """It has no list, so that kernels can run it."""
    with_list = parse(
        "min({int(TARGET.Cpus) / int(MY.RequestCpus), int(TARGET.Memory) / int(MY.RequestMemory)})"
    )
    values = [parse(text) for text in ("0", "1", "7", "2.5", "undefined", "error", '"x"')]
    for wants_cpus, wants_memory, cpus, memory in itertools.product(values, repeat=4):
        ads = {"requestcpus": wants_cpus, "requestmemory": wants_memory}, {"cpus": cpus, "memory": memory}
        assert evaluate(JOBS_THAT_FIT, *ads) == evaluate(with_list, *ads), ads
