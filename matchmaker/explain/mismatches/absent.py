"""The attributes that failing clauses look for and do not find, and the spellings that were probably meant."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Final

from classad.columnar import AdTable, RowSet, to_indices
from classad.model import RESERVED_NAMES, Attributes, Expr, Ref, Select, walk
from matchmaker.explain.causes import DeviceCensus, device_test, probably_meant, renamed
from matchmaker.explain.explanation import UnknownName
from matchmaker.explain.mismatches.clauses import Clause, ClauseAnalysis

_MAX_SLOTS_TRIED: Final = 8  # for each clause, as slots may take other branches of it


class AbsentNames:
    """Finds them for one job, whose whole ad is the row `job_row` of `jobs`."""

    def __init__(self, analysis: ClauseAnalysis, devices: DeviceCensus, jobs: AdTable, job_row: int) -> None:
        self._analysis, self._devices, self._jobs = analysis, devices, jobs
        self._slots = analysis.evaluator.table
        spelled = list(jobs.row(job_row).spelled_trees())
        self.job_names = [name for name, _ in spelled]
        self.whole_job = {name.lower(): tree for name, tree in spelled} | analysis.job

    def in_clauses(self, clauses: list[Clause]) -> list[UnknownName]:
        found: dict[tuple[str, str], UnknownName] = {}
        for clause in clauses:
            for unknown in self._in_clause(clause):
                found.setdefault((unknown.name.lower(), unknown.missing_from), unknown)
        return list(found.values())

    def respelled(self, unknown: UnknownName) -> dict[str, Expr]:
        """Return the job with a likely spelling put right, be that in what it reads or in what it defines."""
        job, name, likely = self.whole_job, unknown.name, str(unknown.likely)
        if unknown.missing_from == "job" and not _mentions(self._analysis.job, name):
            return job | {name.lower(): job[likely.lower()]}
        return {key: renamed(tree, name, likely) for key, tree in job.items()}

    def _in_clause(self, clause: Clause) -> Iterator[UnknownName]:
        analysis = self._analysis
        if clause.side != "slot" and (test := device_test(clause.tree, analysis.job)):
            if (listing := f"Available{test.resource}") not in self._slots:
                yield UnknownName(listing, "slots", None)
            yield from self._devices.absent_properties(test, self.whole_job)
            return
        rows = to_indices(clause.failing)
        for row in rows[:: max(1, len(rows) // _MAX_SLOTS_TRIED)].tolist():
            in_job, in_slot = analysis.names_read(clause, row)
            slot = self._slots.row(row)
            trees = [clause.tree, *_definitions(analysis.job, in_job), *_definitions(slot, in_slot)]
            for key, name in _spellings(trees).items():
                job_lacks = key in in_job and key not in analysis.job
                slots_lack = key in in_slot and key not in self._slots
                # A bare name is looked for on both sides, and is absent only if neither has it.
                if (job_lacks or key not in in_job) and (slots_lack or key not in in_slot):
                    yield from self._on_its_side(name, clause, job_lacks=job_lacks, slots_lack=slots_lack)

    def _on_its_side(
        self, name: str, clause: Clause, *, job_lacks: bool, slots_lack: bool
    ) -> Iterator[UnknownName]:
        if job_lacks and name.lower() in self.whole_job:
            yield UnknownName(name, "request", None)
            return
        of_slots = UnknownName(name, "slots", probably_meant(name, self._slots.names))
        # What a slot asks for in vain is no slip for an attribute that something already reads.
        is_ours = _mentions(self._analysis.job, name)
        candidates = (each for each in self.job_names if is_ours or each.lower() not in self._analysis.job)
        of_job = UnknownName(name, "job", probably_meant(name, candidates))
        sides = [each for each, lacks in ((of_slots, slots_lack), (of_job, job_lacks)) if lacks]
        if helpful := [each for each in sides if each.likely and self._helps(each, clause)]:
            yield helpful[0]
            return
        requests = {key: tree for key, tree in self._analysis.job.items() if key.startswith("request")}
        # A bare name is the job's if other jobs have it, or if it goes into a request.
        if len(sides) == 2 and (name in self._jobs or _mentions(requests, name)):
            sides = [of_job]
        elif len(sides) == 2 and clause.side == "job":
            sides = [of_slots]
        yield from (UnknownName(name, each.missing_from, None) for each in sides)

    def _helps(self, unknown: UnknownName, clause: Clause) -> RowSet:
        """Return the slots that fail a clause, and would pass it with the likely spelling."""
        tree = renamed(clause.tree, unknown.name, str(unknown.likely))
        pairing = self._analysis.evaluator.against(self.respelled(unknown))
        return clause.failing & pairing.true_rows(tree, clause.my)


def _definitions(ad: Attributes, names: set[str]) -> Iterator[Expr]:
    return filter(None, map(ad.get, sorted(names)))


def _spellings(trees: list[Expr]) -> dict[str, str]:
    names = (node.name for tree in trees for node in walk(tree) if isinstance(node, Ref | Select))
    return {name.lower(): name for name in names if name.lower() not in RESERVED_NAMES}


def _mentions(ad: Mapping[str, Expr], name: str) -> bool:
    return name.lower() in _spellings(list(ad.values()))
