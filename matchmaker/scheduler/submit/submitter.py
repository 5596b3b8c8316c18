"""Who submits, from where, and what of the host a submit file may see."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from matchmaker.config import Config, Platform, current_user, knob_defaults, platform_of


@dataclass(frozen=True)
class Submitter:
    """The user who submits, the directory that relative paths start from, and the pool's config.

    With no `environment` the submitter is isolated: a submit file then reads no file and no variable.
    """

    owner: str
    directory: str
    config: Config | None = None
    environment: Mapping[str, str] | None = None

    @classmethod
    def local(cls, config: Config | None = None) -> Submitter:
        """Return the user of this process, in its working directory and with its environment."""
        return cls(current_user(), str(Path.cwd()), config, dict(os.environ))

    @classmethod
    def isolated(cls, directory: str | os.PathLike[str], config: Config | None = None) -> Submitter:
        """Return the user of this process, acting on behalf of someone who must learn nothing of the host."""
        return cls(current_user(), os.fspath(directory), config)

    @property
    def is_isolated(self) -> bool:
        return self.environment is None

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

    @cached_property
    def _explicit_knobs(self) -> frozenset[str]:
        return frozenset(self.settings.explicit_names())
