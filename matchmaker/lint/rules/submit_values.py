"""Rules for the values in a submit file: their quotes, their units, and what a job's own policy overlooks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple

from classad.model import UNDEFINED, Binary, Expr, Literal, Ref, as_finite_number
from matchmaker.lint.analysis import ORDERING_OPS, find_model, parse_formula, substitute, variables
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.rules.submit import example, of_submit_files
from matchmaker.lint.submit import SubmitContext, is_attribute, plain_name, size_of

_FILE_COMMANDS: Final = ("executable", "input", "output", "error", "log", "initialdir")
_TAKES_NO_QUOTES: Final = (*_FILE_COMMANDS, "accountinggroup", "accountinggroupuser")
_TAKES_NO_COMMENT: Final = (
    *_FILE_COMMANDS,
    "arguments",
    "transferinputfiles",
    "transferoutputfiles",
    "containerimage",
    "dockerimage",
)
_WRONG_QUOTES: Final = "'\u2018\u2019\u201c\u201d"
_TRAILING_COMMENT: Final = re.compile(r"""[^"#]*\s(#\s.*)""")


@rule("CA080", bad=example("+Step = align.sh"), good=example('+Step = "align.sh"'))
@of_submit_files
def attribute_without_quotes(context: SubmitContext) -> Iterator[Finding]:
    """The text of a `+Attr` in a submit file lacks its quotes, or there is none.

    The value is an expression. A bare word is the name of another attribute, and an empty value is undefined.
    """
    reported = set()
    for value in filter(is_attribute, context.commands):
        if not (definition := value.definition) or definition in reported:
            continue
        written = " ".join(definition.written.shown.split())
        if context.lacks_quotes(value):
            reported.add(definition)
            effect = (
                "condor_submit refuses the file" if value.parse_error else f"{value.name} is not that text"
            )
            yield Finding(
                value.place_between(0, len(value.source)) if "$" not in written else value.place(),
                f"{value.quote()} is read as an expression, so {effect}",
                f'write `"{written.strip(_WRONG_QUOTES)}"`',
                severity="error" if value.parse_error else "warning",
            )
        elif not written and not definition.previous and not _is_removal(context, value):
            yield Finding(
                value.place(), f"{value.name} has no value, so it is undefined", "give it one, or remove it"
            )


def _is_removal(context: SubmitContext, value: KnobValue) -> bool:
    """Return whether the line is `-Attr =`, which is meant to make the attribute undefined."""
    place = value.place()
    return context.sources[place.file].split("\n")[place.line - 1].lstrip().startswith("-")


@rule("CA081", bad=example('output = "work.out"'), good=example("output = work.out"))
@of_submit_files
def taken_literally(context: SubmitContext) -> Iterator[Finding]:
    """Quotes or a comment become part of a value in a submit file.

    The name of a file or a group takes no quotes, `"true"` is not true, and a comment must have a line of its own.
    """
    for value in context.commands:
        text, name = value.source.strip(), plain_name(value.name)
        if is_attribute(value):
            if value.value_type == "any" and name.startswith("want") and text.lower() == '"true"':
                yield Finding(
                    value.place(), f"{value.name} is a string, and so is not true", "remove the quotes"
                )
        elif name in _TAKES_NO_QUOTES and re.fullmatch(r'".+"', text):
            yield Finding(
                value.place(), f"the quotes are part of the name that {value.name} gives", "remove them"
            )
        elif name in _TAKES_NO_COMMENT and (found := _TRAILING_COMMENT.fullmatch(value.source)):
            place = value.place_between(*found.span(1))
            yield Finding(place, f"this is part of {value.name}, and no comment", "give it a line of its own")


class _PlausibleSize(NamedTuple):
    """The unit of a size that is written with none, and the sizes in that unit that a job is likely to mean."""

    unit: str
    least: int
    most: int


_PLAUSIBLE_SIZES: Final = {
    "requestmemory": _PlausibleSize("M", 65, 1_999_999),
    "requestdisk": _PlausibleSize("K", 10_000, 20 << 30),
    "gpusminimummemory": _PlausibleSize("M", 257, 999_999),
}


@rule("CA082", bad=example("request_memory = 4"), good=example("request_memory = 4 GB"))
@of_submit_files
def request_in_wrong_unit(context: SubmitContext) -> Iterator[Finding]:
    """A submit file asks for far too little or far too much memory or disk.

    With no unit, `request_memory` counts in MiB and `request_disk` in KiB.
    """
    for value in context.commands:
        plausible = _PLAUSIBLE_SIZES.get(plain_name(value.name))
        if not plausible or not (size := size_of(value, plausible.unit)):
            continue
        text = value.source.partition(",")[0].strip()
        has_unit = text[-1].isalpha()
        if size > plausible.most:
            tebibytes = size / (1 << 20 if plausible.unit == "M" else 1 << 30)
            advice = (
                "check the unit" if has_unit else f"it counts in {plausible.unit}iB unless a unit follows"
            )
            yield Finding(value.place(), f"{value.name} asks for {tebibytes:,.1f} TiB", advice)
        elif size < plausible.least and not has_unit:
            larger = "MB" if float(text) > 500 else "GB"
            advice = "multiply it" if is_attribute(value) else f"write the unit, as in `{text} {larger}`"
            yield Finding(value.place(), f"{value.name} asks for only {text} {plausible.unit}iB", advice)


