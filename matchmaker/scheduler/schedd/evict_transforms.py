"""`TransformOnEvict`, by which `retry_request_memory` turns a hold into a retry with a larger request."""

from __future__ import annotations

from classad import ParseError
from classad.syntax import parse
from matchmaker.scheduler.model import TRANSFORM_LINE_END, Ad, Job, PolicyEvaluator, as_entry, same_entry


def transform_on_evict(job: Job, evaluator: PolicyEvaluator) -> bool:
    """Apply the transforms of a job that is about to be held. Return True once one of them changes a request."""
    for name in job.text("TransformOnEvict").replace(",", " ").split():
        changes = _changes(job.text(f"TransformBody_{name}"), job, evaluator)
        before = job.entries()
        job.own |= changes.own
        if any(
            key.startswith("request") and not same_entry(item, before.get(key))
            for key, item in changes.own.items()
        ):
            return True
    return False


def _changes(body: str, job: Job, evaluator: PolicyEvaluator) -> Ad:
    """Return what a transform sets. That is nothing unless it applies, and has only what condor_submit writes."""
    changed = Ad(None, job)
    for line in body.split(TRANSFORM_LINE_END):
        verb, _, rest = line.partition(" ")
        name, _, source = ("", "", rest) if verb == "REQUIREMENTS" else rest.partition(" ")
        try:
            tree = parse(source, old=True)
        except ParseError:
            return Ad()
        if verb == "REQUIREMENTS" and evaluator.holds(tree, job):
            continue
        if not name.lower().startswith(("request", "retryrequest")):
            return Ad()
        if verb == "SET":
            changed.put(name, as_entry(tree))
        elif verb == "EVALSET" and (amount := evaluator.number(tree, changed)) is not None:
            changed.put(name, amount)
        else:
            return Ad()
    return changed
