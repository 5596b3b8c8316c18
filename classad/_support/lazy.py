"""Names that a package exports but imports only on first use, because they are slow to load."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Mapping


def lazy_exports(package: str, names_by_module: Mapping[str, str]) -> Callable[[str], object]:
    """Return the `__getattr__` for a package. Each key is a module in it, and each value a string of names."""
    homes = {name: module for module, names in names_by_module.items() for name in names.split()}

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(importlib.import_module(f"{package}.{homes[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return load
