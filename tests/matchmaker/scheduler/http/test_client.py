"""Tokens, addresses, and the client against a fake server that misbehaves."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from classad.errors import InputError
from matchmaker.scheduler import Ad
from matchmaker.scheduler.http import RemotePool, ServerError, client, limits
from matchmaker.scheduler.http.pagination import paginate
from matchmaker.scheduler.http.schemas import ListQuery
from matchmaker.scheduler.http.server import parse_address
from matchmaker.scheduler.http.tokens import Access, Tokens, read_token

TOKEN = "t" * 40


def test_tokens_are_kept_and_never_shown(tmp_path):
    tokens = Tokens.of_pool(tmp_path)
    assert Tokens.of_pool(tmp_path) == tokens
    assert sorted(path.name for path in tmp_path.iterdir()) == ["read-token", "token"]
    assert [tokens.access(text.encode()) for text in (tokens.write, tokens.read, "")] == [
        Access.WRITE,
        Access.READ,
        Access.NONE,
    ]
    assert tokens.write not in repr(tokens)


@pytest.mark.parametrize(("text", "mode", "cause"), [("", 0o600, "32 to 512"), (TOKEN, 0o644, "other users")])
def test_a_weak_token_is_refused(tmp_path, text, mode, cause):
    (tmp_path / "token").write_text(text)
    (tmp_path / "token").chmod(mode)
    with pytest.raises(InputError, match=cause):
        Tokens.of_pool(tmp_path)


def test_a_token_file_may_have_a_bom_and_crlf(tmp_path):
    (tmp_path / "token").write_bytes(f"\ufeff{TOKEN}\r\n\r\n".encode())
    assert read_token(tmp_path / "token") == TOKEN


def test_an_address_with_no_host_is_loopback():
    assert [parse_address(text) for text in ("80", ":80", "[::1]:80")] == [
        *[("127.0.0.1", 80)] * 2,
        ("::1", 80),
    ]
    for text in "localhost", "65536", "::1:80":
        with pytest.raises(InputError, match="HOST:PORT"):
            parse_address(text)


@pytest.mark.parametrize(
    "url", ["localhost:1", "file:///x", "http://", "http://h:x", "http://u:p@h", "http://h/a b"]
)
def test_a_bad_url_is_refused_before_any_call(url):
    with pytest.raises(InputError, match="expected a URL"):
        RemotePool(url, TOKEN)


def test_a_scan_that_runs_out_of_time_says_where_to_go_on(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SCAN_SECONDS", -1)
    answer = paginate(
        [Ad({"Name": "a"}), Ad({"Name": "b"})], ListQuery(constraint="false"), lambda ad: ad.text("Name")
    )
    assert json.loads(answer.body) == {"ads": [], "next": "a"}


def test_a_page_ends_once_it_is_large(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PAGE_BYTES", 20)
    answer = paginate([Ad({"Name": name}) for name in "abc"], ListQuery(), lambda ad: ad.text("Name"))
    assert json.loads(answer.body) == {"ads": [{"Name": "a"}, {"Name": "b"}], "next": "b"}


@pytest.fixture
def fake_server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.keys.append(self.headers["Idempotency-Key"])
            if status := server.statuses.pop(0):
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                submitted = {"cluster": 4, "jobs": 1, "repeated": True, "warnings": []}
                body = submitted if status < 500 else {"detail": f"status {status}"}
                self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.keys, server.pool = [], RemotePool(f"http://127.0.0.1:{server.server_port}", TOKEN)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("status", [None, 504])
def test_a_submission_whose_outcome_is_unknown_is_repeated_under_the_same_key(fake_server, status):
    fake_server.statuses = [status, 200]
    assert fake_server.pool.submit("queue")[:3] == (4, 1, False)
    first, second = fake_server.keys
    assert first == second is not None


def test_a_busy_server_does_not_hide_that_an_earlier_try_may_have_succeeded(fake_server, monkeypatch):
    monkeypatch.setattr(client, "_SUBMIT_RETRY_DELAYS", (0, 0))
    fake_server.statuses = [504, 503, 503]
    with pytest.raises(ServerError, match="status 504"):
        fake_server.pool.submit("queue")


def test_an_action_whose_answer_is_lost_says_so(fake_server):
    fake_server.statuses = [None]
    with pytest.raises(ServerError, match="may or may not"):
        fake_server.pool.hold("1")


def test_a_redirect_is_not_followed(fake_server):
    fake_server.statuses = [307]
    with pytest.raises(ServerError, match="HTTP 307"):
        fake_server.pool.submit("queue")
    assert len(fake_server.keys) == 1
