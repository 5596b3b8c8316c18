"""Reading the linter's input: from paths to one config for each machine, and from those to contexts."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Final, TypeAlias

from classad import InputError
from matchmaker.config import Config, is_root_file
from matchmaker.lint.context import LintContext, Samples
from matchmaker.lint.instances import Instance, instances_of, listed_daemons
from matchmaker.lint.knob_usage import DAEMONS
from matchmaker.lint.options import Options
from matchmaker.lint.undefined_macros import macros_from_elsewhere

StrPath: TypeAlias = str | os.PathLike[str]

MAX_READINGS: Final = 3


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
            if listed_daemons(empty_config(options).with_file(path)):
                machine_of[path] = path.parent if path.parent.name.endswith(".d") else path
    paths_by_machine = [
        [path for path in paths if machine_of.get(Path(path), machine) == machine]
        for machine in dict.fromkeys(machine_of.values())
    ]
    machines = [reduce(_read_once, each, empty_config(options)) for each in paths_by_machine or [list(paths)]]
    if paths and not machines[0].table.files:
        raise InputError("this folder has no config files, and no config.d that has any", os.fspath(paths[0]))
    return [with_macros_from_elsewhere(machine) for machine in machines]


def with_macros_from_elsewhere(config: Config) -> Config:
    """Return a config in which the macros that seem to be set elsewhere are unknown, and not empty."""
    # An `if` that tests one of them may now let more lines be read.
    for _ in range(MAX_READINGS):
        known = config.table.options.from_elsewhere
        if not (more := macros_from_elsewhere(config.table) - known):
            break
        config = config.reread(from_elsewhere=known | more)
    return config


def _read_once(config: Config, path: StrPath) -> Config:
    """Add a file or folder to a config, unless an earlier file has already included it."""
    files = {Path(file).resolve() for file in config.table.files}
    folders = {file.parent for file in files if not is_root_file(file.name)}
    return config if Path(path).resolve() in files | folders else config.with_file(path)


def build_contexts(
    machines: Sequence[Config], samples: Samples, *, combined: bool = False
) -> Iterator[LintContext]:
    """Yield the contexts of each machine. The daemons that it does not run come from the first machine that does.

    A machine that lists none of the daemons is taken to run them all. After its first context, each has
    another instance of one daemon; or, if `combined`, another combination of the instances of all.
    """
    roles = [(machine, listed_daemons(machine) or frozenset(DAEMONS)) for machine in machines]
    running_anywhere = frozenset(daemon for _, daemons in roles for daemon in daemons)
    first_host = {daemon: machine for machine, daemons in reversed(roles) for daemon in daemons}
    for machine, daemons in roles:
        hosts = {
            daemon: machine if daemon in daemons else first_host.get(daemon, machine) for daemon in DAEMONS
        }
        instances = {daemon: instances_of(daemon, host) for daemon, host in hosts.items()}
        first = {daemon: each[0] for daemon, each in instances.items()}
        yield (context := _context_of(first, running_anywhere, samples))
        if combined:
            _, *others = (dict(zip(DAEMONS, each, strict=True)) for each in product(*instances.values()))
        else:
            own = (daemon for daemon in DAEMONS if daemon in daemons)
            others = [first | {daemon: other} for daemon in own for other in instances[daemon][1:]]
        yield from (_context_of(each, running_anywhere, samples, earlier=context) for each in others)


def _context_of(
    instances: Mapping[str, Instance],
    running: frozenset[str],
    samples: Samples,
    earlier: LintContext | None = None,
) -> LintContext:
    return LintContext(
        {daemon: instance.config for daemon, instance in instances.items()},
        running,
        samples,
        labels={daemon: instance.label for daemon, instance in instances.items()},
        own_knobs=instances["STARTD"].own_knobs,
        earlier=earlier,
    )
