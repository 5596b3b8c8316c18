"""Reading a submit file's commands for one job, as text, numbers, truth values or expressions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final, TypeAlias

from classad import InputError, ParseError
from classad.interpreter import evaluate
from classad.model import Datum, Expr
from classad.syntax import parse_shared
from matchmaker.config import DOLLAR, Definition, Origin
from matchmaker.scheduler.model import Entry, as_entry
from matchmaker.scheduler.submit.macros import JobMacros, SubmitTable

JobAttrs: TypeAlias = dict[str, Entry]
"""The attributes that some commands put into a job's ad."""

_TRUTH_WORDS: Final = dict.fromkeys(("true", "t", "yes", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "0"), False
)
_INT_LIMIT: Final = 2**31
# The other names that condor_submit has for commands that bear on matching. They count only in a trial.
_SYNONYMS: Final = {
    "container_image": "containerimage",
    "deferral_time": "deferraltime",
    "docker_image": "dockerimage",
    "executable": "cmd",
    "initialdir": "job_iwd",
    "rank": "preferences",
    "require_gpus": "requiregpus",
    "should_transfer_files": "shouldtransferfiles",
    "transfer_input_files": "transferinputfiles",
    "transfer_output_files": "transferoutputfiles",
    "universe": "jobuniverse",
    "when_to_transfer_output": "whentotransferoutput",
}


class Commands:
    """The commands in force at one `queue` statement, with the values that `macros` gives its present job.

    Names are in lower case. A variable of the `queue` statement may stand for a command.
    """

    def __init__(self, table: SubmitTable, macros: JobMacros, origin: Origin) -> None:
        self.submitter = table.submitter
        self.definitions: Mapping[str, Definition] = table.definitions
        self.macros = macros
        self.origin = origin
        """Where the `queue` statement is."""
        self._table = table
        self._synonyms = {
            name: synonym
            for name, synonym in _SYNONYMS.items()
            if self.submitter.is_trial and synonym in self.definitions and name not in self.definitions
        }

    def names(self) -> dict[str, str]:
        """Return every command, macro and variable, each with its name as the file spells it."""
        spelled = {key: definition.name for key, definition in self.definitions.items()}
        return spelled | {key: key for key in self.macros.variables if key not in spelled}

    def spelling(self, *synonyms: str) -> str:
        """Return the one of a command's names that the file uses, or else the first."""
        for name in synonyms:
            if name in self.definitions or name in self.macros.variables:
                return name
        return synonyms[0]

    def origin_of(self, name: str) -> Origin:
        """Return where a command's value is written; for one that is not, where the `queue` statement is."""
        definition = self.definitions.get(self._synonyms.get(name, name))
        return (definition and definition.origin) or self.origin

    def error(self, name: str, cause: str) -> InputError:
        """Return an error that reads `name cause`, placed at the command's value."""
        definition = self.definitions.get(name)
        return InputError(f"{definition.name if definition else name} {cause}", *self.origin_of(name))

    def warn(self, name: str, cause: str) -> None:
        """Add a warning that reads `name cause`, once however many jobs it concerns."""
        self._table.warn_once(self.origin_of(name), f"{name} {cause}")

    def text(self, name: str) -> str | None:
        """Return a command's expanded value, or None if it is absent or empty."""
        macros = self.macros
        macros.used.add(name)
        if name not in self.definitions and name not in macros.variables:
            return self.text(self._synonyms[name]) if name in self._synonyms else None
        value = macros.value(name)
        # HTCondor fills in `$$(...)` only after the match.
        if "$$(" in value and not self.submitter.is_trial:
            cause = "$$(...) is not supported: a slot's attributes are not pasted into a job"
            raise InputError(cause, *self.origin_of(name))
        return value.replace(DOLLAR, "$").strip() or None

    def trial_text(self, name: str) -> str | None:
        """Return a command that condor_submit honours and our scheduler does not. It is None but in a trial."""
        return self.text(name) if self.submitter.is_trial else None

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


def _evaluated(entry: Entry) -> Datum:
    return evaluate(entry) if isinstance(entry, Expr) else entry
