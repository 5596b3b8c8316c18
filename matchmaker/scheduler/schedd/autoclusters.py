"""Sorts the queue's jobs into autoclusters, one job at a time."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary, WeakValueDictionary

from classad.model import Expr, Literal
from matchmaker.config import ScheddPolicy
from matchmaker.negotiator import JOB_PRIORITIES, SUBMITTER_ATTRIBUTES, Autoclusterer, submitter_of
from matchmaker.scheduler.model import Ad, Entry, Job, JobId
from matchmaker.scheduler.schedd.members import HOME_SCHEDD, MemberSchedds

_Entries: TypeAlias = Mapping[str, tuple[str, Entry | None]]
_Signature: TypeAlias = frozenset[tuple[str, type, Entry | None]]

_PLACING = frozenset(map(str.lower, (*SUBMITTER_ATTRIBUTES, *JOB_PRIORITIES, HOME_SCHEDD)))
"""The attributes that say in whose line a job waits, and where."""


@dataclass(eq=False)
class Autocluster:
    """The jobs that agree in every attribute that matching can read. `ad` holds those attributes.

    Jobs with a lower `sort_key` go first. `row` is its row in the table of autoclusters, or -1 if it has none.
    `idle` has the ids of its idle jobs, in order.
    """

    ad: Ad
    submitter: str
    schedd: int
    sort_key: tuple[int, ...]
    row: int = -1
    idle: list[JobId] = field(default_factory=list)


class _Classification(NamedTuple):
    """An ad's autocluster, and the lower-case names on which that rests. `expressions` are all that the ad has."""

    autocluster: Autocluster
    signature: _Signature
    significant: set[str]
    expressions: Mapping[str, Expr]


class JobClassifier:
    """Finds a job's autocluster from that of the ad under it, at the cost of the few attributes that differ."""

    def __init__(self, autoclusterer: Autoclusterer, schedds: MemberSchedds) -> None:
        self._autoclusterer = autoclusterer
        self._schedds = schedds
        self._policies = [ScheddPolicy(schedd.config) for schedd in schedds]
        self._by_signature: WeakValueDictionary[_Signature, Autocluster] = WeakValueDictionary()
        self._by_shared_ad: WeakKeyDictionary[Ad, _Classification] = WeakKeyDictionary()

    def autocluster_of(self, job: Job) -> Autocluster:
        if not isinstance(job.parent, Ad):
            return self._classify_whole(job).autocluster
        below = self._of_shared_ad(job.parent)
        differing = below.significant.intersection(job.own)
        # The queue gives each job that has run a CurrentHosts of its own, which is 0 again whenever the job is idle.
        if not differing or differing == {"currenthosts"}:
            return below.autocluster
        return self._classify_over(below, job, differing).autocluster

    def start_afresh(self) -> None:
        """Forget what is significant in each shared ad, because more attributes have become so."""
        self._by_shared_ad.clear()

    def _of_shared_ad(self, ad: Ad) -> _Classification:
        if (found := self._by_shared_ad.get(ad)) is None:
            if isinstance(ad.parent, Ad):
                below = self._of_shared_ad(ad.parent)
                found = self._classify_over(below, ad, below.significant.intersection(ad.own))
            else:
                found = self._classify_whole(ad)
            self._by_shared_ad[ad] = found
        return found

    def _classify_whole(self, ad: Ad) -> _Classification:
        entries = ad.entries()
        expressions = {key: entry for key, (_, entry) in entries.items() if isinstance(entry, Expr)}
        significant = self._autoclusterer.job_attributes(expressions)
        if self._schedds.are_several:
            significant.add(HOME_SCHEDD.lower())
        values = {key: entries[key] for key in sorted(significant & entries.keys())}
        signature = _signature(values)
        return _Classification(self._autocluster(signature, values), signature, significant, expressions)

    def _classify_over(self, below: _Classification, ad: Ad, differing: Set[str]) -> _Classification:
        """Classify an ad whose own attributes replace those that are `differing` in the ad under it."""
        own, expressions = ad.own, below.expressions
        new_expressions = {key: entry for key, (_, entry) in own.items() if isinstance(entry, Expr)}
        if new_expressions or not own.keys().isdisjoint(expressions):
            expressions = {key: tree for key, tree in expressions.items() if key not in own} | new_expressions
            if not all(_reads_alike(expressions.get(key), below.expressions.get(key)) for key in differing):
                return self._classify_whole(ad)
        if not differing:
            return below if expressions is below.expressions else below._replace(expressions=expressions)
        values = below.autocluster.ad.own.copy()
        old = {key: values.pop(key) for key in differing if key in values}
        new = {key: own[key] for key in sorted(differing) if own[key][1] is not None}
        signature = below.signature - _signature(old) | _signature(new)
        keeps_place = _PLACING.isdisjoint(differing) and _PLACING.isdisjoint(expressions)
        autocluster = self._autocluster(signature, values | new, below.autocluster if keeps_place else None)
        return _Classification(autocluster, signature, below.significant, expressions)

    def _autocluster(
        self, signature: _Signature, values: _Entries, placed_as: Autocluster | None = None
    ) -> Autocluster:
        """Find or make an autocluster. `placed_as` is one with the same submitter, schedd and priorities."""
        if (autocluster := self._by_signature.get(signature)) is None:
            ad = Ad()
            ad.own.update(values)
            if placed_as is not None:
                autocluster = Autocluster(ad, placed_as.submitter, placed_as.schedd, placed_as.sort_key)
            else:
                schedd = self._schedds.index_of(ad)
                sort_key = tuple(-ad.integer(name) for name in JOB_PRIORITIES)
                autocluster = Autocluster(ad, submitter_of(ad, self._policies[schedd]), schedd, sort_key)
            self._by_signature[signature] = autocluster
        return autocluster


def _signature(values: _Entries) -> _Signature:
    """Return what tells these attributes from others. The types are in it, as Python takes 1 for 1.0 and True."""
    return frozenset([(name, type(entry), entry) for name, entry in values.values()])


def _reads_alike(tree: Expr | None, other: Expr | None) -> bool:
    """Return whether two attributes differ at most in literals, and so read the same ones. None is a literal."""
    if tree is None or other is None:
        return tree is other
    pairs = [(tree, other)]
    for left, right in pairs:
        if left is not right and not (type(left) is type(right) is Literal):
            children = left.children, right.children
            if (
                type(left) is not type(right)
                or left.label != right.label
                or len(children[0]) != len(children[1])
            ):
                return False
            pairs += zip(*children, strict=True)
    return True
