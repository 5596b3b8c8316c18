"""Who submits, from where, and what of the host a submit file may see."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from matchmaker.config import Config, current_user


@dataclass(frozen=True)
class Submitter:
    """With no `environment` it is isolated: a submit file then reads no file and no variable."""

    owner: str
    directory: str
    config: Config | None = None
    environment: Mapping[str, str] | None = None

    @classmethod
    def local(cls, config: Config | None = None) -> Submitter:
        """The user of this process, in its working directory and with its environment."""
        return cls(current_user(), str(Path.cwd()), config, dict(os.environ))

    @classmethod
    def isolated(cls, directory: str | os.PathLike[str], config: Config | None = None) -> Submitter:
        """The user of this process, on behalf of someone who must learn nothing of the host."""
        return cls(current_user(), os.fspath(directory), config)

    @property
    def is_isolated(self) -> bool:
        return self.environment is None

    @cached_property
    def settings(self) -> Config:
        return self.config or Config()

    def knob(self, name: str, default: str = "") -> str:
        """A knob that the pool's config sets, even to nothing, or else the default."""
        return (self.settings.get(name) or "") if self.settings.origin(name) else default
