"""What HTCondor brings to every config: its defaults, its templates, and what it detects of the machine."""

from __future__ import annotations

import json
import re
from functools import cache
from pathlib import Path
from typing import Any, Final

from matchmaker.config.dialects.dialect import dialect_named

DETECTED: Final = re.compile(
    r"(detected_\w+|opsys\w*|uname_\w+|utsname_\w+|ip(v4|v6)?_address\w*|(full_)?hostname"
    r"|arch|p?pid|real_[ug]id|username|tilde|condorisadmin|config_root|python3\w*)"
)
_DATA: Final = Path(__file__).with_name("data")


@cache
def _recorded(version: str, part: str) -> Any:
    return json.loads((_DATA / f"{part}-{dialect_named(version).name}.json").read_bytes())


@cache
def defaults(version: str) -> dict[str, str]:
    """By name in lower case, unexpanded. A subsystem's own default is under `subsystem.name`."""
    return {name.lower(): value for name, value in _recorded(version, "defaults").items()}


def release(version: str) -> tuple[int, ...]:
    return tuple(map(int, defaults(version)["condor_version"].split(".")))


@cache
def templates(version: str) -> dict[str, str]:
    """The text of each template, by `category:name` in lower case."""
    _, *parts = re.split(r"^\[(.+)\]\n", (_DATA / "templates.conf").read_text(), flags=re.MULTILINE)
    written: dict[str, str] = {}
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        written[name.lower()] = re.sub(r"(?m)^<(\w+)>$", lambda found: written[f"shared:{found[1]}"], body)
    return {
        name.lower(): written[name.lower()] if effects is None else "".join(map(_statement, effects.items()))
        for name, effects in _recorded(version, "templates").items()
    }


def _statement(effect: tuple[str, list[str]]) -> str:
    """An effect is a knob's new value; or two, for when the knob had a value and for when it had none."""
    name, values = effect
    lines = [f"{name} @=_\n{value}\n@_\n" if "\n" in value else f"{name} = {value}\n" for value in values]
    return lines[0] if len(lines) == 1 else f"if defined {name}\n{lines[0]}else\n{lines[1]}endif\n"
