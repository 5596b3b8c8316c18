"""Starting HTCondor's daemons, each in a folder of its own, and making sure that they stop."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from classad import ClassAdException
from matchmaker.bench.peer.wire import LOOPBACK
from matchmaker.config import config_text

T = TypeVar("T")

MIN_TIMEOUT_SECONDS = 15.0
_NOBODY = 65534  # the user and group that the daemons run as, if we are root
_ERROR_TAIL_BYTES = 1500
_FOLDER_KNOBS = ("LOCAL_DIR", "RELEASE_DIR", "LOG", "LOCK", "RUN", "SPOOL")


class PeerError(ClassAdException):
    """HTCondor's daemons could not run the pool."""


def daemon_config(knobs: Mapping[str, object]) -> str:
    """Return a daemon's config, which HTCondor reads literally. Each knob is one line, and then a blank one."""
    one_line = {name: re.sub(r"[\r\n]", " ", str(value)) for name, value in knobs.items()}
    return "".join(config_text({name: value}) + "\n" for name, value in one_line.items())


def as_daemon_user() -> list[str]:
    """Return the words that run a command as the daemons' user, which is never root, until its parent ends."""
    identity = [f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"] if os.geteuid() == 0 else []
    return ["setpriv", "--pdeathsig=KILL", *identity]


def give_to_daemons(*paths: Path) -> None:
    """Make the daemons' user the owner of these files."""
    if os.geteuid() == 0:
        for path in paths:
            os.chown(path, _NOBODY, _NOBODY)


class DaemonProcess:
    """One running daemon of a `kind` such as `schedd`, with its config, log and `files` in the folder `home`.

    `timeout` is the most seconds that `wait_for` gives it for any one step.
    """

    def __init__(
        self,
        programs: Path,
        kind: str,
        home: Path,
        knobs: Mapping[str, object],
        files: Mapping[str, str],
        timeout: float,
    ) -> None:
        self.kind = kind
        self.home = home
        self.timeout = timeout
        own_files = {f"{kind.upper()}_{knob}": home / knob.lower() for knob in ("LOG", "ADDRESS_FILE")}
        config = daemon_config({**knobs, **dict.fromkeys(_FOLDER_KNOBS, home), **own_files})
        for name, text in {**files, "config": config}.items():
            (home / name).write_text(text, encoding="utf-8", errors="surrogateescape")
        give_to_daemons(home, *home.iterdir())
        with (home / "output").open("w") as output:
            self.process = subprocess.Popen(
                [*self._launcher(), str(programs / f"condor_{kind}"), "-f"],
                env={"CONDOR_CONFIG": str(home / "config"), "PATH": os.defpath},
                cwd=home,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def _launcher(self) -> list[str]:
        """Return the words that go before the daemon's command."""
        return as_daemon_user()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def read(self, name: str, start: int = 0) -> str:
        """Return a file of the daemon's, or "" if there is none yet. A negative `start` counts from the end."""
        with contextlib.suppress(FileNotFoundError), (self.home / name).open("rb") as file:
            file.seek(start if start >= 0 else max(0, self.size(name) + start))
            return file.read().decode(errors="surrogateescape")
        return ""

    def size(self, name: str) -> int:
        return (self.home / name).stat().st_size

    def wait_for(self, what: str, ready: Callable[[], T | None]) -> T:
        """Poll until `ready` gives a true value, and return it.

        If the daemon exits or times out first, raise `PeerError`, in which `what` follows the word "before".
        """
        start = time.monotonic()
        while not (result := ready()):
            waited, exited = time.monotonic() - start, self.process.poll() is not None
            if exited or waited > self.timeout:
                cause = "exited" if exited else f"took more than {self.timeout:.0f} s"
                log_tail = self.read("log", -_ERROR_TAIL_BYTES) + self.read("output", -_ERROR_TAIL_BYTES)
                raise PeerError(f"condor_{self.kind} {cause} before {what}:\n{log_tail}")
            time.sleep(min(0.004 + waited / 20, 0.2))
        return result

    def port(self) -> int:
        """Return the daemon's command port, waiting until it listens."""
        found = self.wait_for(
            "it listened", lambda: re.match(r"<[\d.]+:(\d+).*\n", self.read("address_file"))
        )
        return int(found[1])

    def address(self) -> str:
        return f"{LOOPBACK}:{self.port()}"

    def peak_bytes(self) -> int:
        """Return the most resident memory that the daemon has had."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def start_daemon(
    stack: contextlib.ExitStack,
    programs: Path,
    kind: str,
    knobs: Mapping[str, object],
    files: Mapping[str, str] | None = None,
    *,
    timeout: float = MIN_TIMEOUT_SECONDS,
) -> DaemonProcess:
    """Start a daemon in a new folder. It is stopped, and the folder deleted, when the stack closes."""
    home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=f"peer-{kind}-")))
    daemon = DaemonProcess(programs, kind, home, knobs, files or {}, timeout)
    stack.callback(daemon.stop)
    return daemon
