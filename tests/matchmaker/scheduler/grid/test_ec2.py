"""What is particular to EC2: against moto, and against botocore's stubs for what moto does not imitate."""

import base64
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from botocore.stub import ANY, Stubber

from classad import ClassAd, InputError
from matchmaker.scheduler import Pool, Refused, Status
from matchmaker.scheduler.grid import GridManager, Rejected, ec2_client
from matchmaker.scheduler.grid.ec2 import NAME_TAG, Ec2
from matchmaker.scheduler.grid.registry import resource_of
from matchmaker.scheduler.storage import RecordKind
from matchmaker.scheduler.submit import Submitter
from tests.support.grid_jobs import daemon_beside, has_status, is_gone, remote_id
from tests.support.htcondor import htcondor_bin
from tests.support.remotes import imitated_ec2
from tests.support.remotes.ec2 import KEY_ID, NO_METADATA, SECRET, write_keys

URL = "http://127.0.0.1:1/"  # nothing listens there, and a stub answers first
JOB = f"""universe = grid
grid_resource = ec2 {URL}
executable = worker
ec2_access_key_id = id
ec2_secret_access_key = secret
ec2_ami_id = ami-1
"""
DELAY = 30


class Stubbed:
    """A pool with one job, and a manager on a virtual clock whose every call to EC2 must have been foretold."""

    def __init__(self, pool, keys):
        self.pool = pool
        pool.submit(JOB + "ec2_user_data = hunter2\nqueue")
        self._client = ec2_client.Ec2Client(URL, *keys, timeout=1)
        self._client._keys, self._client._client = (
            (KEY_ID, SECRET),
            ec2_client._new_client(URL, 1, KEY_ID, SECRET),
        )
        self._stubber = Stubber(self._client._client)
        self._stubber.activate()
        self.restart()

    @property
    def job(self):
        return self.pool.job("1.0")

    def restart(self):
        self.manager = GridManager(
            self.pool, resource_of(self.job), Ec2(self._client, DELAY, self.pool.clock)
        )

    def step(self, *calls, after=10):
        """Each call is an operation, an answer or an error, and perhaps the parameters that it must have."""
        for operation, answer, *parameters in calls:
            if isinstance(answer, tuple):
                self._stubber.add_client_error(
                    operation, *answer, expected_params=next(iter(parameters), None)
                )
            else:
                self._stubber.add_response(operation, answer, *parameters)
        self.pool.clock.now += after
        self.manager.step()
        self._stubber.assert_no_pending_responses()
        assert "Unexpected API Call" not in self.job.text("GridError") and "stub" not in self.job.text(
            "GridError"
        )
        return self.job

    def listing(self, state, reason=None, name=None, **more):
        tags = [{"Key": NAME_TAG, "Value": name or self.job["GridJobName"]}]
        instance = {"InstanceId": "i-1", "State": {"Name": state}, "Tags": tags}
        instance |= (
            {"StateReason": {"Code": reason, "Message": f"{reason}: as EC2 puts it"}} if reason else {}
        )
        return "describe_instances", {"Reservations": [{"Instances": [instance]}], **more}


NOTHING = "describe_instances", {"Reservations": []}
CREATED = "run_instances", {"Instances": [{"InstanceId": "i-1"}]}
LOST_ANSWER = "run_instances", ("InternalError", "try again", 500)
TERMINATED = "terminate_instances", {}, {"InstanceIds": ["i-1"]}
NOT_BY_ID = *NOTHING, {"Filters": [{"Name": "instance-id", "Values": ["i-1"]}], "MaxResults": 1000}
THROTTLED = "RequestLimitExceeded", "Request limit exceeded.", 503


