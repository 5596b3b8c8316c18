"""A rule for the characters that editors and web pages put into a config or a submit file, unseen."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import Final

from matchmaker.config import MacroTable
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Edit, Finding, Place
from matchmaker.lint.holes import STRING_LITERAL
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import source_lines
from matchmaker.lint.submit import SubmitContext

_BYTE_ORDER_MARK: Final = "\ufeff"
_PLAIN_FORMS: Final = {
    **dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u202f\u3000", " "),
    **dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", ""),
    **dict.fromkeys("\u201c\u201d", '"'),
    **dict.fromkeys("\u2013\u2212", "-"),
}
_STRING_OR_LOOKALIKE: Final = re.compile(f"{STRING_LITERAL}|([{''.join(_PLAIN_FORMS)}])")
_BLANKS: Final = "".join(each for each, plain in _PLAIN_FORMS.items() if not plain.strip())
_AFTER_BACKSLASH: Final = re.compile(rf"\\[ \t]*([{_BLANKS}])[{_BLANKS} \t\r]*$")


@rule("CA044", bad="START =\u00a0True", good="START = True")
def lookalike_character(context: LintContext) -> Iterator[Finding]:
    """A file starts with a byte order mark, or a line has a no-break space, a curly quote or the like.

    HTCondor knows only ASCII's blanks and quotes. It stops at such a character in a name, cannot parse an
    expression that has one, and takes it for part of an item of a list.
    """
    tables, if_refused = context.tables, "no daemon will start"
    if isinstance(context, SubmitContext):
        tables, if_refused = [context.inspection.macros], "condor_submit refuses the file"
    for table in tables:
        for file, text in table.files.items():
            if text.startswith(_BYTE_ORDER_MARK):
                yield Finding(
                    Place(file, 1, 1, width=1),
                    f"this file starts with a byte order mark; {if_refused}",
                    "save it as UTF-8 without one",
                    severity="error",
                    edits=(Edit(Place(file, 1, 0, width=1), ""),),  # columns start after the mark
                )
            if not text.isascii():
                yield from _lookalikes_in(context, table, file, if_refused)


def _lookalikes_in(context: LintContext, table: MacroTable, file: str, if_refused: str) -> Iterator[Finding]:
    refused = {origin.line for origin, _ in table.errors if origin.file == file}
    errors = ((knob, knob.located_parse_error) for knob in context.expressions)
    broken = {error[0][:2]: knob for knob, error in errors if error}
    for number, line in enumerate(source_lines(table.files[file]), 1):
        found = [match for match in _STRING_OR_LOOKALIKE.finditer(line) if match[1]]
        if not found or line.lstrip(" \t").startswith("#"):
            continue
        if hidden := _AFTER_BACKSLASH.search(line):
            # With a plain blank the line would go on, which may or may not be meant.
            message = f"a {unicodedata.name(hidden[1]).lower()} follows this backslash, so the line ends here"
            place = Place(file, number, hidden.start() + 1)
            yield Finding(
                place, message, "delete it; and the backslash too, unless the line goes on", explains="line"
            )
            continue
        knob = broken.get((file, number))
        if number in refused:
            effect = if_refused
        elif knob:
            effect = f"{knob.name} does not parse"
        elif found := [match for match in found if match[1] in _BLANKS]:
            effect = "HTCondor takes it for part of a word"
        else:
            continue  # quotes and dashes in a text that is not parsed
        edits = tuple(
            Edit(Place(file, number, each.start() + 1, width=1), _PLAIN_FORMS[each[1]]) for each in found
        )
        yield Finding(
            edits[0].place,
            f"this is a {unicodedata.name(found[0][1]).lower()}, so {effect}",
            f"type `{edits[0].text}` in its place" if edits[0].text else "delete it",
            severity="error" if knob or number in refused else "warning",
            edits=edits,
            explains="line",
        )
