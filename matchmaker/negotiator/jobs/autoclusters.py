"""Which jobs the negotiator cannot tell apart."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Set
from typing import Final

import numpy as np
from numpy.typing import NDArray

from classad.builtins import regexp
from classad.columnar import AdTable, Codes, Column, Rows, group_rows, to_indices, to_mask
from classad.interpreter import AttrRefsCache, outside_names
from classad.model import Expr, encode
from matchmaker.config import Policy, ScheddPolicy
from matchmaker.negotiator.slots.pool import Slots
from matchmaker.negotiator.transitive_refs import reach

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
        self, jobs: AdTable, roots: dict[str, Rows], schedd_of: NDArray[np.intp], mentions: AttrRefsCache
    ) -> None:
        found = reach(jobs, {name: rows for name, rows in roots.items() if name in jobs}, mentions)
        self.outside = found.outside
        self._jobs, self._read = jobs, {name: rows for name, rows in sorted(found.rows.items()) if rows}
        self._idle = functools.reduce(operator.or_, roots.values(), 0)
        self.names = list(self._read)
        widest = max(self.names, key=lambda name: len(jobs.column(name).dictionary), default=None)
        if widest and ((ids := self.codes(widest))[1:] > ids[:-1]).all():  # every job is alone
            self.of_job = self.first_job = np.arange(len(jobs))
        else:
            idle = to_mask(self._idle, len(jobs)).view(np.uint8)  # only an idle job may speak for the others
            codes = map(self.codes, self.names)
            self.of_job, self.first_job = group_rows([schedd_of, idle, *codes], len(jobs))

    def codes(self, name: str) -> Codes:
        """Equal for idle jobs that agree in an attribute. It is 0 where that is not significant."""
        return self._where_read(name, self._jobs.column(name).canonical_codes())

    def _where_read(self, name: str, codes: Codes) -> Codes:
        rows = self._read.get(name, self._idle)
        return codes if rows == self._idle else codes * to_mask(rows, len(codes))

    def count_among(self, rows: Rows) -> int:
        return int(np.count_nonzero(np.bincount(self.of_job[to_mask(rows, len(self.of_job))])))

    def count_without(self, name: str, rows: Rows) -> int:
        """How many autoclusters `rows` would form if an attribute were not significant."""
        chosen = to_indices(rows)
        return len(group_rows([self.codes(key)[chosen] for key in self.names if key != name], len(chosen))[1])

    def sent(self, also: Iterable[str]) -> dict[str, Column]:
        """What the negotiator is told of each job. `also` are names that are read but not significant."""
        columns = {
            name: self._jobs.column(name) for name in (*sorted(also), *self.names) if name in self._jobs
        }
        return {name: Column(self._where_read(name, c.codes), c.dictionary) for name, c in columns.items()}
