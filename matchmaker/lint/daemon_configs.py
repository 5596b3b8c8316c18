"""`DaemonConfigs`, which gives each knob as the daemon that reads it has it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Final

from matchmaker.config import SUBMIT_ATTRS_KNOBS, Config, Definition, split_words, without_attribute_prefix
from matchmaker.lint.knob_usage import (
    HOST_DAEMON,
    PUBLISHED_MACRO,
    KnobUsage,
    group_configured_by,
    usage_of,
)
from matchmaker.lint.knob_value import KnobValue

MAX_BRANCHES: Final = 4
"""Of a macro that is set in more branches of unknown outcome, only the last are checked."""

_STARTD_ATTRS_KNOB: Final = re.compile(r"(SLOT\w+_)?STARTD_(ATTRS|EXPRS|LATCH_EXPRS)")


class DaemonConfigs:
    """The config of one startd, one negotiator and one schedd, and of the daemons that run beside them.

    `configs` has each one's view of its machine's config. Only `running_daemons` are known to run; the
    others' knobs may be set on a machine that was not given, so they are never determined. `own_knobs` are
    those that one type of slot has for itself.
    """

    def __init__(
        self, configs: Mapping[str, Config], running_daemons: frozenset[str], own_knobs: Mapping[str, str]
    ) -> None:
        self.configs, self.running_daemons, self._own_knobs = configs, running_daemons, own_knobs
        self.spellings: dict[str, str] = {}
        """How the config first spells each attribute, by its name in lower case. Resolving a knob adds to it."""
        self._explicit_names: dict[str, list[str]] = {}
        self._knobs: dict[tuple[str, KnobUsage], KnobValue] = {}

    def config_of(self, daemon: str) -> Config:
        """Return any daemon's view of the config, on the machine where that daemon would run."""
        return self.configs.get(daemon) or self.configs[HOST_DAEMON.get(daemon, "STARTD")].for_subsystem(
            daemon
        )

    def runs(self, daemon: str) -> bool:
        """Return whether the input has the config of a machine on which this daemon would run."""
        return HOST_DAEMON.get(daemon, daemon) in self.running_daemons

    def knob(self, name: str, usage: KnobUsage | None = None) -> KnobValue:
        """Return a knob's last value, or its default. `usage` overrides what the knob's name implies."""
        usage = usage or usage_of(name)
        key = name.upper(), usage
        if key not in self._knobs:
            written = self._own_knobs.get(name.upper(), name) if usage.daemon == "STARTD" else name
            if written != name and usage.if_unparsed:
                usage = usage._replace(if_unparsed=usage_of(written).if_unparsed)
            self._knobs[key] = self.value_of(name, usage, self.config_of(usage.daemon).table.find(written))
        return self._knobs[key]

    def value_of(
        self, name: str, usage: KnobUsage, definition: Definition | None, branch: int | None = None
    ) -> KnobValue:
        """Return the value that one definition gives, which need not be the last, nor in the config's table."""
        config = self.config_of(usage.daemon)
        return KnobValue(
            name, usage, definition, config, self, daemon_runs=self.runs(usage.daemon), branch=branch
        )

    def string_list(self, name: str, daemon: str) -> list[str]:
        """Return the items of a knob that holds a list, as a daemon reads it in any branch of unknown outcome."""
        knob = self.knob(name, KnobUsage(daemon, "text"))
        if not knob.branch_count and not knob.is_uncertain:
            return split_words(knob.text.string)
        items = (item for value in self.branch_values(knob) for item in split_words(value.text.string))
        return list(dict.fromkeys(items))

    def explicit_names(self, daemon: str) -> list[str]:
        """Return the name of every macro that a daemon's config sets, in upper case."""
        if daemon not in self._explicit_names:
            self._explicit_names[daemon] = self.config_of(daemon).explicit_names()
        return self._explicit_names[daemon]

    @cached_property
    def all_explicit_names(self) -> list[str]:
        """The name of every macro that some daemon's config sets, in upper case."""
        return list(dict.fromkeys(name for daemon in self.configs for name in self.explicit_names(daemon)))

    @cached_property
    def group_knobs(self) -> dict[str, str]:
        """The group, in upper case, of each knob such as `GROUP_QUOTA_bio` that the negotiator's config sets."""
        return {
            name: group for name in self.explicit_names("NEGOTIATOR") if (group := group_configured_by(name))
        }

    def branch_values(self, knob: KnobValue) -> Iterator[KnobValue]:
        """Yield the values that a knob may have, depending on the conditions whose outcome is unknown."""
        for value in (*self._earlier_values(knob), knob):
            branches = range(min(value.branch_count, MAX_BRANCHES))
            yield from [
                self.value_of(value.name, value.usage, value.definition, each) for each in branches
            ] or [value]

    def _earlier_values(self, knob: KnobValue) -> Iterator[KnobValue]:
        """Yield the earlier values that a knob keeps if an `if` of unknown outcome skips its later ones."""
        later = knob.definition
        while later and later.uncertainty and (earlier := later.previous):
            is_part_of_later = later.extends and not earlier.uncertainty
            if not is_part_of_later:
                yield self.value_of(knob.name, knob.usage, earlier)
            later = earlier

    # The attributes that the config adds to ads, by their names in lower case

    @cached_property
    def startd_attrs(self) -> dict[str, KnobValue]:
        """The macros that the startd publishes in its slots' ads, from STARTD_ATTRS and its variants."""
        lists = (*filter(_STARTD_ATTRS_KNOB.fullmatch, self.explicit_names("STARTD")), "SYSTEM_STARTD_ATTRS")
        names = (name for each in lists for name in self.string_list(each, "STARTD"))
        return {name.lower(): self.knob(name, PUBLISHED_MACRO) for name in names}

    @cached_property
    def startd_job_attrs(self) -> set[str]:
        """The attributes that the startd copies from a running job into its slot's ad."""
        lists = ("STARTD_JOB_ATTRS", "SYSTEM_STARTD_JOB_ATTRS", "STARTD_JOB_EXPRS")
        return {name.lower() for each in lists for name in self.string_list(each, "STARTD")}

    @cached_property
    def job_attrs(self) -> set[str]:
        """The attributes that are known to be in the job's ad, besides HTCondor's own."""
        items = (item for each in SUBMIT_ATTRS_KNOBS for item in self.string_list(each, "SCHEDD"))
        return {without_attribute_prefix(item).lower() for item in items}
