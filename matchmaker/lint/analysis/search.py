"""Searching for ads on which a formula is true.

This is a local search in the manner of WalkSAT. It starts from ordinary ads, picks a condition that is violated,
and changes whichever of its variables leaves the fewest violations. The real evaluator judges every step, so
what is found is true; the search is seeded, so it is the same each time.
"""

from __future__ import annotations

from itertools import islice
from random import Random
from typing import Any, Final, TypeAlias

from classad.interpreter import evaluate
from classad.model import NUMBERS, UNDEFINED, Binary, Environment, Expr, Literal, Logical, Ref, Unary, is_true
from classad.syntax import walk
from matchmaker.lint.analysis.attributes import NOW, StandardAttribute, standard_attribute
from matchmaker.lint.analysis.formulas import TRUE_LITERAL, all_of, parse_formula, substitute, variables
from matchmaker.lint.analysis.ranges import RangeAnalysis
from matchmaker.lint.analysis.refutation import is_unsatisfiable

Model: TypeAlias = dict[str, Any]
"""Values for a formula's variables. A variable that it leaves out has its typical value."""

RUN_TIME: Final = "slot.totaljobruntime"
"""The variable for how long the slot's job has run. The slot's other clocks are derived from it."""

MAX_NODE_VISITS: Final = 60_000
"""The budget of one search."""
MAX_MOVES: Final = 60
MAX_VARIABLES_PER_MOVE: Final = 6
MAX_VALUES_PER_VARIABLE: Final = 24
MAX_CANDIDATE_MOVES: Final = 3 * MAX_VALUES_PER_VARIABLE
MAX_SMALL_CONDITION: Final = 300
"""A condition of this many nodes is large: it is left until last, and only so many are read for their values."""
MAX_CHAIN_TO_SPLIT: Final = 20
"""A chain of this many `&&` operands is treated as one condition."""

_CONSTANT_VIOLATION_WEIGHT: Final = 100
"""No move can repair a violated constant, so any other branch of an `||` must look better."""
_PLAUSIBLE_BY_SUFFIX: Final = {
    "Universe": (5, 13),
    "UserPrio": (500, 1e9),
    "Cpus": (1, 1024),
    "Memory": (1, 1e7),
}
_RUNNING_JOBS_USER: Final = {"running.owner": "ana", "running.user": "ana@pool"}


def find_model(goal: Expr, run_time: int | None = None) -> Model | None:
    """Return values, as ordinary as possible, for which the goal is true; None if none were found.

    `run_time` fixes how long the slot's job has run. The model is empty if the goal reads no variable.
    """
    fixed = {} if run_time is None else {RUN_TIME: run_time}
    goal = substitute(_synchronise_clocks(goal), fixed)
    # A long START is seldom what stands in the way, so the small conditions are solved first, by themselves.
    conditions = _conditions(goal)
    small = [each for each in conditions if _is_small(each)]
    if is_unsatisfiable(all_of(*small)):
        return None
    model = _LocalSearch(all_of(*small), start={}).run()
    if model is not None and len(small) < len(conditions):
        model = _LocalSearch(goal, start=model).run()
    return None if model is None else model | fixed


def evaluate_in(formula: Expr, model: Model) -> Any:
    """Evaluate a formula with a model's values, and typical ones for the other variables."""
    formula = _synchronise_clocks(formula)
    return evaluate(formula, _as_ad(formula, model), None, _fixed_environment())


def typical_value(variable: str) -> Any:
    """Return a variable's value in an ordinary ad. The running job and the waiting one have different owners."""
    attribute = standard_attribute(variable)
    value = _RUNNING_JOBS_USER.get(variable, attribute.typical if attribute else None)
    return UNDEFINED if value is None else value


def _as_ad(formula: Expr, model: Model) -> dict[str, Literal]:
    return {name: Literal(model.get(name, typical_value(name))) for name in variables(formula)}


def _fixed_environment() -> Environment:
    return Environment(now=NOW, random=Random(0))


