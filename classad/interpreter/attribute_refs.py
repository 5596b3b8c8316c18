"""Which names an expression needs, from its own ad and from another."""

from __future__ import annotations

from dataclasses import dataclass, field

from classad.model import CURRENT_TIME, Attributes, Binding, Expr, Paren, Record, Ref, Scope, Select
from classad.syntax import unparse


@dataclass(slots=True)
class References:
    """Names as they were first spelled, under their lower-case forms. `TARGET.x` is one external name."""

    internal: dict[str, str] = field(default_factory=dict)
    external: dict[str, str] = field(default_factory=dict)


def references(tree: Expr, ad: Attributes) -> References:
    """What `tree` refers to inside `ad`, directly or through the attributes that it names."""
    top, found = Scope(ad), References()
    pending, seen = [(tree, top)], set()
    while pending:
        node, scope = pending.pop()
        if not isinstance(node, Ref | Select):
            inner = scope.nested(node) if isinstance(node, Record) else scope
            pending += [(child, inner) for child in reversed(node.children)]
            continue
        start = (
            _ad_named(node.base, scope, found)
            if isinstance(node, Select)
            else top
            if node.absolute
            else scope
        )
        if start is None:
            assert isinstance(node, Select)
            if _is_dotted(node):
                found.external.setdefault(unparse(node).lower(), unparse(node))
            else:
                pending.append((node.base, scope))
            continue
        binding = start.find(node.name.lower())
        if binding is None:
            found.external.setdefault(node.name.lower(), node.name)
        elif isinstance(binding, Binding) and binding.tree is not CURRENT_TIME:
            if binding.scope is top:
                found.internal.setdefault(binding.name, node.name)
            if (binding.scope, binding.name) not in seen:
                seen.add((binding.scope, binding.name))
                pending.append((binding.tree, binding.scope))
    return found


def _is_dotted(tree: Expr) -> bool:
    while isinstance(tree, Select):
        tree = tree.base
    return isinstance(tree, Ref)


def _ad_named(tree: Expr, scope: Scope, found: References) -> Scope | None:
    """The ad that `tree` plainly stands for: `MY`, a written ad, or an attribute that holds one."""
    match tree:
        case Paren(inner):
            return _ad_named(inner, scope, found)
        case Record():
            return scope.nested(tree)
        case Ref(name) | Select(_, name):
            start = _ad_named(tree.base, scope, found) if isinstance(tree, Select) else scope
            binding = start and start.find(name.lower())
            if not isinstance(binding, Binding):
                return binding
            if binding.scope.parent is None:
                found.internal.setdefault(binding.name, name)
            return binding.scope.nested(binding.tree) if isinstance(binding.tree, Record) else None
    return None


def in_order(names: dict[str, str]) -> list[str]:
    return [names[key] for key in sorted(names)]


def outside_names(tree: Expr, ad: Attributes, other: Scope | None = None) -> list[str]:
    """The attributes that `tree` may read in the other ad of a match, sorted, and without `TARGET.`.

    Those that it asks `TARGET` for, and that `other` has, are left out.
    """
    names: dict[str, str] = {}
    for name in references(tree, ad).external.values():
        parts = name.split(".")
        scoped = len(parts) > 1 and parts[0].lower() in ("target", "other")
        if not (scoped and other and other.attributes.get(parts[1].lower())):
            names.setdefault(parts[scoped].lower(), parts[scoped])
    return in_order(names)
