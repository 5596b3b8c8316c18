"""The server as a process apart from the daemon."""

import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from matchmaker.scheduler import Status
from matchmaker.scheduler.http import RemotePool, read_token
from tests.support.served import RUNAWAY, served
from tests.support.waiting import eventually

pytestmark = pytest.mark.long


def status_of(pid):
    """Return the fields of a process's `stat` from its state on, or none if it has gone."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return []


def children(pid):
    return [
        int(path.name) for path in Path("/proc").glob("[0-9]*") if status_of(path.name)[1:2] == [str(pid)]
    ]


def has_ended(pid):
    status = status_of(pid)
    return not status or (status[0], status[17]) == (
        "Z",
        "1",
    )  # its files stay open until its last thread ends


def open_files(pid):
    return [str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir()]


def start_runaway(daemon, api, threads):
    """Return the ids of the server and of its worker, once that is deep in a request."""
    api.get("/v1/jobs").raise_for_status()
    (server,) = children(daemon.process.pid)
    (worker,) = children(server)
    ticks = int(status_of(worker)[11])
    threads.submit(api.post, "/v1/evaluate", json=RUNAWAY)
    eventually(lambda: int(status_of(worker)[11]) > ticks + 30)
    return server, worker


def test_jobs_run_beside_more_idle_connections_than_the_daemon_or_the_server_may_have_files(tmp_path):
    with served(tmp_path, open_files=(300, 300)) as daemon, ExitStack() as stack:
        for _ in range(600):
            stack.enter_context(daemon.connect())
        with daemon.client() as api:
            api.post(
                "/v1/submissions", json={"description": "executable = /bin/true\nqueue"}
            ).raise_for_status()
        assert daemon.wait_for("1.0", lambda job: job.gone).status is Status.COMPLETED
        assert not daemon.pool.slots(constraint="SlotBrokenReason =!= undefined")
        assert "Too many open files" not in daemon.log.read_text()


def test_hundreds_of_clients_wait_their_turn_under_a_low_soft_limit_on_files(tmp_path):
    with served(tmp_path, open_files=(256, 1024)) as daemon, ExitStack() as stack:
        request = f"GET /v1/jobs HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {daemon.read_token}\r\n\r\n"
        clients = []
        for _ in range(250):
            clients.append(stack.enter_context(daemon.connect()))
            clients[-1].sendall(request.encode())
        assert {client.recv(4096).split()[1] for client in clients} == {b"200"}


def test_the_server_has_a_lower_priority_and_nothing_of_the_daemons_and_is_restarted(tmp_path):
    with served(tmp_path) as daemon, daemon.client() as api, ThreadPoolExecutor() as threads:
        server, worker = start_runaway(daemon, api, threads)
        assert not [name for name in open_files(server) if name.startswith(str(daemon.folder))]
        priority = [os.getpriority(os.PRIO_PROCESS, pid) for pid in (daemon.process.pid, server, worker)]
        assert priority[1:] == [min(19, priority[0] + 5)] * 2
        os.kill(server, signal.SIGKILL)
        eventually(lambda: has_ended(worker))
        with daemon.client() as later:
            assert later.get("/metrics").status_code == 200
        assert "the HTTP server ended with status -9" in daemon.log.read_text()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_the_server_and_a_busy_worker_end_with_the_daemon(tmp_path, number):
    with served(tmp_path) as daemon, daemon.client() as api, ThreadPoolExecutor() as threads:
        processes = start_runaway(daemon, api, threads)
        daemon.process.send_signal(number)
        daemon.process.wait(60)
        eventually(lambda: all(map(has_ended, processes)))
        with pytest.raises(ConnectionRefusedError):
            daemon.connect()


def test_a_submission_whose_worker_dies_after_the_commit_is_reported_and_queued_once(tmp_path):
    with served(tmp_path) as daemon, ThreadPoolExecutor() as threads:
        pool = RemotePool(daemon.url, daemon.token)
        assert list(pool.jobs()) == []
        (server,) = children(daemon.process.pid)
        (worker,) = children(server)
        text = f"executable = /bin/true\nhold = true\nlog = {tmp_path}/log\nqueue 20000"
        submission = threads.submit(pool.submit, text)
        eventually((tmp_path / "log").exists)  # which is written after the commit
        os.kill(worker, signal.SIGKILL)
        assert submission.result()[:2] == (1, 20000)
        assert list(daemon.pool.jobs(2)) == []


def test_a_stalled_log_holds_up_no_request_and_gets_its_lines_later(tmp_path):
    os.mkfifo(tmp_path / "stderr")
    reader = os.open(tmp_path / "stderr", os.O_RDWR | os.O_NONBLOCK)
    argv = [
        sys.executable,
        "-m",
        "matchmaker",
        "run",
        "--pool",
        tmp_path / "pool",
        "--listen",
        "0",
        "--quiet",
    ]
    log = bytearray()

    def find_in_log(pattern):
        with suppress(BlockingIOError):
            log.extend(os.read(reader, 1 << 20))
        return re.search(pattern, log.decode())

    with ExitStack() as stack:
        stack.callback(os.close, reader)
        stderr = stack.enter_context((tmp_path / "stderr").open("w"))
        daemon = stack.enter_context(subprocess.Popen(argv, stderr=stderr))
        stack.callback(daemon.kill)
        url = eventually(lambda: find_in_log(r"Listening on (\S+);"))[1]
        with suppress(BlockingIOError):
            while True:
                os.write(reader, b"\n")
        pool = RemotePool(url, read_token(tmp_path / "pool" / "token"), timeout=30)
        pool.submit(f"executable = /bin/true\nhold = true\nlog = {tmp_path}/absent/log\nqueue")
        assert len(list(pool.jobs())) == 1
        eventually(lambda: find_in_log(r"\n\d\d:\d\d:\d\d .*absent/log"))


def test_a_missing_library_is_named_at_once(tmp_path):
    code = "import sys; sys.modules['fastapi'] = None; from matchmaker.cli import main; main()"
    argv = [sys.executable, "-c", code, "run", "--pool", tmp_path / "pool", "--listen", "0", "--until-empty"]
    run = subprocess.run(argv, capture_output=True, text=True)
    assert (run.returncode, "--listen needs fastapi" in run.stderr) == (2, True)
