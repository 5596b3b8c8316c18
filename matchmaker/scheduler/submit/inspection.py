"""Reading a submit file for the linter, away from where it will be submitted.

What would only be known there is a hole, and never the cause of a refusal: a macro from DAGMan or the command line,
the environment, a file's items, a random draw, a template's placeholder. No command is run.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, NamedTuple, TypeAlias

from classad import InputError
from matchmaker.config import (
    HOLE,
    Definition,
    Expander,
    LogicalLine,
    MacroLookup,
    MacroTable,
    Origin,
    Remark,
    Statement,
    StatementReader,
    TracedText,
    UnknowableError,
    config_lines,
    split_words,
    tag_pattern,
    template_calls,
    trim,
)
from matchmaker.scheduler.model import Ad
from matchmaker.scheduler.submit.commands import Commands, MissingCommand
from matchmaker.scheduler.submit.files import read_text
from matchmaker.scheduler.submit.job_factory import JobFactory
from matchmaker.scheduler.submit.macros import JobMacros, SubmitTable, WarningKind
from matchmaker.scheduler.submit.queue_statement import Items, QueueStatement, items_of
from matchmaker.scheduler.submit.reader import SubmitReader
from matchmaker.scheduler.submit.submitter import Submitter

MAX_STATEMENTS: Final = 100
"""Jobs are made for only so many `queue` statements. The lines after those are still read."""
MAX_ROWS: Final = 20
"""A job is made for only so many items of one statement, and of all statements together beyond their first."""

TextSource: TypeAlias = Callable[[str], str | None]
"""Returns the text of the file at a path, or None if it is not here."""

# What the scripts that write submit files fill in, besides a template's tags: `{name}`, `%s` or `<name>`.
_PLACEHOLDER: Final = re.compile(r"(?<![$%{])\{[\w.]*\}|(?<![\w,])%[sd]\b|<[A-Za-z][\w.-]*>", re.ASCII)
_NOT_TEXT: Final = re.compile(f"\r(?!\n)|[\0{HOLE}]")
_FIRST_JOB: Final = {"cluster": "1", "clusterid": "1", "process": "0", "procid": "0", "step": "0"}
_ONLY_ON_THE_ACCESS_POINT: Final = "opsysandver opsysmajorver opsysver spool node joblistid taskid".split()


class QueuedJob(NamedTuple):
    """The first job that a `queue` statement makes of one item."""

    origin: Origin
    macros: MacroTable
    """The definitions at that statement. Its variables and counters are holes, as they differ from job to job."""
    item_macros: MacroTable
    """The same, but the variables have this item's values, if those are known."""
    ad: Ad | None
    """None if condor_submit refuses the job, or if a trial does not model all that it requires."""
    unknown: frozenset[str]
    """The commands that have a stand-in for some of their text in `ad`."""


@dataclass
class Inspection:
    """All that was found in a submit file. One with no `queue` statement is read as if its last line were one."""

    macros: MacroTable
    """The last definitions, with the files that were read, those that could not be, and the errors and warnings."""
    jobs: list[QueuedJob] = field(default_factory=list)
    queue_statements: list[Origin] = field(default_factory=list)
    queued: set[Definition] = field(default_factory=set)
    """The definitions that are in force at some `queue` statement."""
    variables: set[str] = field(default_factory=set)
    """The variables of those statements, in lower case."""
    warning_kinds: dict[Remark, WarningKind] = field(default_factory=dict)
    missing_commands: dict[Remark, str] = field(default_factory=dict)
    """For each refusal that is for want of a command, that command."""


def inspect_submit_file(text: str, file: str, submitter: Submitter, text_of: TextSource) -> Inspection:
    """Read a submit file to its end, whatever is wrong with it. `submitter` must be that of a trial."""
    table = _OpenTable(submitter, file, text_of)
    inspector = _Inspector(table)
    _OpenReader(table, inspector.queue).read(table.lines_of(text, file))
    inspector.finish(Origin(file, 1, 1))
    return inspector.found


