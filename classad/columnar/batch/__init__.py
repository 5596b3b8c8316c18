"""Pairing every row of a table with each of many other ads, a set at a time. Start with `evaluator`.

The other ads are a table too. An expression is planned once for each shape that it has among them, with their
literals as parameters, and the plan runs once over the distinct parameters and the rows.
"""

from classad.columnar.batch.answers import Answers, BatchTooLarge, Condition
from classad.columnar.batch.evaluator import BatchEvaluator, BatchPairing

__all__ = ["Answers", "BatchEvaluator", "BatchPairing", "BatchTooLarge", "Condition"]
