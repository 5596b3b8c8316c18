"""The macros of a submit file: those that it has built in, and those whose values differ from job to job."""

from __future__ import annotations

import copy
import re
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Final, Literal, NamedTuple, TypeAlias

from classad import InputError
from matchmaker.config import (
    HOLE,
    MACRO,
    MAX_EXPANDED_LENGTH,
    Definition,
    Expander,
    LanguageError,
    MacroLookup,
    MacroTable,
    Origin,
    ReadOptions,
    Remark,
    TracedText,
    UnknowableError,
    call_function,
    dialect_named,
    trim,
)
from matchmaker.scheduler.submit.job_files import JobFiles
from matchmaker.scheduler.submit.submitter import Submitter

COUNTERS: Final = ("process", "procid", "step", "row", "itemindex")
"""The built-in macros that number the jobs."""
INITIAL_DIRECTORY: Final = ("initialdir", "initial_dir", "iwd")

MAX_TEMPLATE_MACROS: Final = 64
_MAY_BE_MACRO: Final = re.compile(r"(?<!\$)\$\w*+\(", re.ASCII)
_PLAIN_MACRO: Final = re.compile(r"\$\((\w+)\)", re.ASCII)

WarningKind: TypeAlias = Literal["needs another command", "tests what is not requested"]
"""The warnings that the linter must tell from the others."""


class SubmitTable(MacroTable):
    """The definitions of a submit file. It sees none of the config's macros, and has built-in ones instead."""

    reads_items = True
    """Whether the items of `queue ... from FILE` and `matching` are looked for. If not, they are unknown."""

    def __init__(
        self, submitter: Submitter, cluster: int, file: str, read_text: Callable[[Path], str]
    ) -> None:
        super().__init__(ReadOptions(submitter.settings.release, subsystem="submit", tolerant=True))
        self.job_files = JobFiles(is_blind=not submitter.checks_files)
        self.submitter, self.read_text = submitter, read_text
        self.builtins = _builtin_macros(submitter, cluster, file)
        self.warning_kinds: dict[Remark, WarningKind] = {}
        self._file = file
        self._variables: Mapping[str, TracedText] = {}

    def with_variables(self, variables: Mapping[str, TracedText]) -> SubmitTable:
        """Return a view of this table in which one job's variables hide the macros of the same names."""
        view = copy.copy(self)
        view._variables = variables
        return view

    def warn_once(self, origin: Origin, cause: str, kind: WarningKind | None = None) -> None:
        if kind:
            self.warning_kinds[Remark(origin, cause)] = kind
        if Remark(origin, cause) not in self.warnings:
            self.warnings.append(Remark(origin, cause))

    def note_doubt(self, origin: Origin, cause: str) -> None:
        """Warn of what a trial does not model. That is no fault of the file's."""
        self.warn_once(origin, cause)

    def refuse(self, error: InputError, origin: Origin) -> None:
        """Note a refusal and go on, so that all can be listed. `origin` is for one that has no place."""
        if error.file and error.line:
            origin = Origin(error.file, error.line, error.column or 1)
        self.errors.append(Remark(origin, error.cause))

    def find(self, name: str) -> Definition | None:
        value = self._variables.get(name.lower())
        return super().find(name) if value is None else Definition(name, value, value)

    def default(self, key: str) -> TracedText | None:
        return TracedText(self.builtins[key], from_defaults=True) if key in self.builtins else None

    def getenv(self, variable: str, *, from_file: bool) -> str | None:
        if self.submitter.environment is None:
            raise LanguageError("is not allowed in a submission from another machine")
        return self.submitter.environment.get(variable)

    def call(self, function: str, body: str, lookup: MacroLookup) -> str:
        dialect = dialect_named(self.options.version)
        try:
            return call_function(function, body, lookup, dialect)
        except UnknowableError:
            if function.startswith("RANDOM"):
                return self._first_outcome(function, body, lookup)
            is_elsewhere = not self.submitter.is_trial and any(map(self.find, INITIAL_DIRECTORY))
            if not function.startswith("F") or is_elsewhere:
                raise
        # `$Ff` needs the job's initial directory, which in this file is the submitter's.
        return call_function(function, body, lookup, dialect, self.submitter.directory)

    def _first_outcome(self, function: str, body: str, lookup: MacroLookup) -> str:
        """Stand in for a random draw, so that a trial always gives the same answer."""
        if not self.submitter.is_trial:
            raise LanguageError("is not supported; derive the value from $(Process)")
        written = f"${function}("
        origins = (each.origin for each in self.definitions.values() if written in each.value.string)
        origin = next(filter(None, origins), Origin(self._file, 1, 1))
        self.note_doubt(origin, f"we do not know what ${function} draws, and take its first value")
        if function == "RANDOM_INTEGER":
            return trim(body.partition(",")[0])
        return self.call("CHOICE", f"0,{body}", lookup)


def _builtin_macros(submitter: Submitter, cluster: int, file: str) -> dict[str, str]:
    now = time.time() if submitter.now is None else submitter.now
    year, month, day = time.strftime("%Y %m %d", time.localtime(now)).split()
    return {
        **dict.fromkeys(COUNTERS, "0"),
        "cluster": str(cluster),
        "clusterid": str(cluster),
        "jobid": "$(ClusterId).$(ProcId)",
        "submit_file": file,
        "submit_time": str(int(now)),
        "year": year,
        "month": month,
        "day": day,
        "arch": submitter.platform.arch,
        "opsys": submitter.platform.opsys,
        "islinux": "1" if submitter.platform.opsys == "LINUX" else "0",
        "iswindows": "0",
        "request_cpus": "$(RequestCpus)",
        "request_memory": "$(RequestMemory)",
    }


