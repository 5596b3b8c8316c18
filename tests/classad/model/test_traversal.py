"""Splitting and rewriting trees."""

import pytest

from classad.model import Expr, Literal, Ref, conjuncts, names_in, own_attribute, substituted
from classad.syntax import parse, unparse


@pytest.mark.parametrize(
    ("source", "clauses"),
    [
        ("a", ["a"]),
        ("(a && (b && c)) && (d || e)", ["a", "b", "c", "d || e"]),
        ("a && b || c", ["a && b || c"]),
        ("!(a && b)", ["!(a && b)"]),
    ],
)
def test_conjuncts(source: str, clauses: list[str]) -> None:
    assert conjuncts(parse(source)) == [parse(clause) for clause in clauses]


def test_names_in_a_tree_leave_out_functions() -> None:
    assert names_in(parse("size(MY.Gpus) > Need")) == {"my", "gpus", "need"}


@pytest.mark.parametrize(
    ("source", "name"), [("Cpus", "cpus"), ("my.Cpus", "cpus"), ("TARGET.Cpus", None), (".Cpus", None)]
)
def test_own_attribute(source: str, name: str | None) -> None:
    assert own_attribute(parse(source)) == name


def test_substitution_does_not_search_what_it_put_in() -> None:
    tree = parse("a + f(b)")

    def replacement(node: Expr) -> Expr | None:
        return {Ref("a"): parse("(a * 2)"), Literal(2): Literal(3)}.get(node)

    result = substituted(tree, replacement)
    assert unparse(result) == "(a * 2) + f(b)"
    assert result.children[1] is tree.children[1]
