"""Each rule on its own examples and on those in cases/, and the witnesses that rules attach."""

import re
from pathlib import Path

import pytest

from classad import AdTable, ClassAd, ExprTree
from matchmaker.config import DIALECTS, template_texts
from matchmaker.lint import Options, Samples, lint_text, rule_reference
from matchmaker.lint.rules import RULES
from tests.matchmaker.config.oracles import oracle_for
from tests.support.shared import ROOT, shared_path

# A case is a code, the worst that it must report or `silent`, and a config with ` ;; ` for its line ends.
CASES = [
    line
    for file in sorted(Path(__file__).with_name("cases").glob("*.txt"))
    for line in file.read_text().splitlines()
    if line and not line.startswith("#")
]
SEVERITIES = ["error", "warning", "note", "silent"]
RANK_DESPITE_GUARDS = """\
PREEMPT = False
PREEMPTION_REQUIREMENTS = (CurrentTime - EnteredCurrentState) < (30 * 60)
RANK = TARGET.Tier
"""


@pytest.fixture(scope="module")
def samples():
    def slot(n, **more):
        node = {"Arch": "X86_64", "OpSys": "LINUX", "Memory": 4096, "Disk": 10**7, "HasFileTransfer": True}
        return {"Name": f"slot{n}@a", "Cpus": 1, "Requirements": True, "MyCurrentTime": 9000, **node, **more}

    def job(n, **more):
        typical = {"JobStatus": 1, "User": "ben@a", "Owner": "ben", "JobUniverse": 5, "RequestMemory": 1}
        return {
            "ClusterId": n,
            "ProcId": 0,
            "QDate": n,
            "Requirements": True,
            "MaxHosts": 1,
            **typical,
            **more,
        }

    busy = {"State": "Claimed", "Activity": "Busy", "RemoteUser": "ana@a", "Rank": 0, "CurrentRank": 0}
    return Samples(
        AdTable([slot(n, **busy) for n in range(3)]),
        AdTable([job(1, Tier=2), job(2, Tier=0), job(3), job(4)]),
    )


def findings(text, code, **options):
    return lint_text(text, options=Options(select=[code], **options)).findings


@pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))
def test_a_rule_fires_on_its_example_and_not_on_its_near_miss(rule, samples):
    ads = {"samples": samples} if rule.check.__module__.endswith("samples") else {}
    assert findings(rule.bad, rule.code, **ads)
    assert not findings(rule.good, rule.code, **ads)


@pytest.mark.parametrize("case", CASES)
def test_severity(case):
    code, expected, text = case.split(None, 2)
    found = [finding.severity for finding in findings(text.replace(" ;; ", "\n"), code)]
    assert min([*found, "silent"], key=SEVERITIES.index) == expected


def test_each_of_the_forty_mistakes_is_found():
    examples = re.findall(r"### (\d+)\..*\n```\n((?s:.*?))```", shared_path("spec/mistakes.md").read_text())
    assert len(examples) == 40
    assert [
        n for n, text in examples if not findings(re.sub(r" {3,}\(.*\)", "", text), f"CA{int(n):03}")
    ] == []


@pytest.mark.parametrize("version", DIALECTS)
def test_defaults_and_templates_are_clean(version):
    def messages(text):
        return [str(finding) for finding in lint_text(text, options=Options(version)).findings]

    assert messages("") == []
    for name, text in template_texts(version).items():
        found = messages(f"use {name}")
        if any("stops itself" in each for each in found):
            found = messages(f"use POLICY : Hold_If_Memory_Exceeded\nuse {name}(MEMORY_EXCEEDED, 1, 2, 3, 4)")
        assert found == [], text


@pytest.mark.parametrize("template", ["", "use POLICY : Desktop", "use POLICY : Hold_If_Memory_Exceeded"])
def test_a_dump_of_them_is_clean(template, tmp_path):
    (tmp_path / "config").write_text(template + "\n")
    dump = oracle_for("23.9").printed(tmp_path / "config", "-dump")
    assert not lint_text(dump, options=Options("23.9")).failed


