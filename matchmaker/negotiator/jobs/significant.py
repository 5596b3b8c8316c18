"""The significant attributes: those of a job that can change which slot it gets. Names are in lower case."""

from __future__ import annotations

from collections.abc import Set
from typing import Final

from classad.builtins import regexp
from classad.columnar import to_indices
from classad.interpreter import external_names
from classad.model import Expr, encode
from matchmaker.config import Policy, ScheddPolicy
from matchmaker.negotiator.slots import SlotPool

_NEVER_SIGNIFICANT: Final = frozenset(
    {"currenttime", "remoteuserprio", "submittorprio", "submitteruserprio"}
    | {f"{who}{what}resourcesinuse" for who in ("remote", "submitter") for what in ("user", "group")}
)
_STRUCK_BY_NEWER_VERSIONS: Final = frozenset(
    """lastheardfrom remoteuser remoteowner remoteuserfloor totaljobruntime machinelastmatchtime mips kflops
    jobcurrentstartdate jobstate slotid dslotid partitionableslot dynamicslot offline pelicanpluginversion""".split()
)
_ADDED_BY_SCHEDD: Final = frozenset({"requirements", "rank", "concurrencylimits", "flockto"})


def policy_expressions(policy: Policy) -> list[Expr]:
    """Return the expressions in the negotiator's config that it evaluates with a slot and a job."""
    trees = policy.preemption_requirements, policy.preemption_rank, policy.pre_job_rank, policy.post_job_rank
    return [tree for tree in trees if tree]


def negotiator_significant_attrs(slots: SlotPool) -> set[str]:
    """Return the job attributes that the negotiator asks for: those that the slots or its policy may read."""
    policy, names = slots.policy, set(slots.references.external)
    if slots.visible:
        # HTCondor takes a name for the job's if the first slot lacks it, unless startds copy it from their jobs.
        lowest_bit = slots.visible & -slots.visible
        first_slot = slots.table.row(int(to_indices(lowest_bit)[0]))
        copied = {name.lower() for name in policy.job_attrs_in_slots}
        for tree in policy_expressions(policy):
            in_target = slots.refs[tree].target
            external = {name.lower() for name in external_names(tree, first_slot)}
            names |= {name for name in external if name in in_target or name not in copied}
    if policy.job_constraint:
        names.update(*slots.refs[policy.job_constraint])
    names -= _NEVER_SIGNIFICANT
    if policy.dialect.removes_more_significant_attrs:
        names -= _STRUCK_BY_NEWER_VERSIONS | {name.lower() for name in policy.removed_significant}
        if pattern := policy.removed_significant_pattern:
            names = {name for name in names if regexp(encode(pattern), encode(name), b"i") is not True}
    return names


def schedd_significant_attrs(from_negotiator: Set[str], policy: ScheddPolicy) -> set[str]:
    """Return the attributes by which a schedd forms autoclusters, given those that the negotiator asks for."""
    if policy.significant:
        return {name.lower() for name in policy.significant}
    names = {*from_negotiator, *_ADDED_BY_SCHEDD, *(name.lower() for name in policy.added_significant)}
    return names - {name.lower() for name in policy.removed_significant}
