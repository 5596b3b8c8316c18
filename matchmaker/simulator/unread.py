"""Settings that cannot change a run. Any name is a legal macro, so a misspelt knob would pass for a harmless one."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Collection, Iterator
from typing import Final

from classad import InputError
from matchmaker.config import DIALECTS, Config, defaults
from matchmaker.lint import knobs
from matchmaker.snapshot import POLICY_KNOB

_OF_A_DAEMON: Final = re.compile(r"^(STARTD|SCHEDD|NEGOTIATOR)\.")


@functools.cache
def _htcondors() -> set[str]:
    return {name.upper() for version in DIALECTS for name in defaults(version)} | knobs.POLICY.keys()


def unread_knobs(config: Config, sources: Collection[str]) -> Iterator[InputError]:
    """The names set in `sources` that are neither HTCondor's nor used by any value."""
    table = config.table
    values = (each.written.string for last in table.definitions.values() for each in last.history())
    used = {word.upper() for word in (*re.findall(r"\w+", " ".join(values)), *table.mentioned)}
    for written in config.explicit_names():
        name, origin = _OF_A_DAEMON.sub("", written), config.origin(written)
        if not origin or origin[0] not in sources or name in used or name in _htcondors():
            continue
        if not (knobs.UNLISTED.fullmatch(name) or POLICY_KNOB.fullmatch(name)):
            close = difflib.get_close_matches(name, _htcondors(), 1, 0.8)
            hint = f"; did you mean {close[0]}?" if close else ""
            yield InputError(f"nothing reads {written}{hint}", origin[0], origin[1], 1)
