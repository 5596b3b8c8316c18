"""A whole real HTCondor pool on loopback, whose startds run jobs: the oracle for all that follows a match.

    with WholePool({"gpu1": "NUM_CPUS = 8\\n" + invented_gpus("8.0/40960", "6.1/11000")}) as pool:
        pool.submit("request_gpus = 1\\nqueue 3", user="gina")
        before = pool.capture(tmp_path / "before")
        pool.cycle()
        assert len(pool.running()) == 2

Start reading at `pool`.
"""

from tests.support.whole_pool.event_log import JobEvent
from tests.support.whole_pool.knobs import described_gpus, invented_gpus
from tests.support.whole_pool.pool import WholePool

__all__ = ["JobEvent", "WholePool", "described_gpus", "invented_gpus"]
