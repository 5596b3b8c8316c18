"""HTCondor's own daemons, run privately on loopback: the oracle for our negotiator, and its peer in speed.

Start reading at `pool`. It starts the `daemons` under the config in `knobs`, and gives them a snapshot's ads,
first passed through `sanitize`: slots over the `wire`, and jobs and priorities as `classad_logs`. `startds` and
`schedds` stand in for what is not running. The cycle's decisions are then read from the daemons' `logs`.
"""

from matchmaker.bench.peer.compare import first_difference
from matchmaker.bench.peer.daemons import PeerError
from matchmaker.bench.peer.pool import RealCycle, RealPool, real_cycle, version_of
from matchmaker.bench.peer.sanitize import freeze_clock

__all__ = [
    "PeerError",
    "RealCycle",
    "RealPool",
    "first_difference",
    "freeze_clock",
    "real_cycle",
    "version_of",
]
