"""The values that `grid_resource` may have.

A submit file is checked against them, and `grid.BACKENDS` has a back end for each. They are kept here since
`submit` may not import `grid`.
"""

GRID_RESOURCES = ("batch sge",)


def resource_named(text: str) -> str | None:
    """Return the entry of `GRID_RESOURCES` that the text names. As in HTCondor, `batch` may be left out."""
    words = " ".join(text.lower().split())
    return next((name for name in (words, f"batch {words}") if name in GRID_RESOURCES), None)
