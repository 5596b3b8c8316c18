"""`with_submit_file` queues a file's jobs in a snapshot as that pool's schedd would."""

import re
from dataclasses import replace

import pytest

from classad import InputError
from classad.syntax import parse, unparse
from matchmaker.config import Config, current_user
from matchmaker.explain import why
from matchmaker.negotiator import negotiate
from matchmaker.scheduler.submit import with_submit_file
from matchmaker.snapshot import Snapshot
from tests.support.whole_pool import WholePool

NOW = 1_800_000_000
CONFIG = "UID_DOMAIN = example.org"
# What follows the clock or the files on the access point, and what no slot reads.
INCIDENTAL = re.compile(
    r"""QDate|EnteredCurrentStatus|ServerTime|GlobalJobId|Iwd|ImageSize|ExecutableSize|DiskUsage|.*_RAW
    |JobNotification""",
    re.VERBOSE,
)


def slot(name, **attrs):
    return {
        "Name": name,
        "State": "Unclaimed",
        "Requirements": True,
        "Arch": "ppc64le",
        "OpSys": "LINUX",
        "Cpus": 1,
        "Memory": 4096,
        "Disk": 10**8,
        "HasFileTransfer": True,
    } | attrs


def queued(schedd, cluster, **attrs):
    ids = {"ClusterId": cluster, "ProcId": 0, "GlobalJobId": f"{schedd}#{cluster}.0#1"}
    return ids | {"Owner": "bob", "User": f"bob@{schedd}.example.org", "JobStatus": 5} | attrs


def pool(slots=None, jobs=(), config=CONFIG, **parts):
    return Snapshot(slots or [slot("one")], jobs, config=config, now=NOW, **parts)


@pytest.fixture
def submit(tmp_path):
    def submit(snapshot, lines="", queue="queue", owner="ann"):
        (tmp_path / "job.sub").write_text(f"executable = absent\n{lines}\n{queue}\n")
        return with_submit_file(snapshot, tmp_path / "job.sub", owner)

    return submit


def last_job(trial):
    return trial.snapshot.jobs[len(trial.snapshot.jobs) - 1]


def requirements(trial):
    return unparse(trial.snapshot.jobs.row(len(trial.snapshot.jobs) - 1).get("requirements"))


def test_the_jobs_are_matched_though_none_of_their_files_is_here(submit, tmp_path):
    before = pool([slot("plain"), slot("docker", HasDocker=True)])
    lines = "universe = docker\ndocker_image = debian\ninitialdir = /absent\nlog = log\ninput = a/b"
    trial = submit(before, lines, "queue 2")
    assert (trial.cluster, trial.warnings, len(before.jobs)) == ("1", [], 0)
    assert [(match.job, match.slot) for match in negotiate(trial.snapshot).matches] == [("1.0", "docker")]
    assert [path.name for path in tmp_path.iterdir()] == ["job.sub"]


def test_the_busiest_schedd_takes_them_under_its_own_config(submit):
    real = {"CondorPlatform": "$CondorPlatform: aarch64_AlmaLinux9 $", "FileSystemDomain": "nfs"}
    jobs = [queued("ap1", 90), queued("ap2", 7, **real), queued("ap2", 11, **real)]
    own = Config.parse("JOB_DEFAULT_REQUESTMEMORY = 77\nAPPEND_REQUIREMENTS = Healthy")
    trial = submit(pool(jobs=jobs, schedd_configs={"ap2": own}), "accounting_group = physics", "queue 2")
    expected = {
        "GlobalJobId": f"ap2#12.1#{NOW}",
        "ClusterId": 12,
        "ProcId": 1,
        "QDate": NOW,
        "User": "ann@ap2.example.org",
        "AccountingGroup": "physics.ann",
        "RequestMemory": 77,
        "FileSystemDomain": "nfs",
    }
    assert {name: last_job(trial)[name] for name in expected} == expected
    assert requirements(trial).startswith(
        '(Healthy) && (TARGET.Arch == "aarch64") && (TARGET.OpSys == "LINUX")'
    )
    assert trial.cluster == "ap2#12"
    assert why(trial.snapshot, trial.cluster).job.endswith("12.0")


def test_a_schedd_with_no_jobs_is_known_by_its_ad(submit):
    schedds = [{"Name": "ap", "CondorPlatform": "$CondorPlatform: x86_64_Windows10 $"}]
    trial = submit(
        pool([slot("busy", GlobalJobId="ap#40.0#1")], schedds=schedds), owner="ann@lab.example.org"
    )
    assert (last_job(trial)["GlobalJobId"], last_job(trial)["User"]) == (
        f"ap#41.0#{NOW}",
        "ann@lab.example.org",
    )
    assert requirements(trial).startswith('(TARGET.Arch == "X86_64") && (TARGET.OpSys == "WINDOWS")')
    assert "lacks the schedd's config" in trial.warnings[0]


