"""Reading histories, SWF traces and TOML descriptions, and drawing run times."""

import gzip
import itertools
import math
import statistics
from random import Random

import pytest

from classad import AdTable, ExprTree, InputError
from matchmaker.simulator import read_workload
from matchmaker.simulator.workloads.distributions import ObservedRunTimes, parse_distribution

DONE = {"JobStatus": 4, "JobUniverse": 5, "Owner": "ann", "ProcId": 0}
# Newest first, as condor_history prints.
HISTORY = [
    DONE | {"ClusterId": 9, "QDate": 1600, "RemoteWallClockTime": 900.0, "CommittedTime": 300, "Tier": 2},
    DONE | {"ClusterId": 8, "QDate": 1500, "JobStatus": 3, "RemoteWallClockTime": 0.0},
    DONE | {"ClusterId": 7, "QDate": 1400, "JobUniverse": 7, "RemoteWallClockTime": 50.0},
    DONE | {"ClusterId": 6, "RemoteWallClockTime": 50.0},
    DONE | {"ClusterId": 5, "QDate": 1300},
    DONE | {"ClusterId": 4, "QDate": 1200, "JobCurrentStartDate": 2000, "CompletionDate": 2070},
    *[DONE | {"ClusterId": 3, "QDate": 1000, "RemoteWallClockTime": 40.0, "GlobalJobId": "ap#3.0#1"}] * 2,
]
SWF = """\
; Version: 2.2
1  100 5  60.4  4 -1 1024  -1 600   -1 1 7 2 -1 1 -1 -1 -1
2  130 5  -1    1 -1   -1   1  -1   -1 5 7 2 -1 1 -1 -1 -1
3  160 5  90    8 -1 1024   2  -1 4096 0 8 -1 -1 1 -1 -1 -1
3  160 5  30    8 -1 1024   2  -1 4096 2 8 -1 -1 1 -1 -1 -1
4  170 5  10   -1 -1   -1  -1  -1   -1 1 8 -1 -1 1 -1 -1 -1
"""
TOML = """\
hours = 6
[[jobs]]
user = "ann"
per_hour = 30
run_time = "exponential(20m)"
checkpoint_interval = "5m"
attributes = { Lab = "optics" }
expressions = { Rank = "TARGET.Memory" }
"""


