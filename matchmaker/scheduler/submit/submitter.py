"""Who submits, from where, and what of the host a submit file may see."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from matchmaker.config import (
    Config,
    Platform,
    current_user,
    knob_defaults,
    platform_of,
    release_number,
    substitute,
)


@dataclass(frozen=True)
class Submitter:
    """The user who submits, the directory that relative paths start from, and the pool's config.

    With no `environment` the submitter is isolated: a submit file then reads no file and no variable.

    In a trial the jobs are for HTCondor itself, and we only look at them. A file may then use all that
    condor_submit accepts, and the job's own files need not exist here.
    """

    owner: str
    directory: str
    config: Config | None = None
    environment: Mapping[str, str] | None = None
    is_trial: bool = False
    now: int | None = None
    """The time of the submission, if that is not the present."""

    @classmethod
    def local(cls, config: Config | None = None) -> Submitter:
        """Return the user of this process, in its working directory and with its environment."""
        return cls(current_user(), str(Path.cwd()), config, dict(os.environ))

    @classmethod
    def isolated(cls, directory: str | os.PathLike[str], config: Config | None = None) -> Submitter:
        """Return the user of this process, acting on behalf of someone who must learn nothing of the host."""
        return cls(current_user(), os.fspath(directory), config)

    @classmethod
    def trial(cls, config: Config | None = None) -> Submitter:
        """Return the user of this process, trying a file out for an access point that has this config."""
        return replace(cls.local(config), is_trial=True)

    @property
    def is_isolated(self) -> bool:
        return self.environment is None

    @property
    def checks_files(self) -> bool:
        """Whether a job's files are looked for on this machine."""
        return not (self.is_isolated or self.is_trial)

    def is_since(self, *release: int) -> bool:
        """Whether the config is for this release of HTCondor or a later one."""
        return self._release >= release

    @cached_property
    def settings(self) -> Config:
        """The pool's config, or HTCondor's defaults if there is none."""
        return self.config or Config()

    @cached_property
    def platform(self) -> Platform:
        return platform_of(self.settings)

    def knob(self, name: str) -> str:
        """Return a knob's value if the pool's config sets it, even to nothing, and otherwise its default."""
        config = self.settings
        if name.upper() in self._explicit_knobs:
            return config.get(name) or ""
        return knob_defaults(config.version).get(name.lower(), "")

    def template(self, name: str) -> str | None:
        """Return the text for `use template : NAME`, with those macros expanded that the config defines."""
        config = self.settings
        is_listed = name.lower() in map(str.lower, config.strings("SUBMIT_TEMPLATE_NAMES"))
        if not is_listed or (definition := config.table.find(f"SUBMIT_TEMPLATE_{name}")) is None:
            return None
        text = substitute(
            definition.value, lambda _, use: config.text(use.name) if config.table.find(use.name) else None
        )
        if not text.known:
            raise config.error(definition.name, f"is unknown: {text.why_unknown()}")
        return text.string

    def is_on(self, name: str) -> bool:
        """Return a knob that is true or false."""
        if name not in self._switches:
            self._switches[name] = self.settings.boolean(name)
        return self._switches[name]

    @cached_property
    def _switches(self) -> dict[str, bool]:
        return {}

    @cached_property
    def _release(self) -> tuple[int, ...]:
        return release_number(self.settings.release)

    @cached_property
    def _explicit_knobs(self) -> frozenset[str]:
        return frozenset(self.settings.explicit_names())
