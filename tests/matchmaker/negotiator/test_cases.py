"""Recorded cycles: the matches, their order, the victims and the reasons must all be HTCondor's."""

import json
from random import Random

import pytest

from matchmaker import Negotiator, Snapshot, negotiate
from matchmaker.bench.peer import first_difference
from matchmaker.config import Policy
from matchmaker.negotiator import thresholds
from tests.support.cases import CASES, Case
from tests.support.shared import shared_path
from tests.support.thresholds import LOW, low_thresholds

# The thresholds of `classad` that even a sample of the cases must cross, besides all the negotiator's own.
# The parser's and the interpreter's are left out: an earlier test may have filled their caches.
CROSSED_IN_CLASSAD = set(
    """MIN_SCANNED_BYTES MAX_SPARE_DICTIONARY_VALUES
    MAX_ROWS_GROUPED_DIRECTLY MAX_SPARE_GROUP_KEYS MAX_EAGERLY_DECODED_VALUES MAX_VALUES_DECODED_SINGLY
    MAX_EXPRESSIONS_PLANNED_SINGLY MAX_SHAPES MAX_CHAINED_OPERANDS MAX_CACHED_PLANS MIN_RESULT_CACHE_BYTES
    MAX_EAGERLY_CACHED_VALUES MAX_STRINGS_CALLED_SINGLY MIN_FUSED_ROWS""".split()
)


@pytest.mark.parametrize("name", CASES)
def test_both_engines_decide_as_htcondor_did(name, tmp_path):
    case = CASES[name]
    folder = case.write(tmp_path)
    assert case.outcomes
    for dialect, expected in case.outcomes.items():
        snapshot = Snapshot.read(folder, htcondor=dialect)
        for engine in ("reference", "compiled"):
            result = negotiate(snapshot, engine=engine)
            outcome = result.outcome()
            assert outcome == expected, f"{dialect}, {engine}: {first_difference(outcome, expected)}"
        printed = result.as_dict()
        for entry in (*printed["matches"], *printed["rejections"]):
            entry.pop("schedd", None)  # the recordings do not have it
        assert {key: printed[key] for key in expected} == expected


@pytest.mark.parametrize(
    "names",
    [pytest.param(list(CASES)[::12], id="some"), pytest.param(list(CASES), id="all", marks=pytest.mark.long)],
)
def test_the_paths_for_large_pools_decide_as_htcondor_did(names, tmp_path):
    with low_thresholds() as crossed:
        for name in names:
            folder = CASES[name].write(tmp_path / name)
            for dialect, expected in CASES[name].outcomes.items():
                snapshot, negotiator = Snapshot.read(folder, htcondor=dialect), Negotiator(engine="compiled")
                # A second cycle uses what the first has cached. Without slot weights it may rightly differ,
                # since groups then take turns at the slots that rounding leaves over.
                for cycle in range(2 if Policy(snapshot.config).weighs_slots else 1):
                    outcome = negotiator.cycle(snapshot).outcome()
                    assert outcome == expected, (
                        f"{name}, {dialect}, {cycle}: {first_difference(outcome, expected)}"
                    )
    not_compared = {
        "MAX_LEFTOVER_REFUSALS",
        "BATCH_BYTES_PER_SLOT",
    }  # one is for after the cycle, and one a factor
    assert crossed >= LOW[thresholds].keys() - not_compared | CROSSED_IN_CLASSAD


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("mixed")])
def test_the_order_of_the_ads_does_not_matter(name, tmp_path):
    case, random = CASES[name], Random(name)
    tables = (random.sample(ads, len(ads)) for ads in (case.slots, case.jobs, case.priorities))
    folder = Case(name, case.config, *tables, {}).write(tmp_path)
    assert negotiate(Snapshot.read(folder)).outcome() == case.outcomes["25.14"]


def test_the_cases_are_the_original_recordings():
    folders = [path for path in shared_path("cases").iterdir() if path.is_dir()]
    assert {folder.name for folder in folders} == {name for name in CASES if not name.startswith("live")}
    for folder in folders:
        outcomes = {
            key: json.loads((folder / f"expected-{key}.json").read_text()) for key in ("25.14", "23.9")
        }
        assert CASES[folder.name] == Case.of_folder(folder.name, folder, outcomes)
