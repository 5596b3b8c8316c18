"""Every evaluator behind one signature: (tree, MY, TARGET) to a value."""

from classad import AdTable, ClassAd, closures, evaluator
from classad.columnar.protocol import Side


def reference(tree, my, target=None):
    return evaluator.evaluate(tree, my.trees, None if target is None else target.trees)


def closure(tree, my, target=None):
    return closures.evaluate(tree, my.trees, None if target is None else target.trees)


def compiled(tree, my, target=None):
    from classad.columnar.engine import CompiledEvaluator

    # The second row keeps the columns from being folded into constants.
    pairing = CompiledEvaluator(AdTable([my, ClassAd()])).against(None if target is None else target.trees)
    return pairing.values(tree, Side.ROWS).datums[0]


EVALUATORS = [reference, closure, compiled]
