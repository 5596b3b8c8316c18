"""Every evaluator behind one signature, from (tree, MY, TARGET) to a value, and a check that they agree."""

from classad import AdTable, ClassAd
from classad.columnar import Side, to_mask
from classad.interpreter import evaluate, reference_evaluate
from classad.model import DEFAULT_ENVIRONMENT, is_true
from tests.support.oracle import spelled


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


class SpelledAd(dict):
    """An ad's trees, which keep the spelling of their names if the whole ad is the value, as a table's row does."""

    def __init__(self, ad):
        super().__init__(ad.trees)
        self.spelled_trees = ad.spelled_trees


def assert_agrees(evaluator, tree, other=None, environment=DEFAULT_ENVIRONMENT):
    """Assert that a table evaluator gives the reference evaluator's value and truth for every row."""
    table = evaluator.table
    expected = [reference_evaluate(tree, SpelledAd(ad), other, environment) for ad in table]
    pairing = evaluator.against(other)
    assert list(map(spelled, pairing.values(tree, Side.ROWS).datums)) == list(map(spelled, expected))
    assert to_mask(pairing.true_rows(tree), len(table)).tolist() == list(map(is_true, expected))
