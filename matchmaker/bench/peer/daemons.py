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

T = TypeVar("T")

NOBODY = 65534
LEAST_PATIENCE = 15.0
FOLDER_KNOBS = ("LOCAL_DIR", "RELEASE_DIR", "LOG", "LOCK", "RUN", "SPOOL")


class PeerError(ClassAdException):
    """HTCondor's daemons could not run the pool."""


def config_text(knobs: Mapping[str, object]) -> str:
    """Assignments that HTCondor reads literally: no macro in them expands and no line runs on."""
    lines = (f"{name} = {value}" for name, value in knobs.items())
    return "".join(re.sub(r"[\r\n]", " ", line).replace("$", "$(DOLLAR)") + "\n\n" for line in lines)


class Daemon:
    """One running daemon, such as a `schedd`, with its folder. It has `patience` seconds for each step."""

    patience = LEAST_PATIENCE

    def __init__(
        self, programs: Path, kind: str, home: Path, knobs: Mapping[str, object], files: Mapping[str, str]
    ) -> None:
        self.kind, self.home = kind, home
        own = {f"{kind.upper()}_{knob}": home / knob.lower() for knob in ("LOG", "ADDRESS_FILE")}
        config = config_text({**knobs, **dict.fromkeys(FOLDER_KNOBS, home), **own})
        for name, text in {**files, "config": config}.items():
            (home / name).write_text(text, encoding="utf-8", errors="surrogateescape")
        # The kernel ends the daemon with us even if we are killed.
        launcher = ["setpriv", "--pdeathsig=KILL"]
        if os.geteuid() == 0:
            launcher += [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            for path in (home, *home.iterdir()):
                os.chown(path, NOBODY, NOBODY)
        with (home / "output").open("w") as output:
            self.process = subprocess.Popen(
                [*launcher, str(programs / f"condor_{kind}"), "-f"],
                env={"CONDOR_CONFIG": str(home / "config"), "PATH": os.defpath},
                cwd=home,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def read(self, name: str, start: int = 0) -> str:
        """A file of the daemon's from an offset, which counts from the end if negative."""
        with contextlib.suppress(FileNotFoundError), (self.home / name).open("rb") as file:
            file.seek(start if start >= 0 else max(0, self.size(name) + start))
            return file.read().decode(errors="surrogateescape")
        return ""

    def size(self, name: str) -> int:
        return (self.home / name).stat().st_size

    def wait(self, what: str, ready: Callable[[], T | None]) -> T:
        """Poll until `ready` gives a true value, for as long as the daemon lives."""
        start = time.monotonic()
        while not (result := ready()):
            waited, exited = time.monotonic() - start, self.process.poll() is not None
            if exited or waited > self.patience:
                cause = "exited" if exited else f"took more than {self.patience:.0f} s"
                last_words = self.read("log", -1500) + self.read("output", -1500)
                raise PeerError(f"condor_{self.kind} {cause} before {what}:\n{last_words}")
            time.sleep(min(0.004 + waited / 20, 0.2))
        return result

    def port(self) -> int:
        found = self.wait("it listened", lambda: re.match(r"<[\d.]+:(\d+).*\n", self.read("address_file")))
        return int(found[1])

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def start(
    stack: contextlib.ExitStack,
    programs: Path,
    kind: str,
    knobs: Mapping[str, object],
    files: Mapping[str, str] | None = None,
) -> Daemon:
    """Start a daemon. It stops, and its folder goes, when the stack closes."""
    home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=f"peer-{kind}-")))
    daemon = Daemon(programs, kind, home, knobs, files or {})
    stack.callback(daemon.stop)
    return daemon
