"""Finding the attributes that an expression refers to, without evaluating it.

`references` follows names through one ad, as HTCondor's `GetInternalReferences` and `GetExternalReferences`
do. `attr_refs` looks at the expression alone.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from classad import thresholds
from classad.builtins import BUILTINS
from classad.model import (
    CURRENT_TIME,
    RESERVED_NAMES,
    Attributes,
    Binary,
    Call,
    Expr,
    Logical,
    Paren,
    Record,
    Ref,
    ResolvedAttribute,
    Scope,
    Select,
    dotted_names,
    side_named,
    walk,
)
from classad.syntax import unparse

_TARGET_NAMES: Final = ("target", "other")
_MATCH_NAMES: Final = RESERVED_NAMES - {"currenttime"}


@dataclass(slots=True)
class References:
    """The names that an expression finds in its ad (`internal`), and those that it does not (`external`).

    Each maps lower-case names to their first spellings. `TARGET.x` is one external name, which `paths` has as
    `("target", "x")`.
    """

    internal: dict[str, str] = field(default_factory=dict)
    external: dict[str, str] = field(default_factory=dict)
    paths: set[tuple[str, ...]] = field(default_factory=set)


def references(tree: Expr, ad: Attributes) -> References:
    """Return what `tree` refers to when it is in `ad`, directly or through the attributes that it names."""
    top, found = Scope(ad), References()
    pending, seen = [(tree, top)], set()
    while pending:
        node, scope = pending.pop()
        if not isinstance(node, Ref | Select):
            inner = scope.nested(node) if isinstance(node, Record) else scope
            pending += [(child, inner) for child in reversed(node.children)]
            continue
        if isinstance(node, Select):
            start = _ad_named(node.base, scope, found)
        elif node.absolute:
            start = top
        else:
            start = scope
        if start is None:
            assert isinstance(node, Select)
            if path := dotted_names(node):
                found.paths.add(path)
                found.external.setdefault(unparse(node).lower(), unparse(node))
            else:
                pending.append((node.base, scope))
            continue
        binding = start.find(node.name.lower())
        if binding is None:
            found.paths.add((node.name.lower(),))
            found.external.setdefault(node.name.lower(), node.name)
        elif isinstance(binding, ResolvedAttribute) and binding.tree is not CURRENT_TIME:
            if binding.scope is top:
                found.internal.setdefault(binding.name, node.name)
            if (binding.scope, binding.name) not in seen:
                seen.add((binding.scope, binding.name))
                pending.append((binding.tree, binding.scope))
    return found


def _ad_named(tree: Expr, scope: Scope, found: References) -> Scope | None:
    """Return the ad that `tree` plainly stands for: `MY`, a written ad, or an attribute that holds one."""
    match tree:
        case Paren(inner):
            return _ad_named(inner, scope, found)
        case Record():
            return scope.nested(tree)
        case Ref(name) | Select(_, name):
            start = _ad_named(tree.base, scope, found) if isinstance(tree, Select) else scope
            binding = start and start.find(name.lower())
            if not isinstance(binding, ResolvedAttribute):
                return binding
            if binding.scope.parent is None:
                found.internal.setdefault(binding.name, name)
            return binding.scope.nested(binding.tree) if isinstance(binding.tree, Record) else None
    return None


def sorted_spellings(names: dict[str, str]) -> list[str]:
    """Return the spellings of some `References`, in the order of their lower-case forms."""
    return [names[key] for key in sorted(names)]


def external_names(tree: Expr, ad: Attributes, other: Scope | None = None) -> list[str]:
    """Return the attributes that `tree` may read in the other ad of a match, sorted, and without `TARGET.`.

    Those that it asks `TARGET` for, and that `other` has, are left out.
    """
    names: dict[str, str] = {}
    for name in references(tree, ad).external.values():
        parts = name.split(".")
        in_target = len(parts) > 1 and parts[0].lower() in _TARGET_NAMES
        attribute = parts[1] if in_target else parts[0]
        if not (in_target and other and other.attributes.get(attribute.lower())):
            names.setdefault(attribute.lower(), attribute)
    return sorted_spellings(names)


class AttrRefs(NamedTuple):
    """The lower-case names that one expression reads directly, whatever ad it is in.

    `own` are looked for in the expression's ad first, as `Cpus` and `MY.Cpus` are. `target` follow `TARGET.`.
    """

    own: frozenset[str]
    target: frozenset[str]


def attr_refs(tree: Expr) -> AttrRefs:
    """Return the names that an expression reads, without following them into any ad."""
    return _simple_attr_refs(tree) or _general_attr_refs(tree)


def _simple_attr_refs(tree: Expr) -> AttrRefs | None:
    """Scan a tree quickly. Return None if it has a nested ad, or names an ad other than `MY` or `TARGET`."""
    own: list[str] = []
    target: list[str] = []
    pending = [tree]
    for node in pending:
        if type(node) is Binary:  # the commonest kinds come first, and are spared a call of `children`
            pending += node.left, node.right
        elif type(node) is Paren:
            pending.append(node.inner)
        elif type(node) is Ref:
            own.append(node.name.lower())
        elif type(node) is Select and (side := side_named(node.base)):
            (own if side == "my" else target).append(node.name.lower())
        elif type(node) is Select or type(node) is Record:
            return None
        elif node.depth > 1:
            pending += node.children
    return AttrRefs(frozenset(own), frozenset(target)) if RESERVED_NAMES.isdisjoint(own + target) else None


def _general_attr_refs(tree: Expr) -> AttrRefs:
    paths = references(tree, {}).paths
    in_target = [path for path in paths if path[0] in _TARGET_NAMES and len(path) > 1]
    own = frozenset(path[0] for path in paths if path not in in_target)
    return AttrRefs(own, frozenset(path[1] for path in in_target))


def spelled_refs(tree: Expr) -> list[str]:
    """Return the names of `attr_refs`, in either ad, sorted and as they are first spelled."""
    own, target = attr_refs(tree)
    written = [node.name for node in walk(tree) if isinstance(node, Ref | Select)]
    spellings = {name.lower(): name for name in reversed(written)}
    return [spellings[name] for name in sorted((own | target) & spellings.keys())]


def has_computed_refs(tree: Expr) -> bool:
    """Return whether an expression may read an attribute whose name is not written in it.

    It may if it calls a function such as `eval`, or uses a whole ad as a value, as `TARGET[Wanted]` and
    `size(MY)` do. The answer errs towards true.
    """
    pending = [tree]
    for node in pending:
        if type(node) is Ref or type(node) is Select:
            if node.name.lower() in _MATCH_NAMES:
                return True
            while type(node) is Select:  # the ads before a dot are not used as values
                node = node.base
        if type(node) is Call:
            function = BUILTINS.get(node.name.lower())
            if function is not None and function.reads_any_attribute:
                return True
        pending += node.children
    return False


class AttrRefsCache:
    """Remembers `attr_refs` for many trees: `cache[tree]` is `attr_refs(tree)`.

    The jobs of a queue share most clauses of their `Requirements` as objects. So each operand of `&&` and
    `||` is remembered by its identity, and scanned once.
    """

    def __init__(self) -> None:
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._by_id: dict[int, AttrRefs] = {}
        self._clauses_by_id: dict[int, frozenset[AttrRefs]] = {}
        self._trees: list[Expr] = []  # while a tree is held, no other can get its id
        self._distinct: dict[AttrRefs, AttrRefs] = {}  # equal ones are one object, which compares faster

    def __getitem__(self, tree: Expr) -> AttrRefs:
        refs = self._by_id.get(id(tree))
        if refs is None:
            own, target = zip(*self.of_clauses([tree])[0], strict=True)
            refs = self._by_id[id(tree)] = AttrRefs(frozenset().union(*own), frozenset().union(*target))
        return refs

    def of_clauses(self, trees: Sequence[Expr]) -> list[frozenset[AttrRefs]]:
        """Return what each tree's clauses refer to. That costs less than joining them."""
        if len(self._by_id) + len(self._trees) > thresholds.MAX_CACHED_ATTR_REFS + 8 * len(trees):
            self._start_afresh()
        known = self._clauses_by_id
        if new := [tree for tree in trees if id(tree) not in known]:
            clauses_of = [tree.operands if type(tree) is Logical else (tree,) for tree in new]
            self._scan(list(itertools.chain.from_iterable(clauses_of)))
            refs_by_id = self._by_id.__getitem__
            for tree, clauses in zip(new, clauses_of, strict=True):
                known[id(tree)] = frozenset(map(refs_by_id, map(id, clauses)))
            self._trees += new
        return list(map(known.__getitem__, map(id, trees)))

    def _scan(self, clauses: list[Expr]) -> None:
        for identity, clause in dict(zip(map(id, clauses), clauses, strict=True)).items():
            if identity not in self._by_id:
                refs = attr_refs(clause)
                self._by_id[identity] = self._distinct.setdefault(refs, refs)
