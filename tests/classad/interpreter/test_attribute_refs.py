"""The names that an expression reads."""

import pytest

from classad.interpreter import AttrRefsCache, attr_refs, has_computed_refs
from classad.syntax import parse


@pytest.mark.parametrize(
    ("source", "own", "target"),
    [
        ("MY.Cpus > 1 && (Memory > TARGET.RequestMemory || x)", {"cpus", "memory", "x"}, {"requestmemory"}),
        ("[a = 1; b = a + c].b + other.D", {"c"}, {"d"}),
        ("Gpu.Capability > 7", {"gpu"}, set()),
        ("CurrentTime > 0", set(), set()),
    ],
)
def test_own_names_are_told_from_those_of_the_target(source: str, own: set[str], target: set[str]) -> None:
    tree = parse(source)
    assert attr_refs(tree) == AttrRefsCache()[tree] == (own, target)


@pytest.mark.parametrize(
    "source", ["TARGET[Wanted]", 'a && MY["x"]', "EVAL(Text)", "size(MY)", "{TARGET}[0].x", "f(MY.parent).x"]
)
def test_names_that_are_computed_are_noticed(source: str) -> None:
    assert has_computed_refs(parse(source))


@pytest.mark.parametrize("source", ["TARGET.Gpu.Cap > MY.Need", "split(Name)[0]", "CurrentTime - [a = 1].a"])
def test_names_that_are_written_out_are_not_computed(source: str) -> None:
    assert not has_computed_refs(parse(source))
