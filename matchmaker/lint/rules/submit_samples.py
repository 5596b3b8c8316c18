"""The rule that tries a submit file's jobs on real slots."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Final

from classad.model import without_parens
from classad.syntax import unparse_spaced
from matchmaker.lint.findings import Finding, Place
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.rules.submit import example, of_submit_files
from matchmaker.lint.submit import SubmitContext, plain_name

if TYPE_CHECKING:
    from matchmaker.explain import Explanation
    from matchmaker.scheduler.submit import QueuedJob

MAX_TRIALS: Final = 5
"""Only so many kinds of job are tried, as each takes a negotiation cycle."""

# An unknown file may add to what a job requires, and never takes from it.
_CANNOT_LET_A_JOB_IN: Final = re.compile(
    r"executable|shell|arg(ument)?s|env(ironment)?|(std)?(in|out|err)|input|output|error|log|initialdir|iwd"
    r"|transfer(in|out)put(files|remaps)|(job)?batchname|description|notifyuser|priority"
)


@rule("CA085", bad=example("request_cpus = 4096"), good=example("request_cpus = 1"))
@of_submit_files
def job_can_never_run(context: SubmitContext) -> Iterator[Finding]:
    """None of the given machines could run a submit file's job, even if it were empty.

    This needs `--slots`, and is what `matchmaker why` says of the file. It is a note if the answer may change by
    itself, or if only the slots object, as the access point may give the job what they ask for.
    """
    inspection = context.inspection
    if not (context.samples.slots and context.pool.is_modelled and inspection.macros.is_complete):
        return
    if context.names.misspelt_commands or not inspection.queue_statements:
        return
    for job in islice(_distinct_known_jobs(inspection.jobs), MAX_TRIALS):
        explanation = job.ad and context.pool.explain(job.ad)
        if not explanation or explanation.cause != "never" or _rests_on_a_guess(explanation):
            continue
        if _has_misspelt_slot_attribute(context, explanation):
            continue  # see `attribute_nobody_defines`
        fate = explanation.verdict.removeprefix(f"Job {explanation.job} ").removesuffix(".")
        own = [each.text for each in explanation.clauses if each.side == "job" and not each.passes]
        own += next((each for each in explanation.conflicts if _are_the_jobs(explanation, each)), [])
        yield Finding(
            _place_of_clauses(context, job, own),
            f"the job {fate}",
            next((f"{each.change}: {each.effect}" for each in explanation.suggestions), ""),
            severity="warning" if own and not explanation.may_change else "note",
        )


def _distinct_known_jobs(jobs: list[QueuedJob]) -> Iterator[QueuedJob]:
    """Yield the jobs that are known as far as matching goes: one for each set of requests and requirements."""
    seen = set()
    for job in jobs:
        if job.ad and all(_CANNOT_LET_A_JOB_IN.fullmatch(plain_name(key)) for key in job.unknown):
            wants = tuple(item for key, item in job.ad.entries().items() if key.startswith("requ"))
            if wants not in seen:
                seen.add(wants)
                yield job


def _rests_on_a_guess(explanation: Explanation) -> bool:
    """The access point's file system, and the user's name, are not known."""
    failing = (each.text for each in explanation.clauses if each.only_obstacle or not each.passes)
    return any(re.search(r"MY\.FileSystemDomain|\b(Owner|User)\b", text) for text in failing)


def _has_misspelt_slot_attribute(context: SubmitContext, explanation: Explanation) -> bool:
    misspelt = {each.name.lower() for each in explanation.unknown_names if each.likely}
    return any(each.ad == "slot" and each.name in misspelt for _, each in context.each_reference())


def _are_the_jobs(explanation: Explanation, clauses: list[str]) -> bool:
    return {each.text for each in explanation.clauses if each.side == "job"}.issuperset(clauses)


def _place_of_clauses(context: SubmitContext, job: QueuedJob, clauses: list[str]) -> Place:
    """Return where the first of some clauses is written, or the request behind it, or else the `queue` statement."""
    requirements = context.command(job, "requirements")
    nodes = requirements.nodes if requirements else []
    written = {unparse_spaced(without_parens(node)): node for node in nodes}
    for clause in clauses:
        if requirements and clause in written:
            return requirements.place(written[clause])
        for name in re.findall(r"\b(?:Request|Require)\w+", clause):
            if request := context.command(job, name):
                return request.place()
    return Place(*job.origin)
