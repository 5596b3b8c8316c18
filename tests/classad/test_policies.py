"""A compiled expression as a policy: it fails closed, is checked when it is saved, and says why it has no value."""

import numpy as np
import pytest

import classad
from classad import AdTable, ClassAd, Environment, ExprTree, InputError, Value
from classad.builtins import registry

ALLOW = classad.compile('role == "admin"')
UNSOUND = [{}, {"role": None}, {"role": 5}, {"role": Value.Error}]
engines = pytest.mark.parametrize("engine", ["reference", "compiled"])


@pytest.fixture(autouse=True)
def nothing_registered(monkeypatch):
    monkeypatch.setattr(registry, "_REGISTERED", {})


@pytest.mark.parametrize("value", Value)
def test_no_value_is_false_and_no_number(value):
    assert not value
    assert [other for other in (True, False, 0, 1, 2, 1.0, 2.0, None, *Value) if other == value] == [value]
    assert value not in {True, 2}
    for use in (int, float, lambda v: v > 0, lambda v: v + 1):
        with pytest.raises(TypeError):
            use(value)


@pytest.mark.parametrize("fields", UNSOUND)
def test_no_path_lets_an_unsound_ad_in(fields):
    ad, tree = ClassAd(fields | {"Allow": ExprTree(ALLOW.tree)}), ExprTree(ALLOW.tree)
    answers = [ALLOW.value(fields), ALLOW.value(ad), ALLOW.evaluate(fields), ALLOW.evaluate(fields)[0]]
    answers += [ad.eval("Allow"), tree.eval(ad), tree.simplify(ad), ad.get("role") == "admin"]
    assert not any(answers)
    assert ALLOW.test(fields) is ALLOW.test(ad) is False


@pytest.mark.parametrize(
    ("value", "passes"), [(True, True), (2, True), (0.5, True), (0, False), ("yes", False), ([True], False)]
)
def test_test_passes_what_htcondors_requirements_do(oracle, value, passes):
    assert classad.compile("x").test({"x": value}) is passes
    assert oracle.ClassAd().matches(oracle.ClassAd({"Requirements": value})) is passes


@engines
@pytest.mark.parametrize("dtype", [None, bool, int, float, object])
@pytest.mark.parametrize("value", [True, 7, 2.5])
def test_an_array_is_false_wherever_it_is_masked(engine, dtype, value):
    table = AdTable([{"x": value}, {}, {"x": Value.Error}])
    values = classad.compile("x").evaluate(table, engine=engine)
    array = values.to_numpy(dtype)
    for seen in (array.filled(), array.data, np.asarray(array), values, values.true):
        assert list(map(bool, seen)) == [True, False, False]


def test_an_array_of_strings_is_filled_with_nothing_true():
    values = classad.compile("x").evaluate([{"x": "yes"}, {}])
    assert values.to_numpy().filled().tolist() == ["yes", Value.Undefined]
    assert values.to_numpy(str).filled().tolist() == ["yes", ""]


def test_a_masked_row_is_not_taken():
    table = AdTable([{"x": 1}, {}, {"x": 9}])
    assert list(table.take(classad.compile("x").evaluate(table).to_numpy() < 5)) == [table[0]]


def test_a_registered_function_gets_no_number_for_undefined():
    classad.register(lambda flag: "in" if flag else "out", "gate")
    classad.register(lambda n: n * 2, "twice")
    assert classad.compile("gate(absent)").value({}) == "out"
    assert classad.compile("twice(absent)").value({}) is Value.Error


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("MY.b + TARGET.A + B + time() + CurrentTime", ["A", "b"]),
        ("user.role == 'x-y' && 'a.b'.c", ["a.b", "user", "x-y"]),
        ("[own = 1; sum = own + Outer].sum", ["Outer"]),
    ],
)
def test_the_names_that_it_reads(source, names):
    assert (classad.compile(source).names, classad.compile(source).computes_names) == (names, False)


@pytest.mark.parametrize("source", ["eval(text)", "MY[key]", "size(TARGET)"])
def test_it_says_when_the_names_are_not_all(source):
    assert classad.compile(source).computes_names


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("true || isUndefind(a)", "1:9: there is no function `isUndefind`; did you mean isUndefined?"),
        ('a &&\n  substr("a") && nope()', "2:3: substr takes 2 to 3 arguments and gets 1"),
        ("[b = size(a, a)].b", "1:6: size takes 1 argument and gets 2"),
        ("twice()", "1:1: twice takes 1 argument and gets 0"),
        ("a + TARGET.Memroy + nope()", "1:5: there is no attribute `Memroy`; did you mean Memory?"),
    ],
)
def test_a_check_gives_the_first_mistake_with_its_place(source, message):
    classad.register(lambda n: 2 * n, "twice")
    with pytest.raises(InputError) as raised:
        classad.compile(source).check(["A", "Memory"])
    assert str(raised.value) == message


