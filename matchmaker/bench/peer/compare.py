"""Comparing what two negotiators decided."""

from __future__ import annotations

import itertools
import json
from typing import Any, TypeAlias

JsonObject: TypeAlias = dict[str, Any]


def first_difference(ours: JsonObject, theirs: JsonObject) -> str | None:
    """Describe the first match or rejection on which two outcomes disagree. Return None if there is none."""
    for key, noun in (("matches", "match"), ("rejections", "rejection")):
        for position, (our_entry, their_entry) in enumerate(itertools.zip_longest(ours[key], theirs[key]), 1):
            if our_entry != their_entry:
                return f"{noun} {position} is {json.dumps(our_entry)} here and {json.dumps(their_entry)} in HTCondor"
    return None
