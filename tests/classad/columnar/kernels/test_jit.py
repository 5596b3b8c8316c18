"""The cache of machine code: it is named for all the kernels' files, and survives damage."""

import ast
import importlib
from pathlib import Path

import pytest

from classad.columnar import kernels
from classad.columnar.kernels import codegen
from classad.columnar.kernels.jit import kernel, kernel_sources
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


def double(number):
    return 2 * number


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("size", [0, 100])
def test_machine_code_that_was_cut_short_is_compiled_again(tmp_path, suffix, size):
    compiled = kernel("i8(i8)", folder=tmp_path)
    compiled(double)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:size])
    assert compiled(double)(21) == 42
    assert file.stat().st_size > size


def test_a_kernel_is_compiled_against_one_that_was_loaded(tmp_path):
    """A first run that is interrupted, or that runs beside another, leaves only some of the machine code."""
    compiled = kernel("i8(i8)", folder=tmp_path)
    compiled(double)
    loaded = compiled(double)

    @compiled
    def quadruple(number):
        return loaded(loaded(number))

    assert quadruple(3) == 12


def test_a_generated_module_that_was_cut_short_is_written_again(tmp_path, monkeypatch):
    monkeypatch.setattr(codegen, "machine_code_folder", lambda: tmp_path)
    monkeypatch.setattr(codegen, "_source", lambda shape: "fused = abs")
    shape = kernels.KernelShape((), ())
    kernels.load_fused_kernel(shape)
    (module,) = tmp_path.glob("*.py")
    module.write_bytes(b"")
    assert kernels.load_fused_kernel(shape) is abs
