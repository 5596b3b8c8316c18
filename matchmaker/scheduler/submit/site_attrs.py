"""The attributes that an access point gives to every job, by `SUBMIT_ATTRS`."""

from __future__ import annotations

import re

from matchmaker.config import Config
from matchmaker.scheduler.model import as_entry
from matchmaker.scheduler.submit.commands import Commands, JobAttrs


def site_attrs(commands: Commands, *, forced: bool) -> JobAttrs:
    """Read the knobs that `SUBMIT_ATTRS` lists. Those with a `+` are `forced`: they win over the commands."""
    config = commands.submitter.settings
    return {
        name: as_entry(tree)
        for name, is_forced in site_attr_names(config).items()
        if is_forced == forced and (tree := config.expression(name)) is not None
    }


def site_attr_names(config: Config) -> dict[str, bool]:
    """Return the attributes that an access point gives to every job, each with whether it is forced."""
    knobs = ("SUBMIT_ATTRS", "SUBMIT_EXPRS", "SYSTEM_SUBMIT_ATTRS")
    names = {item: re.sub(r"(?i)^(\+|my\.)", "", item) for knob in knobs for item in config.strings(knob)}
    return {name: name != item for item, name in names.items()}