@pytest.fixture
def pool(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in NO_METADATA.items():
        monkeypatch.setenv(name, value)
    write_keys(tmp_path)
    with Pool(tmp_path / "pool", create=True, clock=SimpleNamespace(now=1e9)) as pool:
        yield pool


@pytest.fixture
def ec2(pool, tmp_path):
    return Stubbed(pool, write_keys(tmp_path))


def test_a_call_whose_answer_was_lost_is_repeated_with_its_token(ec2):
    name = ec2.step(NOTHING, LOST_ANSWER)["GridJobName"]
    ec2.restart()
    others = dict.fromkeys(("ImageId", "UserData", "TagSpecifications"), ANY)
    same = others | {
        "ClientToken": name,
        "MinCount": 1,
        "MaxCount": 1,
        "InstanceInitiatedShutdownBehavior": "terminate",
    }
    assert remote_id(ec2.step(NOTHING, (*CREATED, same))) == "i-1" and len(name) <= 64


def test_a_job_that_was_edited_meanwhile_waits_for_the_instance_that_it_has(ec2):
    ec2.step(NOTHING, LOST_ANSWER)
    assert (
        ec2.step(NOTHING, ("run_instances", ("IdempotentParameterMismatch", "", 400))).status is Status.IDLE
    )
    assert remote_id(ec2.step(ec2.listing("running"))) == "i-1"


def test_an_instance_that_ended_before_its_id_was_stored_is_not_made_again(ec2):
    ec2.step(NOTHING, LOST_ANSWER)
    ended = ec2.listing("terminated", "Client.InstanceInitiatedShutdown")
    ec2.step(ended)
    assert ec2.step(ended).status is Status.COMPLETED


@pytest.mark.parametrize("creation", [CREATED, LOST_ANSWER])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_removal_waits_for_an_instance_that_is_not_listed_yet(ec2, creation, restarts):
    ec2.step(NOTHING, creation)
    ec2.pool.remove("1.0")
    if restarts:
        ec2.restart()
    assert not ec2.step(NOTHING, *[NOT_BY_ID] * (creation is CREATED)).gone
    assert not ec2.step(ec2.listing("pending"), TERMINATED).gone
    assert "GridError" not in ec2.step(ec2.listing("shutting-down"))
    assert ec2.step(ec2.listing("terminated")).gone


def test_an_instance_that_is_listed_later_still_is_terminated_by_whichever_daemon_sees_it(ec2):
    ec2.step(NOTHING, LOST_ANSWER)
    late = ec2.listing("running")
    ec2.pool.remove("1.0")
    assert ec2.step(NOTHING, after=DELAY).gone
    ec2.restart()
    ec2.step(("describe_instances", ("Unavailable", "", 503)), after=3600)
    ec2.step(late, TERMINATED)
    ec2.step(ec2.listing("running", name="mm-another0-1.0-00000000"), after=300)
    assert ec2.manager.is_done and ec2.pool.store.records(RecordKind.GRID) == {}


def test_every_page_is_read_and_half_a_listing_counts_for_nothing(ec2):
    ec2.step(NOTHING, CREATED)
    first = "describe_instances", {"Reservations": [], "NextToken": "more"}
    following = {"Filters": ANY, "MaxResults": 1000, "NextToken": "more"}
    assert ec2.step(first, (*ec2.listing("running"), following)).status is Status.RUNNING
    ec2.pool.remove("1.0")
    assert not ec2.step(first, ("describe_instances", ("InternalError", "", 500))).gone


def test_a_throttled_call_is_repeated_after_growing_pauses_and_holds_no_job(ec2, monkeypatch):
    pauses = []
    monkeypatch.setattr(ec2_client.time, "sleep", pauses.append)
    job = ec2.step(NOTHING, *[("run_instances", THROTTLED)] * 5)
    assert (job.status, job["GridError"]) == (Status.IDLE, "RequestLimitExceeded: Request limit exceeded.")
    assert len(pauses) == 4 and pauses == sorted(pauses)
    assert "GridError" not in ec2.step(("describe_instances", THROTTLED), NOTHING, CREATED)


def test_a_job_waits_for_capacity(ec2):
    job = ec2.step(NOTHING, ("run_instances", ("InsufficientInstanceCapacity", "none now", 500)))
    assert job.status is Status.IDLE and "none now" in job["GridError"]


@pytest.mark.parametrize(
    ("state", "reason", "then"),
    [("terminated", "Server.InternalError", []), ("stopped", "Server.ScheduledStop", [TERMINATED])],
)
def test_an_instance_that_ec2_itself_ends_holds_its_job(ec2, state, reason, then):
    ec2.step(NOTHING, CREATED)
    job = ec2.step(ec2.listing(state, reason), *then)
    assert job.status is Status.HELD and f"{reason}: as EC2 puts it" in job["HoldReason"]


def test_refused_keys_hold_a_new_job_and_no_error_repeats_a_secret(ec2):
    job = ec2.step(("describe_instances", ("AuthFailure", f"{KEY_ID} with {SECRET}", 401)))
    assert job["HoldReason"].endswith("AuthFailure: ... with ...")
    ec2.pool.release("1.0")
    echo = f"bad {base64.b64encode(b'hunter2').decode()}"
    assert ec2.step(NOTHING, ("run_instances", ("InvalidUserData.Malformed", echo, 400)))[
        "HoldReason"
    ].endswith("bad ...")


def test_a_key_file_that_goes_missing_does_not_lose_a_running_job(ec2, tmp_path):
    ec2.step(NOTHING, CREATED)
    ec2.step(ec2.listing("running"))
    (tmp_path / "secret").unlink()
    job = ec2.step(after=3600)
    assert job.status is Status.RUNNING and "cannot read the key file" in job["GridError"]
    (tmp_path / "secret").write_bytes(f"{SECRET}\r\n".encode("utf-8-sig"))
    assert "GridError" not in ec2.step(ec2.listing("running"))
    with pytest.raises(Refused), ec2.pool.transaction() as queue:
        queue.set_attribute(ec2.job, "EC2AccessKeyId", "/another/account")


@pytest.mark.parametrize(
    ("url", "region"),
    [
        ("https://ec2.eu-west-2.amazonaws.com/", "eu-west-2"),
        ("https://ec2.us-gov-east-1.api.aws", "us-gov-east-1"),
        (URL, "us-east-1"),
    ],
)
def test_the_region_is_read_from_the_url(url, region):
    assert ec2_client.region_of(url) == region


def test_a_client_heeds_only_its_url_and_its_keys(monkeypatch):
    monkeypatch.setattr(
        "botocore.utils.IMDSRegionProvider.provide", lambda _: pytest.fail("it asks for metadata")
    )
    others = {"AWS_PROFILE": "absent", "AWS_ENDPOINT_URL": URL + "other", "AWS_SESSION_TOKEN": "other"}
    others |= {"AWS_ACCESS_KEY_ID": "other", "AWS_DEFAULT_REGION": "other", "AWS_USE_FIPS_ENDPOINT": "true"}
    others |= {"AWS_DEFAULTS_MODE": "auto", "HTTP_PROXY": URL, "HTTPS_PROXY": URL}
    for name, value in (others | NO_METADATA).items():
        monkeypatch.setenv(name, value)
    client, sent = ec2_client._new_client(URL, 1, KEY_ID, SECRET), []

    def intercept(request, **_):
        sent.append(request)
        raise KeyboardInterrupt  # before anything leaves this process

    client.meta.events.register("before-send", intercept)
    with pytest.raises(KeyboardInterrupt):
        client.describe_instances()
    assert sent[0].url == URL and "X-Amz-Security-Token" not in sent[0].headers
    assert re.search(rf"Credential={KEY_ID}/\d+/us-east-1/ec2/", sent[0].headers["Authorization"].decode())
    assert client._endpoint.http_session._proxy_config.proxy_url_for(URL) is None


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("grid_resource = ec2", "`ec2 https://HOST`"),
        ("grid_resource = ec2 https://me:secret@host/", "`ec2 https://HOST`"),
        ("ec2_ami_id =", "needs ec2_ami_id"),
        (f"ec2_secret_access_key = {SECRET}", "must name a file"),
        ("ec2_user_data_file = .", "must name a file"),
        ("ec2_access_key_id = FROM INSTANCE", "only from files"),
        ("ec2_spot_price = 0.1", "not supported"),
        (f"ec2_user_data = {'x' * 17000}", "16,384 bytes"),
        ("+EC2UserData = 1", "cannot set it"),
    ],
    ids=lambda text: text[:30],
)
def test_a_submit_file_that_cannot_work_is_refused(pool, line, cause):
    with pytest.raises(InputError, match=cause) as error:
        pool.submit(f"{JOB}{line}\nqueue")
    assert SECRET not in str(error.value)


