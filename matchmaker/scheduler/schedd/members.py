"""The schedds for which one queue stands. A real pool has one, and a simulation as many as its snapshot."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Final, NamedTuple

from classad.model import Expr, Literal
from matchmaker.config import Config
from matchmaker.scheduler.model import Ad

HOME_SCHEDD: Final = "HomeSchedd"
"""The attribute in which a job names its schedd."""


class MemberSchedd(NamedTuple):
    """A schedd's name and config, and what it advertises of itself and of its submitters, by lower-case name."""

    name: str
    config: Config
    ad: Mapping[str, Expr] = {}
    submitter_ads: Sequence[Mapping[str, Expr]] = ()

    @classmethod
    def local(cls, config: Config, host: str) -> MemberSchedd:
        """Return the only schedd of a pool of our own. Its jobs need not name it, so only its ad has its host."""
        return cls("", config, {"name": Literal(""), "machine": Literal(host), "scheddname": Literal(host)})


class MemberSchedds:
    """Says whose each job is. One that names none of the schedds is the first's."""

    def __init__(self, *members: MemberSchedd) -> None:
        self._members = members
        self._indices = {member.name: index for index, member in enumerate(members)}
        self.are_several = len(members) > 1

    def __iter__(self) -> Iterator[MemberSchedd]:
        return iter(self._members)

    def index_of(self, job: Ad) -> int:
        return self._indices.get(job.text(HOME_SCHEDD), 0) if self.are_several else 0

    def name_of(self, job: Ad) -> str:
        return self._members[self.index_of(job)].name
