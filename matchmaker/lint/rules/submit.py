"""Rules for a submit file's lines: those that condor_submit refuses, and those that it does not read as meant."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Final

from classad.model import Ref
from matchmaker.config import Definition, Origin, Remark
from matchmaker.lint.analysis import is_custom_name
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import job_attribute_meant
from matchmaker.lint.findings import Finding, Place
from matchmaker.lint.refused_lines import is_fragment
from matchmaker.lint.rules.registry import Check, rule
from matchmaker.lint.source_map import place_of_definition, place_of_macro_use, source_lines
from matchmaker.lint.submit import SubmitContext, is_attribute, plain_name

_OFTEN_MEANT_TO_ADD_UP: Final = re.compile(
    r"requirements|rank|requiregpus|environment|transfer(in|out)putfiles|(periodic|onexit)(hold|release|remove)"
)


def of_submit_files(check: Callable[[SubmitContext], Iterator[Finding]]) -> Check:
    """Make a check silent on a config."""

    @wraps(check)
    def checked(context: LintContext) -> Iterator[Finding]:
        return check(context) if isinstance(context, SubmitContext) else iter(())

    return checked


def example(*lines: str) -> str:
    """Return the text of a small submit file that has these lines."""
    return "\n".join(["executable = work", *lines, "queue"])


@rule("CA075", bad=example("universe = parallel"), good=example("universe = parallel", "machine_count = 4"))
@of_submit_files
def refused_by_submit(context: SubmitContext) -> Iterator[Finding]:
    """condor_submit refuses the submit file.

    What may differ where it is submitted is never the reason: a file that is not here, the environment, or a
    macro from DAGMan or the command line.
    """
    explained = _places_of_misspelt_commands(context)
    explained |= {
        each.definition.origin for each in context.expressions if each.definition and each.parse_error
    }
    explained |= {
        each.definition.origin for each in context.commands if each.definition and context.lacks_quotes(each)
    }
    failures = {each.expansion_error.cause for each in context.expressions if each.expansion_error}
    for refusal in context.inspection.macros.errors:
        origin, cause = refusal
        if cause in failures:  # see `syntax_error`
            continue
        lines = source_lines(context.sources.get(origin.file, ""))
        if is_fragment(refusal, lines) and any(
            each and each[:2] == (origin.file, origin.line - 1) for each in explained
        ):
            explained.add(origin)  # the line above has lost its backslash
        if origin not in explained and not _is_written_amiss(context, refusal):
            explained.add(origin)
            yield Finding(Place(*origin), f"{cause}; condor_submit refuses the file", severity="error")


def _places_of_misspelt_commands(context: SubmitContext) -> set[Origin | None]:
    return {context.inspection.macros.definitions[key].origin for key in context.names.misspelt_commands}


def _is_written_amiss(context: SubmitContext, refusal: Remark) -> bool:
    """Return whether a refusal is for want of a command that is misspelt, or stands on a line that is refused."""
    if not (command := context.inspection.missing_commands.get(refusal)):
        return False
    others = (each.origin for each in context.inspection.macros.errors if each != refusal)
    lines = (source_lines(context.sources.get(at.file, ""))[at.line - 1 : at.line] for at in others)
    is_on_refused_line = any(command in "".join(line).partition("=")[0].lower() for line in lines)
    return is_on_refused_line or command in context.names.misspelt_commands.values()


@rule("CA076", bad=example("request_memroy = 4096"), good=example("request_memory = 4096"))
@of_submit_files
def misspelt_command(context: SubmitContext) -> Iterator[Finding]:
    """A line of a submit file is no command, and nothing uses it.

    Any name is a legal macro, and any `request_<word>` asks for a resource of that name. With no similar command
    this is a note, as an access point may have commands of its own.
    """
    names, macros = context.names, context.inspection.macros
    for key, meant in names.misspelt_commands.items():
        definition = macros.definitions[key]
        is_wanted = meant in context.inspection.missing_commands.values()
        is_refused = is_wanted or any(at == definition.origin for at, _ in macros.errors)
        is_resource = key.startswith("request_") and key not in ("request_cpu", "request_gpu")
        effect = (
            f"asks for a resource named `{key.removeprefix('request_')}`" if is_resource else "is no command"
        )
        yield Finding(
            _place_of_name(definition),
            f"{definition.name} {effect}, so {meant} is not set",
            f"write {meant}",
            severity="error" if is_refused else "warning",
        )
    for value in filter(is_attribute, context.commands):
        if command := names.command_spelt(value.name.removeprefix("+")):
            message = f"{value.name} only makes an attribute of that name, and is not the command"
            yield Finding(value.place(), message, f"write `{command}`, with no + or MY. before it")
        elif attribute := job_attribute_meant(value.name.removeprefix("+")):
            message = f"{value.name} makes a new attribute, and leaves HTCondor's {attribute} as it is"
            yield Finding(value.place(), message, f"write `+{attribute}`, or use the command that sets it")
    if not macros.is_complete or not context.inspection.queue_statements:
        return
    explained = {meant.lower() for _, meant in names.misspelt_macros()} | {
        name.lower() for _, name in _macros_as_attributes(context)
    }
    for key, definition in names.unused_macros.items():
        if key not in names.misspelt_commands and key not in explained:
            advice = f"remove it, or write +{definition.name} for an attribute of the job"
            message = f"{definition.name} is none of HTCondor's commands, and nothing uses it"
            yield Finding(_place_of_name(definition), message, advice, severity="note")


def _place_of_name(definition: Definition) -> Place:
    return place_of_definition(definition)._replace(width=len(definition.name))


@rule("CA077", bad=example("output = out.$(Proccess)"), good=example("output = out.$(Process)"))
@of_submit_files
def misspelt_submit_macro(context: SubmitContext) -> Iterator[Finding]:
    """A macro in a submit file is misspelt, or lacks its `$( )`.

    One that the file does not define may come from DAGMan or the command line, so only a near miss is reported.
    """
    places: dict[tuple[str, str], list[Place]] = defaultdict(list)
    for use, meant in context.names.misspelt_macros():
        if place := place_of_macro_use(use):
            places[use.name, meant].append(place)
    for (name, meant), (first, *others) in places.items():
        message = f"this file does not define {name}, so it expands to nothing"
        related = tuple(place._replace(label="and here") for place in others)
        yield Finding(first, message, f"write `$({meant})`", related=related)
    for place, name in _macros_as_attributes(context):
        yield Finding(
            place, f"{name} is a macro and not an attribute, so here it is undefined", f"write `$({name})`"
        )


def _macros_as_attributes(context: SubmitContext) -> Iterator[tuple[Place, str]]:
    """Yield where an expression has the bare name of a macro that is used in no other way."""
    unused = context.names.unused_macros
    for value, node in context.each_node():
        key = node.name.lower() if type(node) is Ref else ""
        if key in unused and key not in context.job_attrs and is_custom_name(key):
            yield value.place(node), unused[key].name


@rule(
    "CA078",
    bad=example("requirements = HasScratch", "requirements = HasSsd"),
    good=example("requirements = HasScratch", "requirements = ($(requirements)) && HasSsd"),
)
@of_submit_files
def command_for_no_job(context: SubmitContext) -> Iterator[Finding]:
    """A command comes after the last `queue`, or is replaced before one.

    A job gets the values that stand when its `queue` statement is read, and a second `requirements` does not add
    to the first. A replaced value that nobody would expect to add up is a note.
    """
    inspection = context.inspection
    late = []
    for key, last in inspection.macros.definitions.items():
        if not context.names.is_read(key):
            continue
        for later in last.history():
            if later.previous and later.previous not in inspection.queued:
                yield from _replaced_command(later.previous, later)
        if last not in inspection.queued and last.by_author and _is_after_last_queue(context, last):
            late.append(place_of_definition(last))
    if late:
        first, *others = sorted(late)
        related = tuple(place._replace(label="nor does this") for place in others)
        message = "this comes after the last `queue`, so it applies to no job"
        yield Finding(first, message, "move it above that statement", related=related)


def _is_after_last_queue(context: SubmitContext, definition: Definition) -> bool:
    """Return whether no statement that was not read can queue a job after it."""
    line = definition.line
    unread = (origin for origin, _ in context.inspection.macros.unread_includes)
    return line is not None and not any(each.file != line.file or each > line for each in unread)


def _replaced_command(earlier: Definition, later: Definition) -> Iterator[Finding]:
    if not (earlier.by_author and later.by_author and earlier.line and later.line):
        return
    is_on_purpose = (
        later.extends or later.conditional or later.uncertainty or earlier.line.file != later.line.file
    )
    if is_on_purpose or earlier.value.string.split() in ([], later.value.string.split()):
        return
    may_add_up = _OFTEN_MEANT_TO_ADD_UP.fullmatch(plain_name(earlier.name))
    yield Finding(
        place_of_definition(earlier),
        f"this value of {earlier.name} is never used: line {later.line.line} replaces it",
        "remove one, or join the two" if may_add_up else "remove one",
        severity="warning" if may_add_up else "note",
        related=(place_of_definition(later, "this wins"),),
    )


@rule(
    "CA079",
    bad=example("gpus_minimum_memory = 8 GB"),
    good=example("request_gpus = 1", "gpus_minimum_memory = 8 GB"),
)
@of_submit_files
def command_without_effect(context: SubmitContext) -> Iterator[Finding]:
    """condor_submit accepts a line, and does not do what it says.

    Most such commands need another beside them, or are overruled by one.
    """
    macros = context.inspection.macros
    explained = _places_of_misspelt_commands(context)
    is_whole = (
        macros.is_complete and context.inspection.queue_statements and not context.names.misspelt_commands
    )
    for warning in macros.warnings:
        kind = context.inspection.warning_kinds.get(warning)
        may_be_given_elsewhere = kind == "needs another command" and not is_whole
        has_own_rule = kind == "tests what is not requested"  # see `tested_and_not_requested`
        if not (warning.origin in explained or may_be_given_elsewhere or has_own_rule):
            yield Finding(Place(*warning.origin), warning.cause)
