"""The statements that a submit file has beyond those of a config: `queue` and `+Attr = value`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Final

from classad import InputError
from matchmaker.config import (
    HOLE,
    Definition,
    LanguageError,
    LogicalLine,
    Remark,
    Statement,
    StatementReader,
    TracedText,
    logical_lines,
    split_words,
    template_calls,
    template_lines,
    trim,
)
from matchmaker.scheduler.submit.files import MAX_CHARACTERS
from matchmaker.scheduler.submit.macros import SubmitTable, known_text
from matchmaker.scheduler.submit.queue_statement import QueueStatement, opens_list

MAX_INCLUDES: Final = 100

_QUEUE: Final = re.compile(r"queue(?![^\s=])\s*", re.IGNORECASE | re.ASCII)
_EXPECTED: Final = "expected `command = value`, or `queue`"


def submit_lines(text: str, file: str) -> list[LogicalLine]:
    """Split a submit file into logical lines. Any of LF, CRLF and CR ends a physical one."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a submit file holds at most {MAX_CHARACTERS:,} characters", file)
    lines = logical_lines(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), file)
    if "\0" in text and (binary := next((line for line in lines if "\0" in line.text.string), None)):
        raise InputError("this is not text: it holds a zero byte", *binary.origin)
    if HOLE in text and (marked := next((line for line in lines if HOLE in line.text.string), None)):
        raise InputError("this is not text: it holds half of a surrogate pair", *marked.origin)
    return lines


class SubmitReader(StatementReader):
    """Carries out a submit file's lines, and calls `on_queue` for each `queue` statement as it is reached."""

    subject = "submit file"

    def __init__(
        self,
        table: SubmitTable,
        on_queue: Callable[[QueueStatement], None],
        includes: Iterator[int] | None = None,
    ) -> None:
        """`includes` counts the files and templates that this reader and those around it have included."""
        super().__init__(table, from_file=True)
        self._table, self._submitter, self._on_queue = table, table.submitter, on_queue
        self._includes = includes or count(1)

    def execute(self, line: LogicalLine, rest: Iterator[LogicalLine]) -> None:
        keyword = _QUEUE.match(line.text.string)
        if not keyword:
            super().execute(line, rest)
            return
        self.check_queue_is_outside_if()
        arguments = trim(self.expand(line.text.part(keyword.end())).string)
        if opens_list(arguments):
            arguments = "\n".join([arguments, *_rows_of_list(rest), ")"])
        self._on_queue(QueueStatement(arguments, line.origin))

    def check_queue_is_outside_if(self) -> None:
        """condor_submit forgets its open `if`s at each queue statement, and then refuses their `endif`."""
        if origin_of_if := self.ifs.innermost:
            cause = "this if has no endif before `queue`, which cannot stand inside an if"
            raise InputError(cause, *origin_of_if)

    def expand(self, text: TracedText) -> TracedText:
        return known_text(super().expand(text))

    def assign(self, statement: Statement, rest: Iterator[LogicalLine]) -> None:
        """`+Attr = value` is short for `MY.Attr = value`, and `-Attr =` makes the attribute undefined."""
        sign, attribute = statement.name[:1], statement.name[1:]
        if sign in ("+", "-") and statement.operator == "=" and not statement.qualifier:
            value = statement.value if sign == "+" else TracedText("")
            statement = statement._replace(name=f"MY.{attribute}", value=value)
        super().assign(statement, rest)

    def define(self, definition: Definition) -> None:
        """Only an `if` that was refused leaves a line in doubt. Take the line, to find the later refusals."""
        super().define(replace(definition, uncertainty="") if definition.uncertainty else definition)

    def warn(self, statement: Statement) -> None:
        self.table.warnings.append(Remark(statement.origin, self.expand(statement.value).shown))

    def include_or_use(self, directive: str, statement: Statement) -> None:
        if self._submitter.is_isolated or (directive == "include" and not self._submitter.is_trial):
            raise LanguageError(f"{directive} is not supported in a submit file")
        name, options = trim(self.expand(statement.value).string), split_words(statement.qualifier.lower())
        if directive == "use":
            for template, arguments in template_calls(name):
                self._use(statement, template, arguments)
        elif "command" in options or name.endswith("|"):
            self._table.warn_once(
                statement.origin, "the command is not run: we do not know what it would add"
            )
        else:
            self._include(name, may_be_absent="ifexist" in options)

    def _use(self, statement: Statement, name: str, arguments: str) -> None:
        template = self._submitter.template(name) if statement.qualifier.lower() == "template" else None
        if template is not None:
            self._read_within(name, template_lines(template, arguments, statement.origin))
        elif self._submitter.is_trial:
            cause = f"we do not know the access point's template {name}, and leave it out"
            self._table.warn_once(statement.origin, cause)
        else:
            raise LanguageError(
                f"use takes only `template : NAME` for one of SUBMIT_TEMPLATE_NAMES, not {name}"
            )

    def _include(self, name: str, *, may_be_absent: bool) -> None:
        try:
            text = self._table.read_text(Path(self._submitter.directory, name))
        except OSError as error:
            if may_be_absent:
                return
            raise LanguageError(f"cannot read {name}: {error.strerror}") from None
        self._read_within(name, submit_lines(text, name))

    def _read_within(self, name: str, lines: list[LogicalLine]) -> None:
        if next(self._includes) > MAX_INCLUDES:
            raise LanguageError(f"more than {MAX_INCLUDES} texts are included; does {name} include itself?")
        type(self)(self._table, self._on_queue, self._includes).read(lines)

    def accept_odd_assignment(self, statement: Statement) -> None:
        raise LanguageError(_EXPECTED)

    def read_other(self, line: LogicalLine) -> None:
        raise LanguageError(_EXPECTED + self.hint_for(line))


def _rows_of_list(rest: Iterator[LogicalLine]) -> Iterator[str]:
    """Take the lines up to the one that starts with `)`."""
    for line in rest:
        if line.text.string.startswith(")"):
            return
        yield trim(line.text.string)
    raise LanguageError("this list is never closed by a `)` on a line of its own")
