"""The scanner against the Python reader, with its buffers and tables small enough to overflow."""

from classad import AdTable, ClassAd
from tests.support.fuzzing import check_scanner
from tests.support.generator import Generator
from tests.support.thresholds import low_thresholds


def test_generated_ads_with_low_thresholds(tmp_path):
    path = tmp_path / "ads"
    AdTable(map(ClassAd, Generator(0).ads(30))).write(path, "long")
    expected = list(AdTable.read(path))
    with low_thresholds() as crossed:
        check_scanner(path.read_bytes())
        assert list(AdTable.read(path)) == expected
        batches = list(AdTable.read_batches(path, batch_bytes=1000))
    assert len(batches) > 1 and [ad for batch in batches for ad in batch] == expected
    assert {"MIN_SCANNED_BYTES", "MAX_NARROW_INDEX"} <= crossed