_RESOURCES: Final = {
    "slot.memory": ("request_memory", "M"),
    "slot.disk": ("request_disk", "K"),
    "slot.cpus": ("request_cpus", "K"),
    "slot.gpus": ("request_gpus", "K"),
}


@rule("CA083", bad=example("requirements = Memory >= 8000"), good=example("request_memory = 8000"))
@of_submit_files
def tested_and_not_requested(context: SubmitContext) -> Iterator[Finding]:
    """A job's requirements test for more memory, disk, cores or GPUs than it requests.

    That reserves nothing. A partitionable slot gives the job only what it requests.
    """
    if not context.inspection.macros.is_complete:
        return
    for job in context.inspection.jobs:
        if not (requirements := context.command(job, "requirements")):
            continue
        for node, variable, least in _lower_bounds(context, requirements):
            command, unit = _RESOURCES[variable]
            request = context.command(job, command)
            requested = size_of(request, unit) if request else int(variable != "slot.gpus")
            if requested is not None and requested < least:
                yield Finding(
                    requirements.place(node),
                    f"{requirements.quote(node)} reserves nothing: the job gets only what {command} asks for",
                    f"write `{command} = {least:.0f}` in its place",
                )


def _lower_bounds(context: SubmitContext, value: KnobValue) -> Iterator[tuple[Expr, str, float]]:
    """Yield each test such as `Memory >= 8000`, with the resource and the least that passes."""
    for node in value.nodes:
        if type(node) is not Binary or node.op not in ORDERING_OPS or not value.is_checkable(node):
            continue
        larger, smaller = (node.left, node.right) if ">" in node.op else (node.right, node.left)
        resource, constant = value.formula(larger), context.ranges.constant_of(value.formula(smaller))
        bound = as_finite_number(constant.low) if constant else None
        if type(resource) is Ref and resource.name in _RESOURCES and bound is not None:
            is_count = resource.name.endswith("pus")
            yield node, resource.name, bound + 1 if is_count and "=" not in node.op else bound


_ODD_EXIT_CODE: Final = 213
"""A code that no policy singles out, and so stands for any failure."""
_KILLED: Final = {"job.exitbysignal": True, "job.exitsignal": 9}
_FAILED: Final = {"job.exitbysignal": False, "job.exitcode": _ODD_EXIT_CODE}


@rule("CA084", bad=example("on_exit_hold = ExitCode != 0"), good=example("on_exit_hold = ExitCode =!= 0"))
@of_submit_files
def exit_code_after_signal(context: SubmitContext) -> Iterator[Finding]:
    """A job's policy tests ExitCode, which a job that a signal killed does not have, or the reverse.

    An undefined `on_exit_hold` holds nothing. An undefined `on_exit_remove` or `retry_until` lets the job leave
    the queue, so the job that crashed is not run again.
    """
    for value in context.expressions:
        name = plain_name(value.name)
        if name not in ("onexithold", "onexitremove", "retryuntil") or not value.known_tree:
            continue
        if "job.exitcode" not in variables(formula := value.formula()):
            continue
        holds = name == "onexithold"
        effect = "is not held" if holds else "leaves the queue and is not run again"
        if _overlooks(formula, _KILLED, "job.exitcode", _ODD_EXIT_CODE, acts_on=holds):
            absent, how = "ExitCode", "that a signal killed"
            advice = "write `ExitBySignal || ...`" if holds else "write `!ExitBySignal && ...`"
        elif not holds and _overlooks(formula, _FAILED, "job.exitsignal", 0, acts_on=False):
            absent, how, advice = "ExitSignal", "that exits with an error", "test `ExitBySignal && ...` first"
        else:
            continue
        node = next((each.node for each in value.references() if each.name == absent.lower()), None)
        message = f"{absent} is undefined for a job {how}, so that job {effect}"
        yield Finding(value.place(node), message, f"compare with `=?=` or `=!=`, or {advice}")


def _overlooks(
    formula: Expr, ending: Mapping[str, int], absent: str, stand_in: int, *, acts_on: bool
) -> bool:
    """Return whether the shadow would keep a job that ends so, if only it had the `absent` attribute."""
    test = parse_formula(
        "present =?= keep && lacking =?= undefined",
        present=substitute(formula, {**ending, absent: stand_in}),
        lacking=substitute(formula, {**ending, absent: UNDEFINED}),
        keep=Literal(acts_on),
    )
    return find_model(test) is not None
