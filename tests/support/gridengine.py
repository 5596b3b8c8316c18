"""A real Grid Engine of one test's own, in private namespaces, and commands that reach into them."""

import os
import shlex
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "with-gridengine"
COMMANDS = "qsub qrls qstat qdel qacct qconf qmod sge_qmaster".split()


def eventually(probe, seconds=90):
    """The first true answer."""
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return answer


class Cell:
    def __init__(self, folder, holder, root):
        self.bin = folder
        self.path = f"{folder}:{os.environ['PATH']}"
        spaces = f"/proc/{holder}/ns"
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
        argv = [self.bin / "real" / command, *arguments]
        return subprocess.run(argv, capture_output=True, text=True, check=check, input="").stdout

    def jobs(self):
        """The state of each job, by id."""
        return {line.split()[0]: line.split()[4] for line in self.run("qstat").splitlines()[2:]}

    def stop_master(self):
        self.run("qconf", "-km")
        eventually(lambda: not self.run("qconf", "-sh", check=False))

    def start_master(self):
        def started():
            if self.run("qconf", "-sh", check=False):
                return True
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            subprocess.run([self.bin / "real" / "sge_qmaster"], **quiet)
            return False

        eventually(started)


@contextmanager
def grid_engine(folder):
    if os.geteuid() != 0:
        pytest.skip("a private Grid Engine needs root")
    # The script becomes `unshare`, and the cell lives until `cat` has read to the end of its input.
    argv = [SCRIPT, "sh", "-c", 'echo "$SGE_ROOT"; cat']
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        root = holder.stdout.readline().strip()
        assert root, "Grid Engine did not start"
        yield Cell(folder, holder.pid, root)
