"""Counts in messages."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return a count with its noun, such as `1 job` or `1,200 jobs`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
