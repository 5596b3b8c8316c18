"""The objects of HTCondor's own library come in wherever ours do, whole, and go back out."""

import contextlib
import json
import subprocess
import sys

import pytest

import classad
from classad import AdTable, ClassAd, ExprTree, Value
from tests.support.generator import Generator
from tests.support.thresholds import low_thresholds
from tests.support.whole_pool import WholePool

TEXT = r"""[Site = undefined; Bad = error; Cpus = 2; Big = Cpus > 1; L = {1, undefined, [a = 2]}; 'odd name' = "\200\n";
    When = absTime("2020-01-02T03:04:05+06:00"); Empty = []; Requirements = TARGET.Cpus >= Cpus]"""
REAL = 0.1 + 0.2  # it has 17 digits, of which classad2 prints 16
REALS = {"Load": REAL, "List": [[REAL], "x"], "Gpu": {"Cap": REAL, "Id": 1}}

each_way_in = pytest.mark.parametrize(
    "take",
    [
        ClassAd,
        lambda theirs: ClassAd({"nested": theirs})["nested"],
        lambda theirs: (ad := ClassAd()).update(theirs) or ad,
        lambda theirs: AdTable([theirs])[0],
        lambda theirs: AdTable(iter([theirs, {}]))[0],
        lambda theirs: AdTable([{}]).append([theirs])[1],
        lambda theirs: AdTable([{}]).with_changes({0: theirs})[0],
        lambda theirs: classad.compile("MY").value(theirs),
    ],
)


@each_way_in
def test_an_ad_comes_in_whole(oracle, take):
    assert take(oracle.ClassAd(TEXT)) == ClassAd(TEXT)
    assert take(oracle.ClassAd(REALS)) == ClassAd(REALS)
    assert take(oracle.ClassAd()) == ClassAd()


@pytest.mark.parametrize("thresholds", [contextlib.nullcontext, low_thresholds])
def test_many_ads_come_in_and_go_back(oracle, thresholds):
    texts = [TEXT, *Generator(0).ads(40)]
    theirs = [*map(oracle.ClassAd, texts), oracle.ClassAd(REALS)]
    with thresholds():
        table = AdTable(theirs)
    assert list(table) == [*map(ClassAd, texts), ClassAd(REALS)]
    assert table.to_classad2() == theirs and table.to_classad2()[-1]["Gpu"]["Cap"] == REAL


def test_their_ads_are_evaluated_and_matched(oracle):
    theirs, ours = oracle.ClassAd(TEXT), ClassAd(TEXT)
    test = "Site =?= undefined && isError(Bad) && Big && L[2].a == 2 && isUndefined(L[1])"
    assert classad.compile(test).test(theirs) and ExprTree(test).eval(theirs) is True
    assert len(AdTable([theirs]).filter(test)) == len(AdTable([{}]).filter(test, theirs)) == 1
    assert ours.matches(theirs) and ours.symmetricMatch(theirs) and classad.match(theirs, [theirs]).all()
    assert not ClassAd({"Cpus": 1}).matches(theirs)
    assert (
        classad.compile("{Load, List[0][0], Gpu.Cap}[n]")
        .evaluate([{"n": n} for n in range(3)], oracle.ClassAd(REALS))
        .tolist()
        == [REAL] * 3
    )


def test_their_expressions_and_values(oracle):
    theirs, ad = oracle.ExprTree('Cpus * 2 + size("\\\\")'), ClassAd({"Cpus": 3})
    assert ExprTree(theirs).eval(ad) == classad.compile(theirs).value(ad) == ad.flatten(theirs) == 7
    assert ad.internalRefs(theirs) == ["Cpus"] and len(AdTable([ad]).filter(theirs)) == 1
    values = {"u": oracle.Value.Undefined, "e": [oracle.Value.Error], "x": theirs, "Cpus": 3}
    test = classad.compile("isUndefined(u) && isError(e[0]) && x == 7")
    assert test.test(values) and test.test(ClassAd(values)) and test.evaluate([values]).true.all()
    giving_theirs = classad.Environment(functions={"f": lambda: oracle.Value.Error})
    assert ExprTree("f()").eval(environment=giving_theirs) is Value.Error
    assert ExprTree(oracle.Value.Error).eval() is Value.Error
    assert classad.parseNext("a = 1", oracle.Parser.Old) == ClassAd({"a": 1})


