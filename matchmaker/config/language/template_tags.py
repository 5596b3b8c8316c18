"""Masking the tags of Jinja and ERB, in a config that Ansible or Puppet has yet to fill in."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from matchmaker.config.language.text import HOLE

_SUFFIXES: Final = (".j2", ".jinja", ".jinja2", ".erb", ".epp")
# Two braces also open a ClassAd list of lists, but no sensible one that starts with a name and ends at once.
_CERTAIN_TAG: Final = re.compile(r"\{\{-? *[A-Za-z_][^{}\n]*\}\}|\{%[-+]? *[a-z]+\b|<%[-=# \n]")
_TAG_START: Final = re.compile(r"\{[{%#]|<%")
_TAG_ENDS: Final = {"{{": "}}", "{%": "%}", "{#": "#}", "<%": "%>"}
_OPENS_BLOCK: Final = re.compile(
    r"\A\s*(if|unless|for|case|while|macro|block|call)\b|(\bdo|\{)\s*(\|[^|]*\|)?\s*\Z"
)
_CLOSES_BLOCK: Final = re.compile(r"\A\s*(end(if|for|macro|block|call)?\b|\})|\bend\s*\Z")
_CONTROL: Final = "\ud802"
"""Stands for each character of a tag that prints nothing, such as `{% if x %}`."""


class MaskedRow(NamedTuple):
    """A physical line with holes for its tags. `text` is None if the line holds only control tags."""

    text: str | None
    in_block: bool
    """Whether it lies in one of the template's loops or branches."""


def has_template_tags(text: str, file: str = "") -> bool:
    """Whether this is a Jinja or ERB template, by its file's suffix or by its tags."""
    return file.lower().endswith(_SUFFIXES) or bool(_CERTAIN_TAG.search(text))


def masked_rows(text: str) -> Iterator[MaskedRow]:
    """Yield the physical lines of a template. Every character keeps its column."""
    masked, depths = _mask(text)
    depth = 0
    for number, row in enumerate(masked.split("\n")):
        depth = depths.get(number, depth)
        blanked = row.replace(_CONTROL, " ")
        if _CONTROL not in row:
            yield MaskedRow(row, in_block=depth > 0)
        elif not blanked.strip():
            yield MaskedRow(None, in_block=True)
        else:
            # A control tag at either end of the line vanishes. One in its middle makes that part unknown.
            start, end = len(blanked) - len(blanked.lstrip()), len(blanked.rstrip())
            yield MaskedRow(blanked[:start] + row[start:end].replace(_CONTROL, HOLE), in_block=True)


def _mask(text: str) -> tuple[str, dict[int, int]]:
    """Return the text with its tags masked, and the depth of blocks from each line at which that changes."""
    parts, at, number, depth = [], 0, 0, 0
    depths = {}
    while found := _TAG_START.search(text, at):
        start, end = found.start(), text.find(_TAG_ENDS[found[0]], found.end())
        if end < 0:
            break
        tag = text[start : end + 2]
        code = tag[2:-2].strip("-+")
        number += text.count("\n", at, end)
        if found[0] == "{{" or code.startswith("=") or code.split()[:1] in (["include"], ["extends"]):
            mask = HOLE
        elif found[0] == "{#" or code.startswith("#"):
            mask = " "
        else:
            mask = _CONTROL
            depth = max(0, depth + bool(_OPENS_BLOCK.search(code)) - bool(_CLOSES_BLOCK.search(code)))
            depths[number + 1] = depth
        parts += [text[at:start], re.sub(r"[^\n]", mask, tag)]
        at = end + 2
    return "".join([*parts, text[at:]]), depths
