"""How a rule is declared: its check, its explanation, and a config on which it fires and one on which it does not.

A rule is a generator of findings, in the module of its family:

    @rule("CA044", bad="CLAIM_WORKLIFE = 5", good="CLAIM_WORKLIFE = 1200")
    def short_claim_worklife(context: LintContext) -> Iterator[Finding]:
        '''A claim ends before a second job can use it.

        Every job then waits for a negotiation cycle.
        '''
        if 0 < context.number("CLAIM_WORKLIFE") < 60:
            yield Finding(context.knob("CLAIM_WORKLIFE").place(), "no claim is reused", "allow 1200 seconds")

To add one:

1. Take the next free code. The function's name becomes the rule's name (`short-claim-worklife`) and its docstring
   the rule's documentation. Users select and silence rules by code and name, so neither may change later.
2. Read the config through the `LintContext`. To check how something is written, go through `expressions`,
   `each_node()` or `each_reference()`. To check what a daemon will do, use `effective_formula` and `number`:
   where the input leaves a value open they raise `UndeterminedKnob`, which ends the rule silently.
3. Prove what the message says. For "never", use `is_unsatisfiable`. For "can happen", use `find_model` and attach
   `build_witness`; if it is a preemption, have `replay` confirm it.
4. The tests check that the rule fires on `bad` and is silent on `good`. Add further cases, one a line, to the
   family's file in tests/matchmaker/lint/cases.
5. Run `matchmaker lint --explain all > docs/lint-rules.md`.

A new family is a module in this folder, with a line in `FAMILIES`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Final, TypeAlias

from classad import InputError
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Finding

Check: TypeAlias = Callable[[LintContext], Iterator[Finding]]


@dataclass(frozen=True)
class Rule:
    """A lint rule. `bad` is a config on which it fires, and `good` a near miss on which it is silent."""

    code: str
    check: Check
    bad: str
    good: str
    runs_last: bool = False
    """Whether it reports on what the other rules met."""

    @property
    def name(self) -> str:
        return self.check.__name__.replace("_", "-")

    @property
    def explanation(self) -> str:
        return inspect.getdoc(self.check) or ""

    @property
    def title(self) -> str:
        return self.explanation.partition("\n")[0]

    def matches(self, selector: str) -> bool:
        """Return whether a user means this rule by `selector`: its code, the start of its code, or its name."""
        return self.code.startswith(selector.upper()) or self.name == selector.lower()


_DECLARED: Final[dict[str, Rule]] = {}


def rule(code: str, *, bad: str, good: str, runs_last: bool = False) -> Callable[[Check], Check]:
    """Declare the decorated function as a rule."""

    def declare(check: Check) -> Check:
        assert code not in _DECLARED, f"{code} is taken"
        _DECLARED[code] = Rule(code, check, bad, good, runs_last)
        return check

    return declare


def declared_rules() -> list[Rule]:
    """Return the rules in the order of their codes."""
    return [_DECLARED[code] for code in sorted(_DECLARED)]


def rules_in(family: ModuleType) -> list[Rule]:
    return [each for each in declared_rules() if each.check.__module__ == family.__name__]


def rules_matching(selectors: Collection[str]) -> list[Rule]:
    """Return the rules that any of the selectors matches. One that matches none is an `InputError`."""
    rules = declared_rules()
    for selector in selectors:
        if not any(each.matches(selector) for each in rules):
            raise InputError(f"there is no rule {selector}")
    return [each for each in rules if any(map(each.matches, selectors))]