def test_a_sound_expression_passes_its_check():
    classad.register(max, "largest")
    sound = classad.compile(
        "largest(a, MY.a, a.b) > own(CurrentTime) && [c = 1; d = c].d && countMatches(Cap > 5, a)"
    )
    assert sound.check(["a"], environment=Environment(functions={"own": abs})) is sound


@pytest.mark.parametrize(
    ("source", "ad", "reason"),
    [
        ('role == "admin"', "[]", "there is no attribute `role`"),
        (
            'role == "admin"',
            "[role = 5]",
            '`role == "admin"` is error for the integer 5 and the string "admin"',
        ),
        ("a + a + b", "[b = undefined]", "there is no attribute `a`; `b` is set to undefined"),
        ("isUndefined(a) ? b : c", "[]", "there is no attribute `b`"),
        ("(a ?: 1) + Big * Big", "[Big = Half; Half = n / 0; n = 1]", "in `Half`, `n / 0` divides by zero"),
        ("a", "[a = b; b = a]", "in `b`, `a` refers to itself"),
        ("TARGET.a", "[]", "there is no TARGET ad"),
        ("user.role", "[user = []]", "`user` has no attribute `role`"),
        ("user.role", "[user = 3]", "`user` is the integer 3, not an ad"),
        ("l[2]", "[l = {1}]", "`l` is a list of 1, and has no item 2"),
        ("{a}[0]", "[]", "there is no attribute `a`"),
        ("true && s", '[s = "\\033"]', '`s` is the string "\\x1b", which is neither true nor false'),
        (
            "pow(a, 2)",
            "[]",
            "`pow(a, 2)` is error for undefined and the integer 2; there is no attribute `a`",
        ),
        ("nope(1)", "[]", "there is no function `nope`"),
        ("random(0)", "[]", "random() needs a bound above 0"),
        ("a || true", "[]", None),
    ],
)
def test_why_there_is_no_value(source, ad, reason):
    assert classad.compile(source).why(ClassAd(ad)) == reason


def test_why_stays_short_and_quick_where_paths_multiply():
    ad = ClassAd({f"a{n}": ExprTree(f"a{n + 1} + a{n + 1} + b{n}") for n in range(100)})
    assert classad.compile("a0").why(ad).endswith("; and 96 more")


@pytest.mark.parametrize(
    ("source", "before", "after", "expected"),
    [
        ('userMap("g", {n}[0]) ?: 0', {}, {"user_maps": {"g": str.upper}}, "A"),
        ('[m = userMap("g", n)].m', {"user_maps": {"g": str.lower}}, {"user_maps": {"g": str.upper}}, "A"),
        ('[m = userMap("g", "a")].m', {}, {"user_maps": {"g": str.upper}}, "A"),
        ('isString([h = userHome("root")].h)', {}, {"allow_user_home": True}, True),
        ("[v = f(n)].v", {}, {"functions": {"f": str.upper}}, "A"),
        ("f(n)", {"functions": {"f": str.lower}}, {"functions": {"f": str.upper}}, "A"),
        ("[t = time()].t", {"now": 1}, {"now": 2}, 2),
    ],
)
def test_a_new_environment_leaves_no_stale_answer(source, before, after, expected):
    table, expression = AdTable([{"n": "a"}] * 3), classad.compile(source)
    old, new = (
        expression.evaluate(table, environment=Environment(**given), engine="compiled")
        for given in (before, after)
    )
    assert old[0] != expected and new.tolist() == [expected] * 3


@pytest.mark.parametrize("source", ["total({Cpus, 1})", "[t = total({4, 1})].t", "Sum"])
def test_registering_leaves_no_stale_answer(source):
    table = AdTable([{"Cpus": 4, "Sum": ExprTree("total({Cpus, 1})")}] * 3)
    assert classad.compile(source).evaluate(table, engine="compiled").error.all()
    classad.register(sum, "total")
    assert classad.compile(source).evaluate(table, engine="compiled").tolist() == [5] * 3
