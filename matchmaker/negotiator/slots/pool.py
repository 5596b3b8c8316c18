"""The slots of one cycle: normalised, weighed, trimmed, and told who occupies them."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from classad.columnar import (
    MISSING,
    AdTable,
    Column,
    ColumnValues,
    EvaluatorFactory,
    Numbers,
    Rows,
    TableEvaluator,
    all_rows,
    to_indices,
    to_mask,
    to_rows,
)
from classad.interpreter import AttrRefsCache
from classad.model import Datum, Environment, Expr
from classad.syntax import parse_shared as parse
from matchmaker.config import Policy
from matchmaker.negotiator.transitive_refs import Reach, reach, scalar_expressions
from matchmaker.snapshot import problem_in

# With preemption off, the negotiator fetches only these of a claimed slot, and what they refer to.
_FETCHED_IF_CLAIMED: Final = (
    *("name", "state", "activity", "mytype", "myaddress", "startdipaddr", "partitionableslot"),
    *("accountinggroup", "remoteuser", "requirements", "slotweight", "concurrencylimits"),
)
OCCUPANTS: Final = ("PreemptingAccountingGroup", "PreemptingUser", "AccountingGroup", "RemoteUser")
SAVED_REQUIREMENTS: Final = "SavedRequirements"


def _is_number(name: str) -> str:
    return f"(isInteger({name}) || isReal({name}) || isBoolean({name}))"


def first_string(names: Iterable[str]) -> Expr:
    return parse("".join(f"isString({name}) ? {name} : " for name in names) + "undefined")


@dataclass(slots=True)
class SlotMemory:
    """What outlives a cycle."""

    preparing: TableEvaluator | None = None
    matching: TableEvaluator | None = None
    mentions: AttrRefsCache = field(default_factory=AttrRefsCache)
    named: tuple[Column, list[Datum], Numbers] | None = None

    def fallback_counts(self) -> Counter[Expr]:
        """How often each expression has gone to the reference evaluator."""
        return sum(
            (Counter(each.fallback_counts) for each in (self.preparing, self.matching) if each),
            Counter[Expr](),
        )


class Slots:
    """`version` is a new object whenever the table changes, and `remaining` shrinks as slots are given out."""

    def __init__(
        self,
        ads: AdTable,
        policy: Policy,
        environment: Environment,
        factory: EvaluatorFactory,
        memory: SlotMemory,
    ) -> None:
        self.ads, self.policy, self.environment, self.factory = ads, policy, environment, factory
        self.mentions, self._memory = memory.mentions, memory
        self.count, self.version = len(ads), object()
        self.everyone = all_rows(self.count)
        self.warnings: list[str] = []
        self.evaluator = memory.preparing = memory.preparing or factory(ads, environment)
        self.evaluator.update(ads, environment)
        self.alone = self.evaluator.against()
        self.visible = self._named_once(memory)
        if policy.slot_constraint:
            self.visible &= self.alone.true_rows(policy.slot_constraint)
        self.partitionable = self.where("PartitionableSlot")
        self._normalise()
        weights = self.alone.numbers(parse("SlotWeight"), default=1.0)
        self.weights: Numbers = (
            np.where(weights >= 0, weights, 1.0) if policy.weighs_slots else np.ones(self.count)
        )
        self._measure()
        self.remaining = self.matchable = self.visible & ~self._trimmed()

    @property
    def table(self) -> AdTable:
        return self.evaluator.table

    def where(self, condition: str) -> Rows:
        return self.alone.true_rows(parse(condition))

    def numbers(self, source: str, default: float) -> Numbers:
        return self.alone.numbers(parse(source), default=default)

    def set_columns(
        self, columns: Mapping[str, ColumnValues], environment: Environment | None = None
    ) -> None:
        self.evaluator.update(self.table.with_columns(columns), environment)
        self.version = object()

    def begin_matching(self, columns: Mapping[str, ColumnValues]) -> None:
        """Change to an evaluator that sees only finished tables, so that its plans outlive the cycle."""
        table, memory = self.table.with_columns(columns), self._memory
        self.evaluator = memory.matching = memory.matching or self.factory(table, self.environment)
        self.evaluator.update(table, self.environment)
        self.alone, self.version = self.evaluator.against(), object()

    def set_row(self, row: int, values: Mapping[str, object]) -> None:
        self.evaluator.update(self.table.with_changes({row: values}))
        self.version = object()

    def _named_once(self, memory: SlotMemory) -> Rows:
        """A collector drops an ad with no name, and keeps the last of two with one."""
        column = self.ads.column("Name")
        if (
            memory.named is None
            or not memory.named[0].same_as(column)
            or "name" in self.ads.names_with_expressions()
        ):
            names: list[Any] = column.strings()
            if None in names:
                names = self.alone.values(parse("Name")).datums
            last = {name: row for row, name in enumerate(names) if type(name) is str}
            order = np.full(self.count, -np.inf)
            order[[last[name] for name in sorted(last)]] = -np.arange(len(last))
            memory.named = column, names, order
        self.names: list[str] = memory.named[1]  # type: ignore[assignment]
        self.name_order = memory.named[2]
        skipped = np.isinf(self.name_order)
        for row in np.flatnonzero(skipped).tolist():
            fault = "the Name of a later one" if type(self.names[row]) is str else "no Name"
            self.warnings.append(str(problem_in(self.ads, row, "slot", f"has {fault}, and is skipped")))
        return to_rows(~skipped)

    def _normalise(self) -> None:
        ads, policy = self.ads, self.policy
        columns: dict[str, ColumnValues] = {
            name: Column.constant(tree, self.count)
            for name, tree in {"MachineMatchCount": 0, **policy.match_exprs}.items()
        }
        self.overridden = ads.rows_with("NegotiatorRequirements")
        if self.overridden:
            columns[SAVED_REQUIREMENTS] = ads.column("Requirements")
            columns["Requirements"] = _overlaid(
                ads, "Requirements", self.overridden, ads.column("NegotiatorRequirements")
            )
        unweighed = self.everyone if policy.forces_slot_weight else self.where(f"!{_is_number('SlotWeight')}")
        if unweighed:
            columns["SlotWeight"] = _overlaid(
                ads, "SlotWeight", unweighed, Column.constant(policy.slot_weight, self.count)
            )
        if policy.preemption and (awaited := self.where(_is_number("PreemptingRank"))):
            columns["CurrentRank"] = _overlaid(ads, "CurrentRank", awaited, ads.column("PreemptingRank"))
        self.set_columns(columns)

    @cached_property
    def _cut_down(self) -> Rows:
        return 0 if self.policy.preemption else self.where('State == "Claimed"') & ~self.partitionable

    @cached_property
    def reach(self) -> Reach:
        """What the ads refer to, as far as the negotiator has fetched them."""
        roots = dict.fromkeys(scalar_expressions(self.table), self.visible & ~self._cut_down)
        return reach(self.table, roots | dict.fromkeys(_FETCHED_IF_CLAIMED, self.visible), self.mentions)

    def _measure(self) -> None:
        visible, counted, policy = to_mask(self.visible, self.count), self.visible, self.policy
        if policy.pool_size_constraint:
            counted &= self._as_fetched(policy.pool_size_constraint)
        mask = to_mask(counted, self.count)
        ghosts = np.where(to_mask(self._cut_down, self.count), 1.0, self.numbers("GhostMultiplier", 1.0))
        sizes = self.weights * ghosts if policy.weighs_slots else self.weights
        self.pool_size = self.group_pool_size = float(sizes[mask].sum())
        self.least_weight = float(sizes[visible].min(initial=np.inf))
        if not policy.weighs_slots:
            self.group_pool_size = float(
                self.numbers("PartitionableSlot =?= true ? Cpus : 1", 1.0)[mask].sum()
            )

    def _as_fetched(self, constraint: Expr) -> Rows:
        if not self._cut_down:
            return self.alone.true_rows(constraint)
        missing = Column.absent(self.count)
        hidden = {
            name: _overlaid(self.table, name, self._cut_down & ~self.reach.rows[name], missing)
            for name in self.mentions[constraint].own
        }
        return self.factory(self.table.with_columns(hidden), self.environment).against().true_rows(constraint)

    def _trimmed(self) -> Rows:
        policy, claimed = self.policy, self.where('State == "Claimed"')
        if not policy.preemption:
            trimmed = (claimed | self.where('State == "Preempting"')) & ~self.partitionable
        else:
            trimmed = 0 if policy.early_preemption else self.where("int(RetirementTimeRemaining) > 0")
        if claimed & self.partitionable:
            elsewhere = 0 if policy.matches_working_cm_slots else self.where("isString(WorkingCM)")
            trimmed |= claimed & self.partitionable & (self.where("!WantMatching") | elsewhere)
        if policy.shutdown_threshold > 0:
            later = Column.constant(self.environment.time() + policy.shutdown_threshold, self.count)
            pairing = self.factory(
                self.table.with_columns({"CurrentTime": later}), self.environment
            ).against()
            trimmed |= pairing.true_rows(
                parse(f"{_is_number('DaemonShutdownFast')} ? DaemonShutdownFast : DaemonShutdown")
            )
        return trimmed

    def labels(self, expr: Expr, rows: Rows) -> tuple[list[str], NDArray[np.intp]]:
        """The distinct strings that `expr` gives in `rows`, and each row's index among them, or -1."""
        if not rows:
            return [], np.full(self.count, -1)
        values, codes = self.alone.values(expr).distinct()
        names = [value for value in values if isinstance(value, str)]
        counter = itertools.count()
        numbers = np.array([next(counter) if isinstance(value, str) else -1 for value in values], np.intp)
        return names, np.where(to_mask(rows, self.count), numbers.take(codes), -1)

    @cached_property
    def _distinct_weights(self) -> tuple[list[float], dict[int, Rows]]:
        return np.unique(self.weights).tolist(), {}

    def affordable(self, used: float, limit: float) -> Rows:
        """The limit test. Any positive limit buys one slot, of any size."""
        weights, rows = self._distinct_weights
        if (used <= 0 < limit) or not weights or used + weights[-1] <= limit:
            return self.everyone
        count = bisect.bisect(weights, limit, key=used.__add__)
        if count not in rows:
            rows[count] = to_rows(self.weights < weights[count])
        return rows[count]

    def is_read(self, name: str, elsewhere: Set[str]) -> bool:
        return name.lower() in elsewhere or name.lower() in self.reach.outside


def _overlaid(table: AdTable, name: str, rows: Rows, values: Column) -> Column:
    indices = to_indices(rows)
    trees = [values.tree(code) or MISSING for code in values.codes[indices].tolist()]
    return table.column(name).changed(indices.tolist(), trees)
