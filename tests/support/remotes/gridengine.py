"""A real Grid Engine."""

from contextlib import contextmanager

from tests.support.remotes.batch import BatchSystem, in_namespaces
from tests.support.waiting import eventually


class GridEngineCell(BatchSystem):
    RESOURCE = "batch sge"
    COMMANDS = "qsub qrls qstat qdel qacct qconf qmod sge_qmaster".split()
    IMPOSSIBLE = "batch_queue = nope", 'requests unknown queue "nope"'

    def jobs(self):
        """Return the state of each job, by id."""
        return {line.split()[0]: line.split()[4] for line in self.run("qstat").splitlines()[2:]}

    def alive(self):
        return set(self.jobs())

    def keep_queued(self):
        self.run("qmod", "-d", "all.q")

    def lose_jobs(self):
        """A job that never started leaves no accounting record."""
        self.run("qdel", *self.alive())

    def go_down(self):
        self.run("qconf", "-km")
        eventually(lambda: not self.run("qconf", "-sh", check=False))

    def come_back(self):
        eventually(lambda: self.run("qconf", "-sh", check=False) or self.start_daemon("sge_qmaster"))


@contextmanager
def grid_engine(home):
    with in_namespaces("with-gridengine", "SGE_ROOT") as (pid, root):
        variables = [f"SGE_ROOT={root}", "SGE_CELL=default", "SGE_QMASTER_PORT=6444", "SGE_EXECD_PORT=6445"]
        yield GridEngineCell(home, pid, variables, "/usr/lib/gridengine")
