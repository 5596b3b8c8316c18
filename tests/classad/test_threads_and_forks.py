"""First calls from many threads, and forks while other threads are at work. Each runs in a fresh interpreter."""

import ast
import os
import pickle
import subprocess
import sys

import pytest

import classad
from tests.support.shared import ROOT

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

PRELUDE = '''
import gc, os, pickle, signal, sys, threading, time
import classad

signal.alarm(300)
ADS = [{"n": 2, "Requirements": True}] * 3

def in_child(work):
    """Fork, and require that the child does `work` both in its own thread and in a new one."""
    if not (child := os.fork()):
        signal.alarm(30)
        results = [work()]
        (thread := threading.Thread(target=lambda: results.append(work()))).start()
        thread.join()
        os._exit(0 if results == [True, True] else 1)
    assert os.waitpid(child, 0)[1] == 0

def fork_during(work, is_the_moment):
    """Stop a thread in `work` at the first call that `is_the_moment`, and have a child do the same work."""
    stopped, forked = threading.Event(), threading.Event()

    def stop(frame, event, argument):
        if is_the_moment(frame, getattr(argument, "__name__", None) if event == "c_call" else None):
            sys.setprofile(None)
            stopped.set()
            forked.wait(0.2)  # a fork that waits for this thread cannot set it

    (thread := threading.Thread(target=lambda: (sys.setprofile(stop), work()))).start()
    while not stopped.wait(0.01):
        assert thread.is_alive(), "the moment never came"
    os.register_at_fork(after_in_parent=forked.set)
    in_child(work)
    thread.join()
'''


