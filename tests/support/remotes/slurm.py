"""A real Slurm."""

from contextlib import contextmanager

from tests.support.remotes.batch import BatchSystem, in_namespaces
from tests.support.waiting import eventually


class SlurmCluster(BatchSystem):
    RESOURCE = "batch slurm"
    COMMANDS = "sbatch squeue scontrol scancel sacct slurmctld".split()
    IMPOSSIBLE = "batch_queue = nope", "invalid partition specified: nope"

    @property
    def config(self):
        return f"SLURM_RESULT_DIR = {self.home}/results\n"

    def alive(self):
        return set(self.run("squeue", "--noheader", "--format=%i").split())

    def keep_queued(self):
        self.run("scontrol", "update", "PartitionName=main", "State=DOWN")

    def lose_jobs(self):
        self.go_down()
        self.come_back("-c")

    def _is_up(self):
        return "is UP" in self.run("scontrol", "ping", check=False)

    def go_down(self):
        self.run("scontrol", "shutdown", "slurmctld")
        eventually(lambda: not self._is_up())

    def come_back(self, *options):
        self.start_daemon("slurmctld", *options)
        eventually(self._is_up)


@contextmanager
def slurm(home, settings="", *, accounting=False):
    """`settings` are further lines of slurm.conf."""
    options = {"SLURM_SETTINGS": settings, "SLURM_ACCOUNTING": "yes" if accounting else ""}
    with in_namespaces("with-slurm", "SLURM_CONF", **options) as (pid, config):
        yield SlurmCluster(home, pid, [f"SLURM_CONF={config}"])
