"""Reading the linter's input: from paths to one config for each machine, and from those to contexts."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import TypeAlias

from classad import InputError
from matchmaker.config import Config, Expander, is_root_file
from matchmaker.lint.context import LintContext, Samples
from matchmaker.lint.knob_usage import DAEMONS
from matchmaker.lint.options import Options

StrPath: TypeAlias = str | os.PathLike[str]


def reread_for_linting(config: Config, options: Options) -> Config:
    """Read a config's sources again, listing its errors instead of raising them, and ignoring the environment."""
    return config.reread(
        tolerant=True,
        searches_checkout=True,
        reads_environment=False,
        fragment=options.fragment,
        external=tuple(options.external),
    )


def empty_config(options: Options) -> Config:
    """Return a config with no sources yet, which will read them as the linter does."""
    return reread_for_linting(Config(options.version), options).with_drafts(options.drafts)


def read_machines(paths: Sequence[StrPath], options: Options) -> list[Config]:
    """Read one config for each machine.

    The paths are one machine's config, in order, unless several of them name daemons. Each of those is then a
    machine, and the others are shared by all. The files of one `*.d` folder always belong to the same machine.
    """
    machine_of: dict[Path, Path] = {}
    if len(paths) > 1:
        for path in map(Path, paths):
            if _listed_daemons(empty_config(options).with_file(path)):
                machine_of[path] = path.parent if path.parent.name.endswith(".d") else path
    paths_by_machine = [
        [path for path in paths if machine_of.get(Path(path), machine) == machine]
        for machine in dict.fromkeys(machine_of.values())
    ]
    return [reduce(_read_once, each, empty_config(options)) for each in paths_by_machine or [list(paths)]]


def _read_once(config: Config, path: StrPath) -> Config:
    """Add a file or folder to a config, unless an earlier file has already included it."""
    files = {Path(file).resolve() for file in config.table.files}
    folders = {file.parent for file in files if not is_root_file(file.name)}
    return config if Path(path).resolve() in files | folders else config.with_file(path)


def _listed_daemons(config: Config) -> frozenset[str]:
    """Return which of the checked daemons are in DAEMON_LIST; none, if that is unknown."""
    with suppress(InputError):
        listed = Expander(config.table).value("DAEMON_LIST")
        if listed and listed.known:
            return frozenset(re.findall(r"\w+", listed.string.upper())).intersection(DAEMONS)
    return frozenset()


def build_contexts(machines: Sequence[Config], samples: Samples) -> Iterator[LintContext]:
    """Yield a context for each machine. The daemons that it does not run come from the first machine that does.

    A machine that lists none of the daemons is taken to run them all.
    """
    roles = [(machine, _listed_daemons(machine) or frozenset(DAEMONS)) for machine in machines]
    running_anywhere = frozenset(daemon for _, daemons in roles for daemon in daemons)
    first_host = {daemon: machine for machine, daemons in reversed(roles) for daemon in daemons}
    for machine, daemons in roles:
        hosts = {
            daemon: machine if daemon in daemons else first_host.get(daemon, machine) for daemon in DAEMONS
        }
        views = {daemon: host.for_subsystem(daemon) for daemon, host in hosts.items()}
        yield LintContext(views, running_anywhere, samples)
