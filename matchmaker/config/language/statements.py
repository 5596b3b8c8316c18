"""Carrying out the lines of one source: assignments, conditionals, `use` and `include`."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Final, Protocol

from classad import InputError
from matchmaker.config.dialects import defaults as stock
from matchmaker.config.language import template_arguments as templates
from matchmaker.config.language.conditions import Branch, holds
from matchmaker.config.dialects.dialect import DIALECTS
from matchmaker.config.language.functions import Misuse
from matchmaker.config.language.lines import Line
from matchmaker.config.language.expander import MAX_WORK, Expander, substitute
from matchmaker.config.language.macro_table import Definition, Remark, Table
from matchmaker.config.language.text import HOLE, Origin, Piece, Text, Use

MAX_NESTING: Final = 20
MAX_CONDITIONALS: Final = 62

_KEYWORD: Final = re.compile(r":?\s*(if|elif|else\s+if|else|endif)(?:\s+|$)", re.IGNORECASE)
_STATEMENT: Final = re.compile(r"([^\s=:@]*+|@\w++)\s*+((?:[^=:@]|@(?!=))*+)(@=|=|:)[ \t]*")
_NAME: Final = re.compile(r"[\w./]+", re.ASCII)
_INCLUDE: Final = re.compile(r"(ifexists?\b\s*)?((output|command)(\s+into\s+\S+)?)?", re.IGNORECASE)
_OF_THE_TOOL: Final = ("subsystem", "localname")


class Includer(Protocol):
    work: int

    def include(self, path: Text, origin: Origin, required: bool, source: Source) -> None: ...


@dataclass
class Source:
    """A file, a text or a template, while it is read. `doubt` says why it may not be read at all."""

    table: Table
    includer: Includer
    from_file: bool = False
    dump: bool = False
    templated: bool = False
    template: str = ""
    doubt: str = ""
    depth: int = 0
    branches: list[Branch] = field(default_factory=list)

    def run(self, lines: list[Line]) -> None:
        rest = iter(lines)
        for line in rest:
            try:
                self._statement(line, rest)
            except Misuse as misuse:
                self._refuse(line.origin, str(misuse))
            except InputError as error:
                if not self.table.setting.tolerant:
                    raise
                place = (
                    Origin(error.file, error.line, error.column or 1) if error.file and error.line else None
                )
                self.table.problems.append(Remark(place or line.origin, error.cause))
        if self.branches:
            self._refuse(self.branches[-1].origin, "this `if` has no `endif`")

    def _refuse(self, origin: Origin, cause: str) -> None:
        if self.templated:
            self.table.gaps.append(Remark(origin, "a template has yet to be filled in"))
        elif self.table.setting.tolerant:
            self.table.problems.append(Remark(origin, cause))
        else:
            raise InputError(cause, *origin)

    def inner(self, origin: Origin, **changes: object) -> Source:
        if self.depth >= MAX_NESTING:
            raise InputError(f"`include` and `use` are nested more than {MAX_NESTING} deep", *origin)
        return replace(self, depth=self.depth + 1, branches=[], **changes)  # type: ignore[arg-type]

    def _expanded(self, text: Text) -> Text:
        expander = Expander(self.table, wary=False)
        text = expander.expand(text, self.from_file)
        self.table.mentioned |= expander.used
        self.includer.work += len(text.string)
        return text

    def _statement(self, line: Line, rest: Iterator[Line]) -> None:
        if self.includer.work > MAX_WORK:
            raise InputError("this config grows without bound as it is read", *line.origin)
        text = line.text
        if keyword := _KEYWORD.match(text.string):
            self._branch("".join(keyword[1].lower().split()), text.part(keyword.end()), line.origin)
            return
        if self.branches and text.string.startswith(":"):
            text = text.part(len(text.string) - len(text.string[1:].lstrip()))
        found = _STATEMENT.match(text.string)
        live = [branch.live for branch in self.branches]
        if False in live:
            return
        doubt = self.doubt
        if line.doubtful or None in live:
            doubt = f"{line.origin} lies in a branch whose condition is unknown"
        if line.stray:
            cause = "a comment inside a continued line ends it, and its last character joins the value"
            self.table.oddities.append(Remark(line.stray, cause))
        if found:
            self._dispatch(found, text, line.origin, doubt, rest)
        elif not text.string.startswith("[") and not self.dump:  # -verbose prints long defaults bare
            hint = ", after a comment that ended the line above" if self._follows_stray(line) else ""
            raise Misuse(f"expected `KNOB = value`{hint}")

    def _follows_stray(self, line: Line) -> bool:
        return any(o[:2] == (line.origin.file, line.origin.line - 1) for o, _ in self.table.oddities[-1:])

    def _dispatch(
        self, found: re.Match[str], text: Text, at: Origin, doubt: str, rest: Iterator[Line]
    ) -> None:
        word, between, sign = found[1].lower().removeprefix("@"), found[2].strip(), found[3]
        value = text.part(found.end())
        if sign == ":" and word == "use":
            self._use(between, value.string, at, doubt)
        elif sign == ":" and word == "include":
            self._include(between, self._expanded(value), at, doubt)
        elif sign == ":" and word in ("error", "warning"):
            if word == "error" and not doubt:
                raise Misuse(f"the config stops itself here: {self._expanded(value).shown}")
        else:
            appends = between == "+" and sign == "=" and self.table.setting.version != "23.9"
            if between and not appends and HOLE not in between and not self.template:
                cause = f"HTCondor ignores `{between}` here, and sets a macro named {found[1]}"
                self.table.oddities.append(Remark(at, cause))
            origin = (value.string and value.trace(0).origin) or at
            if sign == "@=":
                value = self._block(value.string, rest)
            name = self._expanded(text.part(*found.span(1))).string if "$" in word else found[1]
            if appends and ((before := self.table.find(name)) is None or before.value.string):
                lead = Text(f"$({name}) " if before else f"$({name})", origin)
                value = Text.join([lead.whole(), value.whole()])
            self._assign(name, value, origin, at, doubt)

    def _branch(self, keyword: str, condition: Text, origin: Origin) -> None:
        if keyword == "if":
            if len(self.branches) >= MAX_CONDITIONALS:
                raise Misuse(f"`if` is nested more than {MAX_CONDITIONALS} deep")
            self.branches.append(Branch(origin, False, False))
        elif not self.branches:
            raise Misuse(f"this `{keyword}` has no `if`")
        if keyword == "endif":
            self.branches.pop()
            return
        *outer, branch = self.branches
        if branch.closed:
            raise Misuse("only `endif` may follow `else`")
        branch.closed = keyword == "else"
        if branch.taken or any(each.live is False for each in outer):
            branch.live = False
            return
        verdict = None
        try:
            verdict = branch.closed or holds(self._expanded(condition).string, self.table)
        finally:
            branch.enter(verdict)

    @staticmethod
    def _block(tag: str, rest: Iterator[Line]) -> Text:
        pieces: list[Piece] = []
        for line in rest:
            if line.text.string == f"@{tag}":
                return Text.join(pieces[1:])
            pieces += [Text("\n", line.origin).whole(), line.text.whole()]
            if line.doubtful:
                pieces.append(Text(HOLE, line.origin).whole())
        raise Misuse(f"this block lacks its `@{tag}`")

    def _assign(self, name: str, written: Text, origin: Origin, line: Origin, doubt: str) -> None:
        table, key = self.table, name.lower()
        if HOLE in name:
            table.gaps.append(Remark(line, "the name of a knob is unknown"))
            return
        if not _NAME.fullmatch(name):
            raise Misuse(f"`{name}` cannot be a knob's name" if name else "expected a name before this")
        if self.dump and key in _OF_THE_TOOL:
            return
        pasted: list[Definition | None] = []

        def earlier(found: re.Match[str], use: Use) -> Text | None:
            if use.name.lower() not in (key, table.bare(key)):
                return None
            pasted.append(before := table.find(use.name))
            if before and before.doubt:
                return Text.hole(before.doubt, before.origin)
            if table.setting.tolerant and not table.whole and not (before and before.origin):
                return Text.hole(f"{use.name} may be set elsewhere", line)
            if before and before.value.string:
                return before.value
            return Text("") if found["default"] is None else written.part(*found.span("default"))

        value = substitute(written, earlier) if "$" in written.string else written
        self.includer.work += len(value.string) + 100
        # A dump spells out the defaults, which nobody chose.
        usual = self.dump and (
            stock.DETECTED.fullmatch(key)
            or any(stock.defaults(version).get(key, "").strip() == value.string for version in DIALECTS)
        )
        if usual and not (value.string == "" and stock.defaults(table.setting.version).get(key)):
            value = Text(value.string, stock=True)
            table.definitions[key] = Definition(name, value, value, gaps=len(table.gaps))
            return
        table.definitions[key] = Definition(
            name,
            written,
            value,
            origin,
            line,
            previous=table.definitions.get(key),
            extends=bool(pasted),
            conditional=bool(self.branches) and not self.template,
            template=self.template,
            doubt=doubt,
            gaps=min([len(table.gaps), *(before.gaps if before else 0 for before in pasted)]),
            from_file=self.from_file and all(b.from_file or not b.origin for b in pasted if b),
        )

    def _use(self, category: str, names: str, origin: Origin, doubt: str) -> None:
        known = stock.templates(self.table.setting.version)
        for name, arguments in templates.calls(names):
            key = f"{category}:{name}"
            if HOLE in key:
                self.table.gaps.append(Remark(origin, "the name of a template is unknown"))
                continue
            if key.lower() not in known:
                near = difflib.get_close_matches(key.lower(), known, 1, 0.85)
                hint = f"; did you mean {near[0]}?" if near else ""
                raise Misuse(f"HTCondor {self.table.setting.version} has no template {key}{hint}")
            rows = map(str.strip, templates.with_arguments(known[key.lower()], arguments).split("\n"))
            lines = [Line(Text(row, origin, stock=True), origin) for row in rows if row and row[0] != "#"]
            self.inner(origin, template=self.template or key, doubt=doubt, templated=False).run(lines)

    def _include(self, options: str, path: Text, origin: Origin, doubt: str) -> None:
        if not (found := _INCLUDE.fullmatch(options)):
            raise Misuse(f"`include` takes `ifexist`, `command` and `into FILE`, not `{options}`")
        if found[2]:
            path = Text(f"{path.string} |")
        self.includer.include(path, origin, not found[1], self.inner(origin, doubt=doubt))
