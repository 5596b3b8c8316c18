"""A submit file, and the cluster of jobs that it describes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Final

from classad import InputError
from classad._support import did_you_mean
from matchmaker.config import Remark
from matchmaker.scheduler.model import NODE_PLACEHOLDER, PARALLEL, Ad
from matchmaker.scheduler.submit.commands import Commands
from matchmaker.scheduler.submit.execution_commands import universe_of
from matchmaker.scheduler.submit.files import read_text
from matchmaker.scheduler.submit.job_factory import JobFactory
from matchmaker.scheduler.submit.macros import COUNTERS, JobMacros, SubmitTable
from matchmaker.scheduler.submit.queue_statement import QueueStatement, items_of
from matchmaker.scheduler.submit.reader import SubmitReader, submit_lines
from matchmaker.scheduler.submit.submitter import Submitter
from matchmaker.scheduler.submit.unsupported import is_harmless

MAX_JOBS: Final = 1_000_000
MAX_REFUSALS: Final = 50

# DAGMan defines these for every node, whether or not its file uses them.
_MAY_BE_UNUSED: Final = ("dag_status", "failed_count", "job", "retry")


class SubmitFile:
    """The text of a submit file. `macros` are defined before its first line, as on a command line."""

    def __init__(self, text: str, file: str = "<submit>", macros: Mapping[str, str] | None = None) -> None:
        given = "\n".join(f"{name} = {value}" for name, value in (macros or {}).items())
        self.file, self.text = file, f"{given}\n{text}"
        self._lines = [*submit_lines(given, "<command line>"), *submit_lines(text, file)]
        self._read_text = cache(read_text)  # a pipe of items cannot be read again for a second build
        self.warnings: list[str] = []
        """What the last `build` had to say."""

    @classmethod
    def read(cls, path: str | os.PathLike[str], macros: Mapping[str, str] | None = None) -> SubmitFile:
        return cls(read_text(Path(path)), os.fspath(path), macros)

    def build(self, cluster: int, submitter: Submitter) -> tuple[Ad, list[Ad]]:
        """Return the ad that the cluster's jobs share, and for each job an ad of what it has differently."""
        table = SubmitTable(submitter, cluster, self.file, self._read_text)
        builder = _ClusterBuilder(table)
        SubmitReader(table, builder.queue).read(self._lines)
        if table.errors:
            raise _all_refusals(table.errors)
        if not builder.jobs:
            cause = "this queues no job" if builder.queue_statements else "there is no `queue` statement"
            raise InputError(cause, self.file)
        remarks = list(table.warnings)
        if submitter.is_on("WARN_ON_UNUSED_SUBMIT_FILE_MACROS"):
            remarks += [*_unused_macros(table), *builder.unused_variables]
        self.warnings = [str(InputError(f"warning: {cause}", *origin)) for origin, cause in remarks]
        return builder.cluster_ad, builder.jobs


class _ClusterBuilder:
    """Collects the jobs of a submit file's `queue` statements."""

    def __init__(self, table: SubmitTable) -> None:
        self._table = table
        self.cluster_ad = Ad()
        self.jobs: list[Ad] = []
        self.queue_statements = 0
        self.unused_variables: list[Remark] = []

    def queue(self, statement: QueueStatement) -> None:
        """Add the jobs of one statement, under the definitions so far."""
        table, jobs, origin = self._table, self.jobs, statement.origin
        self.queue_statements += 1
        if self.queue_statements == 2:
            cause = "HTCondor has deprecated a second queue statement; list the jobs in one `queue ... from`"
            table.warn_once(origin, cause)
        items = items_of(statement, table)
        if len(jobs) + items.steps * len(items.rows) > MAX_JOBS:
            raise InputError(f"a submission holds at most {MAX_JOBS:,} jobs", *origin)
        if not items.steps:
            return
        redefined = [name for name in COUNTERS if name in table.definitions and name not in items.variables]
        macros = JobMacros(table, {*COUNTERS, *items.variables}.difference(redefined), origin)
        factory = None
        for index, row in items.rows:
            of_row = {"row": str(index), "itemindex": str(index), **items.values(row)}
            for step in range(items.steps):
                proc = str(len(jobs))
                macros.variables = {"process": proc, "procid": proc, "step": str(step), **of_row}
                for name in redefined:
                    del macros.variables[name]
                factory = factory or self._new_factory(Commands(table, macros, origin))
                jobs.append(factory.make_job())
                if table.errors:  # the other jobs would only repeat them
                    return
        # Until the next statement, the counters are those of the last job.
        table.builtins |= {name: macros.variables[name] for name in COUNTERS if name in macros.variables}
        table.mentioned |= macros.used
        if factory:
            unused = (name for name in items.variables if name not in macros.used)
            self.unused_variables += [Remark(origin, f"the variable {name} is never used") for name in unused]

    def _new_factory(self, commands: Commands) -> JobFactory:
        with suppress(InputError):  # the factory lists a bad universe with the other refusals
            self._table.builtins["node"] = NODE_PLACEHOLDER if universe_of(commands) == PARALLEL else ""
        return JobFactory(commands, self.cluster_ad)


def _all_refusals(errors: list[Remark]) -> InputError:
    """Return one error that is placed at the first refusal, and has a line for each of the others."""
    first, *others = sorted(dict.fromkeys(errors), key=lambda each: each.origin)
    lines = [first.cause, *(str(InputError(cause, *origin)) for origin, cause in others[: MAX_REFUSALS - 1])]
    if len(others) >= MAX_REFUSALS:
        lines.append(f"and {len(others) + 1 - MAX_REFUSALS:,} more")
    return InputError("\n".join(lines), *first.origin)


def _unused_macros(table: SubmitTable) -> Iterator[Remark]:
    """Yield a remark on each definition that nothing has read, which is probably a misspelt command."""
    for key, definition in table.definitions.items():
        is_used = (
            table.without_prefix(key) in table.mentioned or key in table.mentioned or key in _MAY_BE_UNUSED
        )
        if definition.origin and not is_used and not is_harmless(key, definition.value.string):
            hint = did_you_mean(key, table.mentioned)
            yield Remark(definition.origin, f"{definition.name} is no command, and is never used{hint}")
