"""After the cycle: a schedd fills what is left of each partitionable slot with the same submitter's jobs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final

from classad.columnar import RecordingAd
from classad.interpreter import evaluate
from classad.model import NUMBERS, Attributes, Environment, Ref, Select
from matchmaker.negotiator.claims import Carving, Overlay, would_run
from matchmaker.negotiator.consumption import resource_names, whole_if_possible
from matchmaker.negotiator.queues import Queues
from matchmaker.negotiator.results import Match

# A startd rounds requests up to these, and gives at least one of each.
_QUANTA: Final = {"cpus": 1, "memory": 128, "disk": 1024}
_UNROUNDED: Final = dict.fromkeys(_QUANTA, 1)


@functools.lru_cache(maxsize=256)
def _own(name: str) -> Select:
    return Select(Ref("MY"), name)


def _number(name: str, my: Attributes, target: Attributes | None, environment: Environment) -> float:
    value: Any = evaluate(_own(name), my, target, environment)
    return float(value) if type(value) in NUMBERS and math.isfinite(value) else 0.0


def _resources(slot: Attributes, environment: Environment) -> dict[str, int | float]:
    listed = evaluate(_own("MachineResources"), slot)
    names = dict.fromkeys([*_QUANTA, *resource_names(listed if isinstance(listed, str) else "gpus")])
    return {name: _number(name, slot, None, environment) for name in names if slot.get(name) is not None}


def _less(
    have: Mapping[str, float], job: Attributes, slot: Attributes, environment: Environment
) -> dict[str, int | float] | None:
    """The resources once the job has its part. None if the job does not fit."""
    asked, left = {}, {}
    for name, amount in have.items():
        asked[name] = _number(f"Request{name}", job, slot, environment)
        if asked[name] > amount:
            return None
    for quanta in (_QUANTA, _UNROUNDED):
        for name, size in asked.items():
            taken = max(1, math.ceil(size / quanta[name])) * quanta[name] if name in quanta else max(size, 0)
            left[name] = whole_if_possible(float(have[name] - taken))
        if min(left.values(), default=0) >= 0:
            return left
    return None


def leftover_matches(
    carvings: Iterable[Carving],
    job_ad: Callable[[int], Attributes],
    slot_ad: Callable[[int], Attributes],
    queues: Queues,
    environment: Environment,
) -> list[Match]:
    """Shares, quotas and ceilings do not apply here. A job with concurrency limits cannot use a remainder."""
    found = []
    for match, row, queue, autocluster, resources in carvings:
        whole = slot_ad(row)
        slot = Overlay(whole, resources)
        left = _less(_resources(slot, environment), job_ad(autocluster), slot, environment)
        slot = Overlay(whole, left or {})
        hopeless_until = 0
        for run in queue.runs if left and left.get("cpus", 1) > 0 else ():
            while left and hopeless_until <= run.next < run.end and queue.schedd.room > 0:
                job = RecordingAd(job_ad(run.autocluster), set())
                rest = None if job.get("concurrencylimits") else _less(left, job, slot, environment)
                if rest is None or not would_run(job, slot, environment):
                    hopeless_until = queues.next_unlike(run.next, job.reads)
                    break
                name = queues.job_at(run.next)
                found.append(
                    Match(name, match.slot, queue.name, None, None, match.request, match.schedd, 0.0)
                )
                run.next, queue.schedd.room, left, slot = (
                    run.next + 1,
                    queue.schedd.room - 1,
                    rest,
                    Overlay(whole, rest),
                )
    return found
