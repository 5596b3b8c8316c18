"""The reference evaluator: a plain walk of the tree, which is what every faster evaluator must agree with."""

from __future__ import annotations

from dataclasses import dataclass, field

from classad import builtins
from classad._support import (
    CHARACTERS_PER_STEP,
    MAX_EVALUATION_DEPTH,
    MAX_REFERENCE_DEPTH,
    MAX_STEPS,
    stack_headroom,
)
from classad.errors import EvaluationError, LimitError
from classad.interpreter.attribute_refs import external_names
from classad.model import (
    DEFAULT_ENVIRONMENT,
    ERROR,
    SCOPE_NAMES,
    UNDEFINED,
    AdValue,
    Attributes,
    Binary,
    Call,
    Conditional,
    Datum,
    Environment,
    EvalScope,
    Expr,
    ListExpr,
    ListValue,
    Literal,
    Logical,
    Paren,
    Record,
    Ref,
    ResolvedAttribute,
    Scope,
    Select,
    Subscript,
    Unary,
    Unconvertible,
    Value,
    binary,
    detached_scope,
    int32,
    is_constant_list,
    literal_value,
    logical,
    scope_of,
    short_circuits,
    tree_of,
    truth,
    unary,
)


def reference_evaluate(
    tree: Expr,
    my: Attributes | None = None,
    target: Attributes | None = None,
    environment: Environment = DEFAULT_ENVIRONMENT,
) -> Datum:
    """Return the value of `tree` in the ad `my`, matched with `target`. An abandoned evaluation is `error`."""
    try:
        return evaluate_or_raise(tree, my, target, environment)
    except EvaluationError:
        return ERROR


def evaluate_or_raise(
    tree: Expr,
    my: Attributes | None = None,
    target: Attributes | None = None,
    environment: Environment = DEFAULT_ENVIRONMENT,
) -> Datum:
    """Evaluate as `reference_evaluate` does, but raise `EvaluationError` if the evaluation is abandoned."""
    with stack_headroom():
        return Evaluation(environment).enter(tree, EvalScope.inside(scope_of(my, target)))


def list_values(values: ListValue, environment: Environment = DEFAULT_ENVIRONMENT) -> list[Datum]:
    """Return the values of a list's items, each evaluated as `values[i]` would be."""
    with stack_headroom():
        evaluation = Evaluation(environment)
        return [evaluation.evaluate_isolated(item, EvalScope.inside(values.scope)) for item in values.items]


def evaluated_tree(value: Datum, environment: Environment, max_depth: int) -> Expr:
    """Return a value as a constant, with all that its lists and ads hold evaluated too.

    A list or an ad becomes `error` inside itself, or below `max_depth`.
    """
    if not isinstance(value, ListValue | AdValue):
        return Literal(value)
    evaluation = Evaluation(environment)

    def constant(value: Datum, around: tuple[object, ...]) -> Expr:
        if not isinstance(value, ListValue | AdValue):
            return Literal(value)
        identity = value.scope if isinstance(value, AdValue) else value
        if identity in around or len(around) >= max_depth:
            return Literal(ERROR)
        tree, inside = tree_of(value), EvalScope.inside(value.scope)
        parts = [evaluation.evaluate_isolated(part, inside) for part in tree.children]
        return tree.with_children(tuple([constant(part, (*around, identity)) for part in parts]))

    with stack_headroom():
        try:
            return constant(value, ())
        except LimitError:
            return Literal(ERROR)


@dataclass(slots=True)
class _Budget:
    """What an evaluation shares with the isolated ones inside it: the work left, and what has been met."""

    steps: int = MAX_STEPS
    depth: int = MAX_EVALUATION_DEPTH
    # Counts the results that may differ another time: random ones, and those that met a cycle.
    unrepeatable: int = 0
    called_volatile: bool = False