class _OpenTable(SubmitTable):
    """A submit file's definitions, among which a macro that is not defined is unknown."""

    reads_items = False

    def __init__(self, submitter: Submitter, file: str, text_of: TextSource) -> None:
        super().__init__(submitter, 1, file, read_text)
        self.text_of = text_of
        self.doubts: list[Remark] = []
        self.lacks: list[tuple[Remark, str]] = []
        """The refusals for want of a command, which count only if all of the submission has been read."""

    @property
    def is_complete(self) -> bool:
        return not self.unread_includes

    @property
    def may_be_set_elsewhere(self) -> bool:
        return True

    def lines_of(self, text: str, file: str) -> list[LogicalLine]:
        """Split a file into logical lines, with holes for its placeholders. Every character keeps its place."""
        self.files[file] = text
        text = _NOT_TEXT.sub(" ", text.removeprefix("\ufeff"))
        text = _PLACEHOLDER.sub(lambda found: HOLE * len(found[0]), text)
        return config_lines(text, file, tag_pattern(text, file, is_macro=self.builtins.__contains__))

    def frozen(self, variables: Mapping[str, TracedText]) -> SubmitTable:
        """Return a view with these variables, which the lines that follow do not change."""
        view = copy.copy(self)
        view.definitions = dict(self.definitions)
        return view.with_variables(variables)

    def default(self, key: str) -> TracedText | None:
        is_built_in = key in self.builtins or key in _ONLY_ON_THE_ACCESS_POINT
        return TracedText.hole(f"condor_submit sets {key}") if is_built_in else None

    def getenv(self, variable: str, *, from_file: bool) -> str | None:
        raise UnknowableError(f"it takes {variable} from the submitter's environment")

    def call(self, function: str, body: str, lookup: MacroLookup) -> str:
        return MacroTable.call(self, function, body, lookup)

    def note_doubt(self, origin: Origin, cause: str) -> None:
        self.doubts.append(Remark(origin, cause))

    def refuse(self, error: InputError, origin: Origin) -> None:
        super().refuse(error, origin)
        if isinstance(error, MissingCommand):
            self.lacks.append((self.errors.pop(), error.command))


class _OpenReader(SubmitReader):
    """Carries out a submit file's lines, and notes those that it cannot."""

    _table: _OpenTable

    def expand(self, text: TracedText) -> TracedText:
        return StatementReader.expand(self, text)

    def define(self, definition: Definition) -> None:
        StatementReader.define(self, definition)

    def warn(self, statement: Statement) -> None:
        """The author's own warning is no fault."""

    def check_queue_is_outside_if(self) -> None:
        if self.ifs.is_active is None and (origin := self.ifs.innermost):
            self._table.warn_once(
                origin, "condor_submit refuses the `queue` inside this if, whenever it gets there"
            )
        else:
            super().check_queue_is_outside_if()

    def include_or_use(self, directive: str, statement: Statement) -> None:
        name, options = trim(self.expand(statement.value).string), split_words(statement.qualifier.lower())
        if statement.uncertainty or HOLE in name:
            self._note_unread(statement.origin, "what this line adds is unknown")
        elif directive == "use":
            if options == ["template"] and all(
                self._submitter.template(each) for each, _ in template_calls(name)
            ):
                super().include_or_use(directive, statement)
            else:
                self._note_unread(statement.origin, f"the template {name} is the access point's")
        elif "command" in options or name.endswith("|"):
            self._note_unread(statement.origin, "the command is not run")
        elif (text := self._table.text_of(path := str(Path(self._submitter.directory, name)))) is None:
            self._note_unread(statement.origin, f"{name} cannot be read here")
        else:
            self._read_within(name, self._table.lines_of(text, path))

    def accept_odd_assignment(self, statement: Statement) -> None:
        if HOLE not in statement.name + statement.qualifier:
            super().accept_odd_assignment(statement)

    def read_other(self, line: LogicalLine) -> None:
        if line.text.known:
            super().read_other(line)
        else:
            self._note_unread(line.origin, "a template fills in this line")

    def _note_unread(self, origin: Origin, cause: str) -> None:
        self._table.unread_includes.append(Remark(origin, cause))


