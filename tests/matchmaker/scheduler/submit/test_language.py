"""Macros, conditions and logical lines mean in a submit file what they mean to condor_submit."""

import random

import pytest

from classad import InputError
from classad.syntax import unparse
from matchmaker.config import DIALECTS, Config
from matchmaker.scheduler.submit import SubmitFile, Submitter
from matchmaker.scheduler.submit.macros import JobMacros
from tests.matchmaker.scheduler.submit.record_language import (
    CASES,
    COMPARED,
    ENVIRONMENT,
    recorded,
    submit_file,
)
from tests.matchmaker.scheduler.submit.record_submit import KNOBS, furnish

RECORDED = recorded()
APPENDING = [case for case in CASES if " += " in case or " +,= " in case]
# Faults that later releases have mended, and that we do not follow.
MENDED_SINCE_25_0 = {
    "x = $CHOICE(5,a,b)": "a missing item is garbage",
    "x = $(y)|$(z) ;; queue y, z from ( ;; a, b \x1f c d ;; )": "a unit separator parts no fields",
}
MENDED_SINCE_23_9 = {
    "x = $(y:none) $(z:none) ;; queue y, z from ( ;; a b ;; c ;; )": "a missing field keeps the last row's value",
    "Process = 7 ;; x = $(Process) ;; queue 2": "the definition is ignored",
    "Cluster = 7 ;; Step = 8 ;; x = $(Cluster) $(ClusterId) $(Step) ;; queue 2": "the definition is ignored",
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    furnish(folder)
    return folder


def build(source, folder, version="25.14"):
    submitter = Submitter("ann", str(folder), Config(version).with_values(KNOBS), ENVIRONMENT)
    cluster_ad, jobs = source.build(1, submitter)
    for job in jobs:
        job.parent = cluster_ad
    return jobs


def our_answer(case, folder, version="25.14"):
    """Return the compared attributes of each job, as condor_submit writes them; or None for a refusal."""
    try:
        jobs = build(SubmitFile(submit_file(case), "job.sub"), folder, version)
    except InputError:
        return None
    return [
        {
            name: unparse(tree, old=True).replace(str(folder), "@DIR@")
            for name, tree in job.spelled_trees()
            if name in COMPARED
        }
        for job in jobs
    ]


@pytest.mark.parametrize("version", DIALECTS)
def test_each_construct_agrees_with_condor_submit(home, version):
    # `+=` is later than the recorded release of 25, and has its own test.
    skipped = {"25.14": APPENDING, "23.9": MENDED_SINCE_23_9 | MENDED_SINCE_25_0}.get(
        version, MENDED_SINCE_25_0
    )
    cases = [case for case in CASES if case not in skipped]
    ours = {case: our_answer(case, home, version) for case in cases}
    assert ours == {case: RECORDED[case][version] for case in cases}


@pytest.mark.parametrize("case", APPENDING)
def test_appending_agrees_with_the_bindings(home, case, monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "/dev/null")
    htcondor = pytest.importorskip("htcondor2")
    description = htcondor.Submit(submit_file(case)).expand("description")
    assert our_answer(case, home) == [{"JobDescription": f'"{description}"'}]


@pytest.mark.parametrize(
    ("lines", "arguments"),
    [("if version >= 9.0\narguments = new\nendif", "new"), ("f = $(f:x) y\narguments = $(f)", "x y")],
)
def test_a_dry_run_reads_the_language_of_configs(cli, tmp_path, lines, arguments):
    (tmp_path / "job.sub").write_text(f"executable = /bin/true\n{lines}\nqueue\n")
    assert f'Args = "{arguments}"' in cli("submit", tmp_path / "job.sub", "-dry-run", "-")


def test_filling_in_templates_gives_what_the_expander_gives(home, monkeypatch):
    def random_case(rng):
        atoms = (
            "$(Item) $(Item:d) $(Process) $(a) $(b) $(u:$(b)) $(n$(Step)) $INT(Step,%02d) $Fn(Item) $Fx(b)"
        )
        atoms += " $CHOICE(Step,p,q) $SUBSTR(a,Step) $STRING(b) $ (a) $(DOLLAR) . $(JobId)"
        values = ["".join(rng.choices(atoms.split(), k=rng.randrange(4))) for _ in "bax"]
        rows = rng.choices(["p.q r", "$(n0) r", "$ r", "7 r", ", r", "(b) r"], k=3)
        lines = [f"{name} = {value}" for name, value in zip("bax", values, strict=True)]
        return " ;; ".join(["n0 = z", "n1 = $(Item)", *lines, "queue 2 Item, rest from (", *rows, ")"])

    def in_full(macros, key):
        macros.varies = True
        return macros.expand_in_full(key)

    cases = [random_case(random.Random(seed)) for seed in range(150)]
    quick = {case: our_answer(case, home) for case in cases}
    monkeypatch.setattr(JobMacros, "value", in_full)
    assert quick == {case: our_answer(case, home) for case in cases}
    assert sum(answer is not None for answer in quick.values()) > len(cases) / 3


@pytest.mark.parametrize(
    ("lines", "warning"),
    [
        ("n = 5\nwarning : only $(n)", "job.sub:3:1: warning: only 5"),
        ("if false\nelse if false\nendif", "job.sub:3:1: warning: HTCondor reads `else if` as `else`"),
        ("arguments = a \\\n# b", "job.sub:3:1: warning: a comment inside a continued line ends it"),
    ],
)
def test_what_is_accepted_but_hardly_meant_gets_a_warning(home, lines, warning):
    source = SubmitFile(f"executable = job.sh\n{lines}\nqueue", "job.sub")
    build(source, home)
    assert [text[: len(warning)] for text in source.warnings] == [warning]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("if true\nqueue\nendif", "job.sub:2:1: this if has no endif before `queue`"),
        ("error : no $(Cluster)", "job.sub:2:1: the submit file stops itself here: no 1"),
        ("use template : Site", "job.sub:2:1: use takes only `template : NAME`"),
        ("arguments = $RANDOM_INTEGER(1,9)", "job.sub:2:13: `$RANDOM_INTEGER(1,9)` is not supported"),
        ("t = time()\nif $INT(t)\nendif", "job.sub:3:4: `time()` depends on when and where"),
        ("x = $CHOICE(Process,x)\narguments = $(x)", "X refers to itself"),
        ("arguments = a \\\n# b\n c", "after a comment that ended the line above"),
    ],
)
def test_a_refusal_gives_the_place_and_the_cause(home, lines, message):
    with pytest.raises(InputError) as refusal:
        build(SubmitFile(f"executable = job.sh\n{lines}\nqueue", "job.sub"), home)
    assert message in str(refusal.value)