def test_rank_preemption_is_named_shown_and_cured():
    (finding,) = findings(RANK_DESPITE_GUARDS, "CA001")
    assert finding.severity == "warning"
    assert "rank preemption" in finding.message and "4 hours" in finding.message
    assert finding.witness.confirmed == "the negotiator"
    old, new = (int(finding.witness.ads[part]["Tier"]) for part in ("running job", "new job"))
    assert new > old
    cure = re.search("`(MAXJOBRETIREMENTTIME.*?)`", finding.help)[1]
    assert [each.severity for each in findings(RANK_DESPITE_GUARDS + cure, "CA001")] == ["note"]


def test_a_witness_satisfies_the_config_as_it_was_written():
    preempt = 'MemoryUsage > 3 * Memory && Lab == "optics" && KeyboardIdle < 17'
    (finding,) = findings(f"PREEMPT = {preempt}", "CA022")
    ad = ClassAd(
        {name: ExprTree(text) for part in finding.witness.ads.values() for name, text in part.items()}
    )
    assert ExprTree(preempt).eval(ad) is True


def test_real_ads_count_evictions_and_classes(samples):
    (finding,) = findings("RANK = TARGET.Tier ?: 0", "CA043", samples=samples)
    assert finding.message == "rank preemption would evict 1 of the 3 running jobs now"
    (finding,) = findings("NEGOTIATOR_POST_JOB_RANK = TARGET.QDate", "CA040", samples=samples)
    assert "4 classes with it and 1 without" in finding.message


def test_the_reference_is_up_to_date():
    assert (ROOT / "docs" / "lint-rules.md").read_text() == rule_reference()


def test_groups_with_the_same_fault_get_one_finding():
    (finding,) = findings("GROUP_NAMES = lab, lab.a, lab.b, lab.c\nGROUP_QUOTA_DYNAMIC_lab = 0.5", "CA037")
    assert "lab.a, lab.b and lab.c" in finding.message
    (finding,) = findings("GROUP_NAMES = bio\nGROUP_QUOTA_boi = 4\nGROUP_PRIO_FACTOR_boi = 9", "CA037")
    assert finding.help == "did you mean bio?"


def test_a_finding_is_not_placed_on_a_constant_that_the_knob_uses():
    (finding,) = findings(
        "DAY = 24 * $(HOUR)\nPREEMPT = Draining =?= True\nMAXJOBRETIREMENTTIME = $(DAY)", "CA007"
    )
    assert finding.place.line == 3


def test_real_slots_show_a_statistic_that_lacks_its_ending():
    slots = Samples(AdTable([{"Name": "slot1@a", "JobDurationAvg": 45.0, "JobDurationCount": 9}]))
    (finding,) = findings("START = JobDuration > 120", "CA042", samples=slots)
    assert "JobDurationAvg, JobDurationCount" in finding.message
    assert not findings("START = JobDurationAvg > 120", "CA042", samples=slots)


def test_a_near_miss_is_reported_once_with_real_ads(samples):
    found = lint_text("START = TARGET.RequestMemroy < 4096", options=Options(samples=samples)).findings
    assert [finding.rule for finding in found] == ["CA060"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("PREEMPT = Flase", "CA061"),
        ("WANT_VACATE = Flase", "CA061"),
        ("PREEMPT = TotalJobRuntme > 86400", "CA060"),
        ("OLD = TotalJobRuntme > 86400\nPREEMPT = False || $(OLD)", "CA060"),
        ("PREEMPT = TARGET.TotalJobRunTime > 86400", "CA014"),
        ("MAXJOBRETIREMENTTIME = 60 * RequestCpsu", "CA060"),
        ("RANK = TARGET.JobPiro", "CA060"),
        ("RANK = TARGET.Prio + 1 ?: 0", "CA070"),
    ],
)
def test_a_slip_is_reported_without_its_consequences(text, code):
    assert [each.rule for each in lint_text(text).findings if each.severity != "note"] == [code]


@pytest.mark.parametrize(
    ("text", "code", "harmful"),
    [
        ('START = $(START) || TARGET.Lab =?= "a"', "CA008", "`&&`"),
        ("SYSTEM_PERIODIC_HOLD = False && Exempt =!= True", "CA008", "`||`"),
        ("WANT_HOLD = TARGET.JobUniverse == 5", "CA017", "$(WANT_HOLD)"),
        ("PREEMPT = True", "CA022", "START false"),
        ("PREEMPT = TARGET.JobUniverse == 5", "CA022", "WANT_HOLD"),
    ],
)
def test_advice_never_stops_ordinary_jobs(text, code, harmful):
    (finding,) = findings(text, code)
    assert harmful not in finding.help
