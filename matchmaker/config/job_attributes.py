"""How a config or a submit file names an attribute that it gives to a job."""

from __future__ import annotations

import re
from typing import Final

SUBMIT_ATTRS_KNOBS: Final = ("SUBMIT_ATTRS", "SUBMIT_EXPRS", "SYSTEM_SUBMIT_ATTRS")
"""The lists of the attributes that an access point gives to every job."""

_PREFIX: Final = re.compile(r"\A(?:\+|my\.)", re.IGNORECASE)


def without_attribute_prefix(name: str) -> str:
    """Return `Project` for `+Project` or `MY.Project`, and any other name as it is."""
    return _PREFIX.sub("", name)
