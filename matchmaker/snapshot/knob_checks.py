"""Refuses a what-if whose knobs are misspelt or have impossible values, before any command acts on it."""

from __future__ import annotations

from collections.abc import Collection, Sequence, Set

from classad import InputError
from matchmaker.config import Component, Config, Knob, find_knob, unread_knobs


def check_names(
    configs: Sequence[Config], options: Collection[str], files: Collection[str], published: Set[str]
) -> list[str]:
    """Raise `InputError` for a name that an option sets and nothing reads, and return a warning for one in a file.

    A site's file may well hold macros that nothing uses, but an option is there to change something. The
    options apply to all of `configs`, and it is enough that one of them uses an option's macro. The `published`
    names are read too: they are among some startd's own STARTD_ATTRS.
    """
    unread = [
        {str(error): error for error in unread_knobs(config, [*options, *files], published)}
        for config in configs
    ]
    for text, error in unread[0].items():
        if error.file in options and all(text in errors for errors in unread):
            raise error
    return list(
        dict.fromkeys(text for errors in unread for text, error in errors.items() if error.file in files)
    )


def check_values(
    config: Config, names: Collection[str], options: Collection[str], user: Component
) -> list[str]:
    """Raise `InputError` if a knob among `names` does not parse, or is of the wrong type or out of its range.

    All the knobs that the simulator reads are checked, so that no command accepts an option that another
    refuses. A site's file holds more than one cycle needs, so there a knob that `user` does not read gets only
    a warning, which is returned. A value that cannot be known is left to the command that needs it.
    """
    warnings = []
    for daemon in ("STARTD", "NEGOTIATOR", "SCHEDD"):
        for written in names:
            name = written.removeprefix(f"{daemon}.")
            knob = find_knob(name)
            if knob and knob.daemon == daemon and "simulator" in knob.honoured_by:
                try:
                    _check_value(config.for_subsystem(daemon), name, knob)
                except InputError as error:
                    if error.file in options or user in knob.honoured_by or knob.slot_attribute:
                        raise
                    warnings.append(str(error))
    return warnings


def _check_value(config: Config, name: str, knob: Knob) -> None:
    if not config.is_known(name):
        return
    definition = config.table.find(name)
    if (
        knob.slot_attribute
        and definition
        and any("$" in each.written.string for each in definition.history())
    ):
        return  # it may build on each slot's own value, so `what_if` checks it slot by slot
    if knob.ads:
        config.expression(name)
    elif knob.is_family:
        return  # a name such as MEMORY_LIMIT may be the site's own macro, with any value
    elif knob.type == "boolean":
        config.boolean(name)
    elif knob.type in ("integer", "real"):
        config.number(name)
