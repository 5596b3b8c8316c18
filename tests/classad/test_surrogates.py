"""Half of a surrogate pair has no bytes in UTF-8, so it is refused wherever text comes in."""

import io

import pytest

import classad
from classad import ClassAd, ConversionError, ExprTree, ParseError
from classad.formats import read_line
from classad.syntax import parse, parse_shared

HALF = "\ud800"
CAUSE = "U\\+D800 is half of a surrogate pair"


@pytest.mark.parametrize("parser", [parse, parse_shared])
@pytest.mark.parametrize("source", ['size("@")', 'size("\\t@")', "size('@')", 'size({"@"})'])
def test_the_parsers_refuse_it_with_its_place(parser, source):
    with pytest.raises(ParseError, match=f"1:[67]: {CAUSE}"):
        parser(source.replace("@", HALF))


@pytest.mark.parametrize(
    "text",
    [r'{"a": "\ud800"}', r'{"\ud800": 1}', r'{"a": [{"b": "x\ud800"}]}', r'{"a": "\/Expr(\"\ud800\")\/"}'],
)
def test_json_cannot_bring_it(text):
    with pytest.raises(ParseError, match=f"2:1: .*{CAUSE}"):
        list(classad.parseAds("{}\n" + text, classad.Parser.JSON))


@pytest.mark.parametrize(
    "read",
    [
        classad.parseOne,
        lambda text: classad.parseOne(text.splitlines(keepends=True)),
        lambda text: classad.parseNext(io.StringIO(text)),
        lambda text: classad.parseNext(io.StringIO(text), classad.Parser.Old),
    ],
)
@pytest.mark.parametrize("line", ['B = "@"', "B@ = 1"])
def test_the_text_of_an_ad_cannot_hold_it(read, line):
    with pytest.raises(ParseError, match=CAUSE):
        read(f"A = 1\n{line}\n".replace("@", HALF))


def test_the_error_names_the_line_of_a_string():
    with pytest.raises(ParseError, match=f"^3: {CAUSE}"):
        classad.parseOne(f'A = 1\n\nB = "{HALF}"\n')


def test_a_name_on_a_line_cannot_hold_it():
    with pytest.raises(ParseError, match=f"slots:7:1: {CAUSE}"):
        read_line(f"B{HALF} = 1", "slots", 7)


@pytest.mark.parametrize("mapping", [{"a": HALF}, {HALF: 1}, {"a": [HALF]}, {"a": {HALF: 1}}])
def test_a_python_value_cannot_hold_it(mapping):
    with pytest.raises(ConversionError, match=CAUSE):
        ClassAd(mapping)


def test_whole_pairs_and_escaped_bytes_are_kept():
    ad = classad.parseOne(r'{"face": "\ud83d\ude00", "latin": "caf\udce9"}')
    assert ExprTree("size(face)").eval(ad) == 4
    assert ExprTree("size(latin)").eval(ad) == 4
