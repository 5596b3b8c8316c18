"""After the cycle: a schedd fills what is left of each partitionable slot with the same submitter's jobs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final

from classad.closures import evaluate
from classad.environment import Environment
from classad.operators import NUMBERS
from classad.syntax import parse_shared as parse
from classad.values import Attributes
from matchmaker.negotiator.claims import Carving, Overlay, would_run
from matchmaker.negotiator.consumption import resource_names, whole_if_possible
from matchmaker.negotiator.queues import Queues
from matchmaker.negotiator.results import Match

# A startd rounds requests up to these, and gives at least one of each.
_QUANTA: Final = {"cpus": 1, "memory": 128, "disk": 1024}


def _number(name: str, my: Attributes, target: Attributes, environment: Environment) -> float:
    value: Any = evaluate(parse(f"MY.{name}"), my, target, environment)
    return float(value) if type(value) in NUMBERS and math.isfinite(value) else 0.0


def remainder(slot: Attributes, job: Attributes, environment: Environment) -> dict[str, int | float] | None:
    """A partitionable slot's resources once the job has its part. None if the job does not fit."""
    listed = evaluate(parse("MY.MachineResources"), slot)
    names = {*_QUANTA, *resource_names(listed if isinstance(listed, str) else "gpus")}
    sizes = {
        n: (_number(n, slot, job, environment), _number(f"Request{n}", job, slot, environment)) for n in names
    }
    sizes = {name: size for name, size in sizes.items() if slot.get(name) is not None}
    for quanta in (_QUANTA, dict.fromkeys(_QUANTA, 1)):
        left = {
            name: have
            - (max(1, math.ceil(asked / quanta[name])) * quanta[name] if name in quanta else max(asked, 0))
            for name, (have, asked) in sizes.items()
        }
        if all(amount >= 0 for amount in left.values()):
            return {name: whole_if_possible(amount) for name, amount in left.items()}
    return None


def leftover_matches(
    carvings: Iterable[Carving],
    queues: Queues,
    slot_ad: Callable[[int], Attributes],
    environment: Environment,
) -> list[Match]:
    """Shares, quotas and ceilings do not apply here. A job with concurrency limits cannot use a remainder."""
    found = []
    job_ads: dict[int, Mapping[str, Any]] = {}

    def job_ad(autocluster: int) -> Mapping[str, Any]:
        if autocluster not in job_ads:
            job_ads[autocluster] = queues.autoclusters.request_ad(autocluster, ())
        return job_ads[autocluster]

    for match, row, queue, autocluster, resources in carvings:
        whole = slot_ad(row)
        left = remainder(Overlay(whole, resources), job_ad(autocluster), environment)
        for run in queue.runs:
            job = job_ad(run.autocluster)
            while left and left.get("cpus", 1) > 0 and run.next < run.end and queue.schedd.room > 0:
                slot = Overlay(whole, left)
                fits = "concurrencylimits" not in job and would_run(job, slot, environment)
                if not fits or (rest := remainder(slot, job, environment)) is None:
                    break
                name = queues.job_at(run.next)
                found.append(
                    Match(name, match.slot, queue.name, None, None, match.request, match.schedd, 0.0)
                )
                run.next, queue.schedd.room, left = run.next + 1, queue.schedd.room - 1, rest
    return found
