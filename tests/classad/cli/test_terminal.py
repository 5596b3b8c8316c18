"""The helpers that print for both commands."""

import json

import pytest

from classad.cli import print_json, print_paragraph, print_table


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (f"{'a' * 70} b-c d", [f"note: {'a' * 70} b-c", "      d"]),
        (f"see {'a' * 78} now", ["note: see", f"  {'a' * 78}", "      now"]),
        (f"{'a' * 78} is wrong", ["note:", f"  {'a' * 78}", "      is wrong"]),
        (f"{'a' * 90} is wrong", [f"note: {'a' * 90}", "      is wrong"]),
    ],
    ids=["hanging", "long word", "long first word", "word that no line holds"],
)
def test_a_paragraph_fits_and_keeps_its_words_whole(capsys, text, lines):
    print_paragraph(text, "note: ")
    assert capsys.readouterr().out.splitlines() == lines


def test_a_long_name_goes_above_its_row_unless_the_terminal_is_wide(capsys, monkeypatch):
    name = "a" * 78
    table = ["User", "Jobs>"], [["bo", 1], [name, 1000]]
    print_table(*table, fold=True)
    assert capsys.readouterr().out.splitlines() == [f"User{'Jobs':>76}", f"bo{1:>78}", name, f"{'1,000':>80}"]
    monkeypatch.setenv("COLUMNS", "100")
    print_table(*table, fold=True)
    assert capsys.readouterr().out.splitlines()[-1] == f"{name}  1,000"


def test_json_in_pieces_is_json_as_a_whole(capsys):
    fields = {
        "none": [],
        "many": [{"n": n} for n in range(2500)],
        'a "name"': "é",
        "one": [[]],
        "more": {"a": [1]},
    }
    print_json(fields)
    assert capsys.readouterr().out == json.dumps(fields) + "\n"


def test_a_prefix_and_a_heading_are_escaped_too(capsys):
    print_paragraph("text", "schedd\x07#1.0 ")
    print_table(["config\x07"], [["cell"]])
    assert capsys.readouterr().out.splitlines() == [r"schedd\x07#1.0 text", r"config\x07", "cell"]
