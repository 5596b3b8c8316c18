"""The cache of machine code: it is named for all the kernels' files, and survives damage."""

import ast
import importlib
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from classad.columnar import kernels
from classad.columnar.kernels.jit import kernel, kernel_sources
from tests.support.fuzzing import kernel_modules
from tests.support.shared import ROOT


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


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLASSAD_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def is_loaded_from_cache():
    compiled = kernel("i8(i8)")(double)
    assert compiled(21) == 42
    return not compiled.stats.cache_misses


def flip_machine_code(file):
    data = file.read_bytes()
    at = data.index(b"\x7fELF" if sys.platform == "linux" else b"double") + 64
    file.write_bytes(data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :])


def put_another_kernel(file):
    kernel("i8(i8)")(lambda number: -number)
    (other,) = set(file.parent.iterdir()) - {file}
    other.replace(file)


DAMAGE = {
    "blank": lambda file: file.write_bytes(b""),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:-100]),
    "garbage": lambda file: file.write_bytes(random.Random(0).randbytes(5000)),
    "flipped byte": flip_machine_code,
    "another kernel": put_another_kernel,
    "missing": Path.unlink,
    "folder for file": lambda file: (file.unlink(), (file / "inner").mkdir(parents=True)),
    "pipe for file": lambda file: (file.unlink(), os.mkfifo(file)),
    "link to itself": lambda file: (file.unlink(), file.symlink_to(file)),
    "file for folder": lambda file: (shutil.rmtree(file.parent), file.parent.touch()),
    "folder open to others": lambda file: file.parent.chmod(0o777),
    "cache deleted": lambda file: shutil.rmtree(file.parent.parent),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_heals(cache, damage):
    assert not is_loaded_from_cache()
    (file,) = cache.glob("*/*")
    DAMAGE[damage](file)
    assert not is_loaded_from_cache()
    assert is_loaded_from_cache()


def test_a_kernel_is_compiled_against_one_that_was_loaded(cache):
    """A first run that is interrupted, or that runs beside another, leaves only some of the machine code."""
    compiled = kernel("i8(i8)")
    compiled(double)
    loaded = compiled(double)

    @compiled
    def quadruple(number):
        return loaded(loaded(number))

    assert quadruple(3) == 12


def test_a_kernel_is_compiled_again_if_its_other_sources_change(cache):
    misses = [len(kernel("i8(i8)", made_from=sources)(double).stats.cache_misses) for sources in "aba"]
    assert misses == [1, 1, 0]


def test_a_fused_kernel_is_on_disk_only_while_its_machine_code_is_intact(cache):
    shape = kernels.KernelShape((kernels.FusedStep(kernels.TRUTH_OPCODE, (-1,)),), (True,))
    assert not kernels.is_on_disk(shape)
    kernels.load_fused_kernel(shape)
    assert kernels.is_on_disk(shape)
    assert not kernels.load_fused_kernel(shape).stats.cache_misses
    (file,) = cache.glob("*/*fused*")
    flip_machine_code(file)
    assert not kernels.is_on_disk(shape)


PROGRAM = """
import os, sys
from pathlib import Path
from classad.columnar.kernels.jit import kernel

def double(number):
    return 2 * number

def run():
    compiled = kernel("i8(i8)")(double)
    assert compiled(21) == 42
    print("compiled" if compiled.stats.cache_misses else "loaded")

cache = Path(os.environ["CLASSAD_CACHE_DIR"])
"""


def start(folder, steps, *launcher):
    if launcher and not (shutil.which(launcher[0]) and subprocess.run([*launcher, "true"]).returncode == 0):
        pytest.skip(f"cannot use {launcher[0]}")
    if not (program := folder / "program.py").exists():
        program.write_text(PROGRAM + steps)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.Popen(
        [*launcher, sys.executable, program], env=environment, stdout=subprocess.PIPE, text=True
    )


def printed(process):
    words = process.communicate()[0].split()
    assert process.returncode == 0
    return words


def test_what_cannot_be_read_or_written_heals_or_is_passed_by(tmp_path, cache):
    steps = """
run()
(file,) = cache.glob("*/*")
for path in file, file.parent:
    path.chmod(0)
    run(), run()
cache.chmod(0o500)
run()
file.unlink()
run(), run()
"""
    unprivileged = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    healed, read_only = ["compiled", "loaded"] * 2, ["loaded", "compiled", "compiled"]
    assert printed(start(tmp_path, steps, *unprivileged)) == ["compiled", *healed, *read_only]
    assert {path.name for path in tmp_path.iterdir()} == {"cache", "program.py"}


@pytest.mark.long
def test_a_full_or_read_only_disk_is_passed_by(tmp_path, cache):
    steps = """
import subprocess
from tests.support.small_disk import Disk
disk = Disk(cache)
for exhaust in disk.use_up_inodes, disk.fill:
    exhaust()
    run()
    disk.make_room()
assert not list(cache.glob("*/*"))
run()
subprocess.run(["mount", "-o", "remount,ro", cache], check=True)
run()
"""
    assert printed(start(tmp_path, steps, "unshare", "--mount")) == ["compiled"] * 3 + ["loaded"]


@pytest.mark.long
def test_processes_that_compile_at_once_leave_one_intact_file(tmp_path, cache):
    for process in [start(tmp_path, "run()") for _ in range(6)]:
        printed(process)
    assert printed(start(tmp_path, "run()")) == ["loaded"]
    assert len(list(cache.glob("*/*"))) == 1