def _synchronise_clocks(formula: Expr) -> Expr:
    """Write all of the slot's clocks in terms of `RUN_TIME`, as they stand for the first job of a claim."""
    start = parse_formula("now - slot.totaljobruntime", now=NOW)
    timestamps = ("slot.jobstart", "slot.enteredcurrentstate", "slot.enteredcurrentactivity")
    clocks = {
        **dict.fromkeys(timestamps, start),
        "now": Literal(NOW),
        "slot.totalclaimruntime": Ref(RUN_TIME),
    }
    return substitute(formula, clocks)


def _conditions(goal: Expr) -> list[Expr]:
    """Split a goal at `&&`, except for long chains, which stay whole so as to count as large."""
    if type(goal) is Logical and goal.op == "&&" and len(goal.operands) < MAX_CHAIN_TO_SPLIT:
        return [condition for operand in goal.operands for condition in _conditions(operand)]
    return [goal]


def _is_small(condition: Expr) -> bool:
    return len(list(islice(walk(condition), MAX_SMALL_CONDITION))) < MAX_SMALL_CONDITION


def _variables_by_node(formula: Expr) -> dict[int, frozenset[str]]:
    """Return the variables that each subtree reads, by the id of its root."""
    found: dict[int, frozenset[str]] = {}
    for node in reversed(list(walk(formula))):
        own = frozenset([node.name] if type(node) is Ref else [])
        found[id(node)] = own.union(*(found[id(child)] for child in node.children))
    return found


