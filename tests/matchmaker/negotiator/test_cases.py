"""Recorded cycles: the matches, their order, the victims and the reasons must all be HTCondor's."""

import json
from random import Random

import pytest

from matchmaker import Snapshot, negotiate
from matchmaker.bench.peer import first_difference
from tests.support.cases import CASES, Case
from tests.support.shared import shared_path


@pytest.mark.parametrize("name", CASES)
def test_both_engines_decide_as_htcondor_did(name, tmp_path):
    case = CASES[name]
    folder = case.write(tmp_path)
    assert case.outcomes
    for dialect, expected in case.outcomes.items():
        snapshot = Snapshot.read(folder, htcondor=dialect)
        for engine in ("reference", "compiled"):
            outcome = negotiate(snapshot, engine=engine).outcome()
            assert outcome == expected, f"{dialect}, {engine}: {first_difference(outcome, expected)}"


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
