"""A submit file, and the cluster of jobs that it describes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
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


class SubmitFile:
    """The text of a submit file. `macros` are defined before its first line, as on a command line."""

    def __init__(self, text: str, file: str = "<submit>", macros: Mapping[str, str] | None = None) -> None:
        given = "\n".join(f"{name} = {value}" for name, value in (macros or {}).items())
        self.file, self.text = file, f"{given}\n{text}"
        self._lines = [*submit_lines(given, "<command line>"), *submit_lines(text, file)]
        self.warnings: list[str] = []
        """What the last `build` had to say."""

    @classmethod
    def read(cls, path: str | os.PathLike[str], macros: Mapping[str, str] | None = None) -> SubmitFile:
        return cls(read_text(Path(path)), os.fspath(path), macros)

    def build(self, cluster: int, submitter: Submitter) -> tuple[Ad, list[Ad]]:
        """Return the ad that the cluster's jobs share, and for each job an ad of what it has differently."""
        table = SubmitTable(submitter, cluster, self.file)
        builder = _ClusterBuilder(table)
        SubmitReader(table, builder.queue).read(self._lines)
        if not builder.jobs:
            cause = "this queues no job" if builder.has_queue_statement else "there is no `queue` statement"
            raise InputError(cause, self.file)
        remarks = [*table.warnings, *_unused_macros(table)]
        self.warnings = [str(InputError(f"warning: {cause}", *origin)) for origin, cause in remarks]
        return builder.cluster_ad, builder.jobs


class _ClusterBuilder:
    """Collects the jobs of a submit file's `queue` statements."""

    def __init__(self, table: SubmitTable) -> None:
        self._table = table
        self.cluster_ad = Ad()
        self.jobs: list[Ad] = []
        self.has_queue_statement = False

    def queue(self, statement: QueueStatement) -> None:
        """Add the jobs of one statement, under the definitions so far."""
        table, jobs, origin = self._table, self.jobs, statement.origin
        self.has_queue_statement = True
        items = items_of(statement, table.submitter, table.warnings)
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
        # Until the next statement, the counters are those of the last job.
        table.builtins |= {name: macros.variables[name] for name in COUNTERS if name in macros.variables}
        table.mentioned |= macros.used

    def _new_factory(self, commands: Commands) -> JobFactory:
        self._table.builtins["node"] = NODE_PLACEHOLDER if universe_of(commands) == PARALLEL else ""
        return JobFactory(commands, self.cluster_ad)


def _unused_macros(table: SubmitTable) -> Iterator[Remark]:
    """Yield a remark on each definition that nothing has read, which is probably a misspelt command."""
    for key, definition in table.definitions.items():
        is_used = table.without_prefix(key) in table.mentioned or key in table.mentioned
        if definition.origin and not is_used and not is_harmless(key, definition.value.string):
            hint = did_you_mean(key, table.mentioned)
            yield Remark(definition.origin, f"{definition.name} is no command, and is never used{hint}")