class _StandInMacros(JobMacros):
    """One job's values, with a stand-in for what is unknown. Only a value that has one `varies`."""

    def __init__(self, table: SubmitTable, variables: Mapping[str, str], origin: Origin) -> None:
        super().__init__(table, variables, origin)
        self.variables = dict(variables)
        self.unknown: set[str] = set()
        self._expander = Expander(table.with_variables(_traced(variables, origin)))

    def value(self, key: str) -> str:
        text = self._expander.value(key) or TracedText("")
        if not text.known:
            self.varies = True
            self.unknown.add(key)
        return text.string.replace(HOLE, "_")


class _OpenCommands(Commands):
    """Commands against which nothing is held by a rule that has read an unknown value."""

    def refuse(self, error: InputError) -> None:
        if not self.macros.varies:
            super().refuse(error)

    def warn(self, name: str, cause: str, kind: WarningKind | None = None) -> None:
        if not self.macros.varies:
            super().warn(name, cause, kind)


class _Inspector:
    """Makes a few jobs at each `queue` statement."""

    def __init__(self, table: _OpenTable) -> None:
        self._table = table
        self._further_rows = MAX_ROWS
        self.found = Inspection(table, warning_kinds=table.warning_kinds)

    def queue(self, statement: QueueStatement) -> None:
        found, origin = self.found, statement.origin
        found.queue_statements.append(origin)
        found.queued.update(self._table.definitions.values())
        items = items_of(statement, self._table)
        found.variables.update(items.variables)
        if len(found.queue_statements) <= MAX_STATEMENTS:
            self._make_jobs(items, origin)

    def finish(self, origin: Origin) -> None:
        table = self._table
        if not self.found.queue_statements:
            self.found.queued.update(table.definitions.values())
            self._make_jobs(Items(1, [], []), origin)
        elif table.is_complete:
            self.found.missing_commands = dict(table.lacks)
            table.errors += self.found.missing_commands
        table.errors[:] = dict.fromkeys(table.errors)

    def _make_jobs(self, items: Items, origin: Origin) -> None:
        rows = items.rows[: 1 + self._further_rows] or [(0, HOLE)]
        self._further_rows -= len(rows) - 1
        macros = self._table.frozen({name: TracedText(HOLE, origin) for name in items.variables})
        for index, row in rows:
            values = (
                dict.fromkeys(items.variables, HOLE)
                if HOLE in row or not items.variables
                else items.values(row)
            )
            counters = _FIRST_JOB | {"row": str(index), "itemindex": str(index)}
            variables = {
                name: text for name, text in counters.items() if name not in macros.definitions
            } | values
            stand_ins = _StandInMacros(self._table, variables, origin)
            ad = self._make_job(_OpenCommands(self._table, stand_ins, origin))
            item_macros = macros.with_variables(_traced(values, origin))
            self.found.jobs.append(QueuedJob(origin, macros, item_macros, ad, frozenset(stand_ins.unknown)))

    def _make_job(self, commands: Commands) -> Ad | None:
        table, ad = self._table, Ad()
        remarks = len(table.errors), len(table.lacks), len(table.doubts)
        try:
            JobFactory(commands, cluster_ad=ad).make_job()
        except InputError as error:
            commands.refuse(error)
            return None
        return ad if remarks == (len(table.errors), len(table.lacks), len(table.doubts)) else None


def _traced(variables: Mapping[str, str], origin: Origin) -> dict[str, TracedText]:
    """An item has no place of its own, so a fault in it is shown at the macro that uses it."""
    return {name: TracedText(text, origin, from_defaults=True) for name, text in variables.items()}
