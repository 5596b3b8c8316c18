"""`SubmitContext`, through which every rule reads a submit file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Final

from matchmaker.config import Config, Definition, MacroTable, size_in, without_attribute_prefix
from matchmaker.lint.analysis import is_custom_name
from matchmaker.lint.context import LintContext, Samples
from matchmaker.lint.findings import Finding
from matchmaker.lint.holes import parses
from matchmaker.lint.knob_usage import DAEMONS, KnobUsage
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.options import Options
from matchmaker.lint.submit.names import SubmitNames

if TYPE_CHECKING:
    from matchmaker.lint.submit.pool import SubmitPool
    from matchmaker.scheduler.submit import Inspection, QueuedJob

_REFUSED: Final = "condor_submit refuses the file"
_TEXT: Final = KnobUsage("SCHEDD", "text")
_WITH_A_SLOT: Final = KnobUsage("NEGOTIATOR", "any", "job", "slot", _REFUSED)
_JOB_ALONE: Final = KnobUsage("SCHEDD", "any", "job", "", _REFUSED)
_EXPRESSIONS: Final = {
    name: usage._replace(value_type=value_type)
    for usage, value_type, names in (
        (_WITH_A_SLOT, "boolean", "requirements"),
        (_WITH_A_SLOT, "number", "rank preferences maxjobretirementtime jobmaxvacatetime"),
        (_WITH_A_SLOT, "number", "requestcpus requestmemory requestdisk requestgpus"),
        (_WITH_A_SLOT, "string", "concurrencylimitsexpr"),
        (_JOB_ALONE, "boolean", "periodichold periodicrelease periodicremove periodicvacate"),
        (_JOB_ALONE, "boolean", "onexithold onexitremove retryuntil leaveinqueue leavejobinqueue"),
        (_JOB_ALONE, "string", "periodicholdreason onexitholdreason"),
        (
            _JOB_ALONE,
            "number",
            "periodicholdsubcode onexitholdsubcode allowedjobduration allowedexecuteduration",
        ),
        (KnobUsage("NEGOTIATOR", "any", "other", "other", _REFUSED), "boolean", "requiregpus"),
    )
    for name in names.split()
}
"""How each command that holds an expression is evaluated, by its `plain_name`."""

_BARE_TEXT: Final = re.compile(r"""[^"(){}\[\]<>=!&|?*]+""")
_OPTIONS_OR_PATTERN: Final = re.compile(r"""(?!.*(?:==|=\?=|&&))[^"(){}\[\]<>!|]+""")
"""Text such as `mode=fast` or `*.txt`, whose operators may be none."""


def plain_name(name: str) -> str:
    """Return what `on_exit_hold`, `OnExitHold`, `+OnExitHold` and `MY.OnExitHold` have in common."""
    attribute = without_attribute_prefix(name)
    return attribute.lower() if attribute != name else name.lower().replace("_", "")


def is_attribute(value: KnobValue) -> bool:
    """Return whether a value is that of a `+Attr` or `MY.Attr` line."""
    return value.name.startswith("+")


class _MacrosAsConfig(Config):
    """A submit file's macros, in the place of the config in which a `KnobValue` expands its text."""

    def __init__(self, table: MacroTable) -> None:
        super().__init__(table.options.version)
        self.table = table


