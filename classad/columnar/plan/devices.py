"""The schema of columns that hold lists of nested ads, as `AvailableGPUs` does.

In its usual form `countMatches` applies a job's test to each of a slot's devices. If the devices of all the
slots make a regular table, the test is evaluated once over that table rather than slot by slot.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Set
from typing import NamedTuple

import numpy as np

from classad import builtins, thresholds
from classad.columnar.inputs import ROW_COUNT
from classad.columnar.row_interpreter import RecordingAd, for_each_distinct_input
from classad.columnar.storage import ColumnTable, Indices
from classad.model import (
    RESERVED_NAMES,
    Attributes,
    Call,
    Expr,
    ListExpr,
    Literal,
    Record,
    Ref,
    walk,
)


class DeviceLists(NamedTuple):
    """The ads that one column's lists hold. For each i, row `owners[i]` lists row `items[i]` of `devices`."""

    devices: ColumnTable
    owners: Indices
    items: Indices
    columns: frozenset[str]  # the column of lists, and those that the lists refer to
    numbers: dict[Record, int]  # each device's row

    def all_have(self, names: Set[str]) -> bool:
        return all(self.devices.present(name).all() for name in names)


class _Assumed(NamedTuple):
    """What the plans that count one column's devices rely on."""

    columns: frozenset[str]
    device_attributes: set[str]


class DeviceCatalog:
    """Finds the devices in a table's columns, and knows what existing plans assume of them."""

    def __init__(self, table: ColumnTable) -> None:
        self._table = table
        self._lists: dict[str, DeviceLists | None] = {}
        self._assumed: dict[str, _Assumed] = {}

    @property
    def columns(self) -> set[str]:
        """The columns whose changes `advance` must be told of."""
        return {column for lists in self._lists.values() if lists for column in lists.columns}

    def lists(self, name: str) -> DeviceLists | None:
        """Return a column's devices, or None if some row holds anything but a list of ads of literals."""
        if name not in self._lists:
            self._lists[name] = _find_devices(self._table, name)
        return self._lists[name]

    def plan_count(self, test: Expr, name: str) -> frozenset[str] | None:
        """Return the columns that a count depends on, or None if the devices alone do not decide `test`."""
        lists, attributes = self.lists(name), _attributes_tested(test)
        if lists is None or attributes is None or not lists.all_have(attributes):
            return None
        assumed = self._assumed.setdefault(name, _Assumed(lists.columns, set()))
        assumed.device_attributes.update(attributes)
        return assumed.columns

    def advance(self, table: ColumnTable, changed: Set[str]) -> bool:
        """Move on to a table in which these columns have changed. Return whether existing plans still hold."""
        self._table = table
        for name, old in list(self._lists.items()):
            if old and ROW_COUNT not in changed and changed.isdisjoint(old.columns):
                continue
            del self._lists[name]
            if assumed := self._assumed.get(name):
                new = self._lists[name] = _find_devices(table, name, old)
                if not (new and new.columns <= assumed.columns and new.all_have(assumed.device_attributes)):
                    return False
        return True


def _find_devices(table: ColumnTable, name: str, earlier: DeviceLists | None = None) -> DeviceLists | None:
    """Devices leave the lists and come back as jobs use them. So those found `earlier` are kept, if they are few."""
    if earlier and len(earlier.numbers) > len(table):
        earlier = None
    numbers = dict(earlier.numbers) if earlier else {}
    columns, owners, items = {name}, list[Indices](), list[int]()

    def listed_in(row: int) -> tuple[list[Record] | None, Set[str]]:
        ad = RecordingAd(table.row(row), set())
        records = _listed_records(ad, name)
        columns.update(ad.reads)
        return records, ad.reads

    found = (for_each_distinct_input(table, rows, listed_in) for rows in _rows_by_list(table, name))
    for rows, records in itertools.chain.from_iterable(found):
        if records is None:
            return None
        for record in records:
            owners.append(rows)
            items.append(numbers.setdefault(record, len(numbers)))
    if earlier and len(numbers) == len(earlier.numbers):
        devices = earlier.devices
    else:
        devices = ColumnTable(dict(zip(record.names, record.values, strict=True)) for record in numbers)
    each_item = np.array(items, np.intp).repeat([len(rows) for rows in owners])
    return DeviceLists(
        devices, np.concatenate([np.empty(0, np.intp), *owners]), each_item, frozenset(columns), numbers
    )


def _rows_by_list(table: ColumnTable, name: str) -> Iterator[Indices]:
    """Yield the rows that hold each list, one by one if they are few.

    Each real device has an attribute of its own, and comparing rows by it would decode a column for each.
    """
    groups, _ = table.group_by([name])
    by_group, bounds = groups.argsort(kind="stable"), [0, *np.bincount(groups).cumsum().tolist()]
    for start, end in itertools.pairwise(bounds):
        if end - start > thresholds.MAX_DEVICE_LISTS_READ_SINGLY:
            yield by_group[start:end]
        else:
            yield from by_group[start:end, np.newaxis]


def _listed_records(ad: Attributes, name: str) -> list[Record] | None:
    """Return the ads of a list whose items are ads of literals, or the names of such. Otherwise return None."""
    tree = ad.get(name)
    if tree is None:
        return []
    if not isinstance(tree, ListExpr):
        return None
    items = [
        ad.get(item.name.lower()) if isinstance(item, Ref) and not item.absolute else item
        for item in tree.items
    ]
    records = [
        item for item in items if isinstance(item, Record) and all(type(v) is Literal for v in item.values)
    ]
    return records if len(records) == len(items) else None


def _attributes_tested(test: Expr) -> set[str] | None:
    """Return the names that a test reads in a device, or None if it may read anything else besides."""
    names = set()
    for node in walk(test):
        if isinstance(node, Ref):
            if node.absolute or node.name.lower() in RESERVED_NAMES:
                return None
            names.add(node.name.lower())
        elif isinstance(node, Call):
            function = builtins.BUILTINS.get(node.name.lower())
            if function is None or not function.deterministic or function.reads_any_attribute:
                return None
        elif isinstance(node, Record):  # a name that it lacks is sought in the ads around it
            return None
    return names
