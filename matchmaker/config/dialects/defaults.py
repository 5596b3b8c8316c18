"""The defaults and the templates that each version of HTCondor ships with, read from `config/data`.

The newest version's files are whole. Each older one's hold only what differs from the next newer version, with
`false` for what it lacks.
"""

from __future__ import annotations

import json
import re
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Final

from matchmaker.config.dialects.dialect import DIALECTS, dialect_named, version_numbers

DETECTED_NAMES: Final = re.compile(
    r"(detected_\w+|opsys\w*|uname_\w+|utsname_\w+|ip(v4|v6)?_address\w*|(full_)?hostname"
    r"|arch|p?pid|real_[ug]id|username|tilde|condorisadmin|config_root|python3\w*)"
)
"""The macros, in lower case, that HTCondor detects on the machine that it runs on."""

_DATA: Final = Path(__file__).parents[1] / "data"
_NEXT_NEWER: Final = {older: newer for newer, older in pairwise(DIALECTS)}


@lru_cache(maxsize=16)
def knob_defaults(version: str) -> dict[str, str]:
    """Return the unexpanded defaults by lower-case name. One daemon's own is under `subsystem.name`."""
    return _load("defaults", dialect_named(version).name)


def release_number(version: str) -> tuple[int, ...]:
    """Return the three numbers of a release. A dialect's name means the release that it was recorded from."""
    release = knob_defaults(version)["condor_version"] if version in DIALECTS else version
    return (*version_numbers(release), 0)[:3]


@lru_cache(maxsize=16)
def template_texts(version: str) -> dict[str, str]:
    """Return the text of each template for `use`, by `category:name` in lower case.

    A template that takes no arguments is rebuilt from its recorded effects. The others have none recorded,
    and come from `templates.conf`.
    """
    written = _written_templates()
    return {
        name: written[name] if effects is None else _statements_for(effects)
        for name, effects in _load("templates", dialect_named(version).name).items()
    }


@cache
def _load(part: str, dialect: str) -> dict[str, Any]:
    """Return a dialect's `defaults` or `templates`, by lower-case name."""
    own = json.loads((_DATA / f"{part}-{dialect}.json").read_bytes())
    rows = {name.lower(): value for name, value in own.items()}
    if dialect not in _NEXT_NEWER:
        return rows
    merged = _load(part, _NEXT_NEWER[dialect]) | rows
    return {name: value for name, value in merged.items() if value is not False}


def _written_templates() -> dict[str, str]:
    """Split `templates.conf` at its `[category:name]` headings. A line `<x>` stands for `[shared:x]`."""
    _, *parts = re.split(r"^\[(.+)\]\n", (_DATA / "templates.conf").read_text(), flags=re.MULTILINE)
    texts: dict[str, str] = {}
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        texts[name.lower()] = re.sub(r"(?m)^<(\w+)>$", lambda found: texts[f"shared:{found[1]}"], body)
    return texts


def _statements_for(effects: dict[str, list[str]]) -> str:
    """Write statements that have a template's effects.

    An effect is a knob's new value; or two values, for when the knob had one before and for when it had none.
    """
    statements = []
    for name, values in effects.items():
        first, *other = (f"{name} @=_\n{v}\n@_\n" if "\n" in v else f"{name} = {v}\n" for v in values)
        statements.append(f"if defined {name}\n{first}else\n{other[0]}endif\n" if other else first)
    return "".join(statements)
