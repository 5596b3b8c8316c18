"""What must be in a snapshot's ads for a cycle to make sense of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classad import InputError
from classad.columnar import INTEGER, REAL, STRING, AdTable, run_bounds


class JobIds(NamedTuple):
    """Each job's ids, and its schedd as an index into `schedds`. `order` sorts the rows by all three."""

    cluster: NDArray[np.int64]
    proc: NDArray[np.int64]
    schedd: NDArray[np.intp]
    schedds: list[str]
    order: NDArray[np.intp]

    def name(self, row: int) -> str:
        return f"{self.cluster.item(row)}.{self.proc.item(row)}"


def problem_in(table: AdTable, row: int, noun: str, cause: str) -> InputError:
    """An error at the line where an ad begins."""
    origin = table.origin(row)
    return InputError(f"this {noun} {cause}", *origin, 1) if origin else InputError(f"{noun} {row} {cause}")


def literal_numbers(table: AdTable, name: str) -> NDArray[np.float64]:
    """NaN in the rows that do not hold a plain, finite number."""
    column = table.column(name)
    kinds, bits = column.dictionary.tags, column.dictionary.bits
    numbers = np.where(kinds == REAL, bits.view(np.float64), np.where(kinds == INTEGER, bits, np.nan))
    numbers[np.isinf(numbers)] = np.nan
    return numbers.take(column.codes)


def _integers(jobs: AdTable, name: str) -> NDArray[np.int64]:
    column = jobs.column(name)
    wrong = column.dictionary.tags.take(column.codes) != INTEGER
    if wrong.any():
        row = int(wrong.argmax())
        raise problem_in(
            jobs, row, "job", f"has a {name} that is no integer" if column.codes[row] else f"has no {name}"
        )
    return column.dictionary.bits.take(column.codes)


def _schedds(jobs: AdTable) -> tuple[NDArray[np.intp], list[str]]:
    if "GlobalJobId" not in jobs:
        return np.zeros(len(jobs), np.intp), [""][: len(jobs)]
    column = jobs.column("GlobalJobId").trimmed()
    dictionary = column.dictionary
    names = [text.partition("#")[0] if type(text) is str else "" for text in dictionary.objects]
    schedds = sorted({*names, ""})
    numbers = np.array([*map({name: at for at, name in enumerate(schedds)}.__getitem__, names), 0], np.intp)
    schedd = numbers[np.where(dictionary.tags == STRING, dictionary.bits, -1)][column.codes]
    used = np.flatnonzero(np.bincount(schedd))
    return np.searchsorted(used, schedd), [schedds[at] for at in used]


def job_ids(jobs: AdTable) -> JobIds:
    cluster, proc, (schedd, schedds) = _integers(jobs, "ClusterId"), _integers(jobs, "ProcId"), _schedds(jobs)
    order = np.lexsort([proc, cluster, schedd])
    bounds = run_bounds([ids.take(order) for ids in (proc, cluster, schedd)], len(order))
    if len(bounds) <= len(order):
        row = int(order[(bounds != np.arange(len(bounds))).argmax()])
        raise problem_in(jobs, row, "job", f"has the ids {cluster[row]}.{proc[row]} of an earlier one")
    return JobIds(cluster, proc, schedd, schedds, order)
