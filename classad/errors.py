"""The exceptions that the library raises on purpose."""

from __future__ import annotations


class ClassAdException(Exception):
    """The base of every error that this library raises on purpose."""


class InputError(ClassAdException, ValueError):
    """Input that cannot be read. It prints as `file:line:column: cause`, without the parts not known."""

    def __init__(
        self, cause: str, file: str | None = None, line: int | None = None, column: int | None = None
    ) -> None:
        super().__init__(cause, file, line, column)
        self.cause, self.file, self.line, self.column = cause, file, line, column

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)
        return f"{place}: {self.cause}" if place else self.cause


class ParseError(InputError):
    """Text that is not ClassAd syntax, or that is past a limit of size or nesting."""


class ConversionError(ClassAdException, TypeError, ValueError):
    """A Python value that the language has no counterpart of, or the reverse."""


class EvaluationError(ClassAdException):
    """An evaluation was abandoned, as HTCondor abandons `random(0)`. Matching reads this as `error`."""


class LimitError(EvaluationError):
    """An evaluation was abandoned because it went past a limit of steps or depth."""
