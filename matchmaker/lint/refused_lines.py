"""The findings for the lines on which HTCondor stops reading a config, one for each cause."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from matchmaker.config import Remark, logical_lines
from matchmaker.lint.findings import Finding, Place
from matchmaker.lint.source_map import source_lines

_FEWEST_REFUSALS_OF_NO_CONFIG: Final = 3
_ENDS_UNFINISHED: Final = re.compile(r".*[-+*/&|,(?:<>=](?<!%>)")
_STARTS_UNFINISHED: Final = re.compile(r"[-+*&|,()?:<>!\"$]|\w+\s*\(|[\w.]+\s*[<>!]")


def refused_lines(refusals: Sequence[Remark], files: Mapping[str, str]) -> Iterator[Finding]:
    """Yield one finding for a file that is no config, and in any other, one for each run of refused lines."""
    for file in dict.fromkeys(origin.file for origin, _ in refusals):
        in_file = [refusal for refusal in refusals if refusal.origin.file == file]
        text = files.get(file, "").removeprefix("\ufeff")
        starts = [line.origin.line for line in logical_lines(text, file)]
        refused = {origin.line for origin, _ in in_file}
        lines = source_lines(text)
        alone = sum(not is_fragment(refusal, lines) for refusal in in_file)
        if text.startswith("#!") or alone >= max(_FEWEST_REFUSALS_OF_NO_CONFIG, len(starts) / 2):
            yield Finding(
                Place(*in_file[0].origin),
                f"this file is no HTCondor config: {len(refused):,} of its {len(starts):,} statements are refused, "
                "and a daemon that reads it will not start",
                "keep it out of the config's folders",
                severity="error",
                explains="file",
            )
            continue
        start_before = dict(zip(starts[1:], starts, strict=False))
        for refusal in in_file:
            if start_before.get(refusal.origin.line) not in refused or not is_fragment(refusal, lines):
                yield _refused_line(refusal, lines)


def is_fragment(refusal: Remark, lines: list[str]) -> bool:
    """Return whether a refused line reads as the rest of the line just above it."""
    number = refusal.origin.line
    if not 1 < number <= len(lines) or not (above := lines[number - 2].strip()) or above.startswith("#"):
        return False
    return bool(_ENDS_UNFINISHED.fullmatch(above) or _STARTS_UNFINISHED.match(lines[number - 1].strip()))


def _refused_line(refusal: Remark, lines: list[str]) -> Finding:
    origin, cause = refusal
    if not is_fragment(refusal, lines):
        return Finding(Place(*origin), f"{cause}; no daemon will start", severity="error")
    return Finding(
        Place(origin.file, origin.line - 1, len(lines[origin.line - 2].rstrip()), width=1),
        "this line has no backslash at its end, so the next stands alone; no daemon will start",
        "add ` \\`",
        severity="error",
        related=(Place(*origin, label=cause),),
        explains="line",
    )
