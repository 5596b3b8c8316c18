"""A script for `classad2` gives the same results with one import changed."""

import copy
import pickle
from datetime import UTC, datetime

import pytest

import classad
from tests.support.generator import Generator

AD = """[Cpus = 4; Load = 0.5; Name = "a\\"b\\\\c"; Idle = true; None = undefined; Bad = error; Twice = Cpus * 2;
    Open = Memory > Cpus; Far = TARGET.Disk + Twice; Sizes = {1, 2.5, "x", Cpus}; Gpu = [Cap = 7; Mine = Cpus];
    Requirements = TARGET.Cpus <= Cpus; 'odd name' = 1; When = absTime("2020-01-02T03:04:05+00:00")]"""
NAMES = "Cpus Load Name Idle None Bad Twice Open Far Sizes Gpu When cPUS Absent".split()
EXPRESSIONS = """Cpus; Twice + 1; Memory; Memory + Cpus; Cpus + Memory + 1; 1 + (Memory + 2); Memory * Cpus - Load;
    Open; Far; MY.Cpus; MY.Memory; TARGET.Cpus > Cpus; Idle && Memory > 1; Memory > 1 && Idle; !Idle && Memory;
    Memory || Idle; Idle || Memory; Idle ? Memory : Disk; Memory ? Cpus : Twice; Memory ?: Cpus; None ?: Memory;
    -Memory; (Cpus); (Memory); strcat(Name, Arch); size(Name); {Cpus, Memory}; Sizes[0]; Sizes[Memory];
    Gpu.Cap; Gpu.Mine; Gpu.Absent; Absent.Cap; ifThenElse(Idle, Memory, 1); isUndefined(Memory); Bad + Memory;
    Memory =?= undefined; nosuch(Memory); [x = Cpus; y = Memory]; a.b.c; .Cpus; Requirements; 1; "s"; None;
    0 || Memory; Memory || false; Memory && 1; None && Memory; None ? Memory : 1; Bad ? Memory : 1; Cpus ?: Memory"""
EXPRESSIONS = [
    text.strip().replace("@", ";") for text in EXPRESSIONS.replace("Cpus; y", "Cpus@ y").split(";")
]
PYTHON_VALUES = [
    *(1, -(2**63), 2.5, 1e300, True, None, 'é\n"\\', b"bytes", [1, "a", [2.0]], (1, 2), {"a": {"b": 1}}),
    datetime(2020, 1, 2, 3, 4, 5, tzinfo=UTC),
]
TEXTS = {
    "old": 'A = 1\nB = "x"\n\nA = 2\nC = A + 1\n\nD = {1}\n',
    "new": '[A = 1; B = "x]"]\n[A = 2; C = A + 1]\n[D = [E = 1]]\n',
}


def describe(result):
    """Return a result's type and text, in a form that can be compared between the two modules."""
    if type(result) is list:
        return [describe(item) for item in result]
    return type(result).__name__, repr(result)


@pytest.fixture
def assert_same(oracle):
    """A function that runs a script with our module and with HTCondor's, and compares the outcomes."""

    def outcome(script, module):
        try:
            return describe(script(module))
        except (KeyError, TypeError, module.ClassAdException) as error:
            return "KeyError" if isinstance(error, KeyError) else "refused"

    def check(script):
        assert outcome(script, classad) == outcome(script, oracle)

    return check


def test_every_public_name_is_here(oracle):
    def public(thing):
        return {name for name in dir(thing) if not name.startswith("_")}

    assert public(oracle) - {"classad2_impl"} <= public(classad)
    for name in ("ClassAd", "ExprTree", "Value", "ParserType"):
        assert public(getattr(oracle, name)) - public(int) <= public(getattr(classad, name))
    assert {kind.name: int(kind) for kind in oracle.ParserType}.items() <= {
        kind.name: int(kind) for kind in classad.ParserType
    }.items()


@pytest.mark.parametrize("text", ["-0", "- 0", "--0", "-- 0", "--0.0", "- 1", "1 - - 0", "a+- 1", "- 0 ?: 1"])
def test_signs_are_printed_and_read_back(assert_same, text):
    assert_same(lambda m: m.ExprTree(text))
    assert_same(lambda m: m.ExprTree(repr(m.ExprTree(text))))


@pytest.mark.parametrize("name", NAMES)
def test_reading_an_attribute(assert_same, name):
    assert_same(lambda m: m.ClassAd(AD)[name])
    assert_same(lambda m: m.ClassAd(AD).eval(name))
    assert_same(lambda m: m.ClassAd(AD).lookup(name))
    assert_same(lambda m: [name in m.ClassAd(AD), m.ClassAd(AD).get(name, 0)])