def workload(tmp_path, text, name="jobs"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_workload(tmp_path / name)


def first_arrivals(load, seed=0, count=50):
    return list(itertools.islice(load.arrivals(seed), count))


@pytest.mark.parametrize("format", ["long", "json"])
def test_history_is_replayed_in_order_without_the_old_evictions(tmp_path, format):
    AdTable(HISTORY).write(tmp_path / "history", format)
    load = read_workload(tmp_path / "history")
    assert [(job.time, job.run_time) for job in first_arrivals(load)] == [(0, 40), (200, 70), (600, 300)]
    assert first_arrivals(load)[2].ad["Tier"] == 2
    assert not {"RemoteWallClockTime", "JobStatus", "QDate"} & set(first_arrivals(load)[2].ad)
    assert load.skipped == {
        "takes no slot (scheduler, local or grid universe)": 1,
        "no QDate": 1,
        "removed before it ran": 1,
        "no run time": 1,
        "listed twice": 1,
    }


def test_history_keeps_a_users_attributes_that_only_look_like_htcondors(tmp_path):
    own = {"NumThreads": 4, "ReleaseVersion": "el9", "RemoteData": True, "LastStage": 2, "ExitEarly": False}
    past = {"NumJobStarts": 3, "ReleaseReason": "x", "RemoteUserCpu": 5.0, "LastMatchTime": 1, "ExitCode": 0}
    AdTable([HISTORY[0] | own | past | {"RequestCpus": ExprTree("NumThreads")}]).write(tmp_path / "history")
    (job,) = first_arrivals(read_workload(tmp_path / "history"))
    assert job.ad.eval("RequestCpus") == 4
    assert set(job.ad) & {*own, *past} == set(own)


def test_swf_prefers_what_was_requested_and_counts_memory_per_processor(tmp_path):
    load = workload(tmp_path, SWF)
    jobs = [
        (j.time, j.run_time, j.ad["Owner"], j.ad["RequestCpus"], j.ad["RequestMemory"])
        for j in first_arrivals(load)
    ]
    assert jobs == [(0, 60, "user7", 4, 4), (60, 90, "user8", 2, 8)]
    assert first_arrivals(load)[0].ad["AccountingGroup"] == "group2.user7"
    assert sorted(load.skipped) == [
        "cancelled before it ran",
        "no processor count",
        "part of a job that has a record of its own",
    ]


@pytest.mark.parametrize("text", [SWF, TOML], ids=["swf", "toml"])
@pytest.mark.parametrize(
    "save",
    [
        lambda t: t.replace("\n", "\r\n"),
        lambda t: "\ufeff" + t,
        lambda t: "\n\n" + t.rstrip(),
        lambda t: gzip.compress(t.encode()),
    ],
    ids=["crlf", "bom", "blank lines", "gzip"],
)
def test_files_as_people_save_them(tmp_path, text, save):
    assert first_arrivals(workload(tmp_path, save(text))) == first_arrivals(workload(tmp_path, text))


def test_arrivals_are_poisson_and_a_new_stream_leaves_the_others_alone(tmp_path):
    jobs = first_arrivals(workload(tmp_path, TOML), count=5000)
    gaps = [b.time - a.time for a, b in itertools.pairwise(jobs)]
    assert (statistics.mean(gaps), statistics.stdev(gaps)) == pytest.approx((120, 120), rel=0.06)
    assert (jobs[0].checkpoint, jobs[0].ad["Lab"], str(jobs[0].ad.lookup("Rank"))) == (
        300,
        "optics",
        "TARGET.Memory",
    )
    both = workload(tmp_path, TOML + '[[jobs]]\nuser = "bo"\nper_hour = 30\nrun_time = 60\n')
    assert [job for job in first_arrivals(both, count=200) if job.ad["Owner"] == "ann"][:50] == jobs[:50]
    assert first_arrivals(workload(tmp_path, TOML), seed=1) != jobs[:50]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.toml", TOML.replace("per_hour", "per_huor"), r"a.toml:4:1: .*did you mean `per_hour`"),
        ("a.toml", TOML.replace("30", "-1"), r":4:1: `per_hour` must be a number"),
        ("a.toml", TOML.replace("30", "nan"), r":4:1: `per_hour` must be a number"),
        ("a.toml", TOML.replace("20m", "20 weeks"), r":5:1: `run_time` is wrong: expected a duration"),
        ("a.toml", TOML.replace("exponential", "zipf"), r":5:1: .*lognormal\(MEDIAN, SIGMA\)"),
        ("a.toml", TOML.replace("TARGET.Memory", "1 +"), r"`Rank` is no ClassAd expression"),
        ("a.toml", TOML.replace('"ann"', "ann"), r":3:8: this is not TOML"),
        ("a.toml", TOML.replace("per_hour = 30", ""), r":2:1: these jobs never arrive"),
        ("a.toml", TOML[:24], r"a.toml:3:6: this is not TOML"),
        ("a.toml", TOML + "hours = 1", r":9:1: `hours` must come before the first table"),
        ("a.toml", "x = " + "[" * 5000, "nested too deeply"),
        ("a.toml", TOML.encode("utf-16"), "UTF-16"),
        ("a.swf", SWF[:-7], r"a.swf:6:1: an SWF record has 18 fields, and this has 16"),
        ("a.swf", SWF.replace("60.4", "60,4"), r"a.swf:2:11: expected a number"),
        ("a.ads", 'JobStatus = 1\nOwner = "ann"\n', r"no job to replay \(skipped: 1 still in the queue\)"),
        ("a.ads", "", "no job to replay"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_mistakes_are_named_with_their_place(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        workload(tmp_path, text, name)


@pytest.mark.parametrize(
    ("distribution", "elapsed", "mean"),
    [
        (parse_distribution("exponential(10m)"), 0, 600),
        (parse_distribution("exponential(10m)"), 3000, 3600),
        (parse_distribution("lognormal(1h, 0.5)"), 0, 3600 * math.exp(0.5**2 / 2)),
        (parse_distribution("lognormal(1h, 0.5)"), 3600, 3600 * math.exp(0.5**2 / 2) * 0.6915 / 0.5),
        (parse_distribution("uniform(100, 300)"), 200, 250),
        (parse_distribution("1h"), 600, 3600),
        (parse_distribution("1h"), 5000, 8600),
        (ObservedRunTimes((10, 20, 60, 100)), 0, 47.5),
        (ObservedRunTimes((10, 20, 60, 100)), 20, 80),
    ],
    ids=str,
)
def test_a_running_job_is_given_a_time_that_it_has_not_yet_reached(distribution, elapsed, mean):
    random = Random(1)
    times = [distribution.draw(random, elapsed) for _ in range(10_000)]
    assert min(times) > elapsed
    assert statistics.fmean(times) == pytest.approx(mean, rel=0.03)
