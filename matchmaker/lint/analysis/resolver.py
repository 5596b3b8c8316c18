"""From a knob's tree to a formula: which ad each name is found in."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from classad.model import Binary, Call, Conditional, Expr, Literal, Paren, Record, Ref, Select, Subscript
from matchmaker.lint import knobs
from matchmaker.lint.analysis.attributes import IN_BOTH, JOB, OTHER_SLOT, SLOT
from matchmaker.lint.analysis.formulas import ABSENT

if TYPE_CHECKING:
    from matchmaker.lint.context import Knob

_POLICY_IN_SLOT: Final = {
    "start",
    "rank",
    "maxjobretirementtime",
    "want_hold",
    *map(str.lower, knobs.WITH_VANILLA),
}
_OWN_SCOPES: Final = ("eval", "evalineachcontext", "countmatches", "unparse", "unresolved")
_MOST_INLINED: Final = 200
_DEEPEST_INLINED: Final = 6


class Resolver:
    """With `inline`, an attribute that the startd takes from the config stands for its expression."""

    def __init__(self, knob: Knob, inline: bool, outer: Resolver | None = None) -> None:
        self.knob, self.inline, self.pool = knob, inline, knob.pool
        self.references: list[tuple[Expr, str, str, str]] = []
        self._open: tuple[str, ...] = (*(outer._open if outer else ()), knob.name.lower())
        self._inlined: list[str] = outer._inlined if outer else []
        self._done: dict[int, Expr] = {}

    def resolve(self, node: Expr) -> Expr:
        if id(node) not in self._done:
            self._done[id(node)] = self._resolved(node)
        return self._done[id(node)]

    def _unknown(self, node: Expr) -> Expr:
        return Ref(f"unknown.{self.knob.name.lower()}.{node.span.start if node.span else 0}")

    def _resolved(self, node: Expr) -> Expr:
        match node:
            case Literal() | Ref() | Select() | Record() if not self.knob.is_known(node):
                return self._unknown(node)
            case Paren(inner):
                return self.resolve(inner)
            case Ref(name):
                return self._reference(node, "", name)
            case Select(Ref(scope), name) if scope.lower() in ("my", "target"):
                return self._reference(node, scope.lower(), name)
            case Subscript(Ref(scope), _) if scope.lower() in ("my", "target"):
                return self._unknown(node)
            case Record():
                return self._unknown(node)
            case Call(name, args):
                return self._call(node, name.lower(), args)
        return node.with_children(tuple(map(self.resolve, node.children)))

    def _call(self, node: Expr, name: str, args: tuple[Expr, ...]) -> Expr:
        if name in _OWN_SCOPES:
            return self._unknown(node)
        match name, tuple(map(self.resolve, args)):
            case "time", ():
                return Ref("now")
            case "debug", (inner,):
                return inner
            case "ifthenelse", (test, then, otherwise):
                return Conditional(test, then, otherwise)
            case "isundefined", (inner,):
                return Binary("=?=", inner, ABSENT)
        return node.with_children(tuple(map(self.resolve, args)))

    def _reference(self, node: Expr, scope: str, spelled: str) -> Expr:
        name, role = spelled.lower(), self.knob.role
        if name == "currenttime":
            return Ref("now")
        self.pool.spelling.setdefault(name, spelled)
        ad = self._ad(scope, name)
        variable = f"{ad}.{name}" if ad in ("slot", "job") else f"other.{scope}_{name}"
        self.references.append((node, scope, name, variable))
        if self.inline and role.daemon == "STARTD" and ad == "slot" and name not in SLOT:
            source = self.pool.knob(name) if name in _POLICY_IN_SLOT else self.pool.published.get(name)
            if source and source.source.strip():
                return self._inlined_knob(node, source)
        return Ref(variable)

    def _inlined_knob(self, node: Expr, source: Knob) -> Expr:
        self._inlined.append(source.name)
        crowded = len(self._inlined) > _MOST_INLINED or len(self._open) > _DEEPEST_INLINED
        if crowded or source.name.lower() in self._open or not source.settled or not source.tree:
            return self._unknown(node)
        return Resolver(source, True, self).resolve(source.tree)

    def _ad(self, scope: str, name: str) -> str:
        role, pool = self.knob.role, self.pool
        if scope == "target" or role.my != "slot":
            return role.target if scope == "target" else role.my
        if name in pool.copied and name not in pool.published:
            # The startd's TARGET is the job that the slot copied from, except when it weighs a newcomer.
            return "slot" if role.daemon != "STARTD" or self.knob.name.upper().endswith("RANK") else "job"
        in_slot = name in SLOT or name in IN_BOTH or name in _POLICY_IN_SLOT or name in pool.published
        return "slot" if scope or in_slot or (OTHER_SLOT.fullmatch(name) and name not in JOB) else "job"
