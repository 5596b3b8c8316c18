"""Masking the tags in a config that Ansible, Puppet, Helm, Terraform or a script has yet to fill in."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

from matchmaker.config.language.text import HOLE

TEMPLATE_SUFFIXES: Final = (
    ".j2",
    ".jinja",
    ".jinja2",
    ".erb",
    ".epp",
    ".tftpl",
    ".tmpl",
    ".tpl",
    ".template",
    ".in",
)

_TAGS: Final = re.compile(r"\{[{%#]|<%")
"""Where a tag of Jinja, Go or ERB starts. No config that is ready for HTCondor has these."""
_TAGS_AND_PLACEHOLDERS: Final = re.compile(
    rf"{_TAGS.pattern}|[$%]\{{|%\((?=\w+\)s)|(?<![\w@])@(?=[A-Z]\w+@(?!\w))"
)
"""Also those of Terraform, the shell, Python and autoconf, which a job's arguments or environment might hold."""
_TAG_ENDS: Final = {
    "{{": "}}",
    "{%": "%}",
    "{#": "#}",
    "<%": "%>",
    "${": "}",
    "%{": "}",
    "%(": ")s",
    "@": "@",
}
# Two braces also open a ClassAd list of lists, but no sensible one that starts with a name and ends at once.
_CERTAIN_TAG: Final = re.compile(r"\{\{-? *[.$]?[A-Za-z_][^{}\n]*\}\}|\{%[-+]? *[a-z]+\b|<%[-=# \n]")
_PLACEHOLDER: Final = re.compile(
    r"(?:\$\{|%\((?=\w+\)s)|(?<![\w@])@(?=[A-Z]\w+@(?!\w))|%\{~? *(?=if |for ))(?P<name>\w+)", re.ASCII
)
_ASSIGNED_NAME: Final = re.compile(r"^[ \t]*(\w+)[ \t]*=(?!.*\$\{)", re.MULTILINE)

_GO_CONTROL: Final = re.compile(r"\s*((if|else|end|range|with|define)\b|\$\w+\s*:?=)")
_OPENS_BLOCK: Final = re.compile(
    r"\A\s*(if|unless|for|case|while|macro|block|call|range|with|define)\b|(\bdo|\{)\s*(\|[^|]*\|)?\s*\Z"
)
_CLOSES_BLOCK: Final = re.compile(r"\A\s*(end(if|for|macro|block|call|with)?\b|\})|\bend\s*\Z")
_CHOOSES_OR_REPEATS: Final = re.compile(r"\b(else|elsif|elif|when|for|while|each\w*|range|times)\b")
_CONTROL: Final = "\ud802"
"""Stands for each character of a tag that prints nothing, such as `{% if x %}`."""


class MaskedRow(NamedTuple):
    """A physical line with holes for its tags. `text` is None if the line holds only control tags."""

    text: str | None
    in_block: bool = False
    """Whether it lies in one of the template's loops or branches."""
    is_irregular: bool = False
    """Whether it has an `else` or starts a loop, so that the text around it is never printed as it stands."""


def tag_pattern(
    text: str, file: str = "", is_macro: Callable[[str], bool] | None = None
) -> re.Pattern[str] | None:
    """Return a pattern for the starts of a template's tags, or None if neither its suffix nor its text shows one.

    With `is_macro`, a placeholder such as `${NAME}` shows one too, unless it is a slip for `$(NAME)`.
    """
    if is_macro and (names := {found["name"].lower() for found in _PLACEHOLDER.finditer(text)}):
        assigned = set(map(str.lower, _ASSIGNED_NAME.findall(text)))
        if not all(name in assigned or is_macro(name) for name in names):
            return _TAGS_AND_PLACEHOLDERS
    if file.lower().endswith(TEMPLATE_SUFFIXES):
        # In Jinja and ERB the other kinds of tag are plain text.
        return _TAGS if _CERTAIN_TAG.search(text) else _TAGS_AND_PLACEHOLDERS
    return _TAGS if _CERTAIN_TAG.search(text) else None


def masked_rows(text: str, tags: re.Pattern[str]) -> Iterator[MaskedRow]:
    """Yield the physical lines of a template. Every character keeps its column."""
    masked, depths, irregular_rows = _mask(text, tags)
    depth = 0
    for number, row in enumerate(masked.split("\n")):
        depth = depths.get(number, depth)
        if _CONTROL not in row:
            yield MaskedRow(row, in_block=depth > 0)
            continue
        # A control tag at either end of the line vanishes. One in its middle makes that part unknown.
        blanked = row.replace(_CONTROL, " ")
        start, end = len(blanked) - len(blanked.lstrip()), len(blanked.rstrip())
        rest = blanked[:start] + row[start:end].replace(_CONTROL, HOLE) if blanked.strip() else None
        yield MaskedRow(rest, in_block=True, is_irregular=number in irregular_rows)


def _mask(text: str, tags: re.Pattern[str]) -> tuple[str, dict[int, int], set[int]]:
    """Return the masked text, the depth of blocks from each line at which that changes, and the irregular lines."""
    parts, at, number, depth = [], 0, 0, 0
    depths, irregular_rows = {}, set()
    while found := tags.search(text, at):
        opener, closer = found[0], _TAG_ENDS[found[0]]
        if (end := text.find(closer, found.end())) < 0:
            break
        code = text[found.end() : end].strip("-+~")
        end += len(closer)
        number += text.count("\n", at, end)
        if (mask := _mask_for(opener, code)) == _CONTROL:
            depth = max(0, depth + bool(_OPENS_BLOCK.search(code)) - bool(_CLOSES_BLOCK.search(code)))
            depths[number + 1] = depth
            if _CHOOSES_OR_REPEATS.search(code):
                irregular_rows.add(number)
        parts += [text[at : found.start()], re.sub(r"[^\n]", mask, text[found.start() : end])]
        at = end
    return "".join([*parts, text[at:]]), depths, irregular_rows


def _mask_for(opener: str, code: str) -> str:
    """Return what stands for a tag: a hole if it prints, a blank if it is a comment, and else `_CONTROL`."""
    if opener == "{#" or code.lstrip().startswith("/*") or (opener == "<%" and code.startswith("#")):
        return " "
    if opener == "{{":
        return _CONTROL if _GO_CONTROL.match(code) else HOLE
    prints = code.startswith("=") or code.split()[:1] in (["include"], ["extends"])
    return _CONTROL if opener in ("{%", "<%", "%{") and not prints else HOLE
