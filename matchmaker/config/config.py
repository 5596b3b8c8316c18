"""A configuration: assignments, continuations and macros, over HTCondor's defaults."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Final, NamedTuple, Self

from classad.closures import evaluate
from classad.errors import InputError, ParseError
from classad.operators import NUMBERS
from classad.syntax import parse
from classad.syntax.tree import Expr
from matchmaker.config.dialect import DEFAULT_DIALECT

_DEFAULTS: Final = """
MINUTE = 60
HOUR = 3600
NEGOTIATOR_PRE_JOB_RANK = (10000000 * My.Rank) + (1000000 * (RemoteOwner =?= UNDEFINED)) - (100000 * Cpus) - Memory
NEGOTIATOR_POST_JOB_RANK = (RemoteOwner =?= UNDEFINED) * (ifthenElse(isUndefined(KFlops), 1000, Kflops) - SlotID - 1.0e10*(Offline=?=True))
PREEMPTION_RANK = (RemoteUserPrio * 1000000) - ifThenElse(isUndefined(TotalJobRuntime), 0, TotalJobRuntime)
PREEMPTION_REQUIREMENTS = False
SLOT_WEIGHT = Cpus
GROUP_SORT_EXPR = ifThenElse(AccountingGroup=?="<none>",3.4e+38,ifThenElse(GroupQuota>0,GroupResourcesInUse/GroupQuota,3.3e+38))
REMOVE_SIGNIFICANT_ATTRIBUTES = CpusUsage,DiskUsage,GPUsUsage,MemoryUsage,ResidentSetSize
REMOVE_SIGNIFICANT_ATTRIBUTES_REGEX = ^Slot[0-9]*_
SYSTEM_STARTD_JOB_ATTRS = ImageSize, ExecutableSize, JobUniverse, NiceUser, CPUsUsage, ResidentSetSize, ProportionalSetSizeKb, MemoryUsage, DiskUsage, ScratchDirFileCount
"""  # noqa: E501
_MACRO: Final = re.compile(r"\$\(([\w.]+)(?::([^()]*))?\)")


class Origin(NamedTuple):
    file: str
    line: int
    column: int


class Config:
    """It never changes. Names ignore case, and a knob whose value is empty is unset."""

    def __init__(self, version: str = DEFAULT_DIALECT) -> None:
        self.version, self.subsystem = version, ""
        self._values: dict[str, tuple[str, Origin | None]] = {}
        self._assign(_DEFAULTS, None)

    @classmethod
    def read(cls, path: str | os.PathLike[str], version: str = DEFAULT_DIALECT) -> Self:
        return cls(version).with_file(path)

    @classmethod
    def parse(cls, text: str, file: str = "<config>", version: str = DEFAULT_DIALECT) -> Self:
        return cls(version).with_text(text, file)

    def with_file(self, path: str | os.PathLike[str]) -> Self:
        return self.with_text(Path(path).read_text("utf-8-sig", "surrogateescape"), os.fspath(path))

    def with_text(self, text: str, file: str = "<config>") -> Self:
        """With more lines read after these."""
        config = copy.copy(self)
        config._values = dict(self._values)
        config._assign(text, file)
        return config

    def for_version(self, version: str) -> Self:
        """The same sources, read as another dialect would."""
        config = copy.copy(self)
        config.version = version
        return config

    def for_subsystem(self, subsystem: str) -> Self:
        """As a daemon, such as `NEGOTIATOR`, sees it: `NEGOTIATOR.X` stands for `X`."""
        config = copy.copy(self)
        config.subsystem = subsystem.lower()
        return config

    def _assign(self, text: str, file: str | None) -> None:
        for number, line in _logical_lines(text.splitlines()):
            found = re.fullmatch(r"\s*([\w.]+)\s*=\s*(.*?)\s*", line)
            if not found:
                raise InputError("expected `KNOB = value`", file, number, 1)
            name, earlier = found[1].lower(), self._values.get(found[1].lower(), ("",))[0]
            value = _MACRO.sub(lambda m: earlier if m[1].lower() == name else m[0], found[2])  # noqa: B023
            self._values[name] = value, Origin(file, number, found.start(2) + 1) if file else None

    def _entry(self, name: str) -> tuple[str, Origin | None]:
        return self._values.get(f"{self.subsystem}.{name.lower()}") or self._values.get(
            name.lower(), ("", None)
        )

    def explicit_names(self) -> list[str]:
        """The knobs that the sources set, in upper case, and without this subsystem's prefix."""
        names = (name for name, (_, origin) in self._values.items() if origin)
        return list(dict.fromkeys(name.removeprefix(f"{self.subsystem}.").upper() for name in names))

    def origin(self, name: str) -> Origin | None:
        """Where the value was last set; None for a default."""
        return self._entry(name)[1]

    def error(self, name: str, cause: str) -> InputError:
        return InputError(f"{name} {cause}", *(self.origin(name) or ()))

    def get(self, name: str, open: tuple[str, ...] = ()) -> str | None:
        """The expanded value."""
        if name.lower() in open:
            raise self.error(name, "refers to itself through other macros")
        inner = (*open, name.lower())
        value = _MACRO.sub(lambda m: self.get(m[1], inner) or m[2] or "", self._entry(name)[0])
        if len(value) > 1 << 20:
            raise self.error(name, "expands to more than a million characters")
        return value.strip() or None

    def strings(self, name: str) -> list[str]:
        return re.findall(r"[^\s,]+", self.get(name) or "")

    def expression(self, name: str) -> Expr | None:
        text = self.get(name)
        try:
            return parse(text, old=True) if text else None
        except ParseError as error:
            file, line, column = self.origin(name) or (None, None, 1)
            raise ParseError(
                f"in {name}: {error.cause}", file, line, column + (error.column or 1) - 1
            ) from None

    def number(self, name: str, default: float) -> float:
        tree = self.expression(name)
        value = default if tree is None else evaluate(tree)
        if type(value) not in NUMBERS or not isinstance(value, int | float):
            raise self.error(name, f"must be a number, not `{self.get(name)}`")
        return float(value)

    def boolean(self, name: str, default: bool) -> bool:
        tree = self.expression(name)
        value = default if tree is None else evaluate(tree)
        if type(value) not in NUMBERS:
            raise self.error(name, f"must be True or False, not `{self.get(name)}`")
        return bool(value)


def _logical_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    first, text = 0, ""
    for number, line in enumerate([*lines, ""], 1):
        if line.lstrip().startswith("#"):
            continue
        first, text = first or number, text + (line.strip() if text else line.rstrip())
        if text.endswith("\\"):
            text = text[:-1]
            continue
        if text:
            yield first, text
        first, text = 0, ""
