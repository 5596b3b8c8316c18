"""Expressions that group otherwise than they read."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator

from classad import ParseError
from classad.model import Binary, Call, Conditional, Expr, Literal, Logical, Ref, Span, Unary
from classad.syntax import parse
from matchmaker.lint.analysis.formulas import ARITHMETIC, COMPARISONS, ORDERINGS, bare, every
from matchmaker.lint.analysis.ranges import BROKEN, MISSING, constant
from matchmaker.lint.analysis.refutation import impossible
from matchmaker.lint.context import Knob, Pool
from matchmaker.lint.findings import Finding, locate, place_of_use
from matchmaker.lint.rules.registry import rule


def _results(node: Expr) -> list[Expr]:
    match bare(node):
        case Conditional(_, then, otherwise) | Binary("?:", then, otherwise):
            return _results(then) + _results(otherwise)
        case Call(name, (_, then, otherwise)) if name.lower() == "ifthenelse":
            return _results(then) + _results(otherwise)
    return [bare(node)]


def _is_quantity(knob: Knob, node: Expr) -> bool:
    numbers = [cell for cell in knob.values(node) if cell.kind in ("integer", "real")]
    written = type(node) is Literal or (type(node) is Binary and node.op in ARITHMETIC)
    return written and knob.is_written(node) and any(cell.low < 0 or cell.high > 1 for cell in numbers)


@rule(
    "CA023",
    bad="SYSTEM_PERIODIC_REMOVE = RunSecs > Cap is undefined ? 7200 : Cap * 60",
    good="SYSTEM_PERIODIC_REMOVE = RunSecs > (Cap is undefined ? 7200 : Cap * 60)",
)
def condition_is_a_number(pool: Pool) -> Iterator[Finding]:
    """`? :` swallows a comparison, or `?:` takes less than it seems to.

    `? :` binds loosest of all, so the knob becomes a number, and any number but 0 is true. `?:` binds
    tighter than `*`, so `Cap ?: 60 * 60` is 600 when Cap is 10.
    """
    for knob in pool.expressions:
        if knob.role.kind == "boolean" and knob.tree and knob.text.known:
            results = _results(knob.tree)
            if quantities := [node for node in results if _is_quantity(knob, node)]:
                swallowed = type(bare(knob.tree)) is Conditional and len(quantities) == len(results)
                yield Finding(
                    knob.place(knob.tree if swallowed else quantities[0]),
                    f"{knob.name} can be the number {knob.quote(quantities[0])} and not a comparison, "
                    "and any number but 0 counts as true",
                    "put parentheses around the whole `a ? b : c`, and compare the result",
                    "error" if swallowed else "warning",
                )
    for knob, node in pool.each_node():
        match node:
            case Binary(op, Binary("?:", _, Literal(fallback)) as left, Literal()) if (
                op in ARITHMETIC and fallback
            ):
                if knob.is_written(node):
                    yield Finding(
                        knob.place(node),
                        f"`?:` binds tighter than `{op}`, so this is `({knob.quote(left)[1:-1]}) {op} ...`",
                        "put parentheses around the fallback, or around the `?:` if that is meant",
                    )


def _span(node: Expr) -> Span:
    return node.span or Span(0, 0)


def _operand_at(tree: Expr, offset: int) -> Expr | None:
    index = bisect_right(tree.children, offset, key=lambda child: _span(child).start) - 1
    return tree.children[index] if index >= 0 and offset < _span(tree.children[index]).end else None


def _straddled(tree: Expr, start: int, end: int) -> Expr | None:
    """The smallest node around a span, if one of its operands lies partly in the span and partly outside."""
    while True:
        first, last = (_operand_at(tree, offset) for offset in (start, end - 1))
        if first is None or first is not last:
            torn = (first and _span(first).start < start) or (last and _span(last).end > end)
            return tree if torn else None
        tree = first


@rule(
    "CA024",
    bad="LOCALS = IsStaff || IsStudent\nSTART = $(LOCALS) && NodeOk",
    good="LOCALS = IsStaff || IsStudent\nSTART = ($(LOCALS)) && NodeOk",
)
def macro_without_parentheses(pool: Pool) -> Iterator[Finding]:
    """A macro's text is torn apart by the operator beside it.

    A macro is pasted as text. `$(A) && c` with `A = a || b` is `a || (b && c)`.
    """
    for knob in pool.expressions:
        if not knob.tree or constant(knob.values()):
            continue
        torn: set[int] = set()
        for use, start, end in sorted(knob.text.pastes(), key=lambda paste: paste[2] - paste[1]):
            piece = knob.source[start:end]
            start, end = start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())
            around = _straddled(knob.tree, start, end) if start < end else None
            if (
                around is None
                or id(around) in torn
                or knob.source[start] in "+-"
                or not knob.text.part(start, end).known
            ):
                continue
            if type(around) is Binary and knob.source[:start].rstrip()[-1:] + around.op in (
                "++",
                "+-",
                "**",
                "*/",
            ):
                continue
            try:
                parse(piece, old=True)
            except ParseError:
                continue
            torn.add(id(around))
            definition = locate(knob.text, start, end)
            if place := place_of_use(use) or definition:
                yield Finding(
                    place._replace(label=""),
                    f"$({use.name}) is pasted without parentheses, so {knob.name} groups as {_grouped(knob, around)}",
                    f"write `($({use.name}))`, or put the parentheses in its definition",
                    related=(definition._replace(label="pasted from here", via=()),)
                    if definition and definition[:2] != place[:2]
                    else (),
                )


def _grouped(knob: Knob, node: Expr) -> str:
    parts = [knob.quote(child)[1:-1] for child in node.children]
    parts = [
        f"({p})" if type(c) in (Binary, Logical) else p for p, c in zip(parts, node.children, strict=True)
    ]
    if isinstance(node, Binary | Logical):
        return "`" + f" {node.op} ".join(parts if len(parts) < 5 else [*parts[:2], "...", parts[-1]]) + "`"
    return "`{} ? {} : {}`".format(*parts) if type(node) is Conditional else knob.quote(node)


@rule("CA025", bad='RANK = (TARGET.Lab =?= "optics" * 100)', good='RANK = (TARGET.Lab =?= "optics") * 100')
def always_error_or_constant(pool: Pool) -> Iterator[Finding]:
    """Part of an expression is always an error, or always the same.

    Arithmetic and `!` bind tighter than a comparison, comparisons do not chain, and each side of `||` must
    be a whole test.
    """
    useless = {BROKEN, MISSING}
    for knob, node in pool.each_node():
        if not isinstance(node, Binary | Unary | Logical) or not knob.is_written(node):
            continue
        if type(node) is Logical:
            for operand in node.operands:
                if type(word := bare(operand)) is Literal and type(word.value) is str:
                    message = (
                        f"{knob.quote(operand)} is no test, so `{node.op}` gives error when it comes to it"
                    )
                    yield Finding(
                        knob.place(operand), message, 'repeat the comparison: `x == "A" || x == "B"`', "error"
                    )
            if node.op == "||" and _covers_everything(knob, node):
                message = f"{knob.quote(node)} is true for every value: nothing equals both"
                yield Finding(knob.place(node), message, "join the tests with `&&`")
        elif (
            type(node) is Binary
            and node.op in ORDERINGS
            and type(node.left) is Binary
            and node.left.op in ORDERINGS
        ):
            message = (
                f"comparisons do not chain: this is {_grouped(knob, node)}, which compares true or false"
            )
            yield Finding(knob.place(node), message, "write two comparisons, joined by `&&`")
        elif BROKEN in knob.values(node) <= useless and not any(
            knob.values(c) <= useless for c in node.children
        ):
            if node.op in COMPARISONS and {type(knob.formula(c)) for c in node.children} == {Ref, Literal}:
                continue  # a wrong constant has a rule of its own
            yield Finding(
                knob.place(node),
                f"{knob.quote(node)} is always an error: `{node.op}` cannot take these operands",
                "arithmetic and `!` bind tighter than a comparison, so put the comparison in parentheses",
                "error",
            )


def _covers_everything(knob: Knob, node: Logical) -> bool:
    tests = [knob.formula(operand) for operand in node.operands]
    unequal = [t for t in tests if type(t) is Binary and t.op in ("!=", "=!=") and type(t.right) is Literal]
    if len(set(unequal)) < 2 or len({t.left for t in unequal}) == len(unequal):
        return False
    return impossible(every(*(Unary("!", test) for test in unequal)))
