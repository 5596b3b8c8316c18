"""Secrets do not reach a snapshot's folder, and what does reach it still matches."""

import pytest

from classad import ExprTree, parseOne
from matchmaker import Snapshot, negotiate
from matchmaker.snapshot.redaction import Redactor

SECRETS = r"""
Source = "https://ann:hunter2@files.example.org/in.dat"
Source = "https://ann:p@ss/hunter2@files.example.org/in.dat"
Repository = "git+https://hunter2@git.example.org/x.git"
TransferInput = "a.txt, s3://ann:hunter2@bucket/b, c.txt"
TransferInput = "https://b.example.org/x?X-Amz-Date=1&X-Amz-Signature=hunter2,c.txt"
OutputDestination = "https://a.example.org/c?sv=2020&se=1&anything=hunter2"
OutputRemaps = "a = https://a.example.org/#access=hunter2; b = c"
Link = "https://a.example.org/x?hunter2hunter2hunter2"
HoldReason = "Transfer failed: GET davs://ann:hunter2@h:443/x gave 403"
Url = strcat("https://ann:hunter2@h/", ProcId)
Mirrors = { "ftp://h/x","ftp://ann:hunter2@h/x" }
TransferInputStats = [ Last = [ TransferUrl = "https://h/x?authz=hunter2" ] ]
Env = "hunter2"
Environment = "A=1 B=hunter2"
remote_Environment = "KEY=hunter2"
remote_remote_Env = "a=hunter2"
orig_environment = "a=hunter2"
MATCH_EXP_Environment = "a=hunter2"
SUBMIT_Environment = "a=hunter2"
MyEnvVars = "a=hunter2"
SavedEnv = { "a=hunter2" }
Whatever = "HOME=/home/ann DB=hunter2"
Whatever = "DB=hunter2"
Whatever = { "DB=hunter2" }
Whatever = strcat("A=1 DB=hunter2 N=",ProcId)
Settings = [ Environment = "a=hunter2"; Size = 1 ]
Settings = [ Env = [ DB = "hunter2" ] ]
Settings = [ Db = [ Password = "hunter2" ] ]
EC2UserData = "#!/bin/sh\necho hunter2"
EC2SecretAccessKey = "hunter2"
EC2AccessKeyId = "hunter2"
EC2SessionToken = "hunter2"
GceMetadata = "startup-script=hunter2"
AzureCustomData = "hunter2"
AzureAdminKey = "hunter2"
MyProxyPassword = "hunter2"
db_pass = "hunter2"
API_KEY = "hunter2"
Tokens = { "hunter2","hunter2" }
MachineAttrToken0 = "hunter2"
'odd password' = "hunter2"
ClaimId = "<127.0.0.1:9>#1#2#hunter2"
ChildClaimIds = { "hunter2" }
Capability = "hunter2"
TransferKey = "hunter2"
_condor_PrivRemoteAdminCapability = "hunter2"
Note = "<127.0.0.1:9>#1#2#[Encryption=\"YES\";]hunter2"
Args = "--user ann --password hunter2 in.dat"
Args = "--api-key=hunter2"
Arguments = "run --db-password 'two hunter2' x"
Arguments = "-e AWS_SECRET_ACCESS_KEY=hunter2"
Arguments = "-H 'Authorization: Bearer hunter2' x"
Arguments = "curl -u ann:hunter2 x"
Options = "{\"token\": \"hunter2\"}"
Options = "Server=db;Uid=ann;Pwd=hunter2;"
Options = "user: ann\npassword: hunter2"
Database = "ann:hunter2@tcp(db:3306)/x"
Boot = "#cloud-config\nruncmd: [login hunter2]"
Blob = "eyJhbGciOiJIUzI1NiJ9.hunter2.c2ln"
Blob = "-----BEGIN OPENSSH PRIVATE KEY----- hunter2"
Blob = "ghp_hunter2hunter2hunter2"
Start = TARGET.Password =?= "hunter2"
Password = "hunter2" +
"""
HARMLESS = r"""
Requirements = (TARGET.Arch == "X86_64") && regexp("^https?://.*?x(?=y)",Url) && KeyboardIdle > 60
Requirements = stringListMember("AF3=/data",TARGET.SharedDatasets)
ContainerImage = "docker://ubuntu@sha256:0123"
ContainerImage = "docker://ubuntu:22.04@sha256:0123"
ContainerImage = "ubuntu:22.04@sha256:0123"
ConcurrencyLimits = "sw_token:2, db:1"
Source = "https://files.example.org:8443/a@b/in.dat"
TransferInput = "osdf:///ospool/data?recursive, https://h/x"
MyAddress = "<127.0.0.1:9618?addrs=127.0.0.1-9618&alias=a.example.org&sock=startd_1>"
GlobalJobId = "ap@host#1.0#1783286400"
GPUs_GPU_a0 = [ Id = "GPU-a0"; Capability = 8.0 ]
RequireGPUs = Capability >= 7.5
Capability = 8.0
CondaEnv = "py3"
conda_env = "py3"
AuthTokenSubject = "ann"
SendCredential = true
x509userproxysubject = "/DC=org/CN=Ann"
Subject = "CN=Ann,O=Example"
HookKeyword = "FETCH"
Args = "--input data.txt --monkey=3 --tokens-per-batch 5 --user 1000:1000"
EC2UserDataFile = "/home/ann/init.sh"
"""


