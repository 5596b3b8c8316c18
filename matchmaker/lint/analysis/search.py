"""Looking for ads on which a formula is true: a seeded local search, judged by the real evaluator."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import Any, Final, TypeAlias

from classad.interpreter import evaluate
from classad.model import NUMBERS, UNDEFINED, Binary, Environment, Expr, Literal, Logical, Ref, Unary, is_true
from classad.syntax import unparse, walk
from matchmaker.lint.analysis.attributes import NOW, Attribute, describe
from matchmaker.lint.analysis.formulas import TRUE, every, formula, given, variables
from matchmaker.lint.analysis.ranges import Ranges, constant
from matchmaker.lint.analysis.refutation import impossible
from matchmaker.lint.findings import Witness

World: TypeAlias = dict[str, Any]
"""A value for each variable."""

RUN_TIME: Final = "slot.totaljobruntime"
_MOST_STEPS: Final = 60_000  # in parts judged
_MOST_MOVES: Final = 60
_SHORT: Final = 300
_MOST_CANDIDATES: Final = 24
_PLAUSIBLE: Final = {"Universe": (5, 13), "UserPrio": (500, 1e9), "Cpus": (1, 1024), "Memory": (1, 1e7)}
_OF_THE_OTHER_USER: Final = {"old.owner": "ana", "old.user": "ana@pool"}


def environment() -> Environment:
    return Environment(now=NOW, random=Random(0))


def in_step(tree: Expr) -> Expr:
    """For a claim's first job, on which all of the slot's clocks started together."""
    start = formula("now - slot.totaljobruntime", now=NOW)
    clocks = dict.fromkeys(
        ("slot.jobstart", "slot.enteredcurrentstate", "slot.enteredcurrentactivity"), start
    )
    return given(tree, clocks | {"now": Literal(NOW), "slot.totalclaimruntime": Ref(RUN_TIME)})


def usual(variable: str) -> Any:
    attribute = describe(variable)
    value = _OF_THE_OTHER_USER.get(variable, attribute.usual if attribute else None)
    return UNDEFINED if value is None else value


def value_in(tree: Expr, world: World) -> Any:
    """Variables that the world leaves out have their usual values."""
    tree = in_step(tree)
    ad = {name: Literal(world.get(name, usual(name))) for name in variables(tree)}
    return evaluate(tree, ad, None, environment())


def find(goal: Expr, run_time: int | None = None) -> World | None:
    """A world, as ordinary as can be, in which the goal is true. `run_time` fixes the job's."""
    pinned = {} if run_time is None else {RUN_TIME: run_time}
    goal = given(in_step(goal), pinned)
    # A long START is seldom what stands in the way, so the short conditions are tried first, by themselves.
    parts = _conjuncts(goal)
    short = [part for part in parts if sum(1 for _ in walk(part)) < _SHORT]
    if impossible(every(*short)):
        return None
    world = _Search(every(*short)).run()
    if world is not None and len(short) < len(parts):
        world = _Search(goal, world).run()
    return None if world is None else world | pinned


def _conjuncts(goal: Expr) -> list[Expr]:
    if type(goal) is Logical and goal.op == "&&" and len(goal.operands) < 20:
        return [part for operand in goal.operands for part in _conjuncts(operand)]
    return [goal]


