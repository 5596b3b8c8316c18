"""What each daemon's config becomes in a what-if, and which of its knobs the change reaches."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Final

from matchmaker.config import Config, find_knob
from matchmaker.snapshot.torn_macros import marker

_OWN_VALUES: Final = "the slot's ad"  # what errors give as the file


class Reconfiguration:
    """A change from the pool's config `before` to `after`, which either adds lines to it or takes its place.

    A daemon with a config of its own reads the added lines, or all of `after`, at the end of that config. So
    `$(KNOB)` is that daemon's value. `changed` are the knobs that the change sets, in upper case, and `macros`
    the names that it refers to.
    """

    def __init__(self, before: Config, after: Config, changed: Iterable[str]) -> None:
        self.before, self.after = before, after
        self.changed = frozenset(map(str.upper, changed))
        self.only_adds = after.extends(before)
        self._kept = before if self.only_adds else Config(after.release)
        self.macros = after.macros_used_after(self._kept)
        # A copy of the pool's config with one line edited must not pass its other lines on to every daemon.
        self.repeated = frozenset(
            name
            for name in (() if self.only_adds else after.explicit_names())
            if name not in self.macros
            and find_knob(name)
            and before.origin(name)
            and before.text(name).string == after.text(name).string
        )
        self.of_daemon = cache(self._of_daemon)
        self.marked = cache(self._marked)

    def _of_daemon(self, own: Config) -> Config:
        """Return what a daemon's own config becomes."""
        config = self.after.rebased(self._kept, own)
        undone = {
            name: own.get(name) or ""
            for name in sorted(self.repeated)
            if own.is_known(name) and own.text(name).string != config.text(name).string
        }
        return config.with_values(undone) if undone else config

    def of_slot(self, own: Config | None, values: Mapping[str, str]) -> Config:
        """Return a startd's new config, given that the change finds these knobs with these values.

        `own` is None for a startd that is under the pool's config.
        """
        if own is not None:
            return self.of_daemon(own.with_values(values, _OWN_VALUES) if values else own)
        if not values:
            return self.after
        return self.after.rebased(self._kept, self._kept.with_values(values, _OWN_VALUES))

    def _marked(self, own: Config | None, *macros: str) -> Config:
        """Return a startd's new config, with a marker wherever the change uses the old value of these macros."""
        return self.of_slot(own, {macro: marker(macro) for macro in macros}).for_subsystem("STARTD")

    def repeats_extension(self, knob: str) -> bool:
        """Return whether the config that is replaced already added to the knob's default, as in `X = $(X) + 1`.

        The slots' values then include that addition, and building on them would make it twice.
        """
        definition = None if self.only_adds else self.before.for_subsystem("STARTD").table.find(knob)
        return definition is not None and definition.history()[0].extends
