"""The options of a run of the linter."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Final

from matchmaker.config import DEFAULT_DIALECT
from matchmaker.lint.context import Samples


@dataclass(frozen=True)
class Options:
    """How to read a config, and which rules to run on it."""

    version: str = DEFAULT_DIALECT
    """The version of HTCondor whose defaults and templates apply."""
    fragment: bool = False
    """Whether the input is only part of a config, so that whatever it does not set is unknown."""
    external: Collection[str] = ()
    """Patterns for the macros that arrive at run time, such as `GLIDEIN_*`."""
    select: Collection[str] = ()
    """The rules to run, by code, start of a code, or name. If it is empty, all run."""
    ignore: Collection[str] = ()
    """The rules to leave out, given in the same way."""
    samples: Samples = field(default_factory=Samples)
    drafts: Mapping[str, str] = field(default_factory=dict)
    """Texts to read in place of some files, such as an editor's unsaved buffers."""


DEFAULT_OPTIONS: Final = Options()
