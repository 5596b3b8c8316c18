"""The schedds of a snapshot, as the simulated queue stands for them."""

from __future__ import annotations

from classad.columnar import AdTable
from classad.model import Expr
from matchmaker.negotiator import is_schedd_figure
from matchmaker.scheduler import MemberSchedd
from matchmaker.snapshot import Snapshot, knobs_for_every_schedd


def member_schedds(snapshot: Snapshot) -> list[MemberSchedd]:
    """Return the schedds that have jobs, the busiest first. With no jobs, return one for a workload to use."""
    names = snapshot.job_ids.busiest_first() or sorted(snapshot.schedd_configs)[:1] or [""]
    shared = knobs_for_every_schedd(snapshot.config, snapshot.schedd_configs)
    members = []
    for name in names:
        own = snapshot.schedd_configs.get(name)
        config = snapshot.config if own is None else own.with_values(shared) if shared else own
        ad = next(iter(_ads_where(snapshot.schedds, "Name", name)), {})
        # A moment of overload would otherwise curb the schedd's matchmaking for the whole run.
        lasting = {key: tree for key, tree in ad.items() if not is_schedd_figure(key)}
        members.append(
            MemberSchedd(name, config, lasting, _ads_where(snapshot.submitters, "ScheddName", name))
        )
    return members


def _ads_where(table: AdTable, attribute: str, value: str) -> list[dict[str, Expr]]:
    rows = [row for row, each in enumerate(table.column(attribute).strings()) if each == value]
    return [{name.lower(): tree for name, tree in table.row(row).spelled_trees()} for row in rows]
