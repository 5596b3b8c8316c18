"""HTCondor's own negotiator, run on loopback as an oracle and as a peer in speed."""

from matchmaker.bench.peer.daemons import PeerError
from matchmaker.bench.peer.compare import first_difference
from matchmaker.bench.peer.pool import RealCycle, RealPool, real_cycle, version_of

__all__ = ["PeerError", "RealCycle", "RealPool", "first_difference", "real_cycle", "version_of"]
