"""Remote systems of one test's own, for grid jobs: a real Grid Engine, a real Slurm, and moto's imitation of EC2.

Each has what the tests of the back ends' contract need:

- `environment` and `config` for the daemon;
- `job()`, the submit commands of a job that runs until `finish` is called with its remote id;
- `IMPOSSIBLE`, a line with which it cannot be created, and what the remote then says;
- `alive()`, the ids of the jobs that exist there, and `starts()`, how many have ever begun;
- `keep_queued()`, `lose_jobs()`, `go_down()` and `come_back()`.
"""

from tests.support.remotes.ec2 import imitated_ec2
from tests.support.remotes.gridengine import grid_engine
from tests.support.remotes.slurm import slurm

__all__ = ["grid_engine", "imitated_ec2", "slurm"]
