"""Asking for more memory or disk after a run that used too much: `retry_request_memory` and its kin.

As in HTCondor, the job's ad carries a small transform for each resource, which the schedd applies on an eviction.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Final, NamedTuple

from classad.model import ListExpr, as_finite_number, names_in
from classad.syntax import unparse
from matchmaker.config import size_in, trim
from matchmaker.scheduler.model import TRANSFORM_LINE_END, Ad, Entry, as_tree
from matchmaker.scheduler.submit.commands import Commands, JobAttrs
from matchmaker.scheduler.submit.request_commands import check_unit, request_text

_NOT_MODELLED: Final = "changes the request after a run: we do not know whether the later ones would match"


class _Growing(NamedTuple):
    """A request that can grow. `subcode` is the `VacateReasonSubCode` of a job that went over it."""

    key: str
    attribute: str
    unit: str
    subcode: int


_DISK: Final = _Growing("disk", "RequestDisk", "K", 104)
_MEMORY: Final = _Growing("memory", "RequestMemory", "M", 102)
_MAX, _INCREASE = "retry_request_memory_max", "retry_request_memory_increase"


class _Transform(NamedTuple):
    """The statements that change the request, and the attributes that they read."""

    statements: list[str]
    attrs: JobAttrs


def retry_request_attrs(commands: Commands) -> JobAttrs:
    attrs: JobAttrs = {}
    names = []
    # condor_submit takes the requests that the file states first, in the order of the alphabet.
    for request in sorted((_DISK, _MEMORY), key=lambda each: not commands.has(f"request_{each.key}")):
        if transform := _transform_of(request, commands):
            went_over = commands.submitter.knob(f"ON_EVICT_CHECK_{request.attribute}_REQUIREMENTS") or (
                f"(VacateReasonCode==21 || VacateReasonCode == 34) && VacateReasonSubCode == {request.subcode}"
            )
            body = TRANSFORM_LINE_END.join([f"REQUIREMENTS {went_over}", *transform.statements])
            attrs |= transform.attrs | {f"TransformBody_{request.attribute}": body}
            names.append(request.attribute)
    return attrs | {"TransformOnEvict": " ".join(names)} if names else {}


def _transform_of(request: _Growing, commands: Commands) -> _Transform | None:
    """The first of these counts: further sizes in the request itself, a list of retries, a maximum, an increase."""
    own_command, own_text = request_text(commands, request.key)
    first, _, further = (own_text or "").partition(",")
    start = size_in(request.unit, first)
    retry_commands = [f"retry_request_{request.key}", *([_MAX, _INCREASE] if request is _MEMORY else [])]
    given = {command: text for command in retry_commands if (text := commands.text(command))}
    if start is None:
        for command in given:
            commands.warn(command, f"does nothing unless {own_command} is a plain size")
        return None
    if further:
        given = {own_command: further} | given
    if not given:
        return None
    command, *others = given
    if commands.submitter.is_trial:
        commands.doubt(command, _NOT_MODELLED)
    sizes = [] if command == _INCREASE else _sizes(commands, command, given[command], request.unit)
    if _INCREASE in given and command in (_MAX, _INCREASE) and len(sizes) < 2:
        return _increased(commands, start, given[_INCREASE], limit=sizes[0] if sizes else None)
    for other in others:
        commands.warn(other, f"does nothing beside the sizes in {command}")
    return _in_turn(request.attribute, sizes)


def _sizes(commands: Commands, command: str, text: str, unit: str) -> list[Entry]:
    """Read a list of rising sizes. Its last item may be an expression."""
    sizes: list[int] = []
    while text := trim(text):
        item, _, rest = text.partition(",")
        if (size := size_in(unit, item)) is None:
            break
        check_unit(commands, command, item, unit)
        sizes.append(size)
        text = rest
    if len(sizes) > 1 and any(later <= earlier for earlier, later in pairwise([0, *sizes])):
        raise commands.error(command, "must list sizes that rise")
    return [*sizes, commands.parse(command, text)] if text else [*sizes]


def _in_turn(attribute: str, sizes: list[Entry]) -> _Transform | None:
    """Each retry takes the next size, and stays at the last."""
    if not sizes:
        return None
    if len(sizes) == 1:
        verb = "SET" if type(sizes[0]) is int else "EVALSET"
        return _Transform([f"{verb} {attribute} {unparse(as_tree(sizes[0]), old=True)}"], {})
    listed, index = f"Retry{attribute}", f"Retry{attribute}Index"
    statements = [
        f"EVALSET {attribute} {listed}[{index}?:0]",
        f"EVALSET {index} MIN({{size({listed})-1, ({index}?:0)+1}})",
    ]
    return _Transform(statements, {listed: ListExpr(tuple(map(as_tree, sizes)))})


def _increased(commands: Commands, start: int, text: str, limit: Entry | None) -> _Transform:
    """Each retry adds to the request, up to the `limit`. With none, the request grows only once."""
    if step := size_in(_MEMORY.unit, text):
        check_unit(commands, _INCREASE, text, _MEMORY.unit)
        text = f"RequestMemory + {step}"
    following = commands.parse(_INCREASE, "0" if step == 0 else text)
    if "requestmemory" not in names_in(as_tree(following)):
        raise commands.error(_INCREASE, "must be a size above 0, or an expression that uses RequestMemory")
    if limit is not None:
        attrs: JobAttrs = {"MaxRequestMemory": limit, "NextRequestMemory": following}
        return _Transform(["EVALSET RequestMemory MIN({NextRequestMemory, MaxRequestMemory})"], attrs)
    value = as_finite_number(Ad({"RequestMemory": start, "Following": following})["Following"])
    if value is None:
        raise commands.error(_INCREASE, f"must give a number now, unless there is a {_MAX}")
    return _Transform([f"SET RequestMemory {int(value)}"], {})
