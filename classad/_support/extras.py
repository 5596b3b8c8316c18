"""Telling a user how to install one of the package's extras."""


def install_command(extra: str) -> str:
    """The project is installed from a checkout. Its name on a package index would fetch someone else's code."""
    return f"pip install '/path/to/checkout[{extra}]'"
