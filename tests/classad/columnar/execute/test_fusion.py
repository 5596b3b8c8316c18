"""When a shape of plan gets a fused kernel."""

from unittest.mock import Mock

import numpy as np
import pytest

from classad import AdTable, thresholds
from classad.columnar import CompiledEvaluator
from classad.columnar.execute import fusion
from classad.syntax import parse


@pytest.mark.parametrize(("rows", "fuses"), [(100, False), (50_000, True)])
def test_only_a_large_table_waits_for_a_fused_kernel(monkeypatch, rows, fuses):
    load = Mock(return_value=None)
    monkeypatch.setattr(fusion, "load_fused_kernel", load)
    monkeypatch.setattr(fusion, "_accounts", {})
    monkeypatch.setattr(thresholds, "FUSION_SECONDS_SAVED_PER_ROW_STEP", 1.0)
    table = AdTable.from_columns({"a": np.arange(rows), "b": np.arange(rows) % 7})
    assert CompiledEvaluator(table).against().true_rows(
        parse("a + b != a * b + 1 || a < b")
    ).bit_count() == sum(a != 1 and a % 7 != 1 for a in range(rows))
    assert load.called == fuses
