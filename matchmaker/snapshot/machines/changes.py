"""The machines that a what-if adds to a pool, and those that it takes away."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from classad import InputError
from classad.model import Expr
from classad.syntax import parse, unparse
from matchmaker.config import Config, Period

_OPTION: Final = "--remove-machines"
_ALWAYS: Final = Period()


@dataclass(frozen=True, kw_only=True)
class MachineGroup:
    """Machines of one kind, which are in the pool during `period`. `name` is the stem of their host names.

    A size that is None is that of the machine which they are `like`. `memory` is in MiB, `disk` in KiB, and each
    of the `gpus` is a device's properties. `config` is what their startd reads after the pool's, and it begins at
    `config_line` of the `file` in which the group begins at `line`.
    """

    name: str
    count: int = 1
    cpus: int | None = None
    memory: int | None = None
    disk: int | None = None
    gpus: tuple[tuple[tuple[str, Expr], ...], ...] | None = None
    attributes: tuple[tuple[str, Expr], ...] = ()
    like: str = ""
    config: str = ""
    period: Period = _ALWAYS
    file: str = "<machines>"
    line: int | None = None
    config_line: int = 1

    def with_own_config(self, config: Config) -> Config:
        return config.with_text("\n" * (self.config_line - 1) + self.config, self.file)

    def error(self, cause: str) -> InputError:
        return InputError(cause, self.file, self.line, self.line and 1)


@dataclass(frozen=True)
class Removal:
    """Each machine that has a slot which meets `constraint` is away during `period`."""

    constraint: Expr
    period: Period = _ALWAYS
    file: str = _OPTION
    line: int | None = None

    @property
    def name(self) -> str:
        return f"without {unparse(self.constraint)}" if self.file == _OPTION else self.file


@dataclass(frozen=True)
class MachineChanges:
    """What a machines file or `--remove-machines` asks for. Add two to have both.

    `memory_is_known` is false where the groups' memory only stands in for sizes that nobody recorded.
    """

    added: tuple[MachineGroup, ...] = ()
    removed: tuple[Removal, ...] = ()
    memory_is_known: bool = True

    @classmethod
    def without(cls, constraint: str, period: Period = _ALWAYS) -> MachineChanges:
        """Return the loss of the machines that meet a constraint, such as `Rack == "r1"`."""
        try:
            return cls(removed=(Removal(parse(constraint, old=True), period),))
        except InputError as error:
            raise InputError(error.cause, _OPTION, error.line, error.column) from None

    def __add__(self, other: MachineChanges) -> MachineChanges:
        is_known = self.memory_is_known and other.memory_is_known
        return MachineChanges(self.added + other.added, self.removed + other.removed, is_known)

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)

    @property
    def names(self) -> list[str]:
        """The files and the constraints that these changes come from."""
        return list(
            dict.fromkeys([*(each.file for each in self.added), *(each.name for each in self.removed)])
        )
