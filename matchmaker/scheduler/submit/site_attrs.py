"""The attributes that an access point gives to every job, by `SUBMIT_ATTRS`."""

from __future__ import annotations

from matchmaker.config import SUBMIT_ATTRS_KNOBS, Config, without_attribute_prefix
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
    items = (item for knob in SUBMIT_ATTRS_KNOBS for item in config.strings(knob))
    names = {item: without_attribute_prefix(item) for item in items}
    return {name: name != item for item, name in names.items()}
