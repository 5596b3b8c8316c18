"""A real `matchmaker run --listen` on a free loopback port, and the commands beside it."""

import os
import re
import resource
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import httpx
from click.testing import CliRunner

from matchmaker.cli import main
from matchmaker.scheduler import Pool
from tests.support.waiting import eventually

RUNAWAY = {
    "expression": "a0",
    "my": "".join(f"a{n} = a{n + 1} is a{n + 1}\n" for n in range(40))
    + f'a40 = regexp("(a+)+$", strcat("{"a" * 40}!", random(100000)))\n',
}
"""A body for `/v1/evaluate` that would take many minutes: a costly search, over and over."""


class ServedPool:
    """A daemon in its own process, with a local `pool` on the same folder for looking behind the API."""

    def __init__(self, home, config, environment, first=""):
        self._main = (
            ["-c", f"{first}\nfrom matchmaker.cli import main; main()"] if first else ["-m", "matchmaker"]
        )
        self.home, self.folder, self.log = home, home / "pool", home / "daemon.log"
        self._environment = os.environ | environment
        (home / "config").write_text(config)
        self.pool = Pool(self.folder, create=True)
        self.process = self.url = self.token = self.read_token = None

    def start(self, open_files=None):
        """Start the daemon, if need be under a soft and a hard limit on `open_files`."""
        limit = open_files and partial(resource.setrlimit, resource.RLIMIT_NOFILE, open_files)
        argv = [sys.executable, *self._main, "run", "--pool", self.folder, "--config", "config"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*argv, "--listen", "0"],
                cwd=self.home,
                env=self._environment,
                stdout=log,
                stderr=log,
                preexec_fn=limit,
            )
        eventually(lambda: "Listening" in self.log.read_text() or self.process.poll() is not None)
        found = re.search(r"Listening on (\S+);", self.log.read_text())
        assert found, self.log.read_text()
        self.url = found[1]
        self.token, self.read_token = ((self.folder / n).read_text().strip() for n in ("token", "read-token"))

    def connect(self):
        """Return a bare socket to the API."""
        return socket.create_connection(("127.0.0.1", httpx.URL(self.url).port), timeout=60)

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()

    def client(self, token=None):
        """Return an HTTP client that sends the write token, or the given one, or none if that is ""."""
        headers = {} if token == "" else {"Authorization": f"Bearer {token or self.token}"}
        return httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=120)

    def command(self, *words, remote=False):
        """Run a `matchmaker` command on the pool's folder, or through its URL."""
        where = (
            ["--url", self.url, "--token-file", self.folder / "token"] if remote else ["--pool", self.folder]
        )
        return CliRunner().invoke(main, [words[0], *map(str, [*where, *words[1:]])], catch_exceptions=False)

    def submit(self, text):
        """Submit with the test's folder as the initial directory, and return the first job's id."""
        return str(self.pool.submit(f"initialdir = {self.home}\n{text}").ids[0])

    def wait_for(self, job_id, condition):
        """Return the job once the condition holds of it."""

        def job_if_ready():
            job = self.pool.job(job_id)
            return job if condition(job) else None

        try:
            return eventually(job_if_ready)
        except AssertionError:
            raise AssertionError(f"{self.pool.job(job_id)}\n{self.log.read_text()}") from None


@contextmanager
def served(home, config="", *, open_files=None, first="", **environment):
    """Run a `ServedPool` until the block ends, and check that it logged no traceback. `first` is code that it runs."""
    daemon = ServedPool(home, config, environment, first)
    try:
        daemon.start(open_files)
        yield daemon
    finally:
        daemon.stop()
        daemon.pool.close()
    assert "Traceback" not in daemon.log.read_text(), daemon.log.read_text()
