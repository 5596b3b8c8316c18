"""`ClassAd`: one ad, as `classad2` presents it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Self

from classad._support import import_extra
from classad.ads import conversion, exprtree, from_classad2
from classad.errors import ParseError
from classad.interpreter import evaluate, flatten, references, sorted_spellings
from classad.model import DEFAULT_ENVIRONMENT, Attributes, Environment, Expr, Record, is_true
from classad.syntax import name_order, parse, sorted_bindings, spell_name, unparse, unparse_pretty


class ClassAd(MutableMapping[str, Any]):
    """A mapping from names, in any case, to values and unevaluated expressions.

    Reading gives a Python value for a literal, a list or a nested ad, and an `ExprTree` for anything else.
    What is read is a copy: to change a nested ad or a list, assign it again.
    """

    def __init__(self, input: str | Mapping[str, Any] | None = None) -> None:
        """Make an empty ad, one parsed from new syntax (`[a = 1]`), or a copy of a mapping or of `classad2`'s ad."""
        self.trees: dict[str, Expr] = {}  # by lower-case name; for reading only
        self._names: dict[str, str] = {}
        if isinstance(input, ClassAd):
            self.trees, self._names = dict(input.trees), dict(input._names)
        elif from_classad2.is_their_ad(input):
            self._bind(from_classad2.TheirAttributes(input).spelled_trees())
        elif isinstance(input, Mapping):
            self.update(input)
        elif isinstance(input, str):
            self._bind(_parse_ad(input))
        elif input is not None:
            raise TypeError("input must be None, str, or dict")

    @classmethod
    def from_trees(cls, bindings: Iterable[tuple[str, Expr]]) -> Self:
        """Make an ad of names and trees. A name that comes twice keeps its first spelling and its last value."""
        ad = cls()
        ad._bind(bindings)
        return ad

    def _bind(self, bindings: Iterable[tuple[str, Expr]]) -> None:
        trees, spell = self.trees, self._names.setdefault
        for name, tree in bindings:
            key = name.lower()
            spell(key, name)
            trees[key] = tree

    def spelled_trees(self) -> Iterator[tuple[str, Expr]]:
        """Yield each name as it was spelled, with its tree, in the order in which they were added."""
        return zip(self._names.values(), self.trees.values(), strict=True)

    def _record(self) -> Record:
        return Record(tuple(self._names.values()), tuple(self.trees.values()))

    def _tree(self, name: str) -> Expr:
        tree = self.trees.get(_key(name))
        if tree is None:
            raise KeyError(name)
        return tree

    def __getitem__(self, key: str) -> Any:
        return conversion.from_tree(self._tree(key))

    def __setitem__(self, key: str, value: Any) -> None:
        self._bind([(conversion.checked_name(key), conversion.to_tree(value, key))])

    def __delitem__(self, key: str) -> None:
        self._tree(key)  # raises KeyError with the name as it was given
        del self.trees[key.lower()], self._names[key.lower()]

    def __contains__(self, key: object) -> bool:
        return _key(key) in self.trees

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._names.values(), key=name_order))

    def __len__(self) -> int:
        return len(self.trees)

    def clear(self) -> None:
        self.trees.clear()
        self._names.clear()

    def update(self, other: Any = (), /, **items: Any) -> None:
        if isinstance(other, ClassAd) or from_classad2.is_their_ad(other):
            other = ClassAd(other).spelled_trees()  # their Python values would lose a time's zone
        super().update(other, **items)

    def __eq__(self, other: Any) -> bool:
        if from_classad2.is_their_ad(other):
            other = ClassAd(other)
        if not isinstance(other, ClassAd):
            return NotImplemented
        ours, theirs = self.trees, other.trees
        return ours.keys() == theirs.keys() and all(exprtree.same_as(ours[key], theirs[key]) for key in ours)

    def __reduce__(self) -> tuple[Any, ...]:
        return ClassAd, (dict(self.spelled_trees()),)

    def __copy__(self) -> ClassAd:
        return ClassAd(self)

    def __deepcopy__(self, memo: object) -> ClassAd:
        return ClassAd(self)  # trees cannot change

    def __repr__(self) -> str:
        return unparse(self._record())

    def __str__(self) -> str:
        return unparse_pretty(self._record())

    def lookup(self, attr: str) -> exprtree.ExprTree:
        """Return an attribute's expression, even if that is a literal."""
        return exprtree.ExprTree(self._tree(attr))

    def eval(self, attr: str, *, environment: Environment = DEFAULT_ENVIRONMENT) -> Any:
        """Return an attribute's value in this ad. Raises `KeyError` if there is no such attribute."""
        return self.lookup(attr).eval(self, environment=environment)

    def flatten(self, expr: exprtree.ExprTree, *, environment: Environment = DEFAULT_ENVIRONMENT) -> Any:
        """Evaluate all of `expr` that this ad settles. Return a value, or else a smaller `ExprTree`."""
        flat = flatten(_tree_of_argument(expr), self.trees, environment)
        return exprtree.ExprTree(flat) if isinstance(flat, Expr) else conversion.to_python(flat)

    def externalRefs(self, expr: exprtree.ExprTree) -> list[str]:
        """Return the names that `expr` needs and this ad lacks. As in `classad2`, none is `[""]`."""
        return sorted_spellings(references(_tree_of_argument(expr), self.trees).external) or [""]

    def internalRefs(self, expr: exprtree.ExprTree) -> list[str]:
        """Return the attributes of this ad that `expr` needs. As in `classad2`, none is `[""]`."""
        return sorted_spellings(references(_tree_of_argument(expr), self.trees).internal) or [""]

    def matches(self, ad: ClassAd, *, environment: Environment = DEFAULT_ENVIRONMENT) -> bool:
        """Return whether this ad meets the `Requirements` of `ad`."""
        return _accepts(attributes_of_argument(ad, "ad"), self.trees, environment)

    def symmetricMatch(self, ad: ClassAd, *, environment: Environment = DEFAULT_ENVIRONMENT) -> bool:
        """Return whether each ad meets the other's `Requirements`."""
        other = attributes_of_argument(ad, "ad")
        return _accepts(other, self.trees, environment) and _accepts(self.trees, other, environment)

    def to_classad2(self) -> Any:
        """Return a copy as a `classad2.ClassAd`, which is what `htcondor2` takes."""
        return import_extra("classad2", extra="htcondor").ClassAd(unparse(self._record(), exact=True))

    def printOld(self) -> str:
        """Return the ad in -long form."""
        lines = (
            f"{spell_name(name, old=True)} = {unparse(tree, old=True)}"
            for name, tree in sorted_bindings(self._record())
        )
        return "\n".join(lines) + "\n"

    def printJson(self) -> str:
        """Return the ad as a JSON object."""
        from classad.syntax import json_text

        return json_text(sorted_bindings(self._record()))

    formatOld = printOld
    formatJson = printJson


