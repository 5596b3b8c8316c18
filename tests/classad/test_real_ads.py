"""Slots of the OSPool: every attribute of every ad has the type and the value that HTCondor gives it."""

import gzip
import random
import re

import pytest

from benchmarks.pools import ospool
from benchmarks.pools.common import NOW
from classad import AdTable, parseOne
from classad.columnar import CompiledEvaluator
from classad.interpreter import reference_evaluate
from classad.syntax import parse
from tests.support.oracle import spelled, their_value
from tests.support.shared import shared_path

pytestmark = pytest.mark.long


def at_a_fixed_time(text):
    return re.sub(r"(?i)\btime\(\)|\bCurrentTime\b", str(NOW), text)


@pytest.mark.parametrize("feature", ["RequestGPUs", "DESIRED_Sites", "SingularityImage"])
def test_every_attribute_of_every_slot(oracle, tmp_path, feature):
    text = at_a_fixed_time(gzip.decompress(shared_path("data/ospool-slots.ads.gz").read_bytes()).decode())
    (path := tmp_path / "slots.ads").write_text(text, encoding="utf-8")
    table, their_slots = AdTable.read(path), list(oracle.parseAds(text, oracle.ParserType.Old))
    slots = list(table)
    assert [list(slot) for slot in slots] == [list(slot) for slot in their_slots]

    sites = sorted({slot["GLIDEIN_Site"] for slot in slots})
    chosen = next(job for job in ospool.jobs(random.Random(0), 200, 200, sites) if feature in job)
    job_text = at_a_fixed_time("".join(f"{name} = {value}\n" for name, value in chosen.items()))
    job, their_job = parseOne(job_text), oracle.parseOne(job_text, oracle.ParserType.Old)

    pairing, wrong = CompiledEvaluator(table).against(job.trees), []
    for source in [*(f"MY.'{name}'" for name in table.names), "TARGET.Requirements"]:
        tree, theirs = parse(source), oracle.ExprTree(source)
        for row, compiled in enumerate(pairing.values(tree).datums):
            answers = (
                their_value(oracle, theirs, their_slots[row], their_job),
                spelled(reference_evaluate(tree, slots[row].trees, job.trees)),
                spelled(compiled),
            )
            if len(set(answers)) > 1:
                wrong.append((source, row, *answers))
    assert wrong == []
