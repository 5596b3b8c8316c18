"""Small pools with what HTCondor decided in them, in the text form of tests/matchmaker/negotiator/cases.

A case begins with `=== NAME`, and each of its parts with `--- PART`. In a part that holds ads, the lines
that begin with `*` give attributes to all of them. Each other line is one ad, in which `-Name` takes such an
attribute away, and `ProcId = 0..9` stands for ten jobs. A part `--- outcome DIALECT...` has the lines

    match REQUEST JOB SLOT SUBMITTER [CAUSE VICTIM [DSLOT...]]      JOB is `-` if no job took the slot
    offline REQUEST JOB SLOT SUBMITTER
    reject JOB REASON
"""

import itertools
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from matchmaker.bench import read_text_ads, write_text_ads
from tests.support.random_pools import NOW
from tests.support.shared import ROOT

FOLDER = ROOT / "tests" / "matchmaker" / "negotiator" / "cases"
TABLES = ("slots", "jobs", "priorities")
MAX_LINE_LENGTH = 118


@dataclass
class Case:
    """A pool, with each attribute of its ads as text, and HTCondor's outcome in it for each dialect."""

    name: str
    config: str
    slots: list
    jobs: list
    priorities: list
    outcomes: dict

    def write(self, folder):
        """Write the pool as a snapshot folder, and return its path."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "condor_config").write_text(self.config)
        for name in TABLES:
            write_text_ads(folder / f"{name}.ads", getattr(self, name))
        return folder

    @classmethod
    def of_folder(cls, name, folder, outcomes):
        tables = (list(read_text_ads(folder / f"{table}.ads")) for table in TABLES)
        return cls(name, (folder / "condor_config").read_text(), *tables, outcomes)

    @classmethod
    def parse(cls, name, text):
        parts = _sections("---", text)
        outcomes = {
            dialect: _read_outcome(lines) for title, lines in parts.items() for dialect in title.split()[1:]
        }
        return cls(name, parts["config"], *(list(_read_text_ads(parts[table])) for table in TABLES), outcomes)

    def text(self):
        """Return the case in the form that `parse` reads."""
        parts = {"config": self.config} | {table: _ads_text(getattr(self, table)) for table in TABLES}
        for lines, same in itertools.groupby(self.outcomes, lambda key: _outcome_text(self.outcomes[key])):
            parts[" ".join(["outcome", *same])] = lines
        return f"=== {self.name}\n" + "".join(f"--- {title}\n{body}" for title, body in parts.items()) + "\n"


def _sections(mark, text):
    """Split text at the lines that begin with `mark`, and return the pieces by their titles."""
    pieces = re.split(rf"^{mark} (.*)\n", text, flags=re.MULTILINE)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))


def _read_text_ads(text):
    common = {}
    for line in text.splitlines():
        pairs = (item.partition(" = ") for item in line.removeprefix("* ").split("; ") if item != "same")
        own = {name.removeprefix("-"): value for name, _, value in pairs}
        if line.startswith("* "):
            common |= own
            continue
        ad = {name: value for name, value in (common | own).items() if value}
        first, _, last = ad.get("ProcId", "").partition("..")
        yield from (ad | {"ProcId": str(n)} for n in range(int(first), int(last) + 1)) if last else [ad]


def _with_ranges(ads):
    """Yield the ads, with one ad for each run of jobs that differ only in a rising ProcId."""

    def run_key(numbered):
        index, ad = numbered
        return (int(ad["ProcId"]) - index, ad | {"ProcId": ""}) if "ProcId" in ad else index

    for _, run in itertools.groupby(enumerate(ads), run_key):
        first, *rest = (ad for _, ad in run)
        yield first | {"ProcId": f"{first['ProcId']}..{rest[-1]['ProcId']}"} if rest else first


def _ads_text(ads):
    ads = list(_with_ranges(ads))
    counts = Counter(item for ad in ads for item in ad.items() if item[0] not in ("Name", "ProcId"))
    common = {name: value for (name, value), count in counts.items() if 2 * count > len(ads)}
    lines = []
    for item in map(" = ".join, common.items()):
        if lines and len(lines[-1] + item) < MAX_LINE_LENGTH:
            lines[-1] += f"; {item}"
        else:
            lines.append(f"* {item}")
    for ad in ads:
        own = [f"{name} = {value}" for name, value in ad.items() if common.get(name) != value]
        own.sort(key=lambda item: not item.startswith(("Name ", "ClusterId ", "ProcId ")))
        lines.append("; ".join(own + [f"-{name}" for name in common if name not in ad]) or "same")
    return "".join(f"{line}\n" for line in lines)


def _read_outcome(text):
    outcome = {"now": NOW, "matches": [], "rejections": []}
    for kind, request, *words in (line.split() for line in text.strip().splitlines()):
        if kind == "reject":
            outcome["rejections"].append({"job": request, "reason": " ".join(words)})
            continue
        job, slot, submitter, cause, victim = [*words, None, None][:5]
        match = {"job": None if job == "-" else job, "slot": slot, "submitter": submitter}
        match |= {"preemption": cause, "preempted": victim, "request": request}
        extras = {"dslots": words[5:], "offline": kind == "offline"}
        outcome["matches"].append(match | {key: value for key, value in extras.items() if value})
    return outcome


def _outcome_text(outcome):
    lines = [
        ["offline" if m.get("offline") else "match", m["request"], m["job"] or "-", m["slot"], m["submitter"]]
        + ([m["preemption"], m["preempted"], *m.get("dslots", ())] if m["preemption"] else [])
        for m in outcome["matches"]
    ]
    lines += [["reject", rejection["job"], rejection["reason"]] for rejection in outcome["rejections"]]
    return "".join(" ".join(words) + "\n" for words in lines)


CASES = {
    name: Case.parse(name, text)
    for path in sorted(FOLDER.glob("*.txt"))
    for name, text in _sections("===", path.read_text()).items()
}
