"""From text to logical lines: blank lines and comments are dropped, and continued lines are joined."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import chain
from typing import Final, NamedTuple

from matchmaker.config.language.template_tags import MaskedRow, masked_rows
from matchmaker.config.language.text import HOLE, IRREGULAR, Origin, Piece, TracedText
from matchmaker.config.language.words import BLANKS, trim

_DUMP_BANNER: Final = re.compile(
    r"^# (Configuration from \w+|Parameters with names that match|condor_\w+ .*\$CondorVersion)", re.MULTILINE
)


class LogicalLine(NamedTuple):
    """One logical line, with no blanks before it."""

    text: TracedText
    origin: Origin
    in_template_block: bool = False
    """Whether it lies in a loop or a branch of a template, and so may never be read."""
    ending_comment: Origin | None = None
    """A comment within it that ended it early."""


def is_dump(text: str) -> bool:
    """Whether `condor_config_val -dump` or `-summary` printed this."""
    return bool(_DUMP_BANNER.search(text, 0, 1000))


def logical_lines(text: str, file: str) -> list[LogicalLine]:
    """Split text as HTCondor does, in a config or a submit file."""
    return _join_rows(map(MaskedRow, text.split("\n")), file, continues=True)


def config_lines(text: str, file: str, tags: re.Pattern[str] | None) -> list[LogicalLine]:
    """Like `logical_lines`, for a config, which may also be a dump, or a template with these `tags`."""
    if is_dump(text):
        return _join_rows(map(MaskedRow, text.split("\n")), file, continues=False)
    if tags:
        return _join_rows(masked_rows(text, tags), file, continues=True)
    return logical_lines(text, file)


def _join_rows(rows: Iterable[MaskedRow], file: str, *, continues: bool) -> list[LogicalLine]:
    """Join physical lines. With `continues`, a final backslash joins two."""
    lines: list[LogicalLine] = []
    pieces: list[Piece] = []
    start, starts_in_block, ending_comment = Origin(file, 1, 1), False, None
    # The extra blank row ends a last line that has a backslash.
    for number, (row, in_block, is_irregular) in enumerate(chain(rows, [MaskedRow("")]), 1):
        cause = IRREGULAR if is_irregular else ""
        if row is None:
            if pieces:
                pieces.append(TracedText(HOLE, Origin(file, number, 1), cause=cause).as_piece())
            continue
        content = trim(row)
        origin = Origin(file, number, len(row) - len(row.lstrip(BLANKS)) + 1)
        if not pieces:
            if not content or content[0] == "#":
                continue
            start, starts_in_block, ending_comment = origin, in_block, None
        elif content.startswith("#"):
            # HTCondor drops all of such a comment but its last character, backslash or not.
            ending_comment = ending_comment if content.endswith("\\") else origin
            content, origin = content[-1], origin._replace(column=origin.column + len(content) - 1)
        text = TracedText(content, origin, verbatim=True, cause=cause)
        if continues and content.endswith("\\"):
            pieces.append(Piece(text, 0, len(content) - 1))
            continue
        if pieces:
            text, pieces = TracedText.join([*pieces, text.as_piece()]), []
        if trim(text.string):
            lines.append(LogicalLine(text, start, starts_in_block, ending_comment))
    return lines
