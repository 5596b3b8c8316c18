"""Who submits, from where, and what of the host a submit file may see."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from matchmaker.config import Config, Platform, current_user, knob_defaults, platform_of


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
        """Whether a job's executable, log and initial directory are looked for on this machine."""
        return not (self.is_isolated or self.is_trial)

    def is_trial_since(self, *release: int) -> bool:
        """Whether this is a trial for a condor_submit of this release or a later one."""
        return self.is_trial and tuple(map(int, self.settings.release.split("."))) >= release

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

    def trial_knob(self, name: str) -> str:
        """Return a knob that condor_submit honours and our scheduler does not. It is empty but in a trial."""
        return self.knob(name) if self.is_trial else ""

    @cached_property
    def _explicit_knobs(self) -> frozenset[str]:
        return frozenset(self.settings.explicit_names())
