"""Rules for job transforms and the job router's routes. Their expressions get the rules for any expression."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Final

from classad import InputError
from matchmaker.config import Config, dialect_named, find_macros
from matchmaker.lint.analysis import STANDARD_JOB_ATTRS
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import job_attribute_meant
from matchmaker.lint.findings import Finding
from matchmaker.lint.macro_uses import used_macros, written_values
from matchmaker.lint.near_misses import likely_meant
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import place_of_definition, place_of_span
from matchmaker.lint.transforms import JOB_TRANSFORM, OLD_ROUTE_KNOBS, ROUTE, Transform

_ONE_TRANSFORM: Final = "JOB_TRANSFORM_NAMES = Wide\nJOB_TRANSFORM_Wide"


@rule(
    "CA058",
    bad=f"{_ONE_TRANSFORM} @=end\n  SETT IsWide RequestCpus > 8\n@end",
    good=f"{_ONE_TRANSFORM} @=end\n  SET IsWide RequestCpus > 8\n@end",
)
def malformed_transform(context: LintContext) -> Iterator[Finding]:
    """A statement of a job transform or a route is unknown, is incomplete, or does not do what it seems to.

    The schedd does not try a transform out when it starts: a bad statement makes it refuse jobs later. No macro is
    expanded in REQUIREMENTS, and `NAME = value` sets a temporary macro, and nothing in the job.
    """
    authored = [each for each in context.transforms if each.definition.by_author]
    if not authored or context.repeats("SCHEDD"):
        return
    table = context.config_of("SCHEDD").table
    used = used_macros(table)
    mentions = Counter(word for _, value in written_values(table) for word in re.findall(r"\w+", value))
    temporary = {each.name for transform in context.transforms for each in transform.macros.values()}
    macros = {
        name.lower(): name for name in (*temporary, *(each.name for each in table.definitions.values()))
    }
    for transform in authored:
        if _is_read(context, transform):  # if not, see `ignored_transform`
            yield from transform.faults
        yield from _macros_meant_as_statements(transform, used)
        yield from _misspelt_macros(context.config_of(transform.kind.daemon), transform, macros)
        yield from _misspelt_attributes(transform, mentions)


def _macros_meant_as_statements(transform: Transform, used: set[str]) -> Iterator[Finding]:
    """Report each `Name = value` that nothing uses, and whose name is that of a statement or a job's attribute."""
    for key, macro in transform.macros.items():
        if key in used or not macro.line:
            continue
        if key == "requirements":
            advice = "drop the `=` to choose the jobs, or write `SET Requirements ...` to change theirs"
        elif (
            key in STANDARD_JOB_ATTRS and transform.kind.daemon == "SCHEDD"
        ):  # a router reads some macros itself
            advice = f"write `SET {macro.name} ...`"
        else:
            continue
        yield Finding(place_of_definition(macro), f"`{macro.name} =` sets a macro that nothing uses", advice)


def _misspelt_macros(config: Config, transform: Transform, macros: dict[str, str]) -> Iterator[Finding]:
    """Report each macro with no default that nothing defines, if it is a slip for one that something does."""
    text = transform.definition.value
    for found in find_macros(text.string):
        name = found["name"]
        if not name or found["default"] is not None or name.lower() in macros:
            continue
        if config.table.find(name) and name.lower() not in config.table.options.from_elsewhere:
            continue
        if (meant := likely_meant(name, macros.values())) and (place := place_of_span(text, *found.span())):
            yield Finding(place, f"{name} is not defined, so it expands to nothing", f"write `$({meant})`")


def _misspelt_attributes(transform: Transform, mentions: Counter[str]) -> Iterator[Finding]:
    """Report each attribute that is named just once in the config, if it is a slip for one of HTCondor's."""
    for name in (*transform.sets, *transform.takes):
        meant = job_attribute_meant(name.string) if mentions[name.string.lower()] <= 1 else None
        if meant and (place := place_of_span(name, 0, len(name.string))):
            yield Finding(place, f"HTCondor has no attribute {name.string}", f"write `{meant}`")


