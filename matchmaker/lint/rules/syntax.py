"""Text that is no expression, or not the one that was meant."""

from __future__ import annotations

import re
from collections.abc import Iterator

from classad import InputError, ParseError
from classad.builtins import BUILTINS
from classad.interpreter import evaluate
from classad.model import NUMBERS, Binary, Call, Ref
from classad.syntax import parse, walk
from matchmaker.config import Expander, offset_of
from matchmaker.lint import knobs
from matchmaker.lint.analysis.attributes import OTHER_SLOT, describe, is_custom
from matchmaker.lint.analysis.formulas import EQUALITIES, variables
from matchmaker.lint.context import Knob, Pool
from matchmaker.lint.findings import Edit, Finding, Place, edit, locate, place_of
from matchmaker.lint.rules.registry import nearest, rule

_CONSEQUENCES = {
    "STARTD": "the startd logs that, and runs on without it",
    "NEGOTIATOR": "the negotiator exits",
    "SCHEDD": "the schedd ignores it",
}
_STRING = r'"(?:\\"(?!\s*$)|[^"])*"'
_SLIPS = re.compile(rf"{_STRING}|(?<![=!<>?])=(?![=?!<>])|\b(?:and|or)\b", re.IGNORECASE)
_MEANT = {"=": "==", "and": "&&", "or": "||"}


def is_broken(knob: Knob) -> bool:
    return knob.tree is None and knob.error is not None and knob.text.known


def stray_dollar(knob: Knob) -> re.Match[str] | None:
    found = (m for m in re.finditer(rf"{_STRING}|\$+(\w*)\(?", knob.source) if m[0][0] == "$")
    return next(found, None)


def _parses(text: str) -> bool:
    try:
        parse(text, old=True)
    except ParseError:
        return False
    return True


def _repair(knob: Knob, at: int) -> tuple[str, tuple[Edit, ...]]:
    """Advice, and edits if they make the knob parse."""
    source = knob.source
    if source[at] == "#":
        return "a comment must have a line of its own", ()
    slips = [found for found in _SLIPS.finditer(source) if found[0][0] != '"']
    if slips and "[" not in source and _parses(_SLIPS.sub(lambda m: _MEANT.get(m[0].lower(), m[0]), source)):
        edits = [edit(knob.text, *slip.span(), _MEANT[slip[0].lower()]) for slip in slips]
        advice = f"write `{_MEANT[slips[0][0].lower()]}` for `{slips[0][0]}`"
        return advice, tuple(each for (each,) in edits) if all(edits) else ()
    if re.search(r"\d[KMGT]i?B?\b", source[max(0, at - 1) : at + 4], re.IGNORECASE):
        return "an expression has no units: multiply, as in `2 * 1024`", ()
    return f"after its macros are expanded it is {knob.quote()}", ()


def _refused(error: InputError, otherwise: Place) -> Finding:
    place = Place(error.file, error.line, error.column or 1) if error.file and error.line else otherwise
    return Finding(place, error.cause, severity="error")


@rule("CA028", bad='START = TARGET.Owner = "ana"', good='START = TARGET.Owner == "ana"')
def syntax_error(pool: Pool) -> Iterator[Finding]:
    """A line of the config, or an expression after its macros are expanded, does not parse.

    HTCondor's tools print a broken expression without complaint. The negotiator exits on one, the startd runs
    on without it, and the schedd ignores it.
    """
    for config in pool.configs.values():
        for origin, cause in config.table.problems:
            yield Finding(Place(*origin), f"{cause}; no daemon will start", severity="error")
    table = pool.configs["STARTD"].table
    expander, looping = Expander(table, wary=False), set()
    for name, definition in table.definitions.items():
        if (
            definition.own
            and "." not in name
            and name not in looping
            and not name.startswith(("job_", "submit_t"))
        ):
            try:
                expander.value(name)
            except InputError as error:
                looping |= set(error.cause.lower().split())
                yield _refused(error, place_of(definition))
                if "refers to itself" not in error.cause:
                    break  # every macro above it would fail in the same way
    for knob in pool.expressions:
        if knob.refusal and knob.role.daemon != "STARTD" and not looping:
            yield _refused(knob.refusal, knob.place())
        if (
            is_broken(knob)
            and knob.error
            and knob.role.kind != "any"
            and not knob.missing
            and not stray_dollar(knob)
        ):
            at = offset_of(knob.error, knob.source)
            advice, edits = _repair(knob, at)
            yield Finding(
                locate(knob.text, at, at + 1) or knob.place(),
                f"{knob.name} does not parse ({knob.error.cause}), so {_CONSEQUENCES[knob.role.daemon]}",
                advice,
                "error",
                edits=edits,
            )
    for knob in map(pool.knob, knobs.SWITCHES):
        if (
            knob.own
            and knob.text.known
            and knob.source.strip()
            and (not knob.tree or type(evaluate(knob.tree)) not in NUMBERS)
        ):
            message = f"{knob.name} must be True or False, not {knob.quote()}, so the negotiator exits"
            yield Finding(knob.place(), message, severity="error")


