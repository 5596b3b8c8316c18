"""The pool's queues, and the submitter ads through which the negotiator learns of them.

A schedd counts a job as running only while it has a shadow for it. So running jobs are
added to the submitter ads on their way from the schedds to the pool's collector.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from matchmaker.bench.text_ads import TextAd, number, replaced, string
from matchmaker.bench.peer.sanitize import is_negotiated

IDLE, RUNNING, HELD = 1, 2, 5
# Submitters that tie on all else go in the order of LastHeardFrom modulo this.
TIE_MODULUS = 1009
FAR_FUTURE = TIE_MODULUS * 2_100_000


@dataclass
class Queue:
    idle: list[TextAd] = field(default_factory=list)
    running: list[TextAd] = field(default_factory=list)

    def stored(self) -> Iterator[TextAd]:
        """Running jobs go in as held ones, since a schedd will not negotiate for a submitter that it lacks."""
        yield from self.idle
        yield from (replaced(job, JobStatus=HELD) for job in self.running)


def queues(jobs: Iterable[TextAd]) -> dict[str, Queue]:
    """The jobs that bear on a cycle, by the name of their schedd."""
    found: dict[str, Queue] = defaultdict(Queue)
    for job in filter(is_negotiated, jobs):
        schedd, status = string(job, "GlobalJobId").partition("#")[0], number(job, "JobStatus")
        if status == IDLE:
            found[schedd].idle.append(job)
        elif status == RUNNING:
            found[schedd].running.append(job)
    return dict(sorted(found.items()))


def submitter_ads(
    own: list[TextAd], schedd: TextAd, queue: Queue, domain: str, turn: int
) -> Iterator[TextAd]:
    """A schedd's own submitter ads with its running jobs counted in, each weighing its `RequestCpus`."""
    running: Counter[str] = Counter()
    weights: dict[str, float] = defaultdict(float)
    for job in queue.running:
        name = f"{string(job, 'AccountingGroup') or string(job, 'Owner')}@{domain}"
        running[name] += 1
        weights[name] += number(job, "RequestCpus", 1)
    place = {
        "MyAddress": schedd["MyAddress"],
        "ScheddIpAddr": schedd["MyAddress"],
        "ScheddName": schedd["Name"],
    }
    blank = {"MyType": '"Submitter"', "IdleJobs": "0", "WeightedIdleJobs": "0", "SubmitterTag": '""'}
    ads = {name: blank | {"Name": f'"{name}"'} for name in running} | {string(ad, "Name"): ad for ad in own}
    for name, ad in ads.items():
        counts = {"RunningJobs": running[name], "WeightedRunningJobs": weights[name]}
        yield replaced(ad, LastHeardFrom=FAR_FUTURE + turn, **place, **counts)