def run(script, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, done.stderr


MOMENTS = {
    "a text cache is half updated": """
from classad.syntax import TextCache
cache = TextCache(30)
fork_during(lambda: cache.put(object(), True, "text"), lambda frame, called: called == "append")""",
    "the recursion limit is being raised": """
from classad._support import stack_headroom
def work():
    with stack_headroom():
        return True
fork_during(work, lambda frame, called: called == "setrecursionlimit")""",
    "a template is being made": """
from classad.syntax import parse_shared, unparse
numbers = iter(range(100))
def work():
    return all(unparse(parse_shared(text)) == text for text in [f"a + {next(numbers)}" for _ in range(2)])
fork_during(work, lambda frame, called: frame.f_code.co_name == "_make_template")""",
    "a dictionary is growing": """
from classad.columnar.storage import Dictionary
dictionary = Dictionary.empty()
def work():
    return dictionary.key(dictionary.codes_for(["new"])[0]) == "new" and dictionary.objects == ["new"]
fork_during(work, lambda frame, called: called == "update")""",
    "a lazy export is being imported": """
fork_during(
    lambda: classad.quote("a") == '"a"',
    lambda frame, called: frame.f_globals["__name__"] == "classad.classad2_functions",
)""",
    "a function imports another package, which takes logging's lock": """
fork_during(
    lambda: classad.ExprTree("6 * (3 + 4)").eval() == 42,
    lambda frame, called: frame.f_globals["__name__"] == "lark.utils",
)""",
    "a fused kernel is being compiled": """
from classad.columnar import CompiledEvaluator
from classad.syntax import parse
import tempfile
def work():
    return CompiledEvaluator(table, fusion="always").against().values(tree).datums == [6] * 3
table, tree = classad.AdTable(ADS), parse("n * n + n")
with tempfile.TemporaryDirectory() as os.environ["CLASSAD_CACHE_DIR"]:
    fork_during(work, lambda frame, called: frame.f_code.co_name == "compile_extra")""",
}


@pytest.mark.parametrize(
    "moment", [pytest.param(name, marks=[pytest.mark.long] if "kernel" in name else []) for name in MOMENTS]
)
def test_a_child_can_do_what_another_thread_was_doing(moment):
    run(MOMENTS[moment])


def test_a_child_can_load_a_kernel_that_another_thread_was_compiling(tmp_path):
    (tmp_path / "tiny.py").write_text("def double(number): return 2 * number")
    script = f"""
sys.path.append({str(tmp_path)!r})
from classad.columnar.kernels.jit import kernel
from tiny import double
fork_during(
    lambda: kernel("i8(i8)")(double)(21) == 42, lambda frame, called: frame.f_code.co_name == "compile_extra"
)"""
    run(script, CLASSAD_CACHE_DIR=str(tmp_path / "cache"))


def test_a_child_keeps_only_the_settings_of_the_thread_that_forked():
    run("""
from classad._support import gc_infrequent, gc_paused, stack_headroom
def settings():
    return gc.isenabled(), gc.get_threshold(), sys.getrecursionlimit()
usual, meeting = settings(), threading.Barrier(2)
def hold():
    with gc_paused(), gc_infrequent(), stack_headroom(), stack_headroom():
        meeting.wait(), meeting.wait()
(thread := threading.Thread(target=hold, daemon=True)).start()
meeting.wait()
in_child(lambda: settings() == usual)
meeting.wait(), thread.join()
with gc_paused(), gc_infrequent(), stack_headroom():
    changed = settings()
    in_child(lambda: settings() == changed)
assert settings() == usual""")


def test_a_fork_does_not_wait_for_the_programs_own_import(tmp_path):
    (tmp_path / "slow.py").write_text("import __main__, classad\nclassad.ExprTree('meet()').eval()")
    run(f"""
sys.path.append({str(tmp_path)!r})
meeting = threading.Barrier(2)
classad.register(lambda: meeting.wait() + meeting.wait(), "meet", pure=False)
threading.Thread(target=__import__, args=["slow"]).start()
meeting.wait()
in_child(lambda: True)
meeting.wait()""")


def test_a_childs_exit_leaves_the_parents_temporary_folder():
    script = """
from classad._support import cache_folder
folder = cache_folder()
if not os.fork():
    sys.exit()
os.wait()
assert folder.exists()"""
    run(script, CLASSAD_CACHE_DIR=f"{os.devnull}/cache")


FIRST_CALLS = """
def dawdle(frame, event, argument):
    # A package is locked, but not yet in sys.modules: two threads can now take its locks in opposite orders.
    if event == "call" and frame.f_code.co_name == "_load_unlocked":
        spec = frame.f_locals["spec"]
        if spec.submodule_search_locations and ("." not in spec.name or spec.name.startswith("classad")):
            time.sleep(0.02)

def start(call):
    barrier.wait()
    sys.setprofile(dawdle)
    call()

barrier = threading.Barrier(len(calls))
threads = [threading.Thread(target=start, args=[call]) for call in calls]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
"""


@pytest.mark.parametrize("heavy", [False, pytest.param(True, marks=pytest.mark.long)])
def test_threads_make_their_first_calls_at_once(tmp_path, heavy):
    (path := tmp_path / "ads").write_text("Cpus = 2\n\nCpus = 4\n")
    table, expression = classad.AdTable([{"n": 1}]), classad.compile("n + 1")
    values = expression.evaluate(table)
    assert values.true.all()  # from here on it holds arrays too
    pickles = [pickle.dumps(each) for each in (table, expression, values, classad.MISSING)]
    script = f"""
calls = [
    lambda: classad.parseOne('a = regexp("a", "b")').eval("a"),
    lambda: classad.compile("n + 1").value(ADS[0]),
    lambda: classad.AdTable(ADS),
    lambda: classad.AdTable.read({str(path)!r}),
    lambda: classad.match(ADS, ADS),
    lambda: classad.ClassAd(ADS[0]).printJson(),
    *[lambda data=data: pickle.loads(data) for data in {pickles!r}],
]"""
    if heavy:
        script += """
classad.thresholds.MIN_SCANNED_BYTES = 8
calls += [
    lambda: classad.AdTable(ADS).filter("n > 1", engine="compiled"),
    lambda: classad.AdTable(ADS).to_arrow(),
    lambda: classad.AdTable(ADS).to_pandas(),
]"""
    run(script + FIRST_CALLS)


def test_another_projects_package_is_imported_before_its_modules():
    """Python locks a module before its package, and a package that imports it locks them the other way round."""
    for path in (ROOT / "classad").rglob("*.py"):
        if "cli" in path.relative_to(ROOT).parts:
            continue
        imported = {"classad", *sys.stdlib_module_names}
        tree = ast.parse(path.read_text())
        for node in ast.walk(tree):
            if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
                node.body = []
        imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
        for node in sorted(imports, key=lambda node: node.lineno):
            name = node.module if isinstance(node, ast.ImportFrom) else node.names[0].name
            package, dot, _ = name.partition(".")
            assert not dot or package in imported, f"{path}: import {package} before {name}"
            imported.add(package)
