"""Checks that a snapshot's ads have what a cycle needs, and points at an ad that does not."""

from __future__ import annotations

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classad import InputError
from classad.columnar import AdTable, run_bounds

_TABLE_OF_TYPE: Final = {
    "machine": "slots",
    "slot": "slots",
    "job": "jobs",
    "accounting": "priorities",
    "scheduler": "schedds",
    "negotiator": "negotiator",
    "submitter": "submitters",
}
_PRIORITY_ATTRS: Final = ("Priority", "PriorityFactor", "Floor", "Ceiling")


class JobIds(NamedTuple):
    """The ClusterId, ProcId and schedd of each row of a table of jobs.

    `schedd` holds indices into the names in `schedds`. `order` sorts the rows by schedd, cluster and proc.
    """

    cluster: NDArray[np.int64]
    proc: NDArray[np.int64]
    schedd: NDArray[np.intp]
    schedds: list[str]
    order: NDArray[np.intp]

    def name(self, row: int) -> str:
        """Return a job's id, such as `12.0`."""
        return f"{self.cluster.item(row)}.{self.proc.item(row)}"

    def rows_by_name(self) -> dict[tuple[str, str], int]:
        """Return the row of each job, by its schedd's name and its id."""
        ids = zip(self.schedd.tolist(), self.cluster.tolist(), self.proc.tolist(), strict=True)
        return {(self.schedds[at], f"{cluster}.{proc}"): row for row, (at, cluster, proc) in enumerate(ids)}

    def busiest_first(self) -> list[str]:
        """Return the schedds' names, by how many jobs each has."""
        return [self.schedds[index] for index in np.argsort(-np.bincount(self.schedd), kind="stable")]


def error_at_ad(table: AdTable, row: int, noun: str, cause: str) -> InputError:
    """Return an error such as `this job has no Owner`, at the line where the ad begins if it came from a file."""
    origin = table.origin(row)
    return InputError(f"this {noun} {cause}", *origin, 1) if origin else InputError(f"{noun} {row} {cause}")


def check_kind(table: AdTable, name: str) -> None:
    """Raise `InputError` if none of the ads belongs in the snapshot's table of this name."""
    if not len(table):
        return
    types, type_of_row = table.column("MyType").indexed_strings()
    used = np.bincount(type_of_row + 1).nonzero()[0] - 1
    homes = {_TABLE_OF_TYPE.get(types[index].lower()) if index >= 0 else None for index in used}
    if homes.isdisjoint({name, None}):
        raise error_at_ad(
            table, 0, "ad", f"belongs in {min(map(str, homes))}.ads, and was given as {name}.ads"
        )
    if name == "priorities" and name not in homes and not any(each in table for each in _PRIORITY_ATTRS):
        cause = "has no Priority; priorities are what `condor_userprio -allusers -modular -long` prints"
        raise error_at_ad(table, 0, "ad", cause)


def read_job_ids(jobs: AdTable) -> JobIds:
    """Raise `InputError` if a job lacks its ids, or has those of another job of its schedd."""
    cluster = _required_integers(jobs, "ClusterId")
    proc = _required_integers(jobs, "ProcId")
    schedd, schedds = _schedds_of(jobs)
    if len(schedds) < 2 and _are_ascending(cluster, proc):  # as a schedd lists them
        return JobIds(cluster, proc, schedd, schedds, np.arange(len(jobs)))
    order = np.lexsort([proc, cluster, schedd])
    # If no id repeats, each sorted row is a run by itself, and the bounds are 0, 1, 2, ...
    bounds = run_bounds([ids.take(order) for ids in (proc, cluster, schedd)], len(order))
    if len(bounds) <= len(order):
        row = int(order[(bounds != np.arange(len(bounds))).argmax()])
        raise error_at_ad(jobs, row, "job", f"has the ids {cluster[row]}.{proc[row]} of an earlier one")
    return JobIds(cluster, proc, schedd, schedds, order)


def _are_ascending(cluster: NDArray[np.int64], proc: NDArray[np.int64]) -> bool:
    before, after = cluster[:-1], cluster[1:]
    return bool(((after > before) | ((after == before) & (proc[1:] > proc[:-1]))).all())


def _required_integers(jobs: AdTable, name: str) -> NDArray[np.int64]:
    column = jobs.column(name)
    is_integer = column.is_integer()
    if not is_integer.all():
        row = int(is_integer.argmin())
        cause = f"has a {name} that is no integer" if column.present()[row] else f"has no {name}"
        raise error_at_ad(jobs, row, "job", cause)
    return column.integers()


def _schedds_of(jobs: AdTable) -> tuple[NDArray[np.intp], list[str]]:
    """Return each job's schedd as an index, and the sorted names that it indexes.

    The name is the first part of the job's GlobalJobId, or empty if it has none.
    """
    if "GlobalJobId" not in jobs:
        return np.zeros(len(jobs), np.intp), [""] if len(jobs) else []
    global_ids, id_of_row = jobs.column("GlobalJobId").indexed_strings()
    numbers = {"": 0}
    number_of_id = [numbers.setdefault(text.partition("#")[0], len(numbers)) for text in global_ids]
    number_of_row = np.array([*number_of_id, 0], np.intp)[id_of_row]  # -1 marks a row with no string
    counts = np.bincount(number_of_row, minlength=len(numbers))
    schedds = sorted(name for name, number in numbers.items() if counts[number])
    indices = np.zeros(len(numbers), np.intp)
    indices[[numbers[name] for name in schedds]] = range(len(schedds))
    return indices[number_of_row], schedds
