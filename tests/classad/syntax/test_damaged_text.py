"""The fuzzers' checks, on seeded damage to the fuzzers' first inputs."""

import random

import pytest

from tests.support.fuzzing import SEEDS, check_parser, check_scanner


def damaged(seeds, count):
    """Yield seeds in which some bytes are replaced by a random byte, or by a piece of another seed."""
    generator = random.Random(0)
    for _ in range(count):
        text, donor = generator.choice(seeds), generator.choice(seeds)
        at, start = generator.randrange(len(text)), generator.randrange(len(donor))
        patch = generator.choice([donor[start : start + generator.randrange(6)], generator.randbytes(1)])
        yield text[:at] + patch + text[at + generator.choice([0, 1, 3, len(text)]) :]


@pytest.mark.parametrize(("target", "check"), [("parser", check_parser), ("scanner", check_scanner)])
def test_damage_gives_an_answer_or_a_clean_error(target, check):
    for data in [*SEEDS[target], *damaged(SEEDS[target], 150)]:
        check(data)