def submit_isolated(pool, folder, secret):
    pool.submit(f"{JOB}ec2_secret_access_key = {secret}\nqueue", submitter=Submitter.isolated(folder))


@pytest.mark.parametrize(
    "name", ["secret", "missing", "/home/alice/projects/optics/keys/awskeys", "./" + "AB12" * 5]
)
def test_an_isolated_submitters_files_are_not_looked_for(pool, tmp_path, name):
    submit_isolated(pool, tmp_path, name)
    assert [job["EC2SecretAccessKey"] for job in pool.jobs()] == [str(tmp_path / name)]


@pytest.mark.parametrize("key", [SECRET, KEY_ID, "/aB3+" * 8 + " # mine", "ab12" * 8])
def test_an_isolated_submitters_key_is_not_taken_for_a_file(pool, tmp_path, key):
    with pytest.raises(InputError, match="looks like a key") as error:
        submit_isolated(pool, tmp_path, key)
    assert key not in str(error.value)


MORE = """ec2_instance_type = t3.small
ec2_user_data_file = data
ec2_tag_names = CostCentre
ec2_tag_costcentre = physics $(Process)
ec2_tag_Team = a b
ec2_availability_zone = us-east-1b
"""


def test_the_ad_is_condor_submits(pool, tmp_path):
    (tmp_path / "data").touch()
    text = f"{JOB}{MORE}ec2_keypair = k\nec2_security_ids = sg-1, sg-2\n"
    text += "ec2_vpc_subnet = s\nec2_iam_profile_arn = a\nqueue\n"
    command = [htcondor_bin() / "condor_submit", "-dry-run", "-", "-"]
    printed = subprocess.check_output(command, input=text, text=True, env={"CONDOR_CONFIG": "ONLY_ENV"})
    real = ClassAd("[" + ";".join(line for line in printed.splitlines() if "=" in line) + "]")
    ours = pool.job(pool.submit(text).ids[0]).to_classad()

    def of_ec2(ad):
        return {name.lower(): ad[name] for name in ad if name.lower().startswith(("ec2", "grid", "cmd"))}

    assert of_ec2(ours) == of_ec2(real)


