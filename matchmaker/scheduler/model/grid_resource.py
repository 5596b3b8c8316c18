"""The values that `grid_resource` may have.

They are listed below both of their users: a submit file is checked against them, and `grid.BACKENDS` has a back
end for each.
"""

GRID_RESOURCES = ("batch sge",)


def resource_named(text: str) -> str | None:
    """Return the entry of `GRID_RESOURCES` that the text names. As in HTCondor, `batch` may be left out."""
    words = " ".join(text.lower().split())
    return next((name for name in (words, f"batch {words}") if name in GRID_RESOURCES), None)
