"""The benchmark's pools, against what HTCondor 25.14 decided in them."""

import filecmp
import json
import subprocess
import sys

import pytest

from benchmarks.pools import write_pool
from matchmaker import Snapshot, negotiate
from matchmaker.bench.peer import first_difference
from tests.support.shared import shared_path

pytestmark = pytest.mark.long


@pytest.mark.parametrize("scale", [0.2, 1])
@pytest.mark.parametrize("kind", ["campus", "ospool"])
def test_the_compiled_path_alone_decides_as_htcondor_did(kind, scale, tmp_path):
    name = kind if scale == 1 else f"{kind}-{scale}"
    expected = json.loads(shared_path(f"cases-large/{name}.expected-25.14.json").read_text())
    result = negotiate(Snapshot.read(write_pool(kind, tmp_path, scale)))
    assert first_difference(result.outcome(), expected) is None
    assert (result.stats.engine, result.stats.reference_evaluations) == ("compiled", 0)


@pytest.mark.parametrize("kind", ["campus", "ospool", "cluster"])
def test_the_pools_are_those_that_were_recorded(kind, tmp_path):
    original = [sys.executable, shared_path("tools/make-pool"), kind, tmp_path / "theirs", "--scale", "0.2"]
    subprocess.run(original, check=True, timeout=300)
    ours = write_pool(kind, tmp_path / "ours", 0.2)
    names = sorted(path.name for path in (tmp_path / "theirs").iterdir())
    assert filecmp.cmpfiles(ours, tmp_path / "theirs", names, shallow=False)[0] == names
