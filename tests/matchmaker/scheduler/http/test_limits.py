"""The server's limits on connections and on costly requests. It runs in a thread here, so that they can be lowered."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import pytest

from matchmaker.scheduler import Pool, Status
from matchmaker.scheduler.http import limits
from matchmaker.scheduler.http.dispatcher import Dispatcher
from matchmaker.scheduler.http.server_process import create_server
from matchmaker.scheduler.http.tokens import Tokens
from tests.support.served import RUNAWAY
from tests.support.waiting import eventually

TOKENS = Tokens(write="w" * 40, read="r" * 40)
# The middleware answers these itself, so that no worker has to start.
BAD_BODY = "POST /v1/lint HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {}\r\nContent-Length: {}\r\n\r\n?"


class Server:
    def __init__(self, folder, stack):
        self.pool = stack.enter_context(Pool(folder, create=True))
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._address, self._stack = listener.getsockname(), stack
        self.uvicorn = create_server(Dispatcher(folder), TOKENS)
        thread = threading.Thread(target=self.uvicorn.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, self.uvicorn, "should_exit", True)

    def connect(self, text=""):
        connection = self._stack.enter_context(socket.create_connection(self._address, timeout=60))
        connection.sendall(text.encode())
        return connection

    def post(self, path, body):
        """Send a request, its body once the server asks for that, and return the connection with the answer unread."""
        text = json.dumps(body)
        connection = self.connect(
            f"POST {path} HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {TOKENS.write}\r\nExpect: 100-continue\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(text)}\r\n\r\n"
        )
        assert "100" in status_line(connection)
        connection.sendall(text.encode())
        return connection

    def request(self, method, path, token=TOKENS.write, **given):
        url, headers = f"http://127.0.0.1:{self._address[1]}{path}", {"Authorization": f"Bearer {token}"}
        with httpx.Client(trust_env=False, verify=False, timeout=120) as client:
            return client.request(method, url, headers=headers, **given)

    def wait_until_it_has(self, *, requests=None, connections=None):
        state = self.uvicorn.server_state
        eventually(
            lambda: requests in (None, len(state.tasks)) and connections in (None, len(state.connections))
        )


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Gives a function that starts a server under the given limits."""

    def start(**lowered):
        for name, value in lowered.items():
            monkeypatch.setattr(limits, name, value)
        return Server(tmp_path / "pool", stack)

    with ExitStack() as stack:
        yield start


def is_closed(connection):
    with suppress(ConnectionError):
        return connection.recv(1) == b""
    return True


def status_line(connection):
    return connection.recv(4096).decode().partition("\r\n")[0]


def test_idle_connections_make_way_for_new_ones_but_push_out_no_token(start):
    server = start(MAX_ANONYMOUS_CONNECTIONS=8, MAX_HEADER_SECONDS=600)
    client = server.connect(BAD_BODY.format(TOKENS.write, 2))
    server.wait_until_it_has(requests=1)
    idle = [server.connect() for _ in range(30)]
    assert all(map(is_closed, idle[:22]))
    assert "400" in status_line(server.connect(BAD_BODY.format(TOKENS.read, 1)))
    client.sendall(b"?")
    assert "400" in status_line(client)


def test_one_token_cannot_take_the_others_connections(start):
    server = start(MAX_CONNECTIONS_PER_TOKEN=2)
    slow = [server.connect(BAD_BODY.format(TOKENS.read, 2)) for _ in range(2)]
    server.wait_until_it_has(requests=2)
    refusal = server.request("GET", "/v1/jobs", TOKENS.read)
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "5")
    assert "400" in status_line(server.connect(BAD_BODY.format(TOKENS.write, 1)))
    slow[0].close()
    server.wait_until_it_has(requests=1)
    assert "400" in status_line(server.connect(BAD_BODY.format(TOKENS.read, 1)))


def test_a_client_that_is_silent_or_trickles_is_cut_off(start):
    server = start(MAX_HEADER_SECONDS=0.2, MAX_TRANSFER_SECONDS=0.2)
    silent = server.connect()
    trickling = [
        server.connect("GET / HTTP/1.1\r\nX: "),
        server.connect(BAD_BODY.format(TOKENS.write, 10**6)),
    ]
    for connection in trickling:
        with pytest.raises(ConnectionError):
            eventually(lambda connection=connection: connection.sendall(b"x"))
    assert is_closed(silent)


@pytest.mark.long
def test_a_client_that_does_not_read_is_cut_off_but_not_while_it_waits(start):
    server = start(MAX_TRANSFER_SECONDS=0.2)  # which is less than a worker takes to start
    server.pool.submit(f"executable = /bin/true\narguments = {'x' * 500_000}\nqueue 20")
    connection = server.connect(
        f"GET /v1/jobs HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {TOKENS.read}\r\n\r\n" * 20
    )
    assert "200" in status_line(connection)
    server.wait_until_it_has(connections=0)