@dataclass(slots=True)
class Evaluation:
    """The state of one evaluation, and the rules for each kind of node. Start it with `enter`.

    An attribute is open while its own expression is being evaluated, so meeting an open attribute means a
    cycle. The value of a finished attribute is kept, unless chance or a cycle had a part in it.

    HTCondor has one current ad, which every look-up of a name moves, and which it then puts back. After
    `dereference` it does not, so the rest of the attribute's expression is evaluated in `_moved_to`.
    """

    environment: Environment
    _budget: _Budget = field(default_factory=_Budget)
    _max_open: int = MAX_REFERENCE_DEPTH
    _open: set[tuple[Scope, str]] = field(default_factory=set)
    _memo: dict[tuple[Scope, str], Datum] = field(default_factory=dict)
    _moved_to: Scope | None = None

    def enter(self, tree: Expr, where: EvalScope) -> Datum:
        """Evaluate a whole tree, such as an attribute's, and count its depth against the limit."""
        self._budget.depth -= tree.depth
        try:
            if self._budget.depth < 0:
                raise LimitError(f"evaluation nests more than {MAX_EVALUATION_DEPTH:,} deep")
            return self.value(tree, where)
        finally:
            self._budget.depth += tree.depth

    def evaluate_isolated(self, tree: Expr, where: EvalScope, *, sees_cycles: bool = False) -> Datum:
        """Evaluate a tree apart, as HTCondor does a subscript: if that is abandoned, only it gives `error`.

        Passing one of our limits still abandons everything. Unless `sees_cycles` is set, the attributes that are
        open here are not open there, so a cycle through this call ends only at the limit on references.
        """
        try:
            self._check_reference_depth()
            still_open = set(self._open) if sees_cycles else set()
            max_open = self._max_open - len(self._open) + len(still_open) - 1
            return self._apart(max_open, still_open).enter(tree, where)
        except LimitError:
            raise
        except EvaluationError:
            self._budget.unrepeatable += 1
            return ERROR

    def _apart(self, max_open: int, still_open: set[tuple[Scope, str]]) -> Evaluation:
        return Evaluation(self.environment, self._budget, max_open, still_open)

    def _check_reference_depth(self) -> None:
        if len(self._open) >= self._max_open:
            raise EvaluationError(f"attributes refer to attributes over {MAX_REFERENCE_DEPTH} deep")

    @property
    def repeatable(self) -> bool:
        """Whether the value would be the same, and harmless to the rest, as a part of any larger expression.

        It is not if it was random, depended on where in a cycle the evaluation began, or moved the current ad.
        """
        return not self._budget.unrepeatable and self._moved_to is None

    @property
    def called_volatile(self) -> bool:
        """Whether a volatile function, such as `random`, has been called."""
        return self._budget.called_volatile

    def spend(self, steps: int) -> None:
        """Count some steps against the limit."""
        self._budget.steps -= steps
        if self._budget.steps < 0:
            raise LimitError(f"evaluation takes more than {MAX_STEPS:,} steps")

    def value(self, tree: Expr, where: EvalScope) -> Datum:
        """Evaluate a node of the tree that was last entered."""
        result = self._compute(tree, where if self._moved_to is None else self.current(where))
        self.spend(_steps_for(result))
        return result

    def current(self, where: EvalScope) -> EvalScope:
        """Return where names are looked for by now, in an expression whose evaluation began in `where`."""
        return where if self._moved_to is None else EvalScope(self._moved_to, where.lexical_scope)

    def _compute(self, tree: Expr, where: EvalScope) -> Datum:
        match tree:
            case Literal():
                return literal_value(tree)
            case Ref():
                return self._follow(self.resolve(tree, where))
            case Paren():
                return self.value(tree.inner, where)
            case Binary(op="?:"):
                left = self.value(tree.left, where)
                return self.value(tree.right, where) if left is UNDEFINED else left
            case Binary():
                return binary(tree.op, self.value(tree.left, where), self.value(tree.right, where))
            case Select():
                moved_to = self._moved_to
                selected = self._select(self.value(tree.base, where), tree.name.lower(), where)
                self._moved_to = moved_to
                return selected
            case Logical():
                return self._logical(tree, where)
            case Call():
                return self._call(tree, where)
            case Unary():
                return unary(tree.op, self.value(tree.operand, where))
            case Conditional():
                return self.choose(tree.test, tree.then, tree.otherwise, where)
            case Subscript():
                return self.subscript(self.value(tree.base, where), self.value(tree.index, where))
            case ListExpr():
                return ListValue(tree.items, None if is_constant_list(tree) else where.lexical_scope)
            case Record():
                return AdValue(
                    detached_scope(tree) if where.lexical_scope is None else where.lexical_scope.nested(tree)
                )
            case Unconvertible():
                tree.refuse()
        raise TypeError(f"{tree!r} is not an expression")

    def choose(self, test: Expr, then: Expr, otherwise: Expr, where: EvalScope) -> Datum:
        """Evaluate `test ? then : otherwise`."""
        state = truth(self.value(test, where))
        return state if isinstance(state, Value) else self.value(then if state else otherwise, where)

    def _logical(self, tree: Logical, where: EvalScope) -> Datum:
        result: Datum = tree.op == "&&"
        for operand in tree.operands:
            result = logical(tree.op, result, self.value(operand, where))
            if short_circuits(tree.op, result):
                break
        return result

    def resolve(self, tree: Ref | Select, where: EvalScope) -> ResolvedAttribute | Scope | None:
        """Return the attribute or the ad that a name stands for, without evaluating it."""
        name = tree.name.lower()
        if isinstance(tree, Select):
            base = self.value(tree.base, where)
            return base.scope.find(name) if isinstance(base, AdValue) else None
        if where.scope is not None:
            return where.scope.root.find(name) if tree.absolute else where.scope.find_bare(name)
        if tree.absolute:
            raise EvaluationError(f".{tree.name} is outside any ad")
        return None

    def dereference(self, tree: Ref | Select, where: EvalScope) -> Expr | None:
        """Return the expression that a name stands for, and move to the ad in which the search for it ended."""
        name, start = tree.name.lower(), where.scope
        if isinstance(tree, Select):
            base = self.value(tree.base, where)
            if not isinstance(base, AdValue):
                return tree_of(self._select(base, name, where)) if isinstance(base, ListValue) else None
            start, found = base.scope, base.scope.find(name)
        elif start is None:
            return None
        else:
            start, found = start.root if tree.absolute else start, self.resolve(tree, where)
        if isinstance(found, ResolvedAttribute):
            self._move_to(found.scope, where)
            return found.tree
        self._move_to(start if name in SCOPE_NAMES else start.root, where)
        return None if found is None else found.record()

    def _move_to(self, scope: Scope, where: EvalScope) -> None:
        if scope is not self.current(where).scope:
            self._moved_to = scope

    def unresolved_names(self, attribute: ResolvedAttribute) -> list[str]:
        """Return the names that an attribute needs from outside its ad, for `unresolved()`."""
        return external_names(attribute.tree, attribute.scope.attributes, attribute.scope.alternate)

    def _follow(self, found: ResolvedAttribute | Scope | None) -> Datum:
        if isinstance(found, ResolvedAttribute):
            return self._attribute(found)
        return UNDEFINED if found is None else AdValue(found)

    def _attribute(self, binding: ResolvedAttribute) -> Datum:
        """Evaluate an attribute in its own ad. An attribute that is already open is `undefined`."""
        key = binding.scope, binding.name
        if key in self._memo:
            return self._memo[key]
        self._check_reference_depth()
        if key in self._open:
            self._budget.unrepeatable += 1
            return UNDEFINED
        unrepeatable, moved_to, self._moved_to = self._budget.unrepeatable, self._moved_to, None
        self._open.add(key)
        result = self.enter(binding.tree, EvalScope.inside(binding.scope))
        self._open.remove(key)
        self._moved_to = moved_to
        if unrepeatable == self._budget.unrepeatable:  # it will have this value wherever it is read
            self._memo[key] = result
        return result

    def _select(self, base: Datum, name: str, where: EvalScope) -> Datum:
        """Return `base.name`. Selecting from a list gives the list of what each item has for the name."""
        if isinstance(base, AdValue):
            return self._follow(base.scope.find(name))
        if isinstance(base, ListValue):
            of_item = EvalScope(self.current(where).scope, base.scope)
            selected = [
                self.evaluate_isolated(Select(item, name), of_item, sees_cycles=True) for item in base.items
            ]
            return ListValue(tuple([tree_of(value) for value in selected]))
        return UNDEFINED if base is UNDEFINED else ERROR

    def subscript(self, base: Datum, index: Datum) -> Datum:
        """Return `base[index]`: a list's item by its number, or an ad's own attribute by its name."""
        if base is ERROR or index is ERROR:
            return ERROR
        if base is UNDEFINED or index is UNDEFINED:
            return UNDEFINED
        if isinstance(base, AdValue) and type(index) is str:
            tree = base.scope.attributes.get(index.lower())
            return UNDEFINED if tree is None else self.evaluate_isolated(tree, EvalScope.inside(base.scope))
        if isinstance(base, ListValue) and type(index) is int and 0 <= int32(index) < len(base.items):
            return self.evaluate_isolated(
                base.items[int32(index)], EvalScope.inside(base.scope), sees_cycles=True
            )
        return ERROR

    def item(self, values: ListValue, item: Expr, where: EvalScope) -> Datum:
        """Evaluate a list's item for a function. Its names are looked for where the function was called."""
        return self.enter(item, EvalScope(where.scope, values.scope))

    def _call(self, tree: Call, where: EvalScope) -> Datum:
        function = builtins.lookup(tree.name, self.environment)
        if function is None or len(tree.args) not in function.arity:
            return ERROR
        if function.volatile:
            self._budget.unrepeatable += 1
            self._budget.called_volatile = True
        if function.lazy:
            result: Datum = function.body(self, where, *tree.args)
            return result
        if function.order is None:
            values = [self.value(argument, where) for argument in tree.args]
        else:
            values = function.order(lambda argument: self.value(argument, where), tree.args)
        return function.apply(values, self.environment, lambda values, item: self.item(values, item, where))


def constant_item(base: Datum, index: Datum) -> Datum:
    """Return `base[index]` for a list or an ad that belongs to no other ad."""
    return Evaluation(DEFAULT_ENVIRONMENT).subscript(base, index)


def _steps_for(value: Datum) -> int:
    """Return how many steps a node counts for, given its value."""
    if isinstance(value, str):
        return 1 + len(value) // CHARACTERS_PER_STEP
    return 1 + len(value.items) if isinstance(value, ListValue) else 1
