"""`steady_until` may be early, but a value never changes before the time that it gives."""

import math
import re
from random import Random

import pytest

from classad.interpreter import forecast, reference_evaluate, steady_until
from classad.model import Environment, tree_of
from classad.syntax import parse, show
from tests.support.generator import Generator

NOW = 1_800_000_000
JOB = f"[Start = {NOW - 100}; Status = 2; Age = time() - Start; Limit = 600; Loop = Loop + time()]"
SLOT = f"[Since = {NOW - 7}; Busy = CurrentTime - Since; Limit = 40; Waited = TARGET.Age]"


def ad(text):
    record = parse(text)
    return dict(zip(map(str.lower, record.names), record.values, strict=True))


@pytest.mark.parametrize(
    "text, seconds",
    [
        ("Status == 2 && (Used > 2 * Limit || time() - Start > 259200)", 259_100),
        ("Status == 1 && time() - Start > 259200", math.inf),
        ("Age >= Limit", 500),
        ("TARGET.Busy >= TARGET.Limit || Waited >= MY.Limit", 33),
        ("Age > 50", math.inf),
        ("Age > Missing", math.inf),
        ("Age / 60.0 >= 1.5 * Limit", 53_900),
        ("ifThenElse(Age < 200, Limit, 0) ?: 1", 100),
        ("time() % 3600 >= 1800", 1800),
        ("time() % 3600 >= 0 - 5", 3600),
        ('member(Status, {1, 2}) && toUpper("a") == "A" && Age >= 101', 1),
        ("Age =?= 130", 30),
        ("!isUndefined(Age) && {1, 2}[Status - 1] > 0 && member(Status, {Limit, 2})", math.inf),
        ("Age", 0),
        ("!Age", 0),
        ("Age ? 1 : 2", 0),
        ("{1, 2}[Age / 101]", 0),
        ("member(130, {Age})", 0),
        ('formatTime() == "noon"', 0),
        ("Age * Age > 5", 0),
        ("Age * 9223372036854775807 > 0", 0),
        ("random(10) > Age", 0),
        ('formatTime(time(), "%H") == "03"', 0),
        ("[a = time()].a > 5", 0),
        ("Loop > 5", 0),
    ],
)
def test_how_long_a_value_stays(text, seconds):
    assert steady_until(parse(text), ad(JOB), ad(SLOT), NOW) == NOW + seconds


def test_whole_hours_are_polled_only_for_the_last_few():
    assert 20 * 3600 < steady_until(parse("Age / 3600 >= 24"), ad(JOB), None, NOW) - NOW <= 24 * 3600 - 100


FORMS = {
    "T": """T + N; N - T; T - T; T + T; T * N; N * T; T / N; T % N; N / T; -T; B ? T : N; T ?: N; int(T);
        Age; Age; MY.Age; Busy; TARGET.Busy; Waited; time() - Start; CurrentTime % 97; Loop""",
    "N": """0; 1; 3; 7; 20; 60; 130; 200; -1; -9; 0.1; 2.5; -0.3; 150.5; 1e-9; 1e300; 4611686018427387904; true;
        Limit; TARGET.Limit; Missing; error; "a"; relTime(5); real("nan"); ifThenElse(B, N, N)""",
    "B": "T < N; T <= N; N > T; T >= N; T == N; T != T; T > T; T =?= N; T =!= N; B && B; B || B; !B; T && B",
}


def expression(random, kind):
    form = random.choice(FORMS[kind].split(";")).strip()
    return "(" + re.sub(r"\b[TNB]\b", lambda hole: expression(random, hole[0]), form) + ")"


def test_no_value_changes_before_its_forecast():
    random, my, target, forecasts = Random(1), ad(JOB), ad(SLOT), 0
    for _ in range(700):
        text, now = expression(random, "B"), NOW + random.randrange(-150, 150)
        if len(text) > 150:
            continue
        tree = parse(text)
        seconds = min(steady_until(tree, my, target, now) - now, 10**9)
        forecasts += 1 < seconds < 10**9
        later = (
            {0, *(random.randrange(min(seconds, most)) for most in (10, 100, 500) * 4), seconds - 1}
            if seconds
            else {0}
        )
        values = {tree_of(reference_evaluate(tree, my, target, Environment(now + each))) for each in later}
        found = forecast(tree, my, target, now)
        assert len(values) == 1 and (found is None or {tree_of(found.value)} == values), (text, now)
    assert forecasts > 30


def test_a_forecast_has_the_reference_evaluators_value():
    generator, forecasts = Generator(1), 0
    ads = [*map(ad, generator.ads(12)), None]
    for _ in range(1000):
        tree, my, target = parse(generator.expression()), *generator.random.sample(ads, 2)
        if my is not None and (found := forecast(tree, my, target, NOW)) is not None:
            forecasts += 1
            assert show(found.value) == show(reference_evaluate(tree, my, target, Environment(NOW)))
    assert forecasts > 400
