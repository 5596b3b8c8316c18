"""`why --log` on a StartLog of 1 GB, beside grep, which only counts the lines that begin and end jobs."""

import json
import time

import pytest

from benchmarks.measure import MATCHMAKER, run_command
from benchmarks.pools.common import scaled

LOG_BYTES = 10**9
MAX_PEAK_BYTES = 400 * 2**20
EVICTED_ONE_IN = 20
SLOTS = 64

# One job's lines at the default debug level, as a startd of 23.9 writes them.
START = """\
{slot}: New dSlot of type 1 allocated
{slot}: \tCpus: 1.000000, Memory: 128, Swap: 0.00%, Disk: 0.20%
slot1: Request accepted.
{slot}: Remote owner is user{user}@example.org
{slot}: State change: claiming protocol successful
{slot}: Changing state: Owner -> Claimed
{slot}: Got activate_claim request from shadow (192.0.2.1)
{slot}: Remote job ID is {job}.0
{slot}: Got universe "VANILLA" (5) from request classad
{slot}: State change: claim-activation protocol successful
{slot}: Changing activity: Idle -> Busy
"""
FINISH = """\
{slot}: Called deactivate_claim_forcibly()
Starter pid {job} exited with status 0
{slot}: State change: starter exited
{slot}: Changing activity: Busy -> Idle
{slot}: State change: received RELEASE_CLAIM command
{slot}: Changing state and activity: Claimed/Idle -> Preempting/Vacating
"""
EVICT = """\
{slot}: State change: PREEMPT is TRUE
{slot}: Changing activity: Busy -> Retiring
{slot}: State change: claim retirement ended/expired
{slot}: Changing state and activity: Claimed/Retiring -> Preempting/Vacating
Starter pid {job} exited with status 0
{slot}: State change: starter exited
"""
RELEASE = """\
{slot}: State change: No preempting claim, returning to owner
{slot}: Changing state and activity: Preempting/Vacating -> Owner/Idle
{slot}: State change: IS_OWNER is false
{slot}: Changing state: Owner -> Unclaimed
{slot}: Changing state: Unclaimed -> Delete
{slot}: Slot {slot} no longer needed, deleting
"""


@pytest.fixture(scope="module")
def start_log(tmp_path_factory, pytestconfig):
    """The log's path, and the number of its evictions."""
    path, jobs = tmp_path_factory.mktemp("logs") / "StartLog", 0
    size = scaled(LOG_BYTES, pytestconfig.getoption("--scale"))
    with path.open("w") as log:
        while size > 0:
            jobs += 1
            lines = START + (FINISH if jobs % EVICTED_ONE_IN else EVICT) + RELEASE
            text = lines.format(slot=f"slot1_{jobs % SLOTS + 1}", user=jobs % 30, job=jobs)
            stamp = time.strftime("%m/%d/%y %H:%M:%S ", time.gmtime(1_700_000_000 + 10 * jobs))
            size -= log.write("".join(stamp + line for line in text.splitlines(keepends=True)))
    yield path, jobs // EVICTED_ONE_IN
    path.unlink()


@pytest.mark.parametrize("job", [f"{EVICTED_ONE_IN}.0", None])
def test_a_large_start_log(job, start_log, benchmark, record):
    path, evictions = start_log
    peer = run_command("grep", "-cE", "Remote job ID|State change|Changing state", path, LC_ALL="C")
    command = [*MATCHMAKER, "why", "--log", path, "--format", "json", *([job] if job else [])]
    ours = benchmark.pedantic(run_command, command)
    assert len(json.loads(ours.output)["evictions"]) == (1 if job else evictions)
    assert ours.peak_bytes < MAX_PEAK_BYTES
    note = f"beside grep; {path.stat().st_size / 1e6:,.0f} MB read in {ours.peak_bytes / 2**20:,.0f} MiB"
    record(
        f"why --log, {'one job' if job else f'{evictions:,} evictions'}",
        peer.seconds,
        ours.seconds,
        note=note,
    )
