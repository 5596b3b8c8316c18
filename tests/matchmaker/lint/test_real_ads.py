"""What the rules say of the startd's ad and of a new job's, checked on real daemons."""

import pytest

from matchmaker.bench.peer import PeerError
from matchmaker.lint.rules.startd import OVERWRITTEN_ATTRIBUTES
from tests.support.whole_pool.pool import WholePool

pytestmark = pytest.mark.long


def test_the_startd_overwrites_some_published_macros_and_keeps_others():
    names = (*OVERWRITTEN_ATTRIBUTES, "OpSysAndVer", "TotalCpus")
    config = "".join(f"{name} = 77777\n" for name in names) + f"STARTD_ATTRS = {' '.join(names)}"
    with WholePool({"node": config}) as pool:
        values = pool.run("condor_status", "-af:t", *names).rstrip("\n").split("\t")
    kept = [name for name, value in zip(names, values, strict=True) if value == "77777"]
    assert kept == ["OpSysAndVer", "TotalCpus"]


@pytest.mark.parametrize("requirement", ["MY.RequestCpus < 8", "JobRunCount < 5", "Exempt != True"])
def test_an_undefined_submit_requirement_refuses_an_ordinary_job(requirement):
    config = f"SUBMIT_REQUIREMENT_NAMES = a\nSUBMIT_REQUIREMENT_a = {requirement}"
    with WholePool({"node": ""}, config) as pool, pytest.raises(PeerError, match="non-boolean"):
        pool.submit()
