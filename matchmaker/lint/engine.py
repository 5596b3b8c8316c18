"""From paths or text to pools, and from pools to findings."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Final

from classad import InputError
from classad._support import stack_headroom
from matchmaker.config import DEFAULT_DIALECT, ROOT_FILE, Config, Expander
from matchmaker.lint.context import Pool, Samples, Unknown
from matchmaker.lint.findings import Finding, Place
from matchmaker.lint.knobs import DAEMONS
from matchmaker.lint.rules import RULES
from matchmaker.lint.rules.registry import Rule

_DIRECTIVE: Final = re.compile(r"\s*#\s*matchmaker:\s*ignore(-file)?\b[ =]*(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Options:
    """`select` and `ignore` hold rules' codes, the starts of codes, or names. `external` holds patterns.

    `drafts` are texts to read in place of some files, such as an editor's unsaved buffers.
    """

    version: str = DEFAULT_DIALECT
    fragment: bool = False
    external: Collection[str] = ()
    select: Collection[str] = ()
    ignore: Collection[str] = ()
    samples: Samples = Samples()  # noqa: RUF009  (it is frozen)

    drafts: Mapping[str, str] = field(default_factory=dict)

    def rules(self) -> list[Rule]:
        ignored = rules_named(self.ignore)
        return [rule for rule in rules_named(self.select) or RULES.values() if rule not in ignored]

    def blank(self) -> Config:
        return lenient(Config(self.version), self).with_drafts(self.drafts)


_USUAL: Final = Options()


@dataclass(frozen=True)
class Report:
    """The findings in the order of their places, and the text of each file that was read."""

    findings: list[Finding]
    sources: dict[str, str]

    @property
    def failed(self) -> bool:
        return any(finding.severity != "note" for finding in self.findings)


def _is_called(rule: Rule, name: str) -> bool:
    return rule.code.startswith(name.upper()) or rule.name == name.lower()


def rules_named(names: Iterable[str]) -> list[Rule]:
    for name in names:
        if not any(_is_called(rule, name) for rule in RULES.values()):
            raise InputError(f"there is no rule {name}")
    return [rule for rule in RULES.values() if any(_is_called(rule, name) for name in names)]


def lenient(config: Config, options: Options) -> Config:
    return config.reread(
        tolerant=True, reads_environment=False, fragment=options.fragment, external=tuple(options.external)
    )


def lint_paths(paths: Sequence[str | os.PathLike[str]], options: Options = _USUAL) -> Report:
    """Root files, folders or dumps. See `machines` for how several are combined."""
    return _run(pools(machines(paths, options), options), options)


def lint_text(text: str, file: str = "<config>", options: Options = _USUAL) -> Report:
    """Reads no file and no environment variable, whatever the text says."""
    return _run(pools([options.blank().with_text(text, file)], options), options)


def lint_config(config: Config, options: Options = _USUAL) -> Report:
    """In the config's own dialect."""
    return _run(pools([lenient(config, options)], options), options)


def machines(paths: Sequence[str | os.PathLike[str]], options: Options) -> list[Config]:
    """The paths are one config, in order, unless several name daemons.

    Each of those is then a machine, and the rest are shared. Files of one `*.d` folder always go together.
    """
    homes = {}
    for path in map(Path, paths if len(paths) > 1 else ()):
        if _daemons(options.blank().with_file(path)):
            homes[path] = path.parent if path.parent.name.endswith(".d") else path
    groups = [
        [path for path in paths if homes.get(Path(path), home) == home]
        for home in dict.fromkeys(homes.values())
    ]
    return [reduce(_with_new_file, group, options.blank()) for group in groups or [list(paths)]]


def _with_new_file(config: Config, path: str | os.PathLike[str]) -> Config:
    """A root file may have named it already."""
    read = {Path(file).resolve() for file in config.table.files}
    known = Path(path).resolve() in read | {file.parent for file in read if file.name != ROOT_FILE}
    return config if known else config.with_file(path)


def _daemons(config: Config) -> frozenset[str]:
    with suppress(InputError):
        listed = Expander(config.table, wary=False).value("DAEMON_LIST")
        if listed and listed.known:
            return frozenset(re.findall(r"\w+", listed.string.upper())) & frozenset(DAEMONS)
    return frozenset()


def pools(configs: list[Config], options: Options) -> Iterator[Pool]:
    """Enough pools for each machine to be in one, beside the first machines of the other roles."""
    roles = [_daemons(config) or frozenset(DAEMONS) for config in configs]
    for config, own in zip(configs, roles, strict=True):
        hosts = {
            daemon: config
            if daemon in own
            else next((c for c, r in zip(configs, roles, strict=True) if daemon in r), config)
            for daemon in DAEMONS
        }
        views = {daemon: host.for_subsystem(daemon) for daemon, host in hosts.items()}
        yield Pool(views, frozenset().union(*roles), options.samples)


def _run(each_pool: Iterable[Pool], options: Options) -> Report:
    found: dict[tuple[object, ...], Finding] = {}
    sources: dict[str, str] = {}
    rules = options.rules()
    for pool in each_pool:
        for config in pool.configs.values():
            sources |= config.table.files
        for rule in rules:
            with suppress(Unknown), stack_headroom():
                for finding in rule.check(pool):
                    # A macro that several knobs use is at fault once.
                    key = rule.code, finding.place[:4], finding.severity, finding.help
                    found.setdefault(key, replace(finding, rule=rule.code))
    lines = {file: text.removeprefix("\ufeff").split("\n") for file, text in sources.items()}
    everywhere = {file: _ignored(rows, whole_file=True) for file, rows in lines.items()}
    kept = [
        finding
        for finding in found.values()
        if not any(
            _is_called(RULES[finding.rule], name)
            for place in (finding.place, *finding.place.via)
            for name in everywhere.get(place.file, []) + _ignored(_above(lines.get(place.file, []), place))
        )
    ]
    order = {file: at for at, file in enumerate(sources)}
    return Report(sorted(kept, key=lambda f: (order.get(f.place.file, -1), f.place[1:3], f.rule)), sources)


def _above(rows: list[str], place: Place) -> list[str]:
    """The comments just before the statement that a place lies in."""
    end = min(place.line - 1, len(rows))
    while end > 0 and rows[end - 1].rstrip().endswith("\\"):
        end -= 1
    start = end
    while start > 0 and rows[start - 1].lstrip().startswith("#"):
        start -= 1
    return rows[start:end]


def _ignored(rows: list[str], whole_file: bool = False) -> list[str]:
    directives = (found for found in map(_DIRECTIVE.match, rows) if found and bool(found[1]) == whole_file)
    return [
        name for found in directives for name in re.findall(r"CA\d{3}|[a-z]+(?:-[a-z]+)+", found[2], re.I)
    ]