@pytest.mark.long
def test_a_runaway_request_is_stopped_and_holds_up_no_other_token(start):
    server = start(MAX_LANGUAGE_SECONDS=10, WORKERS_PER_TOKEN=1, MAX_WAIT_SECONDS=0.1)
    with ThreadPoolExecutor() as threads:
        runaway = threads.submit(server.request, "POST", "/v1/evaluate", TOKENS.read, json=RUNAWAY)
        server.wait_until_it_has(requests=1)
        assert "busy" in server.request("GET", "/v1/jobs", TOKENS.read).json()["detail"]
        assert server.request("GET", "/v1/jobs").status_code == 200
    assert runaway.result().status_code == 422
    assert "more than 10 s" in runaway.result().json()["detail"]
    assert server.request("GET", "/v1/jobs", TOKENS.read).status_code == 200


@pytest.mark.long
@pytest.mark.parametrize("targets", [["1"], ["1"] + ["x" * 100] * 9000], ids=["small", "large"])
def test_an_abandoned_request_is_dropped_if_it_waits_and_stopped_if_it_reads(start, targets):
    server = start(WORKERS_PER_TOKEN=1, MAX_LANGUAGE_SECONDS=100, MAX_WAIT_SECONDS=100, ABANDONED_SECONDS=0)
    server.pool.submit("executable = /bin/true\nqueue")
    server.request("GET", "/v1/jobs").raise_for_status()
    running = server.post("/v1/evaluate", RUNAWAY)
    server.wait_until_it_has(requests=1)
    waiting = server.post("/v1/actions/remove", {"targets": targets})
    server.wait_until_it_has(requests=2)
    waiting.close()
    server.wait_until_it_has(requests=1)
    running.close()
    server.wait_until_it_has(requests=0)
    assert server.request("GET", "/v1/jobs").status_code == 200
    assert server.pool.job("1.0").status is Status.IDLE


@pytest.mark.long
def test_an_abandoned_action_that_has_begun_is_carried_out(start):
    server = start(ABANDONED_SECONDS=0, WORKERS_PER_TOKEN=1, MAX_WAIT_SECONDS=0.1)
    server.pool.submit("executable = /bin/true\nqueue")
    with server.pool.transaction():
        running = server.post("/v1/actions/hold", {"targets": ["1"]})
        server.wait_until_it_has(requests=1)
        assert "busy" in server.request("GET", "/v1/jobs").json()["detail"]
        running.close()
        server.wait_until_it_has(connections=0)
    server.wait_until_it_has(requests=0)
    assert server.pool.job("1.0").status is Status.HELD


@pytest.mark.long
def test_a_runaway_constraint_is_stopped_and_changes_nothing(start, monkeypatch):
    server = start()
    attributes = "".join(f"+{line}\n" for line in RUNAWAY["my"].splitlines())
    server.pool.submit(f"executable = /bin/true\n{attributes}queue")
    # The worker starts now, so that the time is spent on the constraint.
    assert server.request("POST", "/v1/actions/remove", json={"constraint": "false"}).json()["done"] == []
    monkeypatch.setattr(limits, "MAX_REQUEST_SECONDS", 2)
    answer = server.request("POST", "/v1/actions/remove", json={"constraint": RUNAWAY["expression"]})
    assert (answer.status_code, "more than 2 s" in answer.json()["detail"]) == (504, True)
    assert server.pool.hold("1.0").done == ["1.0"]


@pytest.mark.long
def test_an_action_that_waits_for_the_lock_gives_up_before_it_is_stopped(start, monkeypatch):
    server = start()
    server.pool.submit("executable = /bin/true\nqueue")
    server.request("GET", "/v1/jobs").raise_for_status()  # the worker starts now
    monkeypatch.setattr(limits, "MAX_REQUEST_SECONDS", 8)
    with server.pool.transaction():
        answer = server.request("POST", "/v1/actions/hold", json={"targets": ["1"]})
    assert (answer.status_code, "locked" in answer.json()["detail"]) == (503, True)


@pytest.mark.long
def test_a_request_that_needs_too_much_memory_is_told_so(start):
    server = start(MAX_WORKER_BYTES=400 << 20)
    text = f"executable = /bin/true\narguments = {'x' * 500_000}$(Process)\nqueue "
    answer = server.request("POST", "/v1/submissions", json={"description": text + "5000"})
    assert (answer.status_code, "more than 400 MiB" in answer.json()["detail"]) == (504, True)
    assert server.request("POST", "/v1/submissions", json={"description": text}).json()["cluster"] == 1
