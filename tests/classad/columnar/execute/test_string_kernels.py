"""The string kernels against the reference evaluator."""

import pytest

from classad import MISSING, AdTable, ClassAd
from classad.builtins import StringKernel
from classad.columnar import CompiledEvaluator
from classad.columnar.execute import STRING_KERNELS
from classad.syntax import parse
from tests.support.evaluators import assert_agrees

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


@pytest.mark.parametrize("more", [[], ["a\nb"], ["c\x01"]], ids=["lines", "a line break", "the mark"])
def test_string_kernels_over_many_distinct_strings(monkeypatch, more):
    served = set()

    def watched(trait, kernel):
        def run(*arguments):
            if (passing := kernel(*arguments)) is not None:
                served.add(trait)
            return passing

        return run

    for trait, kernel in STRING_KERNELS.items():
        monkeypatch.setitem(STRING_KERNELS, trait, watched(trait, kernel))
    compiled = CompiledEvaluator(AdTable.from_columns({"S": (STRINGS + more) * 2}))
    for source in CALLS:
        assert_agrees(compiled, parse(source), ClassAd({"T": "ab"}).trees)
    assert served == set(StringKernel) - ({StringKernel.REGEXP} if more else set())


def test_a_member_of_many_distinct_lists():
    lists = [f'{{"{word}", 7, undefined, "é"}}' for word in WORDS[:-2]] + [
        "{}",
        "{error}",
        "{{1}}",
        '{"a", 1 + 1}',
    ]
    others = ['"a"', "7", 'absTime("2020-01-01T00:00:00Z")', "undefined"]
    for sources in (lists[:-2] + others, lists):
        compiled = CompiledEvaluator(AdTable([*(ClassAd(f"[L = {source}]") for source in sources), {}]))
        for item in ('"a"', '"É"', '"é"', '"7"', '""', "7", "undefined"):
            assert_agrees(compiled, parse(f"member({item}, L)"))
        assert_agrees(compiled, parse('stringListMember("a", L)'))
