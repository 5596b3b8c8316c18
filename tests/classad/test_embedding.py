"""The library inside someone else's program."""

import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import classad
from classad import AdTable, Environment, ExprTree, Value
from classad._support import cache_folder
from classad.builtins import registry
from tests.support.shared import ROOT


def python(script, cwd=ROOT, **variables):
    environment = os.environ | {"PYTHONPATH": str(cwd), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    return subprocess.run(
        [sys.executable, "-c", script], cwd=cwd, env=environment, capture_output=True, text=True, check=True
    ).stdout.split()


@pytest.fixture(autouse=True)
def nothing_registered(monkeypatch):
    monkeypatch.setattr(registry, "_REGISTERED", {})


def test_one_ad_needs_no_numba_and_no_numpy():
    script = """import sys, classad
ad = classad.parseOne('Cpus = 2\\nUp = regexp("^a", "ab") && Cpus > 1')
print(ad.eval("Up"), classad.compile("Cpus * 2").value(ad), classad.compile("Cpus").evaluate(ad)[0])
print(*{"numba", "numpy", "matchmaker"} & set(sys.modules))"""
    assert python(script) == ["True", "4", "2"]


def test_a_small_table_needs_no_numba():
    script = """import sys, classad
print(len(classad.AdTable([{"a": 1}, {"a": 2}]).filter("a > 1")), "numba" in sys.modules)"""
    assert python(script) == ["1", "False"]


def test_a_table_that_is_built_in_memory_loads_no_file_format():
    script = """import sys, classad
print(len(classad.AdTable([{"a": 1}]).filter("a > 0")), "classad.formats" in sys.modules)"""
    assert python(script) == ["1", "False"]


def test_reading_a_file_loads_only_the_scanners_kernels(tmp_path):
    (path := tmp_path / "ads").write_text("Cpus = 2\n\nCpus = 4\n")
    script = f"""import sys, classad
from classad import thresholds
thresholds.MIN_SCANNED_BYTES = 8
print(len(classad.AdTable.read({str(path)!r})))
print(*(name.rpartition(".")[2] for name in sys.modules if "kernels." in name))"""
    count, *modules = python(script)
    assert (count, set(modules)) == (
        "2",
        {"opcodes", "jit", "instructions", "text", "literals", "xml_literals", "long_splitting", "interning"},
    )


def test_a_thread_can_read_a_large_file_after_the_main_one_has_ended(tmp_path):
    (path := tmp_path / "ads").write_text("Cpus = 2\n\nCpus = 4\n")
    script = f"""import threading, classad
from classad import thresholds
thresholds.MIN_SCANNED_BYTES = 8
def read():
    return len(classad.AdTable.read({str(path)!r}))
read()
threading.Thread(target=lambda: threading.main_thread().join() or print(read())).start()"""
    assert python(script) == ["2"]


def test_threads_share_an_expression_and_a_table():
    numbers = np.arange(5000)
    table = AdTable.from_columns({"n": numbers, "s": [f"s{n % 40}" for n in numbers]})
    expression = classad.compile('n % TARGET.k + (s == strcat("s", TARGET.k) ? 100 : 0)')

    def agrees(k):
        values = expression.evaluate(table, {"k": k}, engine="compiled").to_numpy()
        one = expression.value(table[k], {"k": k})
        return (values == numbers % k + 100 * (numbers % 40 == k)).all() and one == values[k]

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(agrees, range(1, 100)))


def test_the_clock_and_chance_can_be_given():
    assert (
        ExprTree("time() + CurrentTime").eval(classad.ClassAd(), environment=Environment(now=lambda: 5)) == 10
    )
    draws = [
        ExprTree("random(1e9)").eval(environment=Environment(random=random.Random(n))) for n in (1, 1, 2)
    ]
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.parametrize(("pure", "calls"), [(True, 1), (False, 50)])
def test_a_registered_function(pure, calls):
    seen = []
    classad.register(lambda n: seen.append(n) or 50 // n, "fiftyOver", pure=pure)
    values = classad.compile("FIFTYOVER(n)").evaluate(
        AdTable.from_columns({"n": [5, 0] * 50}), engine="compiled"
    )
    assert (values.tolist(), seen.count(5)) == ([10, Value.Error] * 50, calls)


def test_a_function_registered_late_is_seen():
    table, call = AdTable.from_columns({"n": [1, 2]}), classad.compile("late(n)")
    assert call.value({"n": 1}) is call.evaluate(table, engine="compiled")[0] is Value.Error
    classad.register(lambda n: -n, "late")
    assert call.value({"n": 1}) == call.evaluate(table, engine="compiled")[0] == -1


def test_a_name_cannot_be_registered_twice():
    with pytest.raises(classad.ClassAdException, match="already a function named Size"):
        classad.register(len, "Size")


@pytest.mark.parametrize("unusable", ["a file", "open to others"])
def test_an_unusable_cache_folder_gives_way_to_a_private_one(tmp_path, monkeypatch, unusable):
    folder = tmp_path / "cache"
    if unusable == "a file":
        folder.touch()
    else:
        folder.mkdir()
        folder.chmod(0o777)
    monkeypatch.setenv("CLASSAD_CACHE_DIR", str(folder))
    chosen = cache_folder.__wrapped__()
    assert chosen != folder
    assert chosen.stat().st_mode & 0o777 == 0o700


def test_the_parsers_tables_are_kept_and_made_anew_if_damaged(tmp_path):
    script, cache = "import classad; print(classad.ExprTree('6 * (3 + 4)').eval())", tmp_path / "cache"
    assert python(script, CLASSAD_CACHE_DIR=str(cache)) == ["42"]
    (tables,) = cache.iterdir()
    kept = tables.stat()
    assert python(script, CLASSAD_CACHE_DIR=str(cache)) == ["42"]
    assert tables.stat().st_mtime_ns == kept.st_mtime_ns
    for damaged in (tables.read_bytes().replace(b"[0-9]", b"[0-1]"), tables.read_bytes()[:1000]):
        tables.write_bytes(damaged)
        assert python(script, CLASSAD_CACHE_DIR=str(cache)) == ["42"]
        assert list(cache.iterdir()) == [tables] and tables.read_bytes() != damaged


def test_parsing_needs_no_folder_that_can_be_written():
    script = """import os, tempfile, classad
tempfile.tempdir = os.devnull
print(classad.ExprTree("6 * (3 + 4)").eval())"""
    assert python(script, CLASSAD_CACHE_DIR=f"{os.devnull}/cache") == ["42"]


@pytest.mark.long
def test_kernels_compile_with_no_cache_and_write_nothing_beside_the_package(tmp_path):
    for source, place in (("classad", "classad"), ("grammar", "classad/grammar")):
        shutil.copytree(ROOT / source, tmp_path / place, ignore=shutil.ignore_patterns("__pycache__"))
    before = set(tmp_path.rglob("*"))
    script = """import classad
print(classad.__file__, len(classad.AdTable([{"a": 1}, {"a": 2}]).filter("a > 1", engine="compiled")))"""
    printed = python(script, tmp_path, CLASSAD_CACHE_DIR=f"{os.devnull}/cache")
    assert printed == [str(tmp_path / "classad/__init__.py"), "1"]
    assert set(tmp_path.rglob("*")) == before


def test_kept_machine_code_loads_without_the_compiler():
    script = """import sys
from classad.columnar import CompiledEvaluator
print("numba.np.arraymath" in sys.modules)"""
    python(script)
    assert python(script) == ["False"]
