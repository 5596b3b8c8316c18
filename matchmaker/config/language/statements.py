"""Carrying out the statements that configs and submit files share: assignments, `if`, `error` and `warning`."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Final, NamedTuple

from classad import InputError
from matchmaker.config.dialects import dialect_named
from matchmaker.config.language.conditions import IfStack, evaluate_condition
from matchmaker.config.language.errors import LanguageError
from matchmaker.config.language.expander import MAX_CHARACTERS_WRITTEN, Expander, substitute
from matchmaker.config.language.lines import LogicalLine
from matchmaker.config.language.macro_table import Definition, MacroTable, Remark
from matchmaker.config.language.text import HOLE, ExtendedText, MacroUse, Origin, Piece, TracedText
from matchmaker.config.language.words import BLANKS, trim

_CONDITIONAL: Final = re.compile(r":?\s*(if|elif|else|endif)(?:\s+|$)", re.IGNORECASE | re.ASCII)
_STATEMENT: Final = re.compile(
    r"(?P<name>@\w++|[^\s=:@]*+)\s*+(?P<qualifier>(?:[^=:@]|@(?!=))*+)(?P<operator>@=|=|:)[ \t]*", re.ASCII
)
_NAME: Final = re.compile(r"[\w./]+", re.ASCII)
_FAMILY_PATTERN: Final = re.compile(r"\w{4}[\w.*]+|\*[\w.]{4}[\w.*]*", re.ASCII)
# `+=` puts a blank between the old value and the new, `+,=` a comma, and `+&&=` the operator with blanks.
_APPEND: Final = re.compile(r"\+(?:([,;|&*])\1?)?")
_DIRECTIVES: Final = ("include", "use", "error", "warning")
_ENDED_BY_COMMENT: Final = "a comment inside a continued line ends it, and its last character joins the value"
_COST_OF_A_DEFINITION: Final = 100
"""What an assignment counts for towards `MAX_CHARACTERS_WRITTEN`, besides its value."""


class Statement(NamedTuple):
    """A line of the form `name qualifier operator value`, such as `X = 1` or `use ROLE : Submit`."""

    name: str
    qualifier: str
    operator: str
    """One of `=`, `@=` and `:`. The `+` of `+=` is the qualifier."""
    value: TracedText
    origin: Origin
    uncertainty: str
    """Why HTCondor may never carry it out. Empty if it will."""


@dataclass
class WorkCounter:
    """The characters written so far while one source, and all that it includes, is read."""

    characters: int = 0


class StatementReader(ABC):
    """Carries out the lines of one file, text or template, and enters what they define in a table.

    A config and a submit file each have a subclass, which supplies what is particular to them.
    """

    subject: ClassVar[str]
    """What messages call the thing that is read, such as `config`."""

    def __init__(
        self,
        table: MacroTable,
        *,
        from_file: bool,
        template: str = "",
        uncertainty: str = "",
        work: WorkCounter | None = None,
    ) -> None:
        self.table, self.from_file = table, from_file
        self.template, self.uncertainty = template, uncertainty
        self.work = work or WorkCounter()
        self.ifs = IfStack()

    def read(self, lines: Iterable[LogicalLine]) -> None:
        rest = iter(lines)
        for line in rest:
            try:
                self._read_line(line, rest)
            except LanguageError as error:
                self.refuse(line.origin, str(error), line)
            except InputError as error:
                if not self.table.options.tolerant:
                    raise
                origin = line.origin
                if error.file and error.line:
                    origin = Origin(error.file, error.line, error.column or 1)
                self.table.errors.append(Remark(origin, error.cause))
        if origin_of_if := self.ifs.innermost:
            self.refuse(origin_of_if, "this `if` has no `endif`")

    def expand(self, text: TracedText) -> TracedText:
        """Expand a text with the definitions so far."""
        expander = Expander(self.table)
        text = expander.expand(text, from_file=self.from_file)
        self.table.mentioned |= expander.used
        self.work.characters += len(text.string)
        return text

    def refuse(self, origin: Origin, cause: str, line: LogicalLine | None = None) -> None:
        """Report a line that HTCondor would refuse."""
        if not self.table.options.tolerant:
            raise InputError(cause, *origin)
        self.table.errors.append(Remark(origin, cause))

    @abstractmethod
    def include_or_use(self, directive: str, statement: Statement) -> None:
        """Carry out `include ... : FILE` or `use CATEGORY : TEMPLATE`."""

    @abstractmethod
    def accept_odd_assignment(self, statement: Statement) -> None:
        """Refuse, or let pass, an assignment that has `:` for its operator or stray words before it."""

    @abstractmethod
    def read_other(self, line: LogicalLine) -> None:
        """Refuse, or skip, a line that has no operator."""

    def warn(self, statement: Statement) -> None:  # noqa: B027
        """Carry out `warning : TEXT`, which changes no value."""

    def hint_for(self, line: LogicalLine) -> str:
        """Return words to add to the refusal of a line that was meant to continue the one above."""
        for origin, cause in self.table.warnings[-1:]:
            if cause == _ENDED_BY_COMMENT and (origin.file, origin.line + 1) == (
                line.origin.file,
                line.origin.line,
            ):
                return ", after a comment that ended the line above"
        return ""

    def _read_line(self, line: LogicalLine, rest: Iterator[LogicalLine]) -> None:
        if self.work.characters > MAX_CHARACTERS_WRITTEN:
            raise InputError(f"this {self.subject} grows without bound as it is read", *line.origin)
        text = line.text
        if keyword := _CONDITIONAL.match(text.string):
            self._read_conditional(keyword[1].lower(), text.part(keyword.end()), line.origin)
            return
        if self.ifs.is_active is False:
            return
        if self.ifs.innermost and text.string.startswith(":"):
            line = line._replace(text=text.part(len(text.string) - len(text.string[1:].lstrip(BLANKS))))
        if line.ending_comment:
            self.table.warnings.append(Remark(line.ending_comment, _ENDED_BY_COMMENT))
        self.execute(line, rest)

    def _read_conditional(self, keyword: str, condition: TracedText, origin: Origin) -> None:
        def test() -> bool | None:
            if not trim(condition.string.removeprefix("!")):
                raise LanguageError(f"this `{keyword}` has no condition")
            return evaluate_condition(self.expand(condition).string, self.table)

        if keyword == "else" and re.match(r"if\s", condition.string, re.IGNORECASE):
            self.table.warnings.append(Remark(origin, "HTCondor reads `else if` as `else`; write `elif`"))
        self.ifs.advance(keyword, origin, test)

    def execute(self, line: LogicalLine, rest: Iterator[LogicalLine]) -> None:
        """Carry out a line that no `if` skips. It may take further lines from `rest`."""
        found = _STATEMENT.match(line.text.string)
        if not found:
            self.read_other(line)
            return
        uncertainty = self.uncertainty
        if line.in_template_block or self.ifs.is_active is None:
            uncertainty = f"{line.origin} lies in a branch whose condition is unknown"
        statement = Statement(
            name=found["name"],
            qualifier=trim(found["qualifier"]),
            operator=found["operator"],
            value=line.text.part(found.end()),
            origin=line.origin,
            uncertainty=uncertainty,
        )
        directive = statement.name.lower().removeprefix("@")
        if statement.operator != ":" or directive not in _DIRECTIVES:
            self.assign(statement, rest)
        elif directive == "warning":
            self.warn(statement)
        elif directive != "error":
            self.include_or_use(directive, statement)
        elif not uncertainty:
            raise LanguageError(f"the {self.subject} stops itself here: {self.expand(statement.value).shown}")

    def assign(self, statement: Statement, rest: Iterator[LogicalLine]) -> None:
        """Carry out `NAME = value`, `NAME += value`, or `NAME @=tag` with the block that follows it."""
        name, qualifier, value = statement.name, statement.qualifier, statement.value
        appends = (
            statement.operator == "="
            and _APPEND.fullmatch(qualifier)
            and dialect_named(self.table.options.version).has_append_operator
        )
        if (qualifier and not appends) or statement.operator == ":":
            self.accept_odd_assignment(statement)
        origin = (value.string and value.trace(0).origin) or statement.origin
        if statement.operator == "@=":
            value = _read_block(value.string, rest)
        if "$" in name:
            name = self.expand(TracedText(name, statement.origin, verbatim=True)).string
        if HOLE in name:
            self._note_unknown_name(name, statement.origin)
            return
        if not _NAME.fullmatch(name):
            raise LanguageError(
                f"`{name}` cannot be a knob's name" if name else "expected a name before this"
            )
        if appends:
            value = self._after_earlier_value(name, qualifier.removeprefix("+"), value, origin)
        self.define(self._definition(name, value, origin, statement))

    def _note_unknown_name(self, name: str, origin: Origin) -> None:
        """Make unknown what a name with holes may set: `GROUP_QUOTA_{{ g }}` some quotas, and `{{ k }}` anything."""
        options, pattern = self.table.options, re.sub(f"{HOLE}+", "*", name)
        if options.tolerant and _FAMILY_PATTERN.fullmatch(pattern):
            self.table.options = replace(options, external=(*options.external, pattern))
        else:
            self.table.unread_includes.append(Remark(origin, "the name of a knob is unknown"))

    def define(self, definition: Definition) -> None:
        self.table.definitions[definition.name.lower()] = definition

    def _after_earlier_value(self, name: str, sign: str, value: TracedText, origin: Origin) -> TracedText:
        """Rewrite the value of `NAME += value` as that of `NAME = $(NAME) value`."""
        earlier = self.table.find(name)
        if earlier and not earlier.value.length:
            return value
        separator = f" {sign} " if len(sign) == 2 else sign or " "
        # With no earlier value here, there may still be one in a part that we have not read.
        start = TracedText(f"$({name}){separator if earlier else ''}", origin)
        return TracedText.join([start.as_piece(), value.as_piece()])

    def _definition(self, name: str, written: TracedText, origin: Origin, statement: Statement) -> Definition:
        """Make a definition. References to the macro itself are expanded now, and all others later."""
        table, key = self.table, name.lower()
        extended: list[Definition | None] = []

        def earlier_value(found: re.Match[str], use: MacroUse) -> TracedText | None:
            is_path_function = use.name.startswith("$F")
            referred = found["body"] if is_path_function else use.name
            if referred.lower() not in (key, table.without_prefix(key)):
                return None
            earlier = table.find(referred)
            extended.append(earlier)
            if earlier and earlier.uncertainty:
                return TracedText.hole(earlier.uncertainty, earlier.origin)
            if table.may_be_set_elsewhere and not (earlier and earlier.origin):
                return TracedText.hole(f"{referred} may be set elsewhere", statement.origin)
            if is_path_function:
                return Expander(table).call(found, use, from_file=self.from_file)
            if earlier and earlier.value.length:
                return earlier.value
            return TracedText("") if found["default"] is None else written.part(*found.span("default"))

        value = substitute(written, earlier_value, ExtendedText.join) if "$" in written.string else written
        self.work.characters += (
            written if type(value) is ExtendedText else value
        ).length + _COST_OF_A_DEFINITION
        return Definition(
            name,
            written,
            value,
            origin,
            line=statement.origin,
            previous=table.definitions.get(key),
            extends=bool(extended),
            conditional=bool(self.ifs.innermost) and not self.template,
            template=self.template,
            uncertainty=statement.uncertainty,
            unread_before=min([len(table.unread_includes), *(e.unread_before if e else 0 for e in extended)]),
            from_file=self.from_file and all(e.from_file or not e.origin for e in extended if e),
        )


def _read_block(tag: str, rest: Iterator[LogicalLine]) -> TracedText:
    """Take the lines up to `@tag`, and join them with newlines."""
    pieces: list[Piece] = []
    for line in rest:
        if line.text.string == f"@{tag}":
            return TracedText.join(pieces[1:])
        pieces += [TracedText("\n", line.origin).as_piece(), line.text.as_piece()]
        if line.in_template_block:
            pieces.append(TracedText(HOLE, line.origin).as_piece())
    raise LanguageError(f"this block lacks its `@{tag}`")
