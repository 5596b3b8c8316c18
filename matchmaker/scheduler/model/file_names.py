"""How a job names the places of its files: URLs, and the remaps of its outputs."""

from __future__ import annotations

import re
from typing import Final

# The plugin for `chtc+https://` is that for `https`.
URL: Final = re.compile(r"(?=[a-z])(?:[a-z0-9+.-]*[+.-])?(?P<method>[a-z0-9]+)://.", re.IGNORECASE | re.ASCII)
_REMAP: Final = re.compile(r"(?:^|;)((?:\\=|[^=;])*)=((?:\\;|[^;])*)")


def parse_remaps(text: str) -> dict[str, str]:
    """Read `name = new name; ...`, in which a backslash hides a separator. The first for a name counts."""
    remaps: dict[str, str] = {}
    for name, place in _REMAP.findall(re.sub("[\t\n]", "", text)):
        remaps.setdefault(name.strip(" ").replace("\\=", "="), place.strip(" ").replace("\\;", ";"))
    return remaps
