"""Linting a large config, and reading a small one as every negotiation does."""

import sys

import pytest

from benchmarks.measure import median_runs
from matchmaker.config import Config, Policy
from matchmaker.lint import lint_text

POLICY = """\
use POLICY : Hold_If_Memory_Exceeded
RANK = TARGET.Tier ?: 0
PREEMPTION_REQUIREMENTS = $(StateTimer) > $(HOUR) && RemoteUserPrio > 1.2 * SubmitterUserPrio
SYSTEM_PERIODIC_HOLD = ResidentSetSize > RequestMemory
GROUP_ACCEPT_SURPLUS = True
"""
LAB = """\
# Lab {n}
GROUP_NAMES = $(GROUP_NAMES) lab{n}
GROUP_QUOTA_DYNAMIC_lab{n} = 0.01
GROUP_PRIO_FACTOR_lab{n} = 1000
Lab{n}_Limit = {n} * $(HOUR)
Lab{n}_Room = "B{n}"
STARTD_ATTRS = $(STARTD_ATTRS) Lab{n}_Room
LAB{n}_FITS = (TARGET.Lab =!= "lab{n}" || \\
    TARGET.RequestMemory <= {n} * 1024)
START = $(START) && $(LAB{n}_FITS)
if version >= 24.0
  SYSTEM_PERIODIC_REMOVE_NAMES = $(SYSTEM_PERIODIC_REMOVE_NAMES) lab{n}
  SYSTEM_PERIODIC_REMOVE_lab{n} = Lab =?= "lab{n}" && time() - JobCurrentStartDate > $(Lab{n}_Limit)
endif
LAB{n}_HOSTS = lab{n}.example.org
ALLOW_WRITE = $(ALLOW_WRITE) $(LAB{n}_HOSTS)
JOB_TRANSFORM_lab{n} @=end
  SET Room "B{n}"
@end

"""
LARGE = POLICY + "".join(LAB.format(n=n) for n in range(1, 101))
LINT_SCRIPT = (
    "import sys; from matchmaker.cli import main; main(['lint', sys.argv[1]], standalone_mode=False)"
)


def appending(lines):
    return "".join(f'START = $(START) && TARGET.Lab =!= "lab{n}"\n' for n in range(lines))


def test_lint_2000_lines(benchmark):
    assert LARGE.count("\n") >= 2000
    report = benchmark(lint_text, LARGE)
    assert {"CA001", "CA031"} <= {finding.rule for finding in report.findings}


@pytest.mark.parametrize(
    ("work", "text", "floor"),
    [("2,000 lines", LARGE, 0.7), ("2,000 appending lines", appending(2000), 1)],
    ids=["policy", "appending"],
)
def test_lint_from_a_cold_start(benchmark, record, before, tmp_path, work, text, floor):
    (tmp_path / "config").write_text(text)
    command = (sys.executable, "-c", LINT_SCRIPT, tmp_path / "config")
    theirs, ours = median_runs(benchmark, command, [before, {}])
    record(f"Lint {work}, against before", theirs.seconds, ours.seconds, floor=floor)


@pytest.mark.parametrize("lines", [2000, 8000])
def test_lint_a_knob_that_appends_to_itself(benchmark, lines):
    assert not benchmark(lint_text, appending(lines)).failed


def test_read_a_small_config_into_a_policy(benchmark):
    assert benchmark(lambda: Policy(Config.parse(POLICY))).preemption
