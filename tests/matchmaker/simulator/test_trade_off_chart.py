"""The letters that name the configs in the report's first plot."""

import base64
import re

from matchmaker.simulator import Comparison, Variant, simulate
from matchmaker.simulator.report.trade_off_chart import trade_off_panel
from tests.support.simulation import pool, workload


def test_points_that_nearly_coincide_share_a_label():
    snapshot = pool(1)
    jobs = [workload(f'user = "ann"; backlog = 3; run_time = "{minutes}m"') for minutes in (100, 101, 30)]
    runs = [[simulate(snapshot, workload=each, hours=6)] for each in jobs]
    assert len({run.pool.waits.mean for (run,) in runs}) == 3
    _, picture = trade_off_panel(Comparison([Variant.as_it_is(snapshot)] * 3, runs)).charts[0]
    svg = base64.b64decode(picture.partition(",")[2]).decode()
    assert re.findall(r"<!-- ([A-C, ]+) -->", svg) == ["A, B", "C"]  # Matplotlib notes each text so
