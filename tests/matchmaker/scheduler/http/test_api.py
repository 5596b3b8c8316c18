"""Each route, on a real daemon whose slots take no job."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from classad.formats import read_file
from matchmaker.cli import main
from matchmaker.scheduler.http import limits
from tests.support.served import served
from tests.support.waiting import eventually

TRUE = "executable = /bin/true\n"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with served(tmp_path_factory.mktemp("api"), "START = false\n", SERVER_SECRET="hunter2") as daemon:
        yield daemon
    assert daemon.token not in daemon.log.read_text()
    assert daemon.read_token not in daemon.log.read_text()


@pytest.fixture(scope="module")
def api(daemon):
    with daemon.client() as client:
        yield client


def submit(api, text, **headers):
    return api.post("/v1/submissions", json={"description": TRUE + text}, headers=headers)


def cluster(api, text):
    return str(submit(api, text).raise_for_status().json()["cluster"])


def routes(api):
    paths = api.get("/openapi.json").json()["paths"]
    return [
        (method.upper(), path.format(job_id="1.0", cluster=1)) for path in paths for method in paths[path]
    ]


def test_it_listens_on_loopback_with_private_tokens(daemon):
    assert daemon.url.startswith("http://127.0.0.1:")
    assert [stat.S_IMODE((daemon.folder / name).stat().st_mode) for name in ("token", "read-token")] == [
        0o600
    ] * 2


def test_no_route_answers_without_a_token(daemon, api):
    every = [*routes(api), *(("GET", path) for path in ("/openapi.json", "/docs", "/", "/v1/jobs/"))]
    assert len(every) > 20
    wrong = [
        f"Bearer {daemon.token[:-1]}",
        f"Bearer {daemon.token}x",
        f"Basic {daemon.token}",
        "Bearer",
        b"Bearer \xff",
    ]
    with daemon.client("") as stranger:
        for method, path in every:
            for headers in [{}, *({"Authorization": value} for value in wrong)]:
                assert stranger.request(method, path, headers=headers).status_code == 401, (method, path)


def test_the_read_token_changes_nothing(daemon, api):
    with daemon.client(daemon.read_token) as reader:
        refused = {(m, path) for m, path in routes(api) if reader.request(m, path).status_code in (401, 403)}
    assert refused == {
        (m, path) for m, path in routes(api) if m == "POST" and ("actions" in path or "subm" in path)
    }


def test_the_read_token_learns_no_environment(daemon, api):
    text = (
        'environment = "KEY=s3cret"\n+Env = "OLD=s3cret$(Process)"\n+Copy = strcat(Environment, Env)\nqueue 2'
    )
    number = cluster(api, text)
    api.post("/v1/actions/remove", json={"targets": [f"{number}.1"]})
    probes = 'regexp("s3", Environment)', "size(MY.env) > 0", 'regexp("s3", Copy)', 'size(eval("Env")) > 0'
    with daemon.client(daemon.read_token) as reader:
        for client, sees in (api, True), (reader, False), (api, True):
            for path in "/v1/jobs", "/v1/history":
                for query in {}, {"format": "classad"}, {"attribute": ["ProcId", "environment", "ENV"]}:
                    page = client.get(path, params={"target": number, **query})
                    assert (len(page.json()["ads"]), "s3cret" in page.text) == (1, sees)
                for probe in probes:
                    page = client.get(path, params={"target": number, "constraint": probe})
                    assert bool(page.json()["ads"]) == sees, probe
            for proc in 0, 1:
                assert ("s3cret" in client.get(f"/v1/jobs/{number}.{proc}").raise_for_status().text) == sees
    api.post("/v1/actions/remove", json={"targets": [number]})


def test_a_retried_submission_adds_nothing(daemon, api):
    with ThreadPoolExecutor(8) as threads:
        answers = list(
            threads.map(lambda _: submit(api, "+Once = true\nqueue 2", **{"Idempotency-Key": "k"}), range(8))
        )
    assert sorted(answer.status_code for answer in answers) == [200] * 7 + [201]
    assert len({answer.json()["cluster"] for answer in answers}) == 1
    assert len(list(daemon.pool.jobs(constraint="Once"))) == 2
    assert submit(api, "queue 3", **{"Idempotency-Key": "k"}).status_code == 409


def test_pages_hold_each_chosen_job_once_even_as_jobs_leave(api):
    number = cluster(api, "queue 25")
    query = {"target": number, "constraint": "ProcId % 2 == 0", "attribute": ["procid", "Absent"], "limit": 5}
    pages = [api.get("/v1/jobs", params=query).json()]
    api.post("/v1/actions/remove", json={"targets": [f"{number}.0", f"{number}.8"]})
    while pages[-1]["next"]:
        pages.append(api.get("/v1/jobs", params=query | {"after": pages[-1]["next"]}).json())
    assert [len(page["ads"]) for page in pages] == [5, 5, 3]
    assert [ad for page in pages for ad in page["ads"]] == [{"ProcId": n} for n in range(0, 25, 2)]

    first = api.get("/v1/history", params=query | {"limit": 1}).json()
    rest = api.get("/v1/history", params=query | {"after": first["next"]}).json()
    assert (first["ads"], rest["ads"], rest["next"]) == ([{"ProcId": 8}], [{"ProcId": 0}], None)


def test_ads_are_htcondors_json_or_exact_source(api, tmp_path):
    number = cluster(
        api, '+Sum = 1 + Two\n+Text = "/Expr(1)/ é"\n+Third = 1.0 / 3\n+Real = 0.1234567890123456789\nqueue'
    )
    query = {"target": number, "attribute": ["Sum", "Text", "Real"]}
    text = api.get("/v1/jobs", params=query).text
    (tmp_path / "ads.json").write_text(text[text.index("[") : text.rindex("]") + 1])
    (ad,) = read_file(tmp_path / "ads.json")
    assert (str(ad.lookup("Sum")), ad["Text"], ad["Real"]) == (
        "1 + Two",
        "/Expr(1)/ é",
        0.1234567890123456789,
    )
    (source,) = api.get("/v1/jobs", params=query | {"format": "classad"}).json()["ads"]
    assert (source["Sum"], float(source["Real"])) == ("1 + Two", ad["Real"])


def test_actions_details_and_summaries(api):
    number = cluster(api, "batch_name = trial\nqueue 3")

    def act(action, proc, **body):
        return api.post(f"/v1/actions/{action}", json={"targets": [f"{number}.{proc}"], **body}).json()

    assert act("hold", 0, reason="for now", subcode=4) == {"done": [f"{number}.0"], "refused": {}}
    assert act("hold", 0)["refused"] == {f"{number}.0": "is already held"}
    assert act("set-attribute", 0, name="JobPrio", expression="7")["done"]
    assert not act("set-attribute", 0, name="JobStatus", expression="4")["done"]
    details = api.get(f"/v1/jobs/{number}.0").json()
    assert [details["ad"][name] for name in ("JobStatus", "HoldReasonSubCode", "JobPrio")] == [5, 4, 7]
    assert [event["kind"] for event in details["events"]] == ["SUBMIT", "HELD"]
    assert "for now" in api.get("/v1/why", params={"job": f"{number}.0"}).json()["verdict"]

    act("remove", 1)
    assert api.get(f"/v1/jobs/{number}.1").json()["in_queue"] is False
    summary = api.get(f"/v1/submissions/{number}").json()
    assert summary["name"] == "trial"
    assert {status: n for status, n in summary["jobs"].items() if n} == {"held": 1, "removed": 1, "idle": 1}
    following = int(cluster(api, "queue"))
    page = api.get("/v1/submissions", params={"after": int(number) - 1, "limit": 1}).json()
    assert page == {"submissions": [summary], "next": int(number)}
    page = api.get("/v1/submissions", params={"after": number}).json()
    assert ([entry["cluster"] for entry in page["submissions"]], page["next"]) == ([following], None)
    assert act("release", 0)["done"]


def test_metrics_are_read_by_prometheus(daemon, api):
    cluster(api, "hold = true\nqueue 2")
    cluster(api, "queue")

    def samples():
        families = text_string_to_metric_families(api.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}

    assert (
        samples()["matchmaker_jobs", "held"] == len(list(daemon.pool.jobs(constraint="JobStatus == 5"))) >= 2
    )
    assert samples()["matchmaker_slots", "Idle", "Unclaimed"] == len(api.get("/v1/slots").json()["ads"]) == 1
    eventually(lambda: samples()["matchmaker_cycle_seconds_count",] >= 1)


@pytest.mark.parametrize(
    ("body", "value"),
    [
        (
            {
                "expression": "TARGET.Memory >= RequestMemory",
                "my": "RequestMemory = 5",
                "target": '{"Memory": 8}',
            },
            "true",
        ),
        ({"expression": "time() + 1", "now": 41}, "42"),
        ({"expression": "Nothing"}, "undefined"),
        ({"expression": 'userHome("root")'}, "undefined"),
        (
            {
                "expression": "a0",
                "my": "".join(f"a{n} = a{n + 1} + 1\n" for n in range(5000)),
            },
            "error",
        ),
    ],
)
def test_evaluate(api, body, value):
    assert api.post("/v1/evaluate", json=body).json() == {"value": value}


def test_lint_finds_what_the_command_does_and_reads_nothing_of_the_servers(daemon, api):
    def findings(config, **body):
        return api.post("/v1/lint", json={"config": config, **body}).raise_for_status().json()

    private, fault = daemon.home / "private.conf", "START = TARGET.hunter2 != undefined\n"
    private.write_text(fault)
    printed = json.loads(CliRunner().invoke(main, ["lint", str(private), "--format", "json"]).stdout)
    assert findings(fault, file=str(private)) == {"failed": True, "findings": printed}
    assert "hunter2" in str(printed)
    for config in (
        f"include : {private}",
        f"include command : cat {private}",
        f"LOCAL_CONFIG_FILE = {private}",
        f"LOCAL_CONFIG_DIR = {daemon.home}",
        "START = TARGET.$ENV(SERVER_SECRET) != undefined",
    ):
        assert "hunter2" not in str(findings(config, file=str(private))), config


def test_a_submission_reads_nothing_of_the_servers(daemon, api):
    (daemon.home / "private").write_text("arguments = hunter2\n")
    for text in "arguments = $ENV(SERVER_SECRET)", "getenv = true", f"include : {daemon.home}/private":
        assert "hunter2" not in submit(api, text + "\nqueue").text
    assert submit(api, f"arguments = $(x)\nqueue x from {daemon.home}/private").status_code == 422
    assert "hunter2" not in api.get("/v1/jobs", params={"limit": 1000}).text


@pytest.mark.parametrize(
    ("method", "path", "given", "status", "cause"),
    [
        ("GET", "/v1/jobs", {"params": {"constraint": "1 +"}}, 422, "1:4"),
        (
            "GET",
            "/v1/jobs",
            {"params": {"constraint": "1" * (limits.MAX_EXPRESSION_LENGTH + 1)}},
            422,
            "8192",
        ),
        ("GET", "/v1/jobs", {"params": {"limit": limits.MAX_PAGE_SIZE + 1}}, 422, "1000"),
        ("GET", "/v1/jobs", {"params": {"constrant": "false"}}, 422, "constrant"),
        ("POST", "/v1/lint", {"json": {"config": "", "htcondor": "1.0"}}, 422, "1.0"),
        (
            "POST",
            "/v1/evaluate",
            {"content": "{}", "headers": {"Content-Type": "text/plain"}},
            422,
            "Content-Type",
        ),
        ("GET", "/v1/jobs/999.0", {}, 404, "999.0"),
        ("GET", "/v1/submissions/999", {}, 404, "999"),
        ("POST", "/v1/actions/remove", {"json": {}}, 422, "name the jobs"),
        ("POST", "/v1/actions/remove", {"json": {"target": ["1"], "constraint": "true"}}, 422, "target"),
        ("POST", "/v1/submissions", {"json": {"description": TRUE + "queue -"}}, 422, "<submit>:2"),
        (
            "POST",
            "/v1/submissions",
            {"json": {"description": TRUE + "queue", "directory": "a"}},
            422,
            "absolute",
        ),
        ("POST", "/v1/evaluate", {"content": b" " * (limits.MAX_BODY_BYTES + 1)}, 413, "limited"),
        ("POST", "/v1/evaluate", {"content": [b" " * limits.MAX_BODY_BYTES, b"{}"]}, 413, "limited"),
        ("POST", "/v1/evaluate", {"content": b"[" * 500_000}, 400, "recursion"),
        ("POST", "/v1/evaluate", {"content": json.dumps({"expression": "\ud800"})}, 400, "not JSON"),
        ("POST", "/v1/evaluate", {"json": {"expression": "1", "my": "[a=1][a=2]"}}, 422, "one ad"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_are_told_why(api, method, path, given, status, cause):
    answer = api.request(method, path, **given)
    assert answer.status_code == status
    assert cause in answer.json()["detail"]


def test_commands_print_the_same_through_a_url(daemon, monkeypatch):
    monkeypatch.chdir(daemon.home)
    (daemon.home / "job.sub").write_text(TRUE + '+Odd = {"é\\"", [a = 1.5]}\nrequest_memory = 1\nqueue 1002')
    number = daemon.command("submit", "job.sub", "-terse", remote=True).output.partition(".")[0]
    assert daemon.command("hold", number, remote=True).output == "1,002 jobs held\n"
    assert daemon.command("release", f"{number}.1", remote=True).exit_code == 0
    assert daemon.command("rm", f"{number}.2", remote=True).exit_code == 0
    assert "is now 7" in daemon.command("userprio", "-setfactor", "ann", "7", remote=True).output
    for words in (
        f"q {number}",
        f"q {number} -af ProcId JobStatus",
        f"q {number}.0 -long",
        f"history {number}",
        f"why {number}.1",
        "why 999.0",
        f"why {number}",
        "why nobody-at-all",
        f"release {number}.1",
        f"vacate {number}.1",
        "vacate -slot slot1",
        "release -slot slot1",
        "drain -check Cpus<0",
        "drain -quick elsewhere",
        "drain -cancel -request-id 7",
        "status -af Name State Cpus",
        "userprio -af Name PriorityFactor",
    ):
        near, far = (daemon.command(*words.split(), remote=remote) for remote in (False, True))
        assert near.stdout + near.stderr, words
        assert (far.exit_code, far.stdout, far.stderr) == (near.exit_code, near.stdout, near.stderr), words
    daemon.command("rm", number)


def test_a_drain_through_a_url(daemon):
    def advertised():
        return daemon.command(
            "status", "slot1", "-af", "DrainReason", "DrainingRequestId", remote=True
        ).output

    assert daemon.command("drain", "-start", "false", "-reason", "new kernel", remote=True).exit_code == 0
    eventually(lambda: "new kernel 1" in advertised())
    assert daemon.command("drain", "-cancel", "-request-id", "1", remote=True).exit_code == 0
    eventually(lambda: "new kernel" not in advertised())
