"""The syntax tree: immutable nodes whose equality ignores spans."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from classad.errors import ConversionError
from classad.model.values import RelTime, Scalar


class Span(NamedTuple):
    """The part of the parsed text that a node came from. `end` is one past its last character."""

    start: int
    end: int


@dataclass(frozen=True, slots=True, eq=False)
class Expr:
    """A node of an expression tree. Its hash and depth are computed once, so neither needs recursion."""

    span: Span | None = field(default=None, kw_only=True, repr=False)
    depth: int = field(init=False, repr=False)
    _hash: int = field(init=False, repr=False)
    closure: Any = field(init=False, repr=False, default=None)  # cached here by interpreter.closures

    def __post_init__(self) -> None:
        depth, key = 0, [type(self), self.label]
        for child in self.children:
            key.append(child._hash)
            if child.depth > depth:
                depth = child.depth
        _set_depth(self, depth + 1)
        _set_hash(self, hash(tuple(key)))

    @property
    def label(self) -> object:
        """The part of a node, other than its class and its children, that equality compares."""
        return None

    @property
    def children(self) -> tuple[Expr, ...]:
        return ()

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        """Return a node like this one, with as many other children."""
        return self

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Expr):
            return NotImplemented
        if self.depth == 1:
            return type(self) is type(other) and other.depth == 1 and self.label == other.label
        pending = [(self, other)]
        while pending:
            left, right = pending.pop()
            if left is right:
                continue
            if left._hash != right._hash or type(left) is not type(right) or left.label != right.label:
                return False
            if len(left.children) != len(right.children):
                return False
            pending += zip(left.children, right.children, strict=True)
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        # Flat, as pickle recurses; and rebuilt, as hashes differ between processes.
        return _from_rows, ([_to_row(node) for node in walk(self)],)


# Nodes are frozen. Their slots' own setters are much faster than `object.__setattr__`.
_set_span = Expr.__dict__["span"].__set__
_set_closure = Expr.__dict__["closure"].__set__
_set_depth = Expr.__dict__["depth"].__set__
_set_hash = Expr.__dict__["_hash"].__set__


@dataclass(frozen=True, slots=True, eq=False, init=False)
class Literal(Expr):
    """A constant: a number, a string, a boolean, a time, `undefined` or `error`."""

    value: Scalar
    plain: bool = field(init=False, repr=False)  # false for a relative time: see `literal_value`

    def __init__(self, value: Scalar, *, span: Span | None = None) -> None:
        # Written out, as these are made by the million.
        kind = type(value)
        _set_value(self, value)
        _set_plain(self, kind is not RelTime)
        _set_span(self, span)
        _set_closure(self, None)
        _set_depth(self, 1)
        _set_hash(self, hash((kind, value) if kind is not float else self.label))

    @property
    def label(self) -> object:
        # Python holds 1 == 1.0 == True, 0.0 == -0.0 and nan != nan; trees must not.
        return type(self.value), self.value.hex() if type(self.value) is float else self.value


_set_value = Literal.__dict__["value"].__set__
_set_plain = Literal.__dict__["plain"].__set__


@dataclass(frozen=True, slots=True, eq=False)
class Ref(Expr):
    """A name on its own, as it was spelled. `MY` and `TARGET` are names too. `.name` is `absolute`."""

    name: str
    absolute: bool = False

    @property
    def label(self) -> object:
        return self.name, self.absolute


@dataclass(frozen=True, slots=True, eq=False)
class Select(Expr):
    """An attribute selected from an ad, as in `base.name` or `TARGET.Memory`."""

    base: Expr
    name: str

    @property
    def label(self) -> object:
        return self.name

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.base,)

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Select(children[0], self.name, span=self.span)


@dataclass(frozen=True, slots=True, eq=False)
class Subscript(Expr):
    """An item of a list, or an attribute of an ad, as in `base[index]`."""

    base: Expr
    index: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.base, self.index

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Subscript(children[0], children[1], span=self.span)


@dataclass(frozen=True, slots=True, eq=False)
class Paren(Expr):
    """Parentheses, kept because HTCondor prints them and autoclusters compare printed text."""

    inner: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.inner,)

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Paren(children[0], span=self.span)


@dataclass(frozen=True, slots=True, eq=False)
class Unary(Expr):
    """A prefix operator, one of `+ - ! ~`, and its operand."""

    op: str
    operand: Expr

    @property
    def label(self) -> object:
        return self.op

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.operand,)

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Unary(self.op, children[0], span=self.span)


@dataclass(frozen=True, slots=True, eq=False)
class Binary(Expr):
    """An infix operator and its two operands.

    `op` is one of `+ - * / % < <= > >= == != =?= =!= & | ^ << >> >>> ?:`. `is` and `isnt` read as `=?=` and `=!=`.
    """

    op: str
    left: Expr
    right: Expr

    @property
    def label(self) -> object:
        return self.op

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.left, self.right

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Binary(self.op, children[0], children[1], span=self.span)


@dataclass(frozen=True, slots=True, eq=False)
class Logical(Expr):
    """A run of `&&` or of `||`, from left to right. It is flat, so a list of 5,000 hosts is not deep."""

    op: str
    operands: tuple[Expr, ...]

    @property
    def label(self) -> object:
        return self.op

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.operands

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Logical(self.op, children, span=self.span)


@dataclass(frozen=True, slots=True, eq=False)
class Conditional(Expr):
    """The conditional operator, `test ? then : otherwise`."""

    test: Expr
    then: Expr
    otherwise: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.test, self.then, self.otherwise

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Conditional(children[0], children[1], children[2], span=self.span)


@dataclass(frozen=True, slots=True, eq=False)
class Call(Expr):
    """A call of a function, whose name is as it was spelled."""

    name: str
    args: tuple[Expr, ...]

    @property
    def label(self) -> object:
        return self.name

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Call(self.name, children, span=self.span)


@dataclass(frozen=True, slots=True, eq=False)
class ListExpr(Expr):
    """A list as it is written, such as `{a, b}`."""

    items: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.items

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return ListExpr(children, span=self.span)


@dataclass(frozen=True, slots=True, eq=False)
class Record(Expr):
    """An ad as it is written, such as `[a = 1; b = 2]`. Its names are as spelled, and distinct in any case."""

    names: tuple[str, ...]
    values: tuple[Expr, ...]

    @classmethod
    def of(cls, bindings: Iterable[tuple[str, Expr]], span: Span | None = None) -> Record:
        """Make an ad of names and trees. A name that comes twice keeps its first spelling and its last value."""
        names: dict[str, str] = {}
        values = {names.setdefault(name.lower(), name): value for name, value in bindings}
        return cls(tuple(values), tuple(values.values()), span=span)

    @property
    def label(self) -> object:
        return self.names

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.values

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Record(self.names, children, span=self.span)


@dataclass(frozen=True, slots=True, eq=False)
class Unconvertible(Expr):
    """Stands for a Python value that the language cannot hold. It does no harm until it is evaluated or printed."""

    cause: str
    identity: int  # the value's hash, so that ads which differ in it are not equal

    @property
    def label(self) -> object:
        return self.cause, self.identity

    def refuse(self) -> NoReturn:
        raise ConversionError(self.cause)


def walk(tree: Expr) -> Iterator[Expr]:
    """Yield every node, each before its children, from left to right."""
    pending = [tree]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.children)


_Row = tuple[type[Expr], Span | None, list[Any]]


def _to_row(node: Expr) -> _Row:
    """Describe a node for pickling, without its children: None stands for one, and a `range` for a tuple."""
    names: tuple[str, ...] = node.__match_args__
    fields = [getattr(node, name) for name in names]
    if isinstance(node, Logical | Call | ListExpr | Record):
        fields[-1] = range(len(node.children))
    return type(node), node.span, [None if isinstance(part, Expr) else part for part in fields]


def _from_rows(rows: list[_Row]) -> Expr:
    """Rebuild a tree from the rows of its nodes, which are in the order of `walk`."""
    built: list[Expr] = []

    def restore(part: Any) -> Any:
        if isinstance(part, range):
            return tuple(built.pop() for _ in part)
        return built.pop() if part is None else part

    for kind, span, fields in reversed(rows):
        built.append(kind(*map(restore, fields), span=span))
    return built[0]
