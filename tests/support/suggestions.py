"""Makes by hand the change to a job that `why` suggests in words, and counts the slots that then match."""

import re

from classad.interpreter import reference_evaluate
from classad.model import Literal, is_true, substituted
from classad.syntax import parse, unparse_spaced
from matchmaker.snapshot import emptied


def with_change(job, change):
    """Return a job's ad with the change made that a suggestion describes in words."""
    if found := re.fullmatch(r"writing (\w+) for (\w+)", change):
        right, wrong = found.groups()
        return {
            name: parse(re.sub(rf"(?i)\b{wrong}\b", right, unparse_spaced(tree)))
            for name, tree in job.items()
        }
    if found := re.fullmatch(r"(\w+) <= (\d+)", change):
        return job | {found[1].lower(): Literal(int(found[2]))}
    right, wrong = re.fullmatch(r"(.+) in place of (.+)", change).groups()
    replacements = {wrong: parse(right)}
    return {
        name: substituted(tree, lambda node: replacements.get(unparse_spaced(node)))
        for name, tree in job.items()
    }


def count_matching_slots(snapshot, job):
    """Count by the reference evaluator alone, on the slots as if empty."""
    empty = emptied(snapshot).slots
    start_vanilla = snapshot.config.get("START_VANILLA_UNIVERSE") or "true"
    in_schedd = parse(start_vanilla.replace("JOB.", "MY.").replace("SLOT.", "TARGET."))
    slots = map(empty.row, range(len(empty)))
    return sum(
        is_true(reference_evaluate(in_schedd, job, slot))
        and is_true(reference_evaluate(parse("MY.Requirements"), job, slot))
        and is_true(reference_evaluate(parse("MY.NegotiatorRequirements ?: MY.Requirements"), slot, job))
        for slot in slots
    )


def check_suggestions(snapshot, job_id, explanation):
    """The job matches no slot as it is, and with each change as many as the suggestion says."""
    row = next(row for row in range(len(snapshot.jobs)) if snapshot.job_ids.name(row) == job_id)
    job = {name.lower(): tree for name, tree in snapshot.jobs.row(row).spelled_trees()}
    for suggestion in explanation.suggestions:
        assert count_matching_slots(snapshot, job) == 0
        assert count_matching_slots(snapshot, with_change(job, suggestion.change)) == suggestion.matches > 0
