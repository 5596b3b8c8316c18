"""Which jobs the negotiator cannot tell apart."""

from __future__ import annotations

from collections.abc import Iterable, Set
from typing import Final

import numpy as np
from numpy.typing import NDArray

from classad.builtins.patterns import regexp
from classad.columnar.column import Column
from classad.columnar.protocol import Rows
from classad.columnar.rows import to_indices, to_mask
from classad.columnar.table import AdTable, classes_of
from classad.references import outside_names
from classad.syntax.tree import Expr
from classad.text import encode
from matchmaker.config import Policy, ScheddPolicy
from matchmaker.negotiator.reading import Mentions, reach
from matchmaker.negotiator.requests import Catalogue, RequestRows
from matchmaker.negotiator.slots import Slots

_ALWAYS_STRUCK: Final = frozenset(
    {"currenttime", "remoteuserprio", "submittorprio", "submitteruserprio"}
    | {f"{who}{what}resourcesinuse" for who in ("remote", "submitter") for what in ("user", "group")}
)
_ALSO_STRUCK: Final = frozenset(
    """lastheardfrom remoteuser remoteowner remoteuserfloor totaljobruntime machinelastmatchtime mips kflops
    jobcurrentstartdate jobstate slotid dslotid partitionableslot dynamicslot offline pelicanpluginversion""".split()
)
_ALWAYS_SIGNIFICANT: Final = frozenset({"requirements", "rank", "concurrencylimits", "flockto"})
ALWAYS_SENT: Final = frozenset({"owner", "clusterid", "procid", "globaljobid"})


def policy_expressions(policy: Policy) -> list[Expr]:
    trees = policy.preemption_requirements, policy.preemption_rank, policy.pre_job_rank, policy.post_job_rank
    return [tree for tree in trees if tree]


def significant_names(slots: Slots) -> set[str]:
    """The job attributes that the slots or the negotiator's policy may read."""
    policy, names = slots.policy, set(slots.reach.outside)
    if slots.visible:
        first = slots.table.row(int(to_indices(slots.visible & -slots.visible)[0]))
        copied = {name.lower() for name in policy.job_attrs_in_slots}
        for tree in policy_expressions(policy):
            targeted = slots.mentions[tree].target
            outside = {name.lower() for name in outside_names(tree, first)}
            names |= {name for name in outside if name in targeted or name not in copied}
    if policy.job_constraint:
        names |= set().union(*slots.mentions[policy.job_constraint])
    names -= _ALWAYS_STRUCK
    if policy.dialect.strikes_many_names:
        names -= _ALSO_STRUCK | {name.lower() for name in policy.less_significant}
        if pattern := policy.less_significant_pattern:
            names = {name for name in names if regexp(encode(pattern), encode(name), b"i") is not True}
    return names


def schedd_names(from_negotiator: Set[str], policy: ScheddPolicy) -> set[str]:
    if policy.significant:
        return {name.lower() for name in policy.significant}
    names = {*from_negotiator, *_ALWAYS_SIGNIFICANT, *(name.lower() for name in policy.more_significant)}
    return names - {name.lower() for name in policy.less_significant}


class Autoclusters:
    """Jobs agree if the text of their significant attributes does, and of all that those refer to."""

    def __init__(
        self, jobs: AdTable, roots: dict[str, Rows], schedd_of: NDArray[np.intp], mentions: Mentions
    ) -> None:
        found = reach(jobs, {name: rows for name, rows in roots.items() if name in jobs}, mentions)
        self.outside = found.outside
        self._jobs = jobs
        self.codes = {
            name: np.where(
                to_mask(rows, len(jobs)),
                (column := jobs.column(name)).dictionary.canonical().take(column.codes),
                0,
            )
            for name, rows in sorted(found.rows.items())
            if rows
        }
        self.of_job, self.first_job = classes_of([schedd_of, *self.codes.values()], len(jobs))

    def __len__(self) -> int:
        return len(self.first_job)

    def count_without(self, name: str, rows: Rows) -> int:
        """How many autoclusters `rows` would form if an attribute were not significant."""
        chosen = to_indices(rows)
        return len(
            classes_of([codes[chosen] for key, codes in self.codes.items() if key != name], len(chosen))[1]
        )

    def rows(self, catalogue: Catalogue, also: Iterable[str]) -> RequestRows:
        """What the negotiator is told of each autocluster. `also` are names that are read but not significant."""
        sent = {
            name: self._jobs.column(name).codes for name in sorted(also) if name in self._jobs
        } | self.codes
        columns = {
            name: Column(codes[self.first_job], self._jobs.column(name).dictionary)
            for name, codes in sent.items()
        }
        return RequestRows(catalogue, columns, len(self))
