"""Every evaluator behind one signature: (tree, MY, TARGET) to a value."""

from classad import AdTable, ClassAd
from classad.columnar import Side
from classad.interpreter import evaluate, reference_evaluate


def reference(tree, my, target=None):
    return reference_evaluate(tree, my.trees, None if target is None else target.trees)


def closure(tree, my, target=None):
    return evaluate(tree, my.trees, None if target is None else target.trees)


def compiled(tree, my, target=None):
    from classad.columnar import CompiledEvaluator

    # The second row keeps the columns from being folded into constants.
    pairing = CompiledEvaluator(AdTable([my, ClassAd()])).against(None if target is None else target.trees)
    return pairing.values(tree, Side.ROWS).datums[0]


EVALUATORS = [reference, closure, compiled]
