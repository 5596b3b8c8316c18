"""A submit file's commands and macros, expanded for one job at a time."""

from __future__ import annotations

import re

from classad import InputError, ParseError
from classad.interpreter import evaluate
from classad.model import Expr
from classad.syntax import parse_shared
from matchmaker.config import DOLLAR, MACRO, MAX_DEPTH, MAX_LENGTH
from matchmaker.config.language import functions
from matchmaker.scheduler.ad import Entry, as_entry
from matchmaker.scheduler.submit.reader import Place, Statement
from matchmaker.scheduler.submit.submitter import Submitter

_MAX_LOOKUPS = 20_000
_TRUTHS = {
    "true": True,
    "t": True,
    "yes": True,
    "1": True,
    "false": False,
    "f": False,
    "no": False,
    "0": False,
}


class Macros:
    """`varies` is set when something is read that differs from job to job, so the rest is worked out once."""

    def __init__(self, submitter: Submitter, fixed: dict[str, str]) -> None:
        self.submitter, self._fixed = submitter, fixed
        self.defined: dict[str, Statement] = {}
        self.of_job: dict[str, str] = {}
        self.used: set[str] = set()
        self.varies = False
        self.place = Place("", 1, 1)
        self._lookups = 0

    def define(self, statement: Statement) -> None:
        """`A = $(A) more` adds to the earlier value."""
        key = statement.name.lower()
        earlier = self.defined[key].text if key in self.defined else ""
        text = re.sub(
            rf"\$\({re.escape(key)}\)", lambda _: earlier, statement.text, count=64, flags=re.IGNORECASE
        )
        if len(text) > MAX_LENGTH:
            raise InputError(f"{statement.name} is longer than {MAX_LENGTH:,} characters", *statement.place)
        self.defined[key] = statement._replace(text=text)

    def error(self, name: str, cause: str) -> InputError:
        statement = self.defined.get(name)
        return InputError(f"{statement.name if statement else name} {cause}", *(statement or self).place)

    def expand(self, text: str, place: Place) -> str:
        self._lookups = 0
        try:
            return self._expand(text, 0).replace(DOLLAR, "$").strip()
        except (functions.Misuse, functions.Unknowable) as problem:
            raise InputError(str(problem), *place) from None

    def _expand(self, text: str, depth: int) -> str:
        while "$" in text:
            if "$$(" in text:
                raise functions.Misuse(
                    "$$(...) is not supported: a slot's attributes are not pasted into a job"
                )
            end = text.rfind(")") + 1
            head, count = MACRO.subn(lambda found: self._replace(found, depth), text[:end])
            text = head + text[end:]
            if len(text) > MAX_LENGTH:
                raise functions.Misuse(f"this expands to more than {MAX_LENGTH:,} characters")
            if not count:
                break
        return text

    def _replace(self, found: re.Match[str], depth: int) -> str:
        self._lookups += 1
        if depth > MAX_DEPTH or self._lookups > _MAX_LOOKUPS:
            raise functions.Misuse(f"{found[0]} refers to itself, or its expansion runs away")
        if found["name"] is not None:
            return self._value(found["name"], depth) or found["default"] or ""
        if found["function"] is None:
            if self.submitter.environment is None:
                raise functions.Misuse("$ENV is not allowed in a submission from another machine")
            return self.submitter.environment.get(found["variable"], found["fallback"] or "")
        if "$(" in found["body"]:
            return found[0].replace(found["body"] + ")", self._expand(found["body"] + ")", depth + 1))
        if found["function"].startswith("RANDOM"):
            raise functions.Misuse(f"${found['function']} is not supported; derive the value from $(Process)")
        version = self.submitter.settings.version
        return functions.call(
            found["function"], found["body"], lambda name: self._value(name, depth), version
        )

    def _value(self, name: str, depth: int) -> str | None:
        key = name.lower()
        self.used.add(key)
        if key in self.of_job:
            self.varies = True
            return self._expand(self.of_job[key], depth + 1)
        if key in self.defined:
            return self._expand(self.defined[key].text, depth + 1)
        return DOLLAR if key == "dollar" else self._fixed.get(key)

    def text(self, name: str) -> str | None:
        """A command's value; None if it is absent or empty. A `queue` variable may stand for a command."""
        self.used.add(name)
        if name in self.of_job:
            self.varies = True
            return self.expand(self.of_job[name], self.place) or None
        statement = self.defined.get(name)
        return None if statement is None else self.expand(statement.text, statement.place) or None

    def spelling(self, *names: str) -> str:
        """Of a command's synonyms, the one that the file uses."""
        for name in names:
            if name in self.defined or name in self.of_job:
                return name
        return names[0]

    def parsed(self, name: str, text: str) -> Entry:
        try:
            return as_entry(parse_shared(text, old=True))
        except ParseError as problem:
            raise self.error(name, f"is not an expression: {problem.cause}") from None

    def entry(self, name: str) -> Entry | None:
        text = self.text(name)
        return None if text is None else self.parsed(name, text)

    def integer(self, name: str, least: int = -(2**31)) -> int | None:
        entry = self.entry(name)
        value = evaluate(entry) if isinstance(entry, Expr) else entry
        if value is None or (type(value) is int and least <= value < 2**31):
            return value
        bound = f" from {least} up" if least >= 0 else ""
        raise self.error(name, f"must be a whole number{bound}, not `{self.text(name)}`")

    def boolean(self, name: str, default: bool = False) -> bool:
        text = self.text(name)
        if text is None or text.lower() in _TRUTHS:
            return default if text is None else _TRUTHS[text.lower()]
        entry = self.parsed(name, text)
        value = evaluate(entry) if isinstance(entry, Expr) else entry
        if type(value) not in (bool, int):
            raise self.error(name, f"must be true or false, not `{text}`")
        return bool(value)
