"""Durations in messages."""


def format_duration(seconds: float) -> str:
    """Write a duration to about three digits, in the unit that suits it."""
    for unit, size, least in (("d", 86400, 3), ("h", 3600, 1), ("min", 60, 1)):
        if abs(seconds) >= least * size:
            return f"{round(seconds / size, 1):,g} {unit}"
    return f"{round(seconds, 1):g} s"