def redacted(line, are_jobs=True):
    return b"".join(Redactor().ads([f"{line}\n".encode()], are_jobs=are_jobs)).decode()


@pytest.mark.parametrize("line", SECRETS.strip().splitlines())
def test_a_secret_goes_and_the_ad_still_parses(line, tmp_path):
    text = redacted(line)
    assert "hunter2" not in text
    (tmp_path / "slots.ads").write_text(f'Name = "a"\n{text}')
    (tmp_path / "jobs.ads").touch()
    assert Snapshot.read(tmp_path).slots[0]["Name"] == "a"


@pytest.mark.parametrize("line", HARMLESS.strip().splitlines())
def test_what_only_looks_like_a_secret_stays(line):
    assert redacted(line) == f"{line}\n"


def test_the_rest_of_a_string_stays():
    ad = parseOne(redacted('TransferInput = "a.txt,https://ann:hunter2@h/b?sig=hunter2,c.txt"'))
    first, url, last = ad["TransferInput"].split(",")
    assert (first, last, url[:17], url.count("@h/b?redacted-")) == ("a.txt", "c.txt", "https://redacted-", 1)


def test_a_machine_may_advertise_an_environment():
    assert redacted('Environment = "production"', are_jobs=False) == 'Environment = "production"\n'


def test_a_machines_setting_stays_and_its_copy_of_a_jobs_goes(tmp_path):
    slot = {"Name": "a", "SharedDatasets": "AF3=/data", "Setup": "DB=hunter2"}
    Snapshot([slot], [{"ClusterId": 1, "ProcId": 0, "Setup": "DB=hunter2"}]).write(tmp_path / "out")
    again = Snapshot.read(tmp_path / "out")
    assert again.slots[0]["SharedDatasets"] == "AF3=/data"
    assert again.slots[0]["Setup"] == again.jobs[0]["Setup"] != "DB=hunter2"


def test_a_stand_in_cannot_be_found_by_guessing():
    assert redacted('Password = "hunter2"') != redacted('Password = "hunter2"')


def test_a_written_snapshot_has_no_secret_and_matches_as_before(tmp_path):
    slot = {"Name": "a", "Requirements": ExprTree('TARGET.Password == "HUNTER2"')}
    job = {"ClusterId": 1, "Owner": "ann", "Requirements": True}
    jobs = [job | {"ProcId": 0, "Password": "wrong"}, job | {"ProcId": 1, "Password": "hunter2"}]
    config = """
        MY_TOKEN = hunter2
        HOOK = /bin/fetch https://ann:hunter2@h/x
        NEGOTIATOR_JOB_CONSTRAINT = Password != "" && (Password == "hunter2" || ProcId == 0)
    """
    snapshot = Snapshot([slot], jobs, config=config)
    snapshot.write(tmp_path / "out")
    assert not [path for path in (tmp_path / "out").iterdir() if "hunter2" in path.read_text().lower()]
    for each in (snapshot, Snapshot.read(tmp_path / "out")):
        assert [match.job for match in negotiate(each).matches] == ["1.1"]


def test_a_snapshot_says_when_an_expression_reads_what_was_taken_out(tmp_path):
    slot = {"Name": "a", "Requirements": ExprTree('regexp("SITE=a", TARGET.Environment)')}
    job = {"ClusterId": 1, "ProcId": 0, "Environment": "SITE=a", "Url": "s3://a:b@c", "Password": "x"}
    Snapshot([slot], [job], config='SYSTEM_PERIODIC_HOLD = regexp(":b", Url)').write(tmp_path / "out")
    (warning,) = Snapshot.read(tmp_path / "out").warnings
    assert warning.startswith("Secrets were taken out of Environment, Url. ")