def _accepts(my: Attributes, target: Attributes, environment: Environment) -> bool:
    requirements = my.get("requirements")
    if requirements is None:
        return False
    value = evaluate(requirements, my, target, environment)
    return value is True or (value is not False and is_true(value))  # a boolean is spared the call


def attributes_of_argument(ad: object, role: str) -> Attributes:
    """Return the attributes of an argument that `classad2` requires to be a `ClassAd`."""
    if isinstance(ad, ClassAd):
        return ad.trees
    if from_classad2.is_their_ad(ad):
        return from_classad2.TheirAttributes(ad)
    raise TypeError(f"{role} must be a ClassAd")


def _tree_of_argument(expr: object) -> Expr:
    if not exprtree.is_expression(expr):
        raise TypeError("expr must be an ExprTree")
    return conversion.to_tree(expr)


def _key(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError("ClassAd keys are strings")
    return name.lower()


def _parse_ad(text: str) -> Iterable[tuple[str, Expr]]:
    if not text.lstrip().startswith(("[", "/")):
        raise ParseError(
            "expected an ad in new syntax, such as `[a = 1]`; parseOne reads -long text", None, 1, 1
        )
    tree = parse(text)
    if not isinstance(tree, Record):
        raise ParseError("expected one ad, but found a longer expression", None, 1, 1)
    return zip(tree.names, tree.values, strict=True)
