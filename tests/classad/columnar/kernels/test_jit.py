"""What names the kernels' files from outside stays true when they move."""

import ast
import importlib
from pathlib import Path

from classad.columnar import kernels
from classad.columnar.kernels.jit import kernel_sources
from tests.support.fuzzing import kernel_modules


def test_the_machine_code_is_named_for_every_file_that_a_kernel_draws_on():
    sources = kernel_sources()
    imported = {
        node.module
        for source in sources
        for node in ast.walk(ast.parse(source.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("classad.columnar.")
    }
    assert {Path(importlib.import_module(module).__file__) for module in imported} <= set(sources)
    assert Path(kernels.apply_binary.py_func.__code__.co_filename) in sources


def test_the_fuzzer_leaves_the_kernels_uninstrumented():
    assert {kernels.intern_names.__module__, kernel_sources.__module__} <= set(kernel_modules())
