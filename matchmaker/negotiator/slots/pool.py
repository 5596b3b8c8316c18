"""The slots of one cycle: their ads normalised, the pool measured, and unavailable slots trimmed."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final, NamedTuple

import numpy as np

from classad.columnar import (
    AdTable,
    Column,
    ColumnValues,
    EvaluatorFactory,
    Indices,
    Numbers,
    RowSet,
    TableEvaluator,
    all_rows,
    to_indices,
    to_mask,
    to_row_set,
)
from classad.interpreter import AttrRefsCache
from classad.model import Environment, Expr, ListExpr
from classad.syntax import parse_shared
from matchmaker.config import Policy
from matchmaker.negotiator.transitive_refs import TransitiveRefs, follow_refs
from matchmaker.snapshot import error_at_ad

SAVED_REQUIREMENTS: Final = "SavedRequirements"
"""Where a slot's own `Requirements` are kept while its `NegotiatorRequirements` stand in for them."""

# With preemption off, the negotiator fetches only these attributes of a claimed slot, and what they refer to.
_FETCHED_IF_CLAIMED: Final = (
    *("name", "state", "activity", "mytype", "myaddress", "startdipaddr", "partitionableslot"),
    *("accountinggroup", "remoteuser", "requirements", "slotweight", "concurrencylimits"),
)


class SlotLabels(NamedTuple):
    """A string, or none, for each slot."""

    strings: list[str]  # the distinct ones
    indices: Indices  # for each slot, its string's index in `strings`, or -1


class _SlotNames(NamedTuple):
    column: Column  # the one that these were worked out from
    evaluated: (
        list[Any] | None
    )  # unless all are literals; anything but a string means that the slot has no name
    order: Numbers  # larger for an earlier name; minus infinity for a slot that is skipped


class _PoolSize(NamedTuple):
    for_submitters: float
    for_groups: float
    min_weight: float


@dataclass(slots=True)
class SlotCache:
    """What one cycle's `SlotPool` leaves for the next to use.

    One evaluator sees the table while it is being prepared. The other sees it only when it is finished, so
    that its plans stay valid from cycle to cycle.
    """

    preparing: TableEvaluator | None = None
    matching: TableEvaluator | None = None
    refs: AttrRefsCache = field(default_factory=AttrRefsCache)
    names: _SlotNames | None = None

    def fallback_counts(self) -> Counter[Expr]:
        """Return how often each expression has gone to the reference evaluator, in all cycles so far."""
        evaluators = (self.preparing, self.matching)
        return sum((Counter(each.fallback_counts) for each in evaluators if each), Counter[Expr]())


