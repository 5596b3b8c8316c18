"""Comparing what two negotiators decided."""

from __future__ import annotations

import itertools
import json
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]


def first_difference(ours: Json, theirs: Json) -> str | None:
    """The first match or rejection on which two outcomes disagree; None if they are identical."""
    for key, noun in (("matches", "match"), ("rejections", "rejection")):
        for position, (mine, real) in enumerate(itertools.zip_longest(ours[key], theirs[key]), 1):
            if mine != real:
                return f"{noun} {position} is {json.dumps(mine)} here and {json.dumps(real)} in HTCondor"
    return None