@pytest.mark.parametrize("value", PYTHON_VALUES, ids=repr)
def test_storing_a_python_value(assert_same, value):
    assert_same(lambda m: [m.ClassAd({"a": value}), m.ClassAd({"a": value})["a"]])


def test_changing_an_ad(assert_same):
    def script(m):
        ad = m.ClassAd({"Cpus": 1, "b": m.Value.Error, "Longer": m.ExprTree("Cpus + 1")})
        ad["CPUS"] = 2
        del ad["B"]
        ad.update({"c": 3})
        return [ad.setdefault("d", 4), ad.pop("C"), len(ad), list(ad), list(ad.values()), ad]

    assert_same(script)
    assert_same(lambda m: m.ClassAd().__delitem__("a"))
    assert_same(lambda m: m.ClassAd().__setitem__(1, 1))
    assert_same(lambda m: m.ClassAd("[a = "))
    assert_same(lambda m: m.ExprTree("1 +"))


@pytest.mark.parametrize("source", EXPRESSIONS)
@pytest.mark.parametrize("method", ["flatten", "externalRefs", "internalRefs"])
def test_what_an_ad_makes_of_an_expression(assert_same, method, source):
    assert_same(lambda m: getattr(m.ClassAd(AD), method)(m.ExprTree(source)))


@pytest.mark.parametrize("source", EXPRESSIONS)
def test_an_expression(assert_same, source):
    assert_same(
        lambda m: [str(m.ExprTree(source)), m.ExprTree(source), m.ExprTree(source) == m.ExprTree("Cpus")]
    )
    assert_same(lambda m: m.ExprTree(source).simplify(m.ClassAd(AD), m.ClassAd({"Memory": 8, "Cpus": 1})))
    assert_same(lambda m: m.ExprTree(source).eval(m.ClassAd(AD)))


@pytest.mark.parametrize("printer", ["__repr__", "__str__", "printOld", "printJson"])
def test_the_printers(assert_same, printer):
    for text in ["[]", AD, *Generator(0).ads(30)]:
        assert_same(lambda m, text=text: getattr(m.ClassAd(text), printer)())


@pytest.mark.parametrize(
    "requirements", ["true", "1", "0.0", '"a"', "undefined", "TARGET.Cpus > 3", "Cpus > 3"]
)
def test_matching(assert_same, requirements):
    def script(m):
        slot, job = m.ClassAd(AD), m.ClassAd(f"[Cpus = 2; Requirements = {requirements}]")
        return [slot.matches(job), job.matches(slot), job.symmetricMatch(slot), job.matches(m.ClassAd())]

    assert_same(script)


@pytest.mark.parametrize("other", ["[b = 2; A = 1]", "[a = 1.0; b = 2]", "[a = 1]", "[a = (1); b = 2]"])
def test_equality(assert_same, other):
    assert_same(lambda m: m.ClassAd("[a = 1; b = 2]") == m.ClassAd(other))


@pytest.mark.parametrize("text", ["", "a", 'a"b', "back\\slash", "line\nbreak\t", "é", "it's"])
def test_quoting(assert_same, text):
    assert_same(lambda m: [m.quote(text), m.unquote(m.quote(text))])


@pytest.mark.parametrize("syntax", TEXTS)
@pytest.mark.parametrize("named", [False, True])
def test_parsing_strings_and_files(assert_same, tmp_path, syntax, named):
    text, path = TEXTS[syntax], tmp_path / "ads"
    path.write_text(text)

    def parser(m):
        return getattr(m.ParserType, syntax.title() if named else "Auto")

    def from_file(read):
        with path.open() as file:
            return read(file)

    assert_same(lambda m: list(m.parseAds(text, parser(m))))
    assert_same(lambda m: [m.parseOne(text, parser(m)), m.parseNext(text, parser(m))])
    assert_same(lambda m: from_file(lambda file: list(m.parseAds(file, parser(m)))))
    assert_same(lambda m: from_file(lambda file: m.parseOne(file, parser(m))))
    assert_same(lambda m: from_file(lambda file: [m.parseNext(file, parser(m)) for _ in range(3)]))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda ad: pickle.loads(pickle.dumps(ad))])
def test_a_copy_is_equal_and_apart(duplicate):
    ad = classad.ClassAd(AD)
    ad["Third"] = 1 / 3
    other = duplicate(ad)
    assert (other, list(other), other["Third"]) == (ad, list(ad), 1 / 3)
    other["Cpus"] = 1
    assert (ad.eval("Twice"), other.eval("Twice")) == (8, 2)
