"""From a file's text to logical lines: comments, continuations, and the holes of Jinja and ERB templates."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from matchmaker.config.language.text import HOLE, Origin, Piece, Text

BLANKS: Final = " \t\r\f\v"
_TEMPLATE_SUFFIXES: Final = (".j2", ".jinja", ".jinja2", ".erb", ".epp")
# Two braces also open a ClassAd list of lists, but no sensible one that starts with a name and ends at once.
_TEMPLATE_SIGN: Final = re.compile(r"\{\{-? *[A-Za-z_][^{}\n]*\}\}|\{%[-+]? *[a-z]+\b|<%[-=# \n]")
_TAG_ENDS: Final = {"{{": "}}", "{%": "%}", "{#": "#}", "<%": "%>"}
_TAG_START: Final = re.compile(r"\{[{%#]|<%")
_OPENS: Final = re.compile(
    r"\A\s*(if|unless|for|case|while|macro|block|call)\b|(\bdo|\{)\s*(\|[^|]*\|)?\s*\Z"
)
_CLOSES: Final = re.compile(r"\A\s*(end(if|for|macro|block|call)?\b|\})|\bend\s*\Z")
_DUMP_BANNER: Final = re.compile(
    r"^# (Configuration from \w+|Parameters with names that match|condor_\w+ .*\$CondorVersion)", re.MULTILINE
)


class Line(NamedTuple):
    """A `doubtful` line lies in a template's loop or branch. `stray` is a comment that broke into it."""

    text: Text
    origin: Origin
    doubtful: bool = False
    stray: Origin | None = None


def is_dump(text: str) -> bool:
    """Whether `condor_config_val -dump` or `-summary` printed this."""
    return bool(_DUMP_BANNER.search(text, 0, 1000))


def is_template(text: str, file: str) -> bool:
    return file.lower().endswith(_TEMPLATE_SUFFIXES) or bool(_TEMPLATE_SIGN.search(text))


def logical_lines(text: str, file: str) -> list[Line]:
    dump = is_dump(text)
    rows = _masked(text) if not dump and is_template(text, file) else ((r, False) for r in text.split("\n"))
    lines: list[Line] = []
    pieces: list[Piece] = []
    first, doubtful, stray = Origin(file, 1, 1), False, None
    for number, (row, in_block) in enumerate([*rows, ("", False)], 1):
        if row is None:
            if pieces:
                pieces.append(Text(HOLE, Origin(file, number, 1)).whole())
            continue
        content = row.strip(BLANKS)
        origin = Origin(file, number, len(row) - len(row.lstrip(BLANKS)) + 1)
        if not pieces:
            if not content or content[0] == "#":
                continue
            first, doubtful, stray = origin, in_block, None
        elif content.startswith("#"):
            # HTCondor drops all of such a comment but its last character, backslash or not.
            stray = stray if content.endswith("\\") else origin
            content, origin = content[-1], origin._replace(column=origin.column + len(content) - 1)
        written, goes_on = Text(content, origin, verbatim=True), content.endswith("\\") and not dump
        if pieces or goes_on:
            pieces.append(Piece(written, 0, len(content) - goes_on))
            if goes_on:
                continue
            written, pieces = Text.join(pieces), []
        if written.string.strip():
            lines.append(Line(written, first, doubtful, stray))
    return lines


def _masked(text: str) -> Iterator[tuple[str | None, bool]]:
    """Each row with holes for its tags, or None if it only steers; and whether it lies in a block."""
    steering = "\ud802"
    parts, at, row, depth = [], 0, 0, 0
    depths = {0: 0}
    while found := _TAG_START.search(text, at):
        start, end = found.start(), text.find(_TAG_ENDS[found[0]], found.end())
        if end < 0:
            break
        tag = text[start : end + 2]
        code = tag[2:-2].strip("-+")
        prints = found[0] == "{{" or code.startswith("=") or code.split()[:1] in (["include"], ["extends"])
        remark = found[0] == "{#" or code.startswith("#")
        parts += [text[at:start], re.sub(r"[^\n]", HOLE if prints else " " if remark else steering, tag)]
        at, row = end + 2, row + text.count("\n", at, end)
        if not prints and not remark:
            depth = max(0, depth + bool(_OPENS.search(code)) - bool(_CLOSES.search(code)))
            depths[row + 1] = depth
    for row, line in enumerate("".join([*parts, text[at:]]).split("\n")):
        depth = depths.get(row, depth)
        bare = line.replace(steering, " ")
        if steering not in line:
            yield line, depth > 0
        elif not bare.strip():
            yield None, True
        else:
            start, end = len(bare) - len(bare.lstrip()), len(bare.rstrip())
            yield bare[:start] + line[start:end].replace(steering, HOLE), True
