"""The values that `grid_resource` may have.

A submit file is checked against them, and `grid.BACKENDS` has a back end for each. They are kept here since
`submit` may not import `grid`.
"""

import re
from typing import Final

EC2: Final = "ec2"
GRID_RESOURCES = ("batch sge", "batch slurm", EC2)
MAX_USER_DATA_BYTES: Final = 16 * 1024

# A user name or a query could hold a secret, and the URL is in every ad and log.
_SERVICE_URL: Final = re.compile(
    r"https?://([a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(:[0-9]{1,5})?(/[\w./~-]*)?", re.ASCII
)


def resource_named(text: str) -> str | None:
    """Return the entry of `GRID_RESOURCES` that the text names. As in HTCondor, `batch` may be left out."""
    words = " ".join(text.lower().split())
    kind, _, url = words.partition(" ")
    if kind == EC2:
        return EC2 if _SERVICE_URL.fullmatch(url) else None
    return next((name for name in (words, f"batch {words}") if name in GRID_RESOURCES), None)
