"""How long a slot's job has run, and how long it may run before the slot can evict it."""

from __future__ import annotations

from typing import Final

from classad.model import Attributes, Environment, Expr
from classad.syntax import parse
from matchmaker.machine.resources import evaluate_amount

_JOB_RUN_TIME: Final = parse("TotalJobRunTime ?: (time() - JobStart)")


def job_run_time(slot: Attributes, environment: Environment) -> float | None:
    """Return the seconds that a slot ad says its job has run, or None if it does not say."""
    return evaluate_amount(_JOB_RUN_TIME, slot, None, environment)


def retirement_time(
    granted: Expr | None, slot: Attributes, job: Attributes, environment: Environment
) -> float:
    """Return the job's retirement time, counted from its start. `granted` is the slot's `MaxJobRetirementTime`.

    A job may ask for less than the slot grants, but never for more.
    """
    seconds = evaluate_amount(granted, slot, job, environment) or 0
    asked = evaluate_amount(job.get("maxjobretirementtime"), job, slot, environment)
    return max(0, seconds if asked is None else min(seconds, asked))