def known_text(text: TracedText) -> TracedText:
    """Return an expanded text, or refuse it if it has a hole: a job's ad cannot hold an unknown."""
    if not text.known:
        raise InputError(text.why_unknown(), *(text.trace(text.string.index(HOLE)).origin or ()))
    return text


class _Template(NamedTuple):
    """A value that is expanded but for the macros that depend on the job. They go between the literals."""

    literals: list[str]
    macros: list[re.Match[str]] | None
    """None if filling them in would not give the right value, as in `$(FILE_$(Process))`."""


class _NeedsExpander(Exception):
    """Filling in a template is not enough for this job."""


class JobMacros:
    """The values of the macros for each job of one `queue` statement in turn.

    The `Expander` is too slow to run for every job. So it runs once for each value, with a hole for each of
    the job's variables, and a job only fills in those holes. Wherever that might give another result, the
    `Expander` does run for the job.
    """

    def __init__(self, table: SubmitTable, variables: Iterable[str], origin: Origin) -> None:
        self._table = table.with_variables({name: TracedText(HOLE) for name in variables})
        self._origin = origin
        self._expander = Expander(self._table)
        self._templates: dict[str, _Template | None] = {}
        self._variables_read: dict[str, list[str]] = {}
        self._expansions: dict[tuple[object, ...], str] = {}
        self.variables: dict[str, str] = {}
        """The present job's variables and counters, by lower-case name."""
        self.varies = False
        """Becomes true when a value is read that depends on the job."""
        self.used = self._expander.used
        """The names, in lower case, that have been read or referred to."""

    def value(self, key: str) -> str:
        """Return the present job's value of a macro that is defined. `$(DOLLAR)` is still `DOLLAR` in it."""
        try:
            return self._fill_in(key, may_call=True) or ""
        except (_NeedsExpander, LanguageError, UnknowableError):
            pass
        # The result is the same for all jobs that agree in the variables that went into it.
        if (known := self._expansions.get(self._inputs_of(key))) is None:
            known = self.expand_in_full(key)
            self._expansions[self._inputs_of(key)] = known
        return known

    def expand_in_full(self, key: str) -> str:
        """Return the same as `value`, without its short cuts."""
        variables = {name: TracedText(value, self._origin) for name, value in self.variables.items()}
        expander = Expander(self._table.with_variables(variables))
        text = known_text(expander.value(key) or TracedText(""))
        self.used |= expander.used
        self._variables_read[key] = [name for name in variables if name == key or name in expander.used]
        return text.string

    def _inputs_of(self, key: str) -> tuple[object, ...]:
        """Return a macro's name, and the present values of the variables that its last full expansion read."""
        return key, *[(name, self.variables[name]) for name in self._variables_read.get(key, ())]

    def _fill_in(self, key: str, *, may_call: bool) -> str | None:
        if key in self.variables:
            self.varies = True
            text = self.variables[key]
            if may_call and "$" in text:
                text = self._with_plain_macros_filled(text)
        else:
            template = self._template(key)
            if template is None:
                return None
            literals, macros = template
            if macros == []:
                return literals[0]
            self.varies = True
            if macros is None:
                raise _NeedsExpander
            text = literals[0]
            for index, macro in enumerate(macros, 1):
                text += self._value_of(macro, may_call) + literals[index]
        if len(text) > MAX_EXPANDED_LENGTH or ("$" in text and _MAY_BE_MACRO.search(text)):
            raise _NeedsExpander
        return text

    def _with_plain_macros_filled(self, item: str) -> str:
        """Expand an item whose only macros are plain ones, such as `$(Process)`. Return any other as it is."""
        if item.count("$") != len(_PLAIN_MACRO.findall(item)):
            return item
        return _PLAIN_MACRO.sub(self._variable_named, item)

    def _variable_named(self, macro: re.Match[str]) -> str:
        if macro[1].lower() not in self.variables:
            raise _NeedsExpander
        return self._argument(macro[1]) or ""

    def _value_of(self, macro: re.Match[str], may_call: bool) -> str:
        if name := macro["name"]:
            value = self.variables[name.lower()]
            if may_call and "$" in value:
                return self._with_plain_macros_filled(value) or macro["default"] or ""
            return value or macro["default"] or ""
        if not may_call:  # a call within a call may be a loop, which only the `Expander` detects
            raise _NeedsExpander
        return self._table.call(macro["function"], macro["body"], self._argument)

    def _argument(self, name: str) -> str | None:
        return self._fill_in(name.lower(), may_call=False)

    def _template(self, key: str) -> _Template | None:
        """Return a macro's template, or None if the macro is not defined."""
        if key not in self._templates:
            self.used.add(key)
            text = self._expander.value(key)
            self._templates[key] = (
                None if text is None else _Template(text.string.split(HOLE), _macros_of_holes(text))
            )
        return self._templates[key]


def _macros_of_holes(text: TracedText) -> list[re.Match[str]] | None:
    """Return the macro or the call that left each hole. None if one of them is itself made of a hole."""
    if text.string.count(HOLE) > MAX_TEMPLATE_MACROS:
        return None
    macros = []
    for hole in re.finditer(HOLE, text.string):
        uses = text.trace(hole.start()).uses
        if not uses or any(HOLE in use.written for use in uses):
            return None
        macro = MACRO.fullmatch(uses[-1].written)
        assert macro is not None
        macros.append(macro)
    return macros
