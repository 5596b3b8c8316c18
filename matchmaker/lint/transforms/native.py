"""Reading a transform that is written as statements, such as `SET Site "north"`, among macros and `if`s."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final

from classad import InputError
from matchmaker.config import (
    HOLE,
    MACRO,
    Definition,
    LogicalLine,
    MacroTable,
    Statement,
    StatementReader,
    TracedText,
    without_attribute_prefix,
)
from matchmaker.lint.findings import Finding, Place
from matchmaker.lint.holes import STRING_LITERAL
from matchmaker.lint.knob_usage import KnobUsage
from matchmaker.lint.near_misses import suggest_name
from matchmaker.lint.transforms.model import Transform

_HEADINGS: Final = ("NAME", "REQUIREMENTS", "UNIVERSE", "TRANSFORM")
_SETTERS: Final = ("SET", "DEFAULT", "EVALSET", "EVALMACRO")
_MOVERS: Final = ("COPY", "RENAME", "DELETE")
_KEYWORDS: Final = (*_HEADINGS, *_SETTERS, *_MOVERS)
_UNIVERSES: Final = ("vanilla", "grid", "scheduler", "local", "java", "parallel", "vm", "docker", "container")

_ASSIGNMENT: Final = re.compile(r"(?P<name>[^\s=:]+?)\s*(?:@|\+[,;|&*]{0,2})?=")
_DIRECTIVE: Final = re.compile(r"@?(?:include|use|error|warning)\b[^=:]*:", re.IGNORECASE)
_COMMAND: Final = re.compile(r"(?P<keyword>\S+)\s*(?P<rest>.*)")
_ARGUMENTS: Final = re.compile(
    r"""(?: (?P<regex>/[^/]*/\w*) | ["']?(?P<name>\S+?)["']?[,=]? ) (?: \s+ (?:[=,](?:\s+|$))? (?P<value>.*) )?""",
    re.VERBOSE,
)
_ATTRIBUTE: Final = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_AT_RUN_TIME: Final = "it is known only when a job is transformed"


@dataclass
class _TransformMacros(MacroTable):
    """A transform's macros, over those of the config. Any other may come from the job or an earlier transform."""

    config: MacroTable = field(kw_only=True)

    def find(self, name: str) -> Definition | None:
        return self.definitions.get(name.lower()) or self.config.find(name) or _unknown_macro(name)


def _unknown_macro(name: str) -> Definition:
    hole = TracedText.hole(_AT_RUN_TIME)
    return Definition(name, hole, hole)


def read_native(transform: Transform, config: MacroTable) -> None:
    """Fill in a transform from its statements."""
    reader = _Reader(transform, _TransformMacros(config.options, config=config))
    reader.read(_lines(transform.definition))
    transform.macros = reader.table.definitions
    if reader.has_unknown_lines:  # they may open or close an `if`
        transform.may_have_requirements = True
        return
    for origin, cause in reader.table.errors:
        message = f"{TracedText(cause).shown}, so {transform.kind.if_failing}"
        transform.faults.append(Finding(Place(*origin), message, severity="error"))
    transform.faults += (Finding(Place(*origin), cause) for origin, cause in reader.table.warnings)


def _lines(definition: Definition) -> Iterator[LogicalLine]:
    """Yield the lines that a daemon reads: those up to a TRANSFORM that has arguments."""
    for found in re.finditer(r"\S(?:[^\n]*\S)?", definition.value.string):
        if re.match(r"transform\s+[^=:\s]", found[0], re.IGNORECASE):
            return
        text = definition.value.part(*found.span())
        if not found[0].startswith("#") and (origin := text.trace(0).origin or definition.line):
            yield LogicalLine(text, origin)


class _Reader(StatementReader):
    """Carries out a transform's lines for no job in particular, so that both arms of most `if`s are read."""

    subject = "transform"

    def __init__(self, transform: Transform, table: MacroTable) -> None:
        super().__init__(table, from_file=False)
        self.has_unknown_lines = False
        self._transform, self._kind = transform, transform.kind
        self._requirements: TracedText | None = None

    def expand(self, text: TracedText) -> TracedText:
        try:
            return super().expand(text)
        except InputError as error:  # a function that fails does not stop the transform
            return TracedText.hole(error.cause)

    def execute(self, line: LogicalLine, rest: Iterator[LogicalLine]) -> None:
        text = line.text.string
        if HOLE in text.split()[0] or _DIRECTIVE.match(text):
            self.has_unknown_lines |= not text.lower().startswith(("error", "warning"))
        elif assignment := _ASSIGNMENT.match(text):
            self._assign_macro(assignment["name"], line, rest)
        else:
            self.read_other(line)

    def include_or_use(self, directive: str, statement: Statement) -> None:
        self.has_unknown_lines = True

    def accept_odd_assignment(self, statement: Statement) -> None:
        """Let it pass: at worst it is a macro that nothing uses."""

    def _assign_macro(self, name: str, line: LogicalLine, rest: Iterator[LogicalLine]) -> None:
        if (attribute := without_attribute_prefix(name)) != name:
            message = f"in a transform `{name} =` sets only a macro, and leaves the job as it is"
            advice = f"write `SET {attribute} ...`"
            self._transform.add_fault(line.text.part(0, len(name)), message, advice, "warning")
        elif not name.startswith("-"):
            super().execute(line, rest)

    def read_other(self, line: LogicalLine) -> None:
        command = _COMMAND.match(line.text.string)
        assert command
        word, rest = line.text.part(*command.span("keyword")), line.text.part(command.start("rest"))
        keyword = word.string.upper()
        if keyword not in _KEYWORDS:
            self.has_unknown_lines = True
            self._fail(word, f"`{word.shown}` is no statement of a transform", _advice_for_unknown(keyword))
        elif not rest.string and keyword != "TRANSFORM":
            self._fail(word, f"{keyword} has nothing after it")
        elif keyword == "REQUIREMENTS":
            self._read_requirements(word, rest)
        elif keyword == "UNIVERSE":
            self._read_universe(rest)
        elif keyword not in _HEADINGS:
            self._read_edit(keyword, rest)

    def _fail(self, text: TracedText, problem: str, advice: str = "") -> None:
        self._transform.add_fault(text, f"{problem}, so {self._kind.if_failing}", advice)

    def _read_requirements(self, word: TracedText, text: TracedText) -> None:
        """Read REQUIREMENTS, which a daemon takes out of the transform before any macro or `if` is looked at."""
        transform = self._transform
        if self._requirements and transform.definition.value.known:
            message = "a later REQUIREMENTS replaces this one, whatever `if` either stands in"
            transform.add_fault(self._requirements, message, "join them with `&&`", "warning")
        self._requirements, transform.may_have_requirements = word, True
        if not (macro := MACRO.search(text.string)):
            usage = KnobUsage(self._kind.daemon, "boolean", "job", "", self._kind.if_unloadable)
            transform.add_expression("REQUIREMENTS", text, usage)
            return
        use, problem = text.part(*macro.span()), "macros are not expanded in REQUIREMENTS"
        advice = "write the value out, or test it with EVALMACRO and `if`"
        if "$" in re.sub(STRING_LITERAL, "", text.string):
            transform.add_fault(use, f"{problem}, so {self._kind.if_unloadable}", advice)
        else:
            transform.add_fault(
                use, f"{problem}, so the string holds `{use.shown}` itself", advice, "warning"
            )

    def _read_universe(self, text: TracedText) -> None:
        name = text.string.lower()
        if name not in _UNIVERSES and (meant := suggest_name(name, _UNIVERSES)) and text.known:
            message = f"there is no universe `{text.string}`, so the statement is ignored"
            self._transform.add_fault(text, message, f"write `{meant}`", "warning")

    def _read_edit(self, keyword: str, text: TracedText) -> None:
        """Read a statement that names an attribute or a macro, and then perhaps gives a value."""
        found = _ARGUMENTS.fullmatch(text.string)
        assert found
        name = text.part(*found.span("name" if found["name"] else "regex"))
        value = self.expand(text.part(found.start("value"))) if found["value"] else None
        if not name.known:
            return
        if keyword in _MOVERS and name.string.startswith("/") and text.string.count("/") < 2:
            self._fail(name, "this regular expression has no closing `/`")
        elif value is None and keyword != "DELETE":
            advice = "put a blank between the name and the value" if "=" in name.string else ""
            self._fail(name, f"{keyword} needs two arguments and has one", advice)
        elif keyword == "EVALMACRO" and value:
            self.define(_unknown_macro(name.string))
            self._add_value(keyword, name, value)
        elif keyword in _SETTERS and value:
            if self._enter(self._transform.sets, name):
                self._add_value(keyword, name, value)
        else:
            self._read_move(keyword, name, value)

    def _add_value(self, keyword: str, name: TracedText, value: TracedText) -> None:
        usage = self._transform.stored_usage(f"{self._kind.reader} skips the statement")
        if keyword.startswith("EVAL"):
            usage = usage._replace(target_ad="", ignores_the_rest=True)
        self._transform.add_expression(f"{keyword} {name.string}", value, usage)

    def _read_move(self, keyword: str, name: TracedText, value: TracedText | None) -> None:
        is_regex = name.string.startswith("/")
        if not is_regex:
            self._enter(self._transform.takes, name)
        if not value or not value.known:
            return
        if keyword == "DELETE":
            message = f"DELETE takes one attribute, so `{value.shown}` is ignored"
            self._transform.add_fault(value, message, "give each a line of its own", "warning")
        elif is_regex:
            self._transform.sets.append(value)
        else:
            self._enter(self._transform.sets, value)

    def _enter(self, names: list[TracedText], name: TracedText) -> bool:
        """Add an attribute's name to a list, and return whether it is one."""
        if _ATTRIBUTE.fullmatch(name.string):
            names.append(name)
            return True
        advice = "a macro is not expanded here" if "$" in name.string else "write the name alone"
        message = f"`{name.shown}` is no attribute's name, so the statement cannot do what it says"
        self._transform.add_fault(name, message, advice)
        return False


def _advice_for_unknown(keyword: str) -> str:
    if meant := suggest_name(keyword, (*_KEYWORDS, "if", "elif", "else", "endif"), cutoff=0.65):
        return f"write `{meant}`"
    if not keyword[0].isalpha():
        return "if it continues the line above, end that with a backslash"
    return f"the statements are {', '.join(_KEYWORDS)}"
