"""Who submits, from where, and what of the host a submit file may see."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from matchmaker.config import Config
from matchmaker.scheduler.queue import current_user, explicit, host_name


class Platform(NamedTuple):
    """What a job requires of a slot unless it says otherwise."""

    arch: str
    opsys: str
    filesystem_domain: str


def platform_of(config: Config) -> Platform:
    """This machine's platform as HTCondor names it, or what the config says instead."""
    host = os.uname()
    arch = explicit(config, "ARCH") or {"x86_64": "X86_64"}.get(host.machine, host.machine)
    opsys = explicit(config, "OPSYS") or host.sysname.upper()
    return Platform(arch, opsys, explicit(config, "FILESYSTEM_DOMAIN") or host_name(config))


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