@pytest.mark.long
def test_type_tags_and_user_data_reach_the_instance_and_no_secret_is_shown(tmp_path):
    with imitated_ec2(tmp_path) as cloud, daemon_beside(cloud, tmp_path) as daemon:
        (tmp_path / "data").write_bytes(b"\xff from a file")
        text = f"{cloud.job()}{MORE}ec2_user_data = hunter$(Process)\nlog = events\nqueue 2"
        daemon.submit(text)
        jobs = [daemon.wait_for(job_id, has_status(Status.RUNNING)) for job_id in ("1.0", "1.1")]
        instance = cloud.instances()[there := jobs[1]["EC2InstanceName"]]
        assert (instance["InstanceType"], instance["Placement"]["AvailabilityZone"]) == (
            "t3.small",
            "us-east-1b",
        )
        assert jobs[1]["EC2RemoteVirtualMachineName"] == instance["PublicDnsName"]
        tags = {"CostCentre": "physics 1", "Team": "a b", "Name": "worker", NAME_TAG: jobs[1]["GridJobName"]}
        assert {tag["Key"]: tag["Value"] for tag in instance["Tags"]} == tags
        data = cloud.call("describe_instance_attribute", InstanceId=there, Attribute="userData")["UserData"][
            "Value"
        ]
        assert base64.b64decode(data) == b"hunter1\xff from a file"

        (tmp_path / "job.sub").write_text(f"initialdir = {tmp_path}\n{text}")
        daemon.pool.snapshot().write(tmp_path / "snapshot")
        shown = (
            daemon.command("q", "-long").output
            + daemon.command("submit", tmp_path / "job.sub", "-dry-run", "-").output
        )
        assert shown.count("EC2AmiID") == 4
        for path in daemon.log, tmp_path / "events", *tmp_path.glob("snapshot/*.ads"):
            shown += path.read_text()
        assert [secret for secret in ("hunter", "from a file", KEY_ID, SECRET) if secret in shown] == []

        daemon.pool.remove("1")
        daemon.wait_for("1.0", is_gone), daemon.wait_for("1.1", is_gone)
        assert daemon.pool.store.records(RecordKind.USER_DATA) == {}


