"""The benchmarks' options and fixtures, and the table of ratios that a run ends with."""

import functools

import pytest

from benchmarks.before import before_environment
from benchmarks.pools import write_pool
from benchmarks.ratios import Ratio, save_ratios, shortfall_lines, table_lines
from tests.support.shared import shared_path

RATIOS = []


def pytest_addoption(parser):
    parser.addoption("--scale", type=float, default=1.0, help="multiplies the pools' slots and jobs")
    parser.addoption("--seed", type=int, default=1, help="the seed from which the pools are generated")


@pytest.fixture(scope="session")
def pool(tmp_path_factory, pytestconfig):
    """A function that returns the snapshot folder of a benchmark pool, which it writes on first use."""

    @functools.cache
    def folder(kind, scale=1):
        if kind == "ospool":
            shared_path("data/ospool-slots.ads.gz")  # skips the benchmark if the real ads are absent
        size = scale * pytestconfig.getoption("--scale")
        return write_pool(kind, tmp_path_factory.mktemp(kind), size, pytestconfig.getoption("--seed"))

    return folder


@pytest.fixture(scope="session")
def before():
    """The environment for `run_command` in which `MATCHMAKER`, or any Python script, runs the earlier release."""
    return before_environment()


@pytest.fixture
def record():
    """A function that takes the fields of a `Ratio`, and adds it to the table."""
    return lambda *args, **kwargs: RATIOS.append(Ratio(*args, **kwargs))


def pytest_terminal_summary(terminalreporter, config):
    if not RATIOS:
        return
    terminalreporter.section("ratios")
    for line in table_lines(RATIOS):
        terminalreporter.write_line(line)
    if shortfalls := shortfall_lines(RATIOS):
        terminalreporter.section("slower than expected", yellow=True)
        for line in shortfalls:
            terminalreporter.write_line(line)
    save_ratios(RATIOS, config.rootpath / ".benchmarks")