class SubmitContext(LintContext):
    """One submit file. Its `expressions` have the job as MY.

    It has no `tables`, its `configs` are empty and no daemon runs, so the rules about a pool have nothing to say.
    """

    def __init__(self, inspection: Inspection, pool: SubmitPool, options: Options) -> None:
        # Other users' jobs tell nothing of this one's attributes.
        samples = Samples(slots=options.samples.slots)
        super().__init__(dict.fromkeys(DAEMONS, Config(options.version)), frozenset(), samples)
        self.inspection, self.pool = inspection, pool
        self.tables = []
        self.sources = inspection.macros.files
        written = (each.name for each in inspection.macros.definitions.values())
        self._own_attrs = {
            bare.lower(): bare for name in written if (bare := without_attribute_prefix(name)) != name
        }
        self.spellings |= self._own_attrs
        self.names = SubmitNames(inspection, pool.own_commands, options.external)

    def graded(self, finding: Finding) -> Finding:
        """Return a finding as it is reported: a file that condor_submit accepts has no errors."""
        is_refused = (
            self.inspection.macros.errors
            or any(text.startswith("\ufeff") for text in self.sources.values())
            or any(each.parse_error for each in self._parsed_values)
        )
        return (
            replace(finding, severity="warning")
            if finding.severity == "error" and not is_refused
            else finding
        )

    # Its commands

    def command(self, job: QueuedJob, name: str) -> KnobValue | None:
        """Return one job's value of a command or an attribute, in any of its spellings."""
        found = (each for key, each in job.macros.definitions.items() if plain_name(key) == plain_name(name))
        definition = max(found, key=lambda each: each.name.lower().startswith("my."), default=None)
        return self._value(definition, _MacrosAsConfig(job.item_macros)) if definition else None

    @cached_property
    def commands(self) -> list[KnobValue]:
        """Each value that a command or an attribute has for some job, with the job's item filled in."""
        return self._distinct_values([job.item_macros for job in self.inspection.jobs])

    @cached_property
    def expressions(self) -> list[KnobValue]:
        """The values that are expressions. Text that lacks its quotes has a rule of its own."""
        return [value for value in self._parsed_values if not self.lacks_quotes(value)]

    @cached_property
    def _parsed_values(self) -> list[KnobValue]:
        values = self._distinct_values([job.macros for job in self.inspection.jobs])
        return list(filter(self._is_parsed, values))

    def _is_parsed(self, value: KnobValue) -> bool:
        """Return whether condor_submit parses a value as an expression, just as it stands."""
        if value.value_type == "text" or value.is_empty:
            return False
        match "" if is_attribute(value) else plain_name(value.name):
            case "requestmemory" | "requestdisk":
                return size_of(value, "K") is None
            case "requiregpus":
                return "requestgpus" in map(plain_name, self.inspection.macros.definitions)
            case "requirements":  # it is put in parentheses first
                return not (value.parse_error and parses(f"({value.source})"))
        return True

    def lacks_quotes(self, value: KnobValue) -> bool:
        """Return whether an attribute's value is text such as `align.sh` or `two words`, with no quotes around it."""
        text = value.text.shown.strip().replace("<unknown>", "_")
        if not is_attribute(value) or value.value_type != "any":
            return False
        if not _BARE_TEXT.fullmatch(text):
            is_text = _OPTIONS_OR_PATTERN.fullmatch(text) and not self._names_an_attribute(text)
            return bool(is_text and value.parse_error)
        if value.parse_error:
            return True
        return self.names.is_no_attribute(
            value, self.job_attrs | self.possibly_added_attrs, self.samples.slots or ()
        )

    def _names_an_attribute(self, text: str) -> bool:
        """Return whether a text has a scope, or an attribute's name with a capital, as `Owner=ana` has."""
        names = map(str.lower, re.findall(r"\b[A-Z]\w*", text))
        return any(name in ("my", "target", *self._own_attrs) or not is_custom_name(name) for name in names)

    def _distinct_values(self, tables: list[MacroTable]) -> list[KnobValue]:
        values: dict[tuple[Definition, str], KnobValue] = {}
        for table in {id(each): each for each in tables}.values():
            config = _MacrosAsConfig(table)
            for definition in self._definitions_in_force(table):
                value = self._value(definition, config)
                values.setdefault((definition, value.text.string), value)
        return list(values.values())

    def _definitions_in_force(self, table: MacroTable) -> Iterator[Definition]:
        """Yield each command's last definition, and those that it keeps if an `if` skips that one."""
        for key, last in table.definitions.items():
            definition: Definition | None = (
                last if self.names.is_read(key) and table.find(key) is last else None
            )
            while definition:
                if definition.by_author:
                    yield definition
                definition = definition.previous if definition.uncertainty else None

    def _value(self, definition: Definition, config: Config) -> KnobValue:
        name, usage = definition.name, _EXPRESSIONS.get(plain_name(definition.name))
        if (attribute := without_attribute_prefix(name)) != name:
            name, usage = f"+{attribute}", usage or _WITH_A_SLOT
        return KnobValue(name, usage or _TEXT, definition, config, self, daemon_runs=False)

    # The job's attributes

    @cached_property
    def job_attrs(self) -> set[str]:
        made = (name for job in self.inspection.jobs if job.ad for name in job.ad.entries())
        return {*self._own_attrs, *made, *self.pool.job_attrs}

    @cached_property
    def possibly_added_attrs(self) -> set[str]:
        return self.job_attrs | self.pool.added_attrs

    def ordinary_job_lacks(self, variable: str, *, scoped: bool) -> bool:
        """Return False: the slot, the access point or `condor_qedit` may supply any name that the file does not."""
        return False


def size_of(value: KnobValue, unit: str) -> int | None:
    """Return a size such as `4 GB`, or the first of a list of them, in `unit`s. None if the value is no size."""
    return size_in(unit, value.source.partition(",")[0])