@rule(
    "CA059",
    bad=f'{_ONE_TRANSFORM} = [ set_Site = "north"; ]',
    good=f'{_ONE_TRANSFORM} = SET Site "north"',
)
def ignored_transform(context: LintContext) -> Iterator[Finding]:
    """A whole transform or route is ignored: it is in a syntax that this version does not read, or is incomplete.

    The schedd takes a transform that is written as a ClassAd until HTCondor 25.8, and the router such a route until
    24.10. Even then JOB_ROUTER_ENTRIES needs JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES. A route needs REQUIREMENTS,
    unless JOB_ROUTER_SOURCE_JOB_CONSTRAINT is set.
    """
    if context.repeats("SCHEDD"):
        return
    for transform in context.transforms:
        if transform.definition.by_author and transform.kind.prefix in transform.name.upper():
            yield from _ignored(context, transform)
    if any(name in context.explicit_names("SCHEDD") for name in OLD_ROUTE_KNOBS):
        yield from _ignored_entries(context)


def _is_read(context: LintContext, transform: Transform) -> bool:
    """Return whether the daemon may read a transform in the syntax that it has."""
    kind = transform.kind
    if kind.prefix not in transform.name.upper():
        return not _why_entries_are_ignored(context)
    dialect = dialect_named(context.config_of(kind.daemon).version)
    reads_classads = {JOB_TRANSFORM: dialect.reads_classad_transforms, ROUTE: dialect.reads_classad_routes}
    return not transform.is_classad or reads_classads.get(kind, False)


def _ignored(context: LintContext, transform: Transform) -> Iterator[Finding]:
    kind, place = transform.kind, place_of_definition(transform.definition)
    if not _is_read(context, transform):
        reader = f"{kind.reader} of HTCondor {context.config_of(kind.daemon).release}"
        message = f"{transform.name} is written as a ClassAd, which {reader} does not take"
        yield Finding(place, message, "write it as statements, such as `SET Name value`")
    elif kind is ROUTE and not transform.may_have_requirements and _needs_requirements(context, transform):
        message = f"{transform.name} has no REQUIREMENTS, so {kind.if_unloadable}"
        yield Finding(place, message, "say which jobs it takes, or set JOB_ROUTER_SOURCE_JOB_CONSTRAINT")


def _needs_requirements(context: LintContext, route: Transform) -> bool:
    """Return whether a route surely lacks the router's constraint. A CE's own files have one, and start the router."""
    is_reported = "requirements" in route.macros or route.faults  # see `malformed_transform`
    return (
        not is_reported
        and bool(route.definition.value.string)
        and "JOB_ROUTER" in map(str.upper, context.string_list("DAEMON_LIST", "JOB_ROUTER"))
        and not context.string_list("JOB_ROUTER_SOURCE_JOB_CONSTRAINT", "JOB_ROUTER")
        and context.has_complete_config("JOB_ROUTER")
    )


def _why_entries_are_ignored(context: LintContext) -> str | None:
    config, switch = context.config_of("JOB_ROUTER"), "JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES"
    if not dialect_named(config.version).reads_classad_routes:
        return f"HTCondor {config.release} no longer reads it"
    with suppress(InputError):
        if context.has_complete_config("JOB_ROUTER") and not config.boolean(switch):
            return f"{switch} is not True"
    return None


def _ignored_entries(context: LintContext) -> Iterator[Finding]:
    if not (reason := _why_entries_are_ignored(context)):
        return
    for definition in map(context.config_of("JOB_ROUTER").table.find, OLD_ROUTE_KNOBS):
        if definition and definition.by_author and definition.value.string:
            yield Finding(
                place_of_definition(definition),
                f"the routes of {definition.name} are ignored: {reason}",
                "give each a JOB_ROUTER_ROUTE_<name>, and list it in JOB_ROUTER_ROUTE_NAMES",
            )
