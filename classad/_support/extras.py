"""Optional packages: recognising their objects, importing them, and telling a user how to install them."""

import importlib
import sys
from typing import Any

from classad.errors import ClassAdException


def install_command(extra: str) -> str:
    """The project is installed from a checkout. Its name on a package index would fetch someone else's code."""
    return f"pip install '/path/to/checkout[{extra}]'"


def import_extra(module: str, *, extra: str) -> Any:
    """Import a module that one of our extras brings, or else raise an error that says how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ClassAdException(f"this needs {module}: {install_command(extra)}") from error


def is_instance_from(package: str, name: str, value: object) -> bool:
    """Return whether a value is of a package's class. This imports nothing: whoever made the value has."""
    return isinstance(value, getattr(sys.modules.get(package), name, ()))
