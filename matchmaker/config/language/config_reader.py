"""The statements that a config has beyond those of a submit file: `include`, `use`, and older forms."""

from __future__ import annotations

import re
from typing import Final, NamedTuple, Protocol

from classad import InputError
from classad._support import did_you_mean
from matchmaker.config.dialects import DETECTED_NAMES, DIALECTS, knob_defaults, template_texts
from matchmaker.config.language.errors import LanguageError
from matchmaker.config.language.lines import LogicalLine
from matchmaker.config.language.macro_table import Definition, MacroTable, Remark
from matchmaker.config.language.statements import Statement, StatementReader, WorkCounter
from matchmaker.config.language.template_arguments import template_calls, template_lines
from matchmaker.config.language.text import HOLE, Origin, TracedText

MAX_INCLUDE_DEPTH: Final = 20

_INCLUDE_OPTIONS: Final = re.compile(
    r"(?P<optional>ifexists?\b\s*)?(?P<command>(output|command)(\s+into\s+\S+)?)?", re.IGNORECASE
)
_CLOSES_ARM: Final = re.compile(r"(elif|else|endif)\b", re.IGNORECASE)
_ABOUT_THE_DUMPING_TOOL: Final = ("subsystem", "localname")


class IncludeContext(NamedTuple):
    """What an included file or a template inherits from the statement that named it."""

    from_file: bool
    work: WorkCounter
    depth: int = 0
    template: str = ""
    uncertainty: str = ""


class Includer(Protocol):
    """Finds and reads the files that a config names."""

    def include(
        self, path: TracedText, origin: Origin, context: IncludeContext, *, required: bool
    ) -> None: ...


class ConfigReader(StatementReader):
    """Reads one file, text or template of a config.

    `is_dump` is for the output of `condor_config_val -dump`, and `has_tags` for a template that a tool fills in.
    """

    subject = "config"

    def __init__(
        self,
        table: MacroTable,
        includer: Includer,
        context: IncludeContext,
        *,
        is_dump: bool = False,
        has_tags: bool = False,
    ) -> None:
        super().__init__(
            table,
            from_file=context.from_file,
            template=context.template,
            uncertainty=context.uncertainty,
            work=context.work,
        )
        self._includer, self._context = includer, context
        self._is_dump, self._has_tags = is_dump, has_tags

    def refuse(self, origin: Origin, cause: str, line: LogicalLine | None = None) -> None:
        # A template's branches may each hold an `else` or an `endif`, of which only one is printed.
        is_as_printed = (
            line
            and line.text.known
            and not line.in_template_block
            and not _CLOSES_ARM.match(line.text.string)
        )
        if self._has_tags and not is_as_printed:
            self.table.unread_includes.append(Remark(origin, "a template has yet to be filled in"))
        else:
            super().refuse(origin, cause)

    def read_other(self, line: LogicalLine) -> None:
        # HTCondor skips a `[section]`, and a dump with -verbose has long defaults on lines of their own.
        if not line.text.string.startswith("[") and not self._is_dump:
            raise LanguageError(f"expected `KNOB = value`{self.hint_for(line)}")

    def accept_odd_assignment(self, statement: Statement) -> None:
        may_continue_a_line = self._has_tags and statement.uncertainty
        if (
            statement.qualifier
            and HOLE not in statement.name + statement.qualifier
            and not (self.template or may_continue_a_line)
        ):
            cause = f"HTCondor ignores `{statement.qualifier}` here, and sets a macro named {statement.name}"
            self.table.warnings.append(Remark(statement.origin, cause))

    def define(self, definition: Definition) -> None:
        name, text = definition.name, definition.written.string
        if self._is_dump and name.lower() in _ABOUT_THE_DUMPING_TOOL:
            return
        if self._is_dump and self._is_default(name.lower(), text):
            value = TracedText(text, from_defaults=True)
            definition = Definition(name, value, value, unread_before=len(self.table.unread_includes))
        super().define(definition)

    def _is_default(self, key: str, text: str) -> bool:
        """Whether a line of a dump only spells out what some version of HTCondor has unless told otherwise."""
        if not text and knob_defaults(self.table.options.version).get(key):
            return False
        defaults = (knob_defaults(version).get(key, "").strip() for version in DIALECTS)
        return bool(DETECTED_NAMES.fullmatch(key)) or text in defaults

    def include_or_use(self, directive: str, statement: Statement) -> None:
        if directive == "include":
            self._include(statement)
        else:
            self._use(statement)

    def _include(self, statement: Statement) -> None:
        path, options = self.expand(statement.value), _INCLUDE_OPTIONS.fullmatch(statement.qualifier)
        if not options:
            raise LanguageError(
                f"`include` takes `ifexist`, `command` and `into FILE`, not `{statement.qualifier}`"
            )
        if options["command"]:
            path = TracedText(f"{path.string} |")
        context = self._inner_context(statement)
        self._includer.include(path, statement.origin, context, required=not options["optional"])

    def _use(self, statement: Statement) -> None:
        origin, version = statement.origin, self.table.options.version
        templates = template_texts(version)
        for name, arguments in template_calls(statement.value.string):
            key = f"{statement.qualifier}:{name}"
            if HOLE in key:
                self.table.unread_includes.append(Remark(origin, "the name of a template is unknown"))
                continue
            if key.lower() not in templates:
                hint = did_you_mean(key, templates, cutoff=0.85)
                raise LanguageError(f"HTCondor {version} has no template {key}{hint}")
            context = self._inner_context(statement)._replace(template=self.template or key)
            ConfigReader(self.table, self._includer, context).read(
                template_lines(templates[key.lower()], arguments, origin)
            )

    def _inner_context(self, statement: Statement) -> IncludeContext:
        if self._context.depth >= MAX_INCLUDE_DEPTH:
            cause = f"`include` and `use` are nested more than {MAX_INCLUDE_DEPTH} deep"
            raise InputError(cause, *statement.origin)
        return self._context._replace(depth=self._context.depth + 1, uncertainty=statement.uncertainty)