@pytest.mark.long
def test_no_instance_is_lost_with_its_tag_nor_ended_by_another_accounts_manager(tmp_path):
    with imitated_ec2(tmp_path) as cloud, daemon_beside(cloud, tmp_path) as daemon:
        (tmp_path / "copy").write_text(KEY_ID)
        ids = [daemon.submit(f"{cloud.job()}ec2_access_key_id = {file}\nqueue") for file in ("id", "copy")]
        there = [remote_id(daemon.wait_for(job_id, has_status(Status.RUNNING))) for job_id in ids]
        cloud.call("delete_tags", Resources=there[:1], Tags=[{"Key": NAME_TAG}])
        # This takes several surveys.
        daemon.wait_for(daemon.submit(cloud.job() + "queue"), has_status(Status.RUNNING))
        assert daemon.pool.job(ids[0]).status is Status.RUNNING and cloud.alive() > set(there)
        daemon.pool.remove(ids[0])
        daemon.wait_for(ids[0], is_gone)
        assert cloud.alive() & set(there) == {there[1]}


@pytest.mark.long
def test_a_daemon_that_ends_at_once_still_terminates_what_was_left_behind(tmp_path):
    with imitated_ec2(tmp_path) as cloud, daemon_beside(cloud, tmp_path) as daemon:
        daemon.wait_for(job_id := daemon.submit(cloud.job() + "queue"), has_status(Status.RUNNING))
        daemon.stop()
        daemon.command("rm", job_id), daemon.command("rm", "-forcex", job_id)
        assert len(cloud.alive()) == 1
        subprocess.run(
            [sys.executable, "-m", "matchmaker", "run", "--pool", daemon.folder, "--until-empty"], check=True
        )
        assert cloud.alive() == set()


def test_a_job_that_gets_no_answer_delays_no_other(ec2):
    ec2.step(NOTHING, LOST_ANSWER)
    ec2.pool.submit(JOB + "queue")
    ec2.step(NOTHING, CREATED, LOST_ANSWER)
    running = ec2.listing("running", name=ec2.pool.job("2.0")["GridJobName"])
    ec2.pool.remove("2.0")
    ec2.step(running, TERMINATED, LOST_ANSWER)


def test_text_that_cannot_be_sent_is_refused_and_not_taken_for_an_outage(pool, tmp_path):
    with pytest.raises(Rejected, match="can't encode"):
        ec2_client.Ec2Client(URL, *write_keys(tmp_path), timeout=1).call(
            "run_instances", ImageId="\udce9", MinCount=1, MaxCount=1
        )


def test_user_data_is_in_no_ad_of_a_cluster_of_several_universes(pool):
    pool.submit(f"executable = /bin/true\nqueue\n{JOB}ec2_user_data = hunter2\nqueue")
    assert "hunter2" not in str([job.to_classad() for job in pool.jobs()])
    assert pool.store.records(RecordKind.USER_DATA) == {"1.1": "hunter2"}
