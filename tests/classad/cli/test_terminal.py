"""The helpers that print for both commands."""

import json

from classad.cli import print_json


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
