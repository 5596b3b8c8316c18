"""Reading a submit file's commands for one job, as text, numbers, truth values or expressions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Final, TypeAlias

from classad import InputError, ParseError
from classad.interpreter import evaluate
from classad.model import Datum, Expr, as_finite_number
from classad.syntax import parse_shared, unparse
from matchmaker.config import DOLLAR, Definition, Origin, trim
from matchmaker.scheduler.model import Entry, as_entry, as_tree
from matchmaker.scheduler.submit.macros import JobMacros, SubmitTable, WarningKind
from matchmaker.scheduler.submit.synonyms import SYNONYMS
from matchmaker.scheduler.submit.unsupported import is_unsupported

JobAttrs: TypeAlias = dict[str, Entry]
"""The attributes that some commands put into a job's ad."""
Rule: TypeAlias = Callable[["Commands"], JobAttrs | None]
"""Reads some commands, and returns their attributes. One that only checks them returns None."""

_TRUTH_WORDS: Final = dict.fromkeys(("true", "t", "yes", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "0"), False
)
_INT_LIMIT: Final = 2**31


class MissingCommand(InputError):
    """A refusal for want of a command, which the command line or a file that is not here might have given."""

    command = ""

    @classmethod
    def of(cls, command: str, refusal: InputError) -> MissingCommand:
        missing = cls(*refusal.args)
        missing.command = command
        return missing


class Commands:
    """The commands in force at one `queue` statement, with the values that `macros` gives its present job.

    Names are in lower case. A variable of the `queue` statement may stand for a command. A command that our
    scheduler lacks reads as absent, except in a trial. So one set of rules serves for both.
    """

    def __init__(self, table: SubmitTable, macros: JobMacros, origin: Origin) -> None:
        self.submitter = table.submitter
        self.definitions: Mapping[str, Definition] = table.definitions
        self.macros, self.files = macros, table.job_files
        self.origin = origin
        """Where the `queue` statement is."""
        self._table = table
        keys = {name: synonym for name, synonym in SYNONYMS.items() if synonym in self.definitions}
        keys |= {name: name for name in self.names()}
        self._keys = {
            name: key for name, key in keys.items() if self.submitter.is_trial or not is_unsupported(name)
        }
        """For each name that can be read, the one under which the file defines it."""

    def has(self, name: str) -> bool:
        """Whether the file has a command. This does not depend on the job, as its value may."""
        return name in self._keys

    def names(self) -> dict[str, str]:
        """Return every command, macro and variable, each with its name as the file spells it."""
        spelled = {key: definition.name for key, definition in self.definitions.items()}
        return spelled | {key: key for key in self.macros.variables if key not in spelled}

    def spelling(self, *synonyms: str) -> str:
        """Return the one of a command's names that the file uses, or else the first."""
        for name in synonyms:
            if name in self._keys:
                return name
        return synonyms[0]

    def origin_of(self, name: str) -> Origin:
        """Return where a command's value is written; for one that is not, where the `queue` statement is."""
        definition = self.definitions.get(self._keys.get(name, name))
        return (definition and definition.origin) or self.origin

    def error(self, name: str, cause: str) -> InputError:
        """Return an error that reads `name cause`, placed at the command's value."""
        return InputError(f"{self._as_written(name)} {cause}", *self.origin_of(name))

    def lack(self, name: str, cause: str, *, wanted: str) -> MissingCommand:
        """Like `error`, for a command that needs another."""
        return MissingCommand.of(wanted, self.error(name, cause))

    def refuse(self, error: InputError) -> None:
        self._table.refuse(error, self.origin)

    def warn(self, name: str, cause: str, kind: WarningKind | None = None) -> None:
        """Add a warning that reads `name cause`, once however many jobs it concerns."""
        self._table.warn_once(self.origin_of(name), f"{self._as_written(name)} {cause}", kind)

    def doubt(self, name: str, cause: str) -> None:
        """Like `warn`, for what a trial does not model."""
        self._table.note_doubt(self.origin_of(name), f"{self._as_written(name)} {cause}")

    def _as_written(self, name: str) -> str:
        definition = self.definitions.get(self._keys.get(name, name))
        return definition.name if definition else name

    def text(self, name: str) -> str | None:
        """Return a command's expanded value, or None if it is absent or empty."""
        self.macros.used.add(name)
        if (key := self._keys.get(name)) is None:
            return None
        self.macros.used.add(key)
        return trim(self.macros.value(key).replace(DOLLAR, "$")) or None

    def parse(self, name: str, text: str) -> Entry:
        """Parse an expression that was made from a command, which takes the blame if that fails."""
        try:
            return as_entry(parse_shared(text, old=True))
        except ParseError as problem:
            raise self.error(name, f"is not an expression: {problem.cause}") from None

    def entry(self, name: str) -> Entry | None:
        """Return a command's value as an unevaluated expression."""
        text = self.text(name)
        return None if text is None else self.parse(name, text)

    def integer(self, name: str, minimum: int = -_INT_LIMIT) -> int | None:
        entry = self.entry(name)
        if entry is None:
            return None
        value = _evaluated(entry)
        if self.submitter.is_trial and (number := as_finite_number(value)) is not None:
            return int(number)  # condor_submit drops a fraction, and has no bounds
        if type(value) is int and minimum <= value < _INT_LIMIT:
            return value
        bound = f" from {minimum} up" if minimum >= 0 else ""
        raise self.error(name, f"must be a whole number{bound}, not `{self.text(name)}`")

    def boolean(self, name: str, *, default: bool = False) -> bool:
        text = self.text(name)
        if text is None:
            return default
        if text.lower() in _TRUTH_WORDS:
            return _TRUTH_WORDS[text.lower()]
        value = _evaluated(self.parse(name, text))
        if type(value) not in (bool, int):
            raise self.error(name, f"must be true or false, not `{text}`")
        return bool(value)


def operand(entry: Entry, of: str) -> str:
    """Write an operand of `&&` or `||`, in parentheses if it holds an operator that binds less tightly."""
    text = unparse(as_tree(entry), old=True)
    return f"({text})" if " ? " in text or (of == "&&" and "||" in text) else text


def _evaluated(entry: Entry) -> Datum:
    return evaluate(entry) if isinstance(entry, Expr) else entry
