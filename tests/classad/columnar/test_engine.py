"""The compiled evaluator against the reference, where it remembers, batches or takes a shortcut."""

import random

import numpy as np
import pytest

from classad import MISSING, AdTable, ClassAd, Environment, ExprTree, evaluator
from classad.columnar import shortcuts
from classad.columnar.engine import CompiledEvaluator
from classad.columnar.protocol import Side
from classad.columnar.rows import to_mask
from classad.operators import is_true
from classad.syntax import parse
from tests.support.generator import NAMES, Generator
from tests.support.oracle import spelled


def assert_agrees(compiled, tree, other=None, environment=Environment()):  # noqa: B008
    table = compiled.table
    expected = [evaluator.evaluate(tree, ad.trees, other, environment) for ad in table]
    pairing = compiled.against(other)
    assert list(map(spelled, pairing.values(tree, Side.ROWS).datums)) == list(map(spelled, expected))
    assert to_mask(pairing.true_rows(tree), len(table)).tolist() == list(map(is_true, expected))


@pytest.mark.parametrize("seed", range(4))
def test_nothing_stale_survives_an_update(seed):
    generator = Generator(seed)
    choice = generator.random.choice
    table, other = AdTable(map(ClassAd, generator.ads(20))), ClassAd(generator.ads(1)[0]).trees
    trees = [parse(generator.expression(depth=2)) for _ in range(10)] + [parse("time() - Cpus > 3")]

    def changed(table):
        kind = choice(list(NAMES))
        values = [MISSING, ExprTree(generator.literal(kind)), ExprTree(generator.expression(kind, 1))]
        return table.with_changes(
            {row: {choice(NAMES[kind]): choice(values)} for row in range(0, len(table), 2)}
        )

    def grown(table):
        return table.append(map(ClassAd, generator.ads(3)))

    compiled = CompiledEvaluator(table)
    for now, change in enumerate([changed, changed, grown, changed, lambda t: t.drop([0, 5]), lambda t: t]):
        compiled.update(table := change(table), environment := Environment(now=now))
        for tree in trees:
            assert_agrees(compiled, tree, other, environment)


WORDS = ["a", "A", "ab", "b", "a,b", "B, c", " a ", "a;b", "é", "É", "a.b", "1", "12", "", ",", "a\r", "b-a"]
STRINGS = [*WORDS, *(word + "x" for word in WORDS), 7, None, MISSING]
PATTERNS = [
    "a",
    "^a",
    "b$",
    "^$",
    "",
    "a|^b",
    r"a\\.b",
    r"\\d+$",
    "[a-c]x?$",
    "^.$",
    "a.*",
    r"\\ba",
    "(",
    "x*",
    "é",
]
UNBOUND_PATTERNS = ["[^a]", r"a\\s", "(?s)a.", r"\\Aa", r"a\\z", r"[\\t-z]b", "a(?!.)"]
CALLS = [
    *(f'regexp("{p}", S{options})' for p in PATTERNS + UNBOUND_PATTERNS for options in ("", ', "i"')),
    *(
        f"stringList{case}Member({arguments}{delimiters})"
        for case in ("", "I")
        for arguments in ('S, "a, b;ab,É"', '"a", S', '"", S', 'S, ""', '" a", S')
        for delimiters in ("", ', ";"', ', ""', ", 1")
    ),
    *(
        f"member(S, {items})"
        for items in ('{"a", "É", 7}', "{}", '{undefined, "b", error}', '{strcat("a", "b")}')
    ),
    'member(S, {T, "b"})',
    'regexp(S, "ab")',
]


@pytest.mark.parametrize("more", [[], ["a\nb"]], ids=["lines", "a line break"])
def test_shortcuts_over_many_distinct_strings(monkeypatch, more):
    taken = set()

    def watched(find):
        def finding(name, *arguments):
            if (found := find(name, *arguments)) is not None:
                taken.add(name)
            return found

        return finding

    monkeypatch.setattr(shortcuts, "SHORTCUTS", {name: watched(f) for name, f in shortcuts.SHORTCUTS.items()})
    compiled = CompiledEvaluator(AdTable.from_columns({"S": (STRINGS + more) * 2}))
    for source in CALLS:
        assert_agrees(compiled, parse(source), ClassAd({"T": "ab"}).trees)
    assert taken == shortcuts.SHORTCUTS.keys() - ({"regexp"} if more else set())


@pytest.mark.parametrize("shapes", [3, 20, pytest.param(120, marks=pytest.mark.long)])
def test_a_column_of_many_different_expressions(shapes):
    generator = Generator(shapes)
    forms = [generator.expression("boolean", 2) for _ in range(shapes)]
    ads = [
        ClassAd(f'{text[:-1]}; Policy = {forms[row % shapes]} || TARGET.Cpus > {row} || Site == "{row}"]')
        for row, text in enumerate(generator.ads(120))
    ]
    compiled = CompiledEvaluator(AdTable(ads))
    for other in generator.ads(3):
        assert_agrees(compiled, parse("Policy"), ClassAd(other).trees)


def test_random_is_drawn_for_each_row_and_each_time():
    compiled = CompiledEvaluator(AdTable([{"a": 1}] * 50), Environment(random=random.Random(0)))
    draws = [compiled.against().values(parse("a + random(1000000000)")).datums for _ in range(2)]
    assert len({*draws[0], *draws[1]}) == 100


@pytest.mark.parametrize("count", [0, 1, 5, 200])
def test_the_best_rows(count):
    keys = tuple(np.random.default_rng(0).integers(0, 3, (2, 300)).astype(float))
    rows = random.Random(0).getrandbits(300)
    expected = sorted((r for r in range(300) if rows >> r & 1), key=lambda r: (-keys[0][r], -keys[1][r]))
    assert CompiledEvaluator(AdTable([{}] * 300)).best(rows, keys, count) == expected[:count]
