"""A real Grid Engine of one test's own, in private namespaces, and commands that reach into them."""

import os
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.waiting import eventually

SCRIPT = Path(__file__).parents[2] / "scripts" / "with-gridengine"
COMMANDS = "qsub qrls qstat qdel qacct qconf qmod sge_qmaster".split()


class GridEngineCell:
    """A running cell. With `path` as its PATH, a process outside the namespaces finds the cell's commands."""

    def __init__(self, folder, pid, root):
        self.bin = folder
        self.path = f"{folder}:{os.environ['PATH']}"
        spaces = f"/proc/{pid}/ns"
        self._enter = (
            f"nsenter --net={spaces}/net --uts={spaces}/uts --mount={spaces}/mnt --pid={spaces}/pid_for_children "
            f"env SGE_ROOT={shlex.quote(root)} SGE_CELL=default SGE_QMASTER_PORT=6444 SGE_EXECD_PORT=6445"
        )
        (folder / "real").mkdir(parents=True)
        for command in COMMANDS:
            self._write(folder / "real" / command, f'exec {self._enter} /usr/lib/gridengine/{command} "$@"')
            self.wrap(command)

    def wrap(self, command, script='exec "$real" "$@"'):
        """Put a script between the scheduler and one command, which it finds as $real."""
        self._write(self.bin / command, f"real={shlex.quote(str(self.bin / 'real' / command))}\n{script}")

    @staticmethod
    def _write(path, script):
        draft = path.with_suffix(".new")
        draft.write_text(f"#!/bin/sh\n{script}\n")
        draft.chmod(0o755)
        draft.replace(path)

    def run(self, command, *arguments, check=True):
        """Run the real command, past any wrapper, and return its output."""
        argv = [self.bin / "real" / command, *arguments]
        return subprocess.run(argv, capture_output=True, text=True, check=check, input="").stdout

    def jobs(self):
        """Return the state of each job, by id."""
        return {line.split()[0]: line.split()[4] for line in self.run("qstat").splitlines()[2:]}

    def stop_master(self):
        self.run("qconf", "-km")
        eventually(lambda: not self.run("qconf", "-sh", check=False))

    def start_master(self):
        def is_up():
            if self.run("qconf", "-sh", check=False):
                return True
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            subprocess.run([self.bin / "real" / "sge_qmaster"], **quiet)
            return False

        eventually(is_up)


@contextmanager
def grid_engine(folder):
    """Run a private cell until the block ends, with its commands in `folder`."""
    if os.geteuid() != 0:
        pytest.skip("a private Grid Engine needs root")
    # The script becomes `unshare`, and the cell lives until `cat` has read to the end of its input.
    argv = [SCRIPT, "sh", "-c", 'echo "$SGE_ROOT"; cat']
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        root = holder.stdout.readline().strip()
        assert root, "Grid Engine did not start"
        yield GridEngineCell(folder, holder.pid, root)