def test_ours_equal_theirs(oracle):
    theirs, ours = oracle.ClassAd(TEXT), ClassAd(TEXT)
    assert ours == theirs and theirs == ours and ours != oracle.ClassAd()
    assert ours["Big"] == theirs["Big"] and ours["L"] == theirs["L"] and ours["Big"] != theirs["Requirements"]
    for value in Value:
        twin = value.to_classad2()
        assert twin is oracle.Value[value.name] and twin == value and value == twin and value in {twin}
    assert oracle.Value.Error != Value.Undefined


def test_expressions_go_back(oracle):
    for ours in (ExprTree(f"x + {REAL!r}"), classad.compile(f"x + {REAL!r}")):
        assert ours.to_classad2().eval(oracle.ClassAd({"x": 0})) == REAL


def test_without_the_package_only_going_back_fails(monkeypatch):
    monkeypatch.setitem(sys.modules, "classad2", None)
    assert Value.Error != 1 and len(AdTable([ClassAd({"a": ExprTree("1")})])) == 1
    with pytest.raises(classad.ClassAdException, match=r"this needs classad2: pip install .*\[htcondor\]"):
        ClassAd().to_classad2()


CLIENT = """
import json, sys, classad, htcondor2
collector = htcondor2.Collector(sys.argv[1])
schedd = htcondor2.Schedd(collector.locateAll(htcondor2.DaemonType.Schedd)[0])
their_jobs, their_slots = schedd.query(), collector.query(htcondor2.AdType.Startd)
jobs, slots = classad.AdTable(their_jobs), classad.AdTable(their_slots)
wanted = classad.compile('RequestCpus > 1 && Site =?= undefined && size(Nested.L[1]) == 2')
frame = jobs.to_pandas()
jobs.write(sys.argv[2])
print(json.dumps({
    "whole": jobs.to_classad2() == their_jobs and slots.to_classad2() == their_slots,
    "filtered": [sorted(ad["ProcId"] for ad in ads) for ads in (
        jobs.filter(wanted), schedd.query(wanted.to_classad2()))],
    "matches": [classad.match(jobs, slots).tolist(), [[j.symmetricMatch(s) for s in their_slots] for j in their_jobs]],
    "memory": [frame.RequestMemory.tolist(), [job.eval("RequestMemory") for job in their_jobs]],
    "projected": [sorted(ads[0]) for ads in (
        classad.AdTable.read(sys.argv[2], columns=["Twice"]), schedd.query(projection=["Twice"]))],
}))
"""
JOBS = """request_cpus = $(cpus)
+Site = undefined
+Nested = [L = {1, "é"}]
+Twice = 2 * Half
+Half = RequestCpus
queue cpus in 1 2 8"""


@pytest.mark.long
@pytest.mark.usefixtures("oracle")
def test_a_real_schedd_and_collector(tmp_path):
    """The client has a process of its own, since `htcondor2` reads its config once, as it is imported."""
    with WholePool({"small": "NUM_CPUS = 1", "large": ""}) as pool:
        pool.submit(JOBS)
        command = [sys.executable, "-c", CLIENT, pool.address, tmp_path / "jobs.ads"]
        done = subprocess.run(command, env=pool.environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found["whole"] and found["filtered"] == [[1, 2], [1, 2]]
    assert found["matches"][0] == found["matches"][1] and sorted(map(sum, found["matches"][1])) == [0, 1, 2]
    assert found["memory"][0] == found["memory"][1]
    ours, theirs = found["projected"]
    assert ours == [name for name in theirs if name != "ServerTime"] == ["Half", "RequestCpus", "Twice"]
