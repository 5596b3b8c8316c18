"""Settings that change nothing: names that nobody reads, and knobs that we do not model."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Final

from classad import InputError
from matchmaker.config.config import Config
from matchmaker.config.knobs import Component, closest_knob, find_knob, is_knob

_DAEMON_PREFIX: Final = re.compile(r"^(STARTD|SCHEDD|NEGOTIATOR)\.")


def unread_knobs(config: Config, sources: Collection[str]) -> Iterator[InputError]:
    """Yield an error for each name that these sources set, that is no knob, and that no value mentions.

    Any name is a legal macro, so a misspelt knob would otherwise pass for a setting that has no effect.
    """
    table = config.table
    values = (each.written.string for last in table.definitions.values() for each in last.history())
    mentioned = {word.upper() for word in (*re.findall(r"\w+", " ".join(values)), *table.mentioned)}
    for written in config.explicit_names():
        name, origin = _DAEMON_PREFIX.sub("", written), config.origin(written)
        if origin and origin.file in sources and name not in mentioned and not is_knob(name):
            meant = closest_knob(name)
            hint = f"; did you mean {meant}?" if meant else ""
            yield InputError(f"nothing reads {written}{hint}", origin.file, origin.line, 1)


def ignored_knobs(config: Config, component: Component) -> list[str]:
    """Return the knobs that the config sets, that the table lists, and that `component` does not honour."""
    rows = {name: find_knob(_DAEMON_PREFIX.sub("", name)) for name in config.explicit_names()}
    return [name for name, knob in rows.items() if knob and component not in knob.honoured_by]