class _Search:
    def __init__(self, goal: Expr, start: World | None = None) -> None:
        self.goal, self.random, self.environment = goal, Random(0), environment()
        self.ad = {name: Literal((start or {}).get(name, usual(name))) for name in variables(goal)}
        self.steps = _MOST_STEPS
        self.names: dict[int, frozenset[str]] = {}
        for node in reversed(list(walk(goal))):
            own = frozenset([node.name] if type(node) is Ref else [])
            self.names[id(node)] = own.union(*(self.names[id(child)] for child in node.children))
        # While a move is weighed, the parts that do not name its variable stay as they were.
        self.judged: dict[tuple[int, bool, bool], list[Expr]] = {}
        self.moving = ""
        self.ranges = Ranges()

    def run(self) -> World | None:
        for _ in range(_MOST_MOVES):
            self.moving, self.judged = "", {}
            if self.steps < 0 or not (faults := self._faults(self.goal, True)):
                break
            fault = self.random.choice(faults)
            names = variables(fault)
            names = names if len(names) <= 6 else self.random.sample(names, 6)
            moves = [(name, value) for name in names for value in self._candidates(name, fault)]
            if len(moves) > 3 * _MOST_CANDIDATES:
                moves = self.random.sample(moves, 3 * _MOST_CANDIDATES)
            if moves:
                costs = [self._cost(*move) for move in moves]
                stuck = min(costs) >= len(faults)
                name, value = self.random.choice(moves) if stuck else moves[costs.index(min(costs))]
                self.ad[name] = value
        if not self._true(self.goal):
            return None
        for name, value in list(self.ad.items()):
            self.ad[name] = Literal(usual(name))
            if self.ad[name] != value and not self._true(self.goal):
                self.ad[name] = value
        return {name: literal.value for name, literal in self.ad.items()}

    def _true(self, tree: Expr) -> bool:
        return is_true(evaluate(tree, self.ad, None, self.environment))

    def _cost(self, name: str, value: Literal) -> int:
        before, self.ad[name], self.moving = self.ad[name], value, name
        cost, self.ad[name] = len(self._faults(self.goal, True)), before
        return cost

    def _faults(self, node: Expr, wanted: bool, lenient: bool = False) -> list[Expr]:
        """The fewest parts that must change. If `lenient`, whatever is not true counts as false."""
        key = id(node), wanted, lenient
        if self.moving in self.names[id(node)]:
            return self._judge(node, wanted, lenient)
        if key not in self.judged:
            self.judged[key] = self._judge(node, wanted, lenient)
        return self.judged[key]

    def _judge(self, node: Expr, wanted: bool, lenient: bool) -> list[Expr]:
        self.steps -= 1
        match node:
            case Logical(op, operands):
                parts = [self._faults(operand, wanted, lenient) for operand in operands]
                if (op == "&&") == wanted:
                    return [fault for part in parts for fault in part]
                fewest = min(map(len, parts))
                return self.random.choice([part for part in parts if len(part) == fewest])
            case Unary("!", operand):
                return self._faults(operand, not wanted)
            case Binary("=?=" | "=!=" as op, Logical() as left, right) if right == TRUE:
                return self._faults(left, wanted == (op == "=?="), True)
        value = evaluate(node, self.ad, None, self.environment)
        good = is_true(value) == wanted and (wanted or lenient or type(value) in NUMBERS)
        return [] if good else [node] * (1 if node.children or type(node) is Ref else 100)

    def _candidates(self, name: str, fault: Expr) -> Iterator[Literal]:
        attribute, seen = describe(name), []
        for node in islice(walk(fault), _SHORT):
            self.steps -= node.depth
            if (cell := constant(self.ranges.of(node))) is not None:
                seen.append(cell.low)
            elif type(node) is Binary or (type(node) is Ref and node.name != name):
                seen.append(evaluate(node, self.ad, None, self.environment))
        numbers = [value for value in seen if type(value) in (int, float) and 0 < abs(value) < 1e15]
        words = [value for value in seen if type(value) is str]
        words += [part.strip("^$ ") for word in words for part in word.replace("|", ",").split(",")]
        near = [
            int(v) for n in numbers for v in (n + 1, n, n - 1, 2 * n, n / 2, 10 * n, 2000 * n, NOW - n - 1)
        ]
        truths = [True, False] if type(fault) is Ref else []
        values: list[Any] = [
            *truths,
            *words,
            1,
            2,
            0,
            64,
            *near,
            100_000,
            True,
            False,
            "other",
            UNDEFINED,
            usual(name),
        ]
        if attribute:
            values = [value for value in (*attribute.values, *values) if _is_plausible(attribute, value)]
        literals = list(dict.fromkeys(map(Literal, values)))
        more = literals[_MOST_CANDIDATES // 2 :]
        yield from literals[: _MOST_CANDIDATES // 2] + self.random.sample(
            more, min(len(more), _MOST_CANDIDATES // 2)
        )


def _is_plausible(attribute: Attribute, value: Any) -> bool:
    if value is UNDEFINED:
        return attribute.usual is None
    if type(value) is not {"string": str, "boolean": bool}.get(attribute.kinds[0], int):
        return False
    if type(value) is not int:
        return not attribute.values or value in attribute.values
    ending = next((ending for ending in _PLAUSIBLE if attribute.name.endswith(ending)), "")
    low, high = _PLAUSIBLE.get(ending, (attribute.low, min(attribute.high, 1 << 31)))
    return low <= value <= high


PARTS: Final = {"slot": "slot", "idle": "idle slot", "old": "running job", "job": "job"}


def witness(
    world: World, spelling: dict[str, str], confirmed: str = "the evaluator", **parts: str
) -> Witness:
    """It leaves out what is absent, unless nothing else is unusual."""
    if any(value != usual(name) for name, value in world.items()):
        world = {name: value for name, value in world.items() if value is not UNDEFINED}
    ads: dict[str, dict[str, str]] = {}
    for ad, part in (PARTS | parts).items():
        for variable, value in world.items():
            if variable.startswith(f"{ad}."):
                attribute, name = describe(variable), variable.partition(".")[2]
                spelled = attribute.name if attribute else spelling.get(name, name)
                ads.setdefault(part, {})[spelled] = unparse(Literal(value))
    return Witness(ads, confirmed)