def test_the_owner_is_by_default_the_current_user(submit):
    job = last_job(submit(pool(), '+Owner = "root"\n+GlobalJobId = "ap#1.0#1"', owner=None))
    assert (job["Owner"], job["User"]) == (current_user(), f"{current_user()}@example.org")
    assert "GlobalJobId" not in job
    with pytest.raises(InputError, match="the owner must be a name"):
        submit(pool(), owner="ann lee")


def test_each_job_keeps_what_it_has_differently(submit):
    lines = "request_gpus = 1\nqueue\nrequest_gpus = undefined\nrequest_memory = $(Item)"
    jobs = submit(pool(), lines, "queue in 1G, 2G").snapshot.jobs
    assert [(job.get("RequestGPUs"), job["RequestMemory"]) for job in jobs] == [
        (1, 128),
        (None, 1024),
        (None, 2048),
    ]


@pytest.mark.parametrize(
    ("lines", "matches"),
    [
        ("hold = true", 1),
        ("cron_hour = 3", 1),
        ("deferral_time = $(SUBMIT_TIME) + 60", 1),
        ("deferral_time = $(SUBMIT_TIME) + 3600", 1),
        ("deferral_time = QDate + 3600", 1),
        ("deferral_time = time() + 3600", 0),
        ("deferral_time = $(SUBMIT_TIME) - 3600", 0),
        ("universe = local", 0),
    ],
)
def test_which_jobs_are_due(submit, lines, matches):
    trial = submit(pool([slot("one", HasJobDeferral=True)]), lines)
    assert len(negotiate(trial.snapshot).matches) == matches


@pytest.mark.parametrize(
    ("snapshot", "lines", "warning"),
    [
        (pool(config="JOB_TRANSFORM_NAMES = Gpu"), "", "job transforms would change in these jobs"),
        (pool(config="SUBMIT_REQUIREMENT_NAMES = Small"), "", "SUBMIT_REQUIREMENT_NAMES = Small"),
        (pool(config="SUBMIT_ATTRS = +Site"), "", "SUBMIT_ATTRS gives to Site"),
        (pool(config=""), "", "lacks the schedd's config"),
        (pool([slot("a"), slot("b"), slot("c", Arch="X86_64")]), "", "Arch, and take most slots': ppc64le"),
        (pool(), "should_transfer_files = NO", "FileSystemDomain, and take it to be example.org"),
        (pool(), "transfer_input_files = osdf:///a, b", "the size of the input files"),
        (pool(), "hold = true", "as if they had been released"),
        (pool(), "deferral_time = 4000000000", "as if it had come"),
        (pool(), "cron_minute = 0", "as if their next run were due"),
    ],
)
def test_what_we_do_not_know_is_said(submit, snapshot, lines, warning):
    assert [warning in text for text in submit(snapshot, lines).warnings] == [True]


def test_a_new_release_leaves_the_disk_to_a_new_startd(submit):
    """The clause is from HTCondor's source, since no condor_submit of that release is packaged."""
    slots = [slot(name, Disk=1, CondorVersion=f"$CondorVersion: {name} $") for name in ("25.0.1", "25.12.2")]
    trial = submit(pool(slots), queue="queue 2")
    clause = '(versionGE(split(TARGET.CondorVersion)[1], "25.12.0") || (TARGET.Disk >= RequestDisk))'
    assert unparse(parse(clause)) in requirements(trial)
    assert [match.slot for match in negotiate(trial.snapshot).matches] == ["25.12.2"]
    older = replace(trial.snapshot, jobs=(), config=Config("25.0"))
    assert "versionGE" not in requirements(submit(older))


@pytest.mark.long
def test_a_real_schedd_queues_the_same_job(tmp_path):
    text = "executable = /bin/true\ntransfer_input_files = https://example.org/a\nrequest_cpus = 64\nqueue\n"
    (tmp_path / "job.sub").write_text(text)
    with WholePool({"node": ""}, "JOB_DEFAULT_REQUESTMEMORY = 77\nAPPEND_REQUIREMENTS = Healthy") as real:
        real.run("condor_submit", "-", input=text)
        before = real.capture(tmp_path / "before")
        real.run("condor_submit", "-", input=text)
        theirs = real.capture(tmp_path / "after").jobs.filter("ClusterId == 2")[0]
    trial = with_submit_file(before, tmp_path / "job.sub", theirs["Owner"])
    ours = last_job(trial)
    differing = {name for name in theirs if repr(ours.get(name)) != repr(theirs[name])}
    assert ({name for name in differing if not INCIDENTAL.fullmatch(name)}, trial.warnings) == (set(), [])