class _LocalSearch:
    """One search for a model of `goal`. A move gives one variable a new value."""

    def __init__(self, goal: Expr, start: Model) -> None:
        self._goal = goal
        self._ad = _as_ad(goal, start)
        self._random = Random(0)
        self._environment = _fixed_environment()
        self._ranges = RangeAnalysis()
        self._budget = MAX_NODE_VISITS
        # While a move is tried, the subtrees that do not read its variable keep their violations.
        self._variables_of = _variables_by_node(goal)
        self._trial_variable = ""
        self._cache: dict[tuple[int, bool, bool], list[Expr]] = {}

    def run(self) -> Model | None:
        for _ in range(MAX_MOVES):
            self._trial_variable = ""
            self._cache.clear()
            if self._budget < 0 or not (violations := self._violations(self._goal, wanted=True)):
                break
            self._move(violations)
        if not self._goal_holds():
            return None
        self._restore_typical_values()
        return {variable: literal.value for variable, literal in self._ad.items()}

    def _goal_holds(self) -> bool:
        return is_true(evaluate(self._goal, self._ad, None, self._environment))

    def _move(self, violations: list[Expr]) -> None:
        """Pick a violation, and make the best move on its variables; a random one, if none is an improvement."""
        violation = self._random.choice(violations)
        names = self._at_most(MAX_VARIABLES_PER_MOVE, variables(violation))
        moves = [(name, value) for name in names for value in self._candidate_values(name, violation)]
        moves = self._at_most(MAX_CANDIDATE_MOVES, moves)
        if moves:
            costs = [self._count_violations_after(name, value) for name, value in moves]
            improves = min(costs) < len(violations)
            name, value = moves[costs.index(min(costs))] if improves else self._random.choice(moves)
            self._ad[name] = value

    def _at_most(self, limit: int, items: list[Any]) -> list[Any]:
        return items if len(items) <= limit else self._random.sample(items, limit)

    def _restore_typical_values(self) -> None:
        """Undo every change that the goal does not need, so that the model shows only what matters."""
        for variable, value in list(self._ad.items()):
            self._ad[variable] = Literal(typical_value(variable))
            if self._ad[variable] != value and not self._goal_holds():
                self._ad[variable] = value

    def _count_violations_after(self, variable: str, value: Literal) -> int:
        before = self._ad[variable]
        self._ad[variable] = value
        self._trial_variable = variable
        count = len(self._violations(self._goal, wanted=True))
        self._ad[variable] = before
        return count

    def _violations(self, node: Expr, wanted: bool, two_valued: bool = False) -> list[Expr]:
        """Return the fewest conditions under `node` that must change for it to be `wanted`.

        With `two_valued`, undefined and error count as false, as they do inside `holds` and `fails`.
        """
        if self._trial_variable in self._variables_of[id(node)]:
            return self._find_violations(node, wanted, two_valued)
        key = id(node), wanted, two_valued
        if key not in self._cache:
            self._cache[key] = self._find_violations(node, wanted, two_valued)
        return self._cache[key]

    def _find_violations(self, node: Expr, wanted: bool, two_valued: bool) -> list[Expr]:
        self._budget -= 1
        match node:
            case Logical(op, operands):
                by_operand = [self._violations(operand, wanted, two_valued) for operand in operands]
                needs_all = (op == "&&") == wanted
                if needs_all:
                    return [violation for violations in by_operand for violation in violations]
                fewest = min(map(len, by_operand))
                return self._random.choice([each for each in by_operand if len(each) == fewest])
            case Unary("!", operand):
                return self._violations(operand, not wanted)
            case Binary("=?=" | "=!=" as op, Logical() as condition, right) if right == TRUE_LITERAL:
                return self._violations(condition, wanted == (op == "=?="), two_valued=True)
        value = evaluate(node, self._ad, None, self._environment)
        if is_true(value) == wanted and (wanted or two_valued or type(value) in NUMBERS):
            return []
        return [node] if node.children or type(node) is Ref else [node] * _CONSTANT_VIOLATION_WEIGHT

    def _candidate_values(self, variable: str, violation: Expr) -> list[Literal]:
        """Return values to try for a variable: the most promising ones, and a random sample of the rest."""
        seen = self._values_in(violation, other_than=variable)
        booleans = [True, False] if type(violation) is Ref else []
        values = [*booleans, *_strings_like(seen), 1, 2, 0, 64, *_integers_near(seen)]
        values += [100_000, True, False, "other", UNDEFINED, typical_value(variable)]
        if attribute := standard_attribute(variable):
            values = [value for value in (*attribute.choices, *values) if _is_plausible(attribute, value)]
        literals = list(dict.fromkeys(map(Literal, values)))
        half = MAX_VALUES_PER_VARIABLE // 2
        best, rest = literals[:half], literals[half:]
        return best + self._random.sample(rest, min(len(rest), half))

    def _values_in(self, violation: Expr, other_than: str) -> list[Any]:
        """Return the present values of a condition's parts, which are what a variable is likely compared with."""
        values = []
        for node in islice(walk(violation), MAX_SMALL_CONDITION):
            self._budget -= node.depth
            if (constant := self._ranges.constant_of(node)) is not None:
                values.append(constant.low)
            elif type(node) is Binary or (type(node) is Ref and node.name != other_than):
                values.append(evaluate(node, self._ad, None, self._environment))
        return values


def _strings_like(values: list[Any]) -> list[Any]:
    """Return the strings among the values, and their items if they are string lists or patterns like `^a|b$`."""
    strings = [value for value in values if type(value) is str]
    return strings + [item.strip("^$ ") for text in strings for item in text.replace("|", ",").split(",")]


def _integers_near(values: list[Any]) -> list[int]:
    """Return the neighbours of each number, some multiples of it, and a timestamp just older than it."""
    numbers = [value for value in values if type(value) in (int, float) and 0 < abs(value) < 1e15]
    return [
        int(nearby)
        for n in numbers
        for nearby in (n + 1, n, n - 1, 2 * n, n / 2, 10 * n, 2000 * n, NOW - n - 1)
    ]


def _is_plausible(attribute: StandardAttribute, value: Any) -> bool:
    """Return whether a real ad might give the attribute this value, so that a reader would believe it."""
    if value is UNDEFINED:
        return attribute.typical is None
    if type(value) is not {"string": str, "boolean": bool}.get(attribute.types[0], int):
        return False
    if type(value) is not int:
        return not attribute.choices or value in attribute.choices
    for suffix, (low, high) in _PLAUSIBLE_BY_SUFFIX.items():
        if attribute.name.endswith(suffix):
            return low <= value <= high
    return attribute.low <= value <= min(attribute.high, 1 << 31)