@rule("CA029", bad="START = isUndefind(Sick) || !Sick", good="START = isUndefined(Sick) || !Sick")
def unknown_function(pool: Pool) -> Iterator[Finding]:
    """A function does not exist, or gets the wrong number of arguments.

    The call parses and is an error, and `error || true` is an error too.
    """
    for knob in pool.expressions:
        daemon = knob.role.daemon
        loads = pool.words("CLASSAD_USER_LIBS", daemon) + pool.words("CLASSAD_USER_PYTHON_MODULES", daemon)
        for node in walk(knob.tree) if knob.tree else ():
            if type(node) is not Call or not node.span or not knob.is_written(node):
                continue
            start, end = node.span.start, node.span.start + len(node.name)
            place, builtin = locate(knob.text, start, end) or knob.place(), BUILTINS.get(node.name.lower())
            if builtin is None and not loads:
                meant = nearest(node.name, (each.name for each in BUILTINS.values()))
                sure = knob.config.table.whole
                yield Finding(
                    place,
                    f"there is no function {node.name}, so the call is always an error",
                    f"write `{meant}`" if meant else "",
                    "error" if sure else "warning",
                    edits=edit(knob.text, start, end, meant)
                    if sure and meant and nearest(node.name, [meant], 0.9)
                    else (),
                )
            elif builtin and len(node.args) not in builtin.arity:
                least, most = builtin.arity[0], builtin.arity[-1]
                takes = least if least == most else f"at least {least}" if most > 99 else f"{least} to {most}"
                message = f"{builtin.name} takes {takes} arguments and gets {len(node.args)}, so the call is an error"
                yield Finding(place, message, severity="error")


@rule(
    "CA030",
    bad="Lab = optics\nSTARTD_ATTRS = $(STARTD_ATTRS) Lab",
    good='Lab = "optics"\nSTARTD_ATTRS = $(STARTD_ATTRS) Lab',
)
def string_without_quotes(pool: Pool) -> Iterator[Finding]:
    """A word that was meant as a string is read as the name of an attribute.

    It is then undefined, and `undefined =?= undefined` is true. A published value that does not parse, such
    as `5.0.0`, is left out of the ad.
    """
    for knob in pool.published.values():
        if not knob.own or not knob.text.known or knob.name.upper() in knobs.EXPRESSIONS:
            continue
        text = knob.source.strip()
        word = re.fullmatch(r"([A-Za-z]\w*)(?:[-.]\w+)*", text)
        if is_broken(knob) and knob.error and not knob.missing and not stray_dollar(knob):
            at = offset_of(knob.error, knob.source)
            advice, edits = _repair(knob, at)
            yield Finding(
                locate(knob.text, at, at + 1) or knob.place(),
                f"{knob.name} does not parse ({knob.error.cause}), so the startd leaves it out of the slot's ad",
                advice if re.search(r'["(=#]', text) else f'write `"{text}"`',
                "error",
                edits=edits,
            )
        elif (
            word
            and knob.tree
            and knob.tree.depth < 9
            and _is_nobodys(pool, word[1])
            and variables(knob.formula())
        ):
            message = f"{knob.quote()} is read as an attribute's name, so {knob.name} is undefined"
            yield Finding(knob.place(knob.tree), message, f'write `"{text}"`')
    for knob, node in pool.each_node():
        if (
            type(node) is Binary
            and node.op in EQUALITIES
            and type(node.right) is Ref
            and knob.is_written(node)
        ):
            left, name = knob.formula(node.left), node.right.name
            attribute = describe(left.name) if type(left) is Ref else None
            if name.lower() in ("null", "none", "nil"):
                message = f"`{name}` is no keyword, but an attribute that nobody defines"
                yield Finding(knob.place(node.right), message, "write `=?= undefined`")
            elif (
                attribute
                and attribute.kinds == ("string",)
                and _is_nobodys(pool, name)
                and (
                    name.lower() in map(str.lower, attribute.values) or (name.islower() and pool.knows_slots)
                )
            ):
                message = f"`{name}` is read as an attribute's name, and not as a string"
                yield Finding(knob.place(node.right), message, f'write `"{name}"`')


def _is_nobodys(pool: Pool, name: str) -> bool:
    name = name.lower()
    known = name in pool.published or name in pool.supplied or name in ("my", "target", "currenttime")
    known = known or name.upper() in knobs.EXPRESSIONS or name in (pool.samples.slots or ())
    return not known and is_custom(f"job.{name}") and not OTHER_SLOT.fullmatch(name)