class SlotPool:
    """The slot ads of one cycle. A slot is known by its row, and a set of slots is a bit set of rows."""

    def __init__(
        self,
        ads: AdTable,
        policy: Policy,
        environment: Environment,
        factory: EvaluatorFactory,
        cache: SlotCache,
    ) -> None:
        self.policy, self.environment, self.factory = policy, environment, factory
        self.refs, self._cache = cache.refs, cache
        self.ads = ads  # as the startds advertise them
        self.table = ads  # as the negotiator has changed them so far
        self.version = object()  # a new object whenever `table` changes
        self.count = len(ads)
        self.all_rows = all_rows(self.count)
        self.evaluator = cache.preparing = cache.preparing or factory(ads, environment)
        self.evaluator.update(ads, environment)
        self.without_job = self.evaluator.against()

        cache.names = self._read_names(cache.names)
        self._names = cache.names
        self.name_order = cache.names.order
        skipped = np.isinf(self.name_order)
        self.warnings = [self._skip_warning(row) for row in np.flatnonzero(skipped).tolist()]
        self.visible = to_row_set(~skipped)  # the slots that the negotiator fetches from the collector
        if policy.slot_constraint:
            self.visible &= self.without_job.true_rows(policy.slot_constraint)

        self.partitionable = self.where("PartitionableSlot")
        self.with_negotiator_requirements = ads.rows_with("NegotiatorRequirements")
        self.set_columns(self._normalised_columns())
        self.weights = self._weights()
        self.pool_size, self.group_pool_size, self.min_weight = self._measure()
        self.matchable = self.visible & ~self._trimmed()
        self.remaining = self.matchable  # shrinks as slots are given out
        self.offline = self.where("Offline")
        self.rematchable = self.where("WantAdRevaluate")  # these stay in the cycle when they are matched
        self.may_refuse = self.partitionable | self.where("Draining")  # their startds may turn a claim down
        self._open_to: dict[str, RowSet] = {}

    @cached_property
    def names(self) -> list[str]:
        """Every slot's name. In a large pool, `names_of` a few rows is much quicker."""
        return self.names_of(np.arange(self.count))

    def names_of(self, rows: Indices) -> list[str]:
        column, evaluated, _ = self._names
        names: list[Any] = (
            column.take(rows).strings() if evaluated is None else [evaluated[row] for row in rows]
        )
        return names

    def where(self, condition: str) -> RowSet:
        """Return the slots in which a condition is true, without a job."""
        return self.without_job.true_rows(parse_shared(condition))

    def numbers(self, source: str, default: float) -> Numbers:
        """Return an expression's value in each slot, without a job, and `default` where it is no number."""
        return self.without_job.numbers(parse_shared(source), default=default)

    def labels(self, expr: Expr, rows: RowSet) -> SlotLabels:
        """Return the string that an expression gives in each of `rows`. The other slots get none."""
        if not rows:
            return SlotLabels([], np.full(self.count, -1))
        values, value_of_row = self.without_job.values(expr).distinct()
        strings = [value for value in values if isinstance(value, str)]
        counter = itertools.count()
        index = np.array([next(counter) if isinstance(value, str) else -1 for value in values], np.intp)
        return SlotLabels(strings, np.where(to_mask(rows, self.count), index.take(value_of_row), -1))

    def open_to(self, schedd: str) -> RowSet:
        """Return all slots but the pslots that another schedd has claimed, and dslots that their pslot stands for."""
        if schedd not in self._open_to:
            closed = (
                self.where("DynamicSlot && PslotRollupInformation") if self.policy.pslot_preemption else 0
            )
            if self.partitionable and "RemoteScheddName" in self.table:
                names, index = self.labels(parse_shared("RemoteScheddName"), self.partitionable)
                own_index = names.index(schedd) if schedd in names else -1
                closed |= to_row_set((index >= 0) & (index != own_index))
            self._open_to[schedd] = self.all_rows & ~closed
        return self._open_to[schedd]

    def within_limit(self, used: float, limit: float) -> RowSet:
        """Return the slots that a submitter can take, having `used` some weight, without passing `limit`.

        Any positive limit buys a first slot, of any weight. If all slots pass, this is `all_rows` itself.
        """
        weights, lighter_slots = self._distinct_weights
        if (used <= 0 < limit) or not weights or used + weights[-1] <= limit:
            return self.all_rows
        too_heavy = bisect.bisect(weights, limit, key=used.__add__)
        if too_heavy not in lighter_slots:
            lighter_slots[too_heavy] = to_row_set(self.weights < weights[too_heavy])
        return lighter_slots[too_heavy]

    @cached_property
    def _distinct_weights(self) -> tuple[list[float], dict[int, RowSet]]:
        """The weights in ascending order, and a cache of the slots that are lighter than each, by its index."""
        return np.unique(self.weights).tolist(), {}

    @cached_property
    def references(self) -> TransitiveRefs:
        """What the slot ads refer to, in those of their attributes that the negotiator fetches."""
        roots = dict.fromkeys(_scalar_expressions(self.table), self.visible & ~self._fetched_in_part)
        roots |= dict.fromkeys(_FETCHED_IF_CLAIMED, self.visible)
        return follow_refs(self.table, roots, self.refs)

    def set_columns(
        self, columns: Mapping[str, ColumnValues], environment: Environment | None = None
    ) -> None:
        """Set attributes in every slot. Passing the environment also forgets what its functions returned."""
        self.table = self.table.with_columns(columns)
        self.evaluator.update(self.table, environment)
        self.version = object()

    def set_row(self, row: int, values: Mapping[str, object]) -> None:
        """Set attributes in one slot."""
        self.table = self.table.with_changes({row: values})
        self.evaluator.update(self.table)
        self.version = object()

    def begin_matching(self, columns: Mapping[str, ColumnValues]) -> None:
        """Finish the table with these last attributes, and change to the evaluator that does the matching."""
        self.table, cache = self.table.with_columns(columns), self._cache
        self.evaluator = cache.matching = cache.matching or self.factory(self.table, self.environment)
        self.evaluator.update(self.table, self.environment)
        self.without_job = self.evaluator.against()
        self.version = object()

    def _read_names(self, cached: _SlotNames | None) -> _SlotNames:
        """Find each slot's name. Like a collector, skip an ad that has none, and the first of two with one."""
        column = self.ads.column("Name")
        if cached and cached.column.same_as(column) and "name" not in self.ads.names_with_expressions():
            return cached
        names, rows = None, column.rows_by_string()
        if rows is None:  # some name is missing, is an expression, or is repeated
            names = self.without_job.values(parse_shared("Name")).datums
            last_row = {name: row for row, name in enumerate(names) if type(name) is str}
            rows = np.array([last_row[name] for name in sorted(last_row)], np.intp)
        order = np.full(self.count, -np.inf)
        order[rows] = -np.arange(len(rows))
        return _SlotNames(column, names, order)

    def _skip_warning(self, row: int) -> str:
        fault = "the Name of a later one" if type(self.names[row]) is str else "no Name"
        return str(error_at_ad(self.ads, row, "slot", f"has {fault}, and is skipped"))

    def _normalised_columns(self) -> dict[str, ColumnValues]:
        """Return the attributes that the negotiator adds to the slot ads, or replaces, as it fetches them."""
        ads, policy = self.ads, self.policy
        columns: dict[str, ColumnValues] = {
            name: Column.constant(tree, self.count)
            for name, tree in {"MachineMatchCount": 0, **policy.match_exprs}.items()
        }

        def replace(name: str, rows: RowSet, values: Column) -> None:
            columns[name] = ads.column(name).overlaid(to_indices(rows), values)

        if self.with_negotiator_requirements:
            columns[SAVED_REQUIREMENTS] = ads.column("Requirements")
            replace("Requirements", self.with_negotiator_requirements, ads.column("NegotiatorRequirements"))
        unweighed = self.all_rows if policy.forces_slot_weight else self.where(f"!{_is_number('SlotWeight')}")
        if unweighed:
            replace("SlotWeight", unweighed, Column.constant(policy.slot_weight, self.count))
        if policy.preemption and (being_preempted := self.where(_is_number("PreemptingRank"))):
            replace("CurrentRank", being_preempted, ads.column("PreemptingRank"))
        return columns

    def _weights(self) -> Numbers:
        if not self.policy.weighs_slots:
            return np.ones(self.count)
        weights = self.numbers("SlotWeight", 1.0)
        if self.policy.has_groups and (infinite := self.visible & to_row_set(weights == np.inf)):
            cause = "has an infinite SlotWeight, of which no group's quota can be worked out"
            raise error_at_ad(self.ads, int(to_indices(infinite)[0]), "slot", cause)
        return np.where(weights >= 0, weights, 1.0)

    @cached_property
    def _fetched_in_part(self) -> RowSet:
        """The slots of which the negotiator sees only `_FETCHED_IF_CLAIMED`."""
        return 0 if self.policy.preemption else self.where('State == "Claimed"') & ~self.partitionable

    def _measure(self) -> _PoolSize:
        """Return the weight that there is to share out. Slots count in every state, even if trimmed."""
        policy, counted = self.policy, self.visible
        if policy.pool_size_constraint:
            counted &= self._where_as_fetched(policy.pool_size_constraint)
        is_counted = to_mask(counted, self.count)
        if policy.weighs_slots:
            ghosts = self.numbers("GhostMultiplier", 1.0)
            sizes = self.weights * np.where(to_mask(self._fetched_in_part, self.count), 1.0, ghosts)
            sizes_for_groups = sizes
        else:
            sizes = self.weights
            sizes_for_groups = self.numbers("PartitionableSlot =?= true ? Cpus : 1", 1.0)
        return _PoolSize(
            for_submitters=float(sizes[is_counted].sum()),
            for_groups=float(sizes_for_groups[is_counted].sum()),
            min_weight=float(sizes[to_mask(self.visible, self.count)].min(initial=np.inf)),
        )

    def _where_as_fetched(self, constraint: Expr) -> RowSet:
        """Return the slots that meet a constraint, which cannot see what the negotiator has not fetched."""
        if not self._fetched_in_part:
            return self.without_job.true_rows(constraint)
        columns = {}
        for name in self.refs[constraint].own:
            unfetched = self._fetched_in_part & ~self.references.rows[name]
            columns[name] = self.table.column(name).only_where(~to_mask(unfetched, self.count))
        return self._where_with(columns, constraint)

    def _where_with(self, columns: Mapping[str, ColumnValues], condition: Expr) -> RowSet:
        """Return the slots in which a condition would be true if they had these attributes."""
        return self.factory(self.table.with_columns(columns), self.environment).against().true_rows(condition)

    def _trimmed(self) -> RowSet:
        """Return the slots that count towards the pool's size, but are offered to nobody."""
        policy, claimed = self.policy, self.where('State == "Claimed"')
        if not policy.preemption:
            trimmed = (claimed | self.where('State == "Preempting"')) & ~self.partitionable
        else:
            trimmed = 0 if policy.early_preemption else self.where("int(RetirementTimeRemaining) > 0")
        if claimed & self.partitionable:
            of_other_cm = 0 if policy.matches_working_cm_slots else self.where("isString(WorkingCM)")
            trimmed |= claimed & self.partitionable & (self.where("!WantMatching") | of_other_cm)
        if policy.shutdown_threshold > 0:
            later = Column.constant(self.environment.time() + policy.shutdown_threshold, self.count)
            shuts_down = parse_shared(
                f"{_is_number('DaemonShutdownFast')} ? DaemonShutdownFast : DaemonShutdown"
            )
            trimmed |= self._where_with({"CurrentTime": later}, shuts_down)
        return trimmed


def _is_number(name: str) -> str:
    """Return the source of an expression that tests whether an attribute is a number or a boolean."""
    return f"(isInteger({name}) || isReal({name}) || isBoolean({name}))"


def _scalar_expressions(table: AdTable) -> Iterator[str]:
    """Yield the attributes that hold an expression other than a list in some row."""
    for name in table.names_with_expressions():
        if not all(type(tree) is ListExpr for _, tree in table.column(name).expressions()):
            yield name
