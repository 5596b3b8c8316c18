"""The pool's queues, and the submitter ads through which the negotiator learns of them.

A schedd counts a job as running only while it has a shadow for it. So running jobs are
added to the submitter ads on their way from the schedds to the pool's collector.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from classad.syntax import spell_string
from matchmaker.bench.text_ads import TextAd, attr_number, attr_string, with_attrs

_IDLE, _RUNNING, _HELD = 1, 2, 5
_VANILLA, _JAVA, _VM = 5, 10, 13
# Submitters that tie on all else go in the order of LastHeardFrom modulo this.
_TIE_MODULUS = 1009
_FAR_FUTURE = _TIE_MODULUS * 2_100_000  # so that the ads never look stale


@dataclass
class ScheddQueue:
    """The jobs of one schedd that bear on a cycle."""

    idle: list[TextAd] = field(default_factory=list)
    running: list[TextAd] = field(default_factory=list)

    def jobs_to_store(self, uid_domain: str) -> Iterator[TextAd]:
        """Yield the jobs for the schedd's queue.

        Running jobs go in as held ones, since a schedd will not negotiate for a submitter of whom it has no job.
        """
        yield from (_with_user(job, uid_domain) for job in self.idle)
        yield from (_with_user(with_attrs(job, JobStatus=_HELD), uid_domain) for job in self.running)


def _with_user(job: TextAd, uid_domain: str) -> TextAd:
    """A schedd passes over a stored job that has no User, which a hand-written ad may lack."""
    if attr_string(job, "User"):
        return job
    return with_attrs(job, User=spell_string(f"{attr_string(job, 'Owner')}@{uid_domain}", old=True))


def _is_negotiated(job: TextAd) -> bool:
    """Jobs of other universes are never offered to a negotiator, and the schedd would start programs for them."""
    return attr_number(job, "JobUniverse", _VANILLA) in (_VANILLA, _JAVA, _VM)


def queues_by_schedd(jobs: Iterable[TextAd]) -> dict[str, ScheddQueue]:
    """Return the idle and running jobs by the name of their schedd, in the order of those names."""
    queues: dict[str, ScheddQueue] = defaultdict(ScheddQueue)
    for job in filter(_is_negotiated, jobs):
        schedd, status = attr_string(job, "GlobalJobId").partition("#")[0], attr_number(job, "JobStatus")
        if status == _IDLE:
            queues[schedd].idle.append(job)
        elif status == _RUNNING:
            queues[schedd].running.append(job)
    return dict(sorted(queues.items()))


def submitter_ads(
    advertised: list[TextAd], schedd: TextAd, queue: ScheddQueue, domain: str, position: int
) -> Iterator[TextAd]:
    """Yield the submitter ads that a schedd `advertised`, with its running jobs counted in.

    Each job weighs its `RequestCpus`, and a submitter who has only running jobs gets a new ad. `position` is the
    schedd's place among the schedds, which breaks ties between submitters.
    """
    running: Counter[str] = Counter()
    weights: dict[str, float] = defaultdict(float)
    for job in queue.running:
        name = f"{attr_string(job, 'AccountingGroup') or attr_string(job, 'Owner')}@{domain}"
        running[name] += 1
        weights[name] += attr_number(job, "RequestCpus", 1)
    location = {
        "MyAddress": schedd["MyAddress"],
        "ScheddIpAddr": schedd["MyAddress"],
        "ScheddName": schedd["Name"],
    }
    blank = {"MyType": '"Submitter"', "IdleJobs": "0", "WeightedIdleJobs": "0", "SubmitterTag": '""'}
    ads = {name: blank | {"Name": f'"{name}"'} for name in running} | {
        attr_string(ad, "Name"): ad for ad in advertised
    }
    for name, ad in ads.items():
        counts = {"RunningJobs": running[name], "WeightedRunningJobs": weights[name]}
        yield with_attrs(ad, LastHeardFrom=_FAR_FUTURE + position, **location, **counts)
