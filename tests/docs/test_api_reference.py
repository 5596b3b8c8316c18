"""The reference names what exists, and every public class says what it is."""

import ast
import importlib
import re

import pytest

from tests.support.manual import page_text
from tests.support.shared import ROOT


def documented():
    """Each package's rows, as the names in the first column and the members in the last."""
    _, *parts = re.split(r"(?m)^## `(.*)`$", page_text("api.md"))
    for package, section in zip(parts[::2], parts[1::2], strict=True):
        rows = re.findall(r"(?m)^\| (`.*?) \| .*\|(.*)\|$", section)
        yield package, [[re.findall(r"`(\w+)`", cell) for cell in row] for row in rows]


REFERENCE = dict(documented())


@pytest.mark.parametrize("package", REFERENCE)
def test_every_name_is_exported_and_has_its_members(package):
    module = importlib.import_module(package)
    assert REFERENCE[package]
    for names, members in REFERENCE[package]:
        assert set(names) <= set(module.__all__)
        first, *_ = (getattr(module, name) for name in names)
        assert set(members) <= {*dir(first), *getattr(first, "__annotations__", ())}


@pytest.mark.parametrize("package", ["classad", "matchmaker"])
def test_all_that_a_top_package_exports_is_in_the_reference(package):
    listed = {name for names, _ in REFERENCE[package] for name in names}
    assert listed == set(importlib.import_module(package).__all__)


def sources():
    return sorted(path for package in ("classad", "matchmaker") for path in (ROOT / package).rglob("*.py"))


def test_every_export_can_be_imported():
    """A lazy export is named in a string, which no other check reads."""
    folders = [path.parent.relative_to(ROOT) for path in sources() if path.name == "__init__.py"]
    packages = [importlib.import_module(".".join(folder.parts)) for folder in folders]
    missing = [
        (each, name) for each in packages for name in getattr(each, "__all__", ()) if not hasattr(each, name)
    ]
    assert missing == []


def test_every_public_class_has_a_docstring():
    bare = [
        f"{path.relative_to(ROOT)}: {node.name}"
        for path in sources()
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef) and node.name[0] != "_" and not ast.get_docstring(node)
    ]
    assert bare == []
