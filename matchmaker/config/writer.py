"""Writing knobs as the text of a config."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Final

from matchmaker.config.language import tag_pattern

_EMPTY_MACRO: Final = "$()"
_MACRO_START: Final = re.compile(r"\$++(?=\w*+\()")
_BEFORE_TAG_SIGN: Final = re.compile(r"(?<=\{)(?=[{%#])|(?<=<)(?=%)")


def config_text(values: Mapping[str, object]) -> str:
    """Return assignments that HTCondor and `Config` read back as exactly these values.

    No macro in a value expands, and no value runs on into the next. Blanks at the ends of lines are lost.
    """
    return "".join(_assignment(name, str(value)) for name, value in values.items())


def _assignment(name: str, value: str) -> str:
    if "$" in value:
        value = _MACRO_START.sub(_escape_dollars, value)
    if tag_pattern(value):
        value = _BEFORE_TAG_SIGN.sub(_EMPTY_MACRO, value)
    # An empty macro after a backslash keeps it from continuing the line.
    rows = [row + _EMPTY_MACRO if row.rstrip().endswith("\\") else row for row in value.split("\n")]
    if len(rows) == 1:
        return f"{name} = {rows[0]}\n"
    # One before a row keeps it from being dropped as blank or as a comment, or from ending the block.
    rows = [_EMPTY_MACRO + row if row.lstrip()[:1] in ("", "#", "@") else row for row in rows]
    return "\n".join([f"{name} @=end", *rows, "@end\n"])


def _escape_dollars(found: re.Match[str]) -> str:
    """`$$(` is no macro of a config, and HTCondor does not read two `$(DOLLAR)` in a row as two dollars."""
    if found[0] == "$$" and found.string.startswith("(", found.end()):
        return found[0]
    return "$(DOLLAR)" * len(found[0])
