"""Applies `NEGOTIATOR_SUBMITTER_CONSTRAINT` to the ad that a schedd advertises for each of its submitters."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Final

from classad.columnar import AdTable
from classad.interpreter import evaluate, references
from classad.model import Environment, Expr, Literal, is_true
from matchmaker.machine import Overlay
from matchmaker.negotiator.jobs.submitter_queue import ScheddState, SubmitterQueue
from matchmaker.snapshot import Snapshot

_SCHEDD_FIGURE: Final = re.compile(
    r"(Total|Recent|Num|MonitorSelf|Jobs|Shadows|Autoclusters|TransferQueue|FileTransfer)\w*", re.IGNORECASE
)
_ONLY_OF_SCHEDD: Final = re.compile(r"MyType|Max\w*|Start\w+Universe|CurbMatchmaking", re.IGNORECASE)


def is_schedd_figure(name: str) -> bool:
    """Return whether an attribute of a schedd's ad measures its load, rather than says what the schedd is."""
    return bool(_SCHEDD_FIGURE.fullmatch(name))


class SubmitterConstraint:
    """The constraint, over a snapshot's submitter ads. One that the snapshot lacks is made as its schedd would."""

    def __init__(self, constraint: Expr, snapshot: Snapshot, environment: Environment) -> None:
        self._constraint, self._snapshot, self._environment = constraint, snapshot, environment
        self._submitter_rows = _rows_by(snapshot.submitters, "Name", "ScheddName")
        self._schedd_rows = _rows_by(snapshot.schedds, "Name")
        self._unknown: set[str] = set()

    def admits(self, queue: SubmitterQueue, counts: Mapping[str, float]) -> bool:
        """Return whether the negotiator sees a submitter. `counts` are its jobs, by the attribute for each count."""
        row = self._submitter_rows.get((queue.name, queue.schedd.name))
        base = self._common_attributes(queue.schedd) if row is None else self._snapshot.submitters.row(row)
        ad = Overlay(base, {"Name": queue.name})
        ad.update(counts)
        if row is None and (queue.schedd.name,) not in self._schedd_rows:
            known = ad if queue.schedd.name else Overlay(ad, {"ScheddName": None, "Machine": None})
            self._unknown.update(references(self._constraint, known).external.values())
        return is_true(evaluate(self._constraint, ad, environment=self._environment))

    def warnings(self) -> list[str]:
        if not self._unknown:
            return []
        return [
            f"NEGOTIATOR_SUBMITTER_CONSTRAINT reads {', '.join(sorted(self._unknown))}, which only submitters.ads "
            "could give; who is negotiated for may differ"
        ]

    def _common_attributes(self, schedd: ScheddState) -> dict[str, Expr]:
        """Return what all of a schedd's submitter ads have."""
        plain: dict[str, str | int] = {"mytype": "Submitter", "submittertag": "", "flockedjobs": 0}
        plain |= {"scheddname": schedd.name, "machine": schedd.name.rpartition("@")[2]}
        own: dict[str, Expr] = {name: Literal(value) for name, value in plain.items()}
        config = schedd.policy.config
        configured = {
            name.lower(): tree for name in config.strings("SCHEDD_ATTRS") if (tree := config.expression(name))
        }
        row = self._schedd_rows.get((schedd.name,))
        trees = () if row is None else self._snapshot.schedds.row(row).spelled_trees()
        copied = {
            name.lower(): tree
            for name, tree in trees
            if not is_schedd_figure(name) and not _ONLY_OF_SCHEDD.fullmatch(name)
        }
        return own | copied | configured


def _rows_by(table: AdTable, *names: str) -> dict[tuple[str | None, ...], int]:
    keys = zip(*(table.column(name).strings() for name in names), strict=True)
    return {key: row for row, key in enumerate(keys)}
