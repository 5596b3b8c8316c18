"""Every example in README.md and docs/ runs, page by page and in order, and prints what the page shows."""

import contextlib
import doctest
import importlib.util
import re

import pytest

from classad.builtins import registry
from matchmaker.simulator import read_workload
from tests.support.htcondor import htcondor_bin
from tests.support.manual import PAGES, Command, Terminal, blocks_of, commands_in, page_text
from tests.support.shared import ROOT

SLOW_PAGES = {
    "http-api.md",
    "negotiator.md",
    "performance.md",
    "scheduler.md",
    "simulator.md",
    "study.md",
    "planning.md",
    "whole-machines.md",
}
NOT_RUN = {
    "make ": "it would run this test again; tests/test_packaging.py runs `make demo` in a fresh clone",
    "pip install ": "it would change the environment; tests/test_packaging.py installs the package",
    "scripts/get-htcondor": "CI runs it before the tests",
    "python -m tests.": "these are the long runs of tests that the suite has in short",
}
# Languages of the blocks that are not examples to run. functions.md's are checked by tests/classad/test_docs.py.
NOT_EXAMPLES = {"text", "yaml", "classad"}
CAMPUS = ROOT / "examples" / "campus"
# A capture must reach no real pool, so these answer for HTCondor's tools with the example's.
STAND_INS = {
    "condor_status": f"""case "$*" in
        *-negotiator*) echo 'Name = "cm"';; *-schedd*) echo 'Name = "ap"';; *-submitters*|*-any*) ;;
        *) cat '{CAMPUS}/slots.ads';; esac""",
    "condor_q": f"cat '{CAMPUS}/jobs.ads'",
    "condor_userprio": f"cat '{CAMPUS}/priorities.ads'",
    "condor_config_val": "echo UID_DOMAIN = example.org",
}


@pytest.fixture
def terminal(tmp_path, monkeypatch):
    (tools := tmp_path / "tools").mkdir()
    for name, script in STAND_INS.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    (folder := tmp_path / "home").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(registry, "_REGISTERED", {})
    with contextlib.closing(Terminal(folder, tools)) as terminal:
        yield terminal


def run_command(terminal, command):
    if "$(scripts/get-htcondor)" in command.line:
        command = Command(
            command.line.replace("$(scripts/get-htcondor)", str(htcondor_bin())), command.printed
        )
    if not command.line.startswith(tuple(NOT_RUN)):
        terminal.run(command)


def run_session(text, names, page):
    """Run a `>>>` session. `names` keeps what it defines, for the page's next one."""
    session = doctest.DocTestParser().get_doctest(text, names, page, None, 0)
    results = doctest.DocTestRunner().run(session, clear_globs=False)
    assert results.attempted and not results.failed
    names |= session.globs


def pages_with_examples():
    for name in sorted(PAGES):
        if any(block.language not in NOT_EXAMPLES for block in blocks_of(name)):
            yield pytest.param(name, marks=[pytest.mark.long] if name in SLOW_PAGES else [])


@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_the_examples_of(page, terminal):
    names = {}
    for block in blocks_of(page):
        match block.language:
            case "sh" | "console":
                for command in commands_in(block):
                    run_command(terminal, command)
            case "python":
                exec(compile(block.text, page, "exec"), names)
            case "pycon":
                run_session(block.text, names, page)
            case "toml" if block.text.startswith("# machines.toml"):
                (terminal.folder / "machines.toml").write_text(block.text)  # the page's commands read it
            case "toml":
                (terminal.folder / "jobs.toml").write_text(block.text)
                assert next(read_workload("jobs.toml").arrivals(0))
            case language:
                assert language in NOT_EXAMPLES, f"name the language of this block:\n{block.text}"


@pytest.mark.parametrize("page", sorted(PAGES))
def test_no_example_hides_outside_a_fenced_block(page):
    prose = re.sub(r"(?ms)^```.*?^```$", "", page_text(page))
    assert re.findall(r"(?m)^ {4}(?:\$ |matchmaker |classad |>>> ).*", prose) == []


@pytest.mark.parametrize("page", sorted(PAGES))
def test_the_files_and_modules_that_a_page_names_exist(page):
    paths = re.findall(
        r"`((?:classad|matchmaker|tests|benchmarks|scripts|docs|examples)/[\w./-]*)`", page_text(page)
    )
    modules = re.findall(r"python -m ((?:tests|benchmarks)[\w.]*\w)", page_text(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []
    assert [module for module in modules if not importlib.util.find_spec(module)] == []


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    targets = re.findall(
        r"\]\((?!https?:)([^)#\s]+)", re.sub(r"(?ms)^```.*?^```$|`[^`\n]*`", "", page_text(page))
    )
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []
