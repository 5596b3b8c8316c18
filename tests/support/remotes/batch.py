"""A batch system in private namespaces, and commands that reach into them."""

import os
import shlex
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.shared import ROOT


class BatchSystem:
    """With the `environment`, a process outside the namespaces finds its `COMMANDS`. Jobs work in `home`."""

    config = ""

    def __init__(self, home, pid, variables, programs=""):
        self.home, self.bin = home, home / "bin"
        self.environment = {"PATH": f"{self.bin}:{os.environ['PATH']}"}
        spaces = f"/proc/{pid}/ns"
        enter = (
            f"nsenter --net={spaces}/net --uts={spaces}/uts --mount={spaces}/mnt --pid={spaces}/pid_for_children "
            f"env PATH={programs}:/usr/sbin:/usr/bin {shlex.join(variables)}"
        )
        (self.bin / "real").mkdir(parents=True)
        for command in self.COMMANDS:
            _write_script(self.bin / "real" / command, f'exec {enter} {command} "$@"')
            self.wrap(command)

    def wrap(self, command, script='exec "$real" "$@"'):
        """Put a script between the scheduler and one command, which it finds as $real."""
        _write_script(self.bin / command, f"real={shlex.quote(str(self.bin / 'real' / command))}\n{script}")

    def run(self, command, *arguments, check=True):
        """Run the real command, past any wrapper, and return its output."""
        argv = [self.bin / "real" / command, *arguments]
        return subprocess.run(argv, capture_output=True, text=True, check=check, input="").stdout

    def start_daemon(self, command, *arguments):
        subprocess.run(
            [self.bin / "real" / command, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def script_job(self, text):
        """Write a shell script, and return the submit commands of a job that runs it."""
        _write_script(path := self.home / f"job{len(list(self.home.glob('job*')))}", text)
        return f"universe = grid\ngrid_resource = {self.RESOURCE}\nexecutable = {path}\n"

    def job(self):
        return self.script_job("echo >> starts; until [ -e stop$JOB_ID$SLURM_JOB_ID ]; do sleep 0.3; done")

    def finish(self, remote_id):
        (self.home / f"stop{remote_id}").touch()

    def starts(self):
        return len((self.home / "starts").read_text()) if (self.home / "starts").exists() else 0


def _write_script(path, text):
    draft = path.with_suffix(".new")
    draft.write_text(f"#!/bin/sh\n{text}\n")
    draft.chmod(0o755)
    draft.replace(path)


@contextmanager
def in_namespaces(script, variable, **settings):
    """Run one of `scripts/` until the block ends. Yield its process id, and a variable that it sets."""
    if os.geteuid() != 0:
        pytest.skip(f"scripts/{script} needs root")
    # The script becomes `unshare`, and its daemons live until `cat` has read to the end of its input.
    argv = [ROOT / "scripts" / script, "sh", "-c", f'echo "${variable}"; cat']
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, **pipes, text=True, env=os.environ | settings) as holder:
        value = holder.stdout.readline().strip()
        assert value, f"scripts/{script} did not start"
        yield holder.pid, value
